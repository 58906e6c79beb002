"""Finding the lowest minimum of stress: several starts, each annealed and then minimised."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax

from jmva.core.arrays import root
from jmva.core.options import as_key
from jmva.core.progress import tick
from jmva.numerics import eigen
from jmva.numerics.graphs import fill_by_paths
from jmva.numerics.lagrangian import ascend
from jmva.numerics.optimise import Position, descend, scale_by_safe_lbfgs, with_line_search
from jmva.numerics.stress import Coordinates, Misfit
from jmva.numerics.strips import InnerProducts, by_strips

_ROUNDS, _STEPS = 7, 8  # of annealing; ordinal targets are refitted once a round
_HEAVY_BALL = optax.sgd(1.8, momentum=0.88)  # stable for a curvature of up to 2
_WIDEST = 0.5  # blur, as a share of the typical dissimilarity
_NARROWED = 500  # objects from which metric annealing, which needs few digits, runs in float32
_SAME = 3e-4  # relative; starts whose misfits differ by less have reached the same minimum
_POLISHED = 128  # objects, up to which going on to rounding takes only milliseconds
_NOTHING = 1e-11  # a misfit, for each object, that counts as an exact fit
_ENOUGH_TO_COMPARE = 1e-7  # a tolerance for the starts, of which only the best is polished

ROUGH = 1e-6
"""A tolerance that settles the stress to about four digits. Anything looser has not converged."""


def usual_starts(n: int) -> int:
    return min(128, max(1, 64**3 // n**2))


def usual_tolerance(n: int) -> float:
    return ROUGH if n > _POLISHED else 1e-22


class Plan(NamedTuple):
    """How hard to search.

    Attributes:
        if_sparse: The least number of starts if most pairs are missing.
        tolerance: A descent ends when a SMACOF step would gain less than this share of the misfit.
        ticket: For showing progress, or None.
    """

    n_starts: jax.Array
    if_sparse: jax.Array
    max_steps: jax.Array
    tolerance: jax.Array
    key: jax.Array
    ticket: jax.Array | None


class Found(NamedTuple):
    """The best configuration, how many starts were tried, and how many of them reached it."""

    points: jax.Array
    value: jax.Array
    converged: jax.Array
    tried: jax.Array
    reached: jax.Array


def classical_start(D: jax.Array, missing: Any, present: Any, k: int) -> jax.Array:
    """Principal coordinates (k, n), roughly if there are many objects."""
    if missing is not None:
        real = jnp.outer(present, present) * ~jnp.eye(len(D), dtype=bool) > 0
        apart = jnp.where(real, D, D.sum())  # so that no path passes through the padding
        D = fill_by_paths(apart, missing & real, _canonical(D, present)) * real
    B = InnerProducts.of(D, present)
    if len(D) > max(128, 3 * k):
        V, projected = ascend(B, B.sizes(), k, max_steps=6)[0]
        values = projected.diagonal()
    else:
        values, V = jnp.linalg.eigh(jnp.nan_to_num(B.matrix()))
        values, V = values[: -k - 1 : -1], V[:, : -k - 1 : -1]
    return (V * eigen.signs(V) * root(values)[None, :]).T


def search(
    misfit: Misfit, basis: Coordinates, first: jax.Array, given: bool, plan: Plan, optimizer: Any
) -> Found:
    """Minimise from `first` and from random starts, and then polish the best.

    A point that starts on the wrong side of the map is held there by the cusps that stress has
    wherever two points meet. Blurring the distances removes the cusps (Groenen, Heiser and
    Meulman, 1999), so each start first rolls downhill while the blur fades. A start that the
    caller has given is not blurred, and stays in its own basin.
    """
    n, dtype = misfit.n, first.dtype
    eps = float(jnp.finfo(dtype).eps)
    links = misfit.pulls if misfit.weights is None else misfit.pulls * misfit.gain + misfit.weights
    places = jnp.argsort(_canonical(links, misfit.present))
    patience = 30 if optimizer is None else 300
    optimizer = optimizer or with_line_search(scale_by_safe_lbfgs(), dtype, len(places))

    def evaluate(Y: jax.Array) -> tuple[jax.Array, jax.Array]:
        value, gradient = misfit.value_and_grad(basis.points(Y))
        tick(plan.ticket, stress=root(4 * value / n))
        return value, basis.slope(gradient)

    def steep(here: Position, tolerance: Any) -> jax.Array:
        floor = n * jnp.maximum(tolerance**2, 16 * eps**2)  # for a perfect fit
        return jnp.vdot(here.grad, here.grad) / 2 > tolerance * here.value + floor

    def begin(i: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Start i and its blur. The classical start comes first, then again without blur."""
        key = jax.random.fold_in(as_key(plan.key), i)
        draws = jax.random.uniform(key, (1 + len(places), len(first)), jnp.float32).astype(dtype)
        noise = misfit.rescaled(draws[1 + places].T)
        random = i > (0 if given else 1)
        blur = jnp.where(random, _WIDEST * draws[0, 0], first_blur * (i == 0))
        return jnp.where(random, noise, first + blur / 100 * noise), blur

    def attempt(state: tuple[Found, jax.Array]) -> tuple[Found, jax.Array]:
        best, _ = state
        exact = best.value < _NOTHING * n  # no other start could do better
        polish = (best.tried == plan.n_starts) | exact
        X, blur = begin(best.tried)
        X, blur = jnp.where(polish, best.points, X), blur * ~polish
        last = polish | (plan.n_starts == 1)
        tolerance = jnp.where(last, plan.tolerance, jnp.maximum(plan.tolerance, _ENOUGH_TO_COMPARE))
        Y = _anneal(misfit, basis, basis.of(X), blur, plan.ticket)
        start = Position(Y, *evaluate(Y))
        end = descend(
            evaluate, start, optimizer, lambda at, _: steep(at, tolerance), plan.max_steps, patience
        ).end
        X = basis.points(end.x)
        # Of two exact fits, one that has not collapsed is the better.
        value = misfit.value(X) + 4 * _NOTHING * n * misfit.is_collapsed(X)
        margin = _SAME * value + _NOTHING * n
        same = abs(value - best.value) <= margin
        better = polish | (value < best.value - margin / 30) | (best.tried == 0)
        converged = ~steep(end, jnp.maximum(plan.tolerance, max(ROUGH, 64 * eps)))
        new = X, value, converged
        reached = jnp.where(same, best.reached + 1, jnp.where(better, 1, best.reached))
        counts = best.tried + ~polish, jnp.where(polish, best.reached, reached)
        return Found._make((*optax.tree.where(better, new, best[:3]), *counts)), last

    first = misfit.rescaled(first)
    plain = misfit.held(dtype)
    first_blur = 0 if given else jnp.minimum(_WIDEST, 3 * root(plain.value_and_grad(first)[0] / n))
    zero, no = jnp.int32(0), jnp.asarray(False)
    nothing = Found(first, jnp.asarray(jnp.inf, dtype), no, zero, zero)
    return lax.while_loop(lambda state: ~state[1], attempt, (nothing, no))[0]


def _anneal(misfit: Misfit, basis: Coordinates, Y: jax.Array, blur: Any, ticket: Any) -> jax.Array:
    narrow = misfit.weights is None and misfit.ranking is None and Y.shape[1] >= _NARROWED
    dtype = jnp.float32 if narrow else Y.dtype

    def run(round: Any, state: Any) -> Any:
        Y, momentum, held = state
        if misfit.ranking is not None:  # the first round has nothing better than D to aim at
            held = lax.cond(round > 0, lambda: misfit.at(basis.points(Y)).held(dtype), lambda: held)

        def step(state: Any, t: jax.Array) -> tuple[Any, None]:
            Y, momentum = state
            fading = blur * (1 - (round * _STEPS + t + 1) / (_ROUNDS * _STEPS))
            _, gradient = held.value_and_grad(basis.points(Y).astype(dtype), fading)
            move, momentum = _HEAVY_BALL.update(basis.slope(gradient.astype(Y.dtype)), momentum)
            tick(ticket)
            return (Y + move, momentum), None

        return *lax.scan(step, (Y, momentum), jnp.arange(_STEPS))[0], held

    start = Y, _HEAVY_BALL.init(Y), misfit.held(dtype)
    return lax.fori_loop(0, _ROUNDS * (blur > 0), run, start)[0]


def _canonical(matrix: jax.Array, present: Any) -> jax.Array:
    """An order of the objects that does not depend on the one they came in, with padding last."""
    sums = by_strips(lambda cut: jnp.sqrt(cut(matrix)) @ present, len(matrix))
    return jnp.argsort(jnp.where(present > 0, sums, jnp.inf))
