"""Finding the maximum of a logistic likelihood, or that there is none."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.scipy.linalg import cho_solve
from jax.scipy.sparse.linalg import cg

from jmva.classification.likelihood import Likelihood, score
from jmva.core.arrays import spoil
from jmva.core.rows import Point, Rows
from jmva.numerics.control import redo_if
from jmva.numerics.moments import accumulate, ungrouped
from jmva.numerics.optimise import (
    Position,
    descend,
    least_curvature,
    scale_by_newton,
    with_line_search,
)
from jmva.numerics.whiten import column_scale, whiten

_SAMPLE = 10_000  # rows; their covariance whitens as well as that of millions
CHEAP_HESSIAN = 5e7  # products; below this, a few Newton steps beat many of L-BFGS
_LARGEST_HESSIAN = 3000  # parameters


class Attempt(NamedTuple):
    """Coordinates, where the climb in them ended, and whether the likelihood is flat there."""

    origin: Point
    whitener: jax.Array
    redundant: jax.Array
    end: Position
    converged: jax.Array
    flat: jax.Array


def maximise(model: Likelihood, start: jax.Array, ridge: jax.Array, rarest: jax.Array) -> Attempt:
    """Choose an origin and a whitener for the model, and climb.

    A far outlier that is fitted perfectly sets the scale of its column, and so makes the likelihood
    look flat. A flat end is therefore tried again, in coordinates set by the rows still in doubt.

    Args:
        model: With rows that are not yet centred.
        start: θ for the intercepts alone.
        ridge: The penalty on the scale of a covariance.
        rarest: The least variance of a class indicator.
    """
    rows, (n, p) = model.rows, model.rows.shape

    def attempt(state: tuple[Attempt, Any, Any]) -> tuple[Attempt, Any, Any]:
        earlier, trusted, tries = state
        origin, A, redundant = coordinates(dataclasses.replace(rows, weights=trusted), ridge)
        centred = dataclasses.replace(model, rows=rows - origin, whitener=A)
        hopeless = redundant.any() & (tries > 0)
        new = Attempt(origin, A, redundant, *_climb(centred, spoil(start, hopeless), rarest))
        # A loss this low has every row on its own side, which is complete separation.
        errs = new.end.value * jnp.sum(rows.weights > 0) > 0.01
        better = (tries == 0) | (~hopeless & new.converged & ~new.flat & errs)
        best = jax.tree.map(lambda a, b: jnp.where(better, a, b), new, earlier)
        trusted = redo_if(new.flat, lambda: rows.weights * centred.in_doubt(new.end.x), trusted)
        return best, trusted, tries + 1

    zero, yes = jnp.zeros(p, rows.dtype), jnp.asarray(True)
    nowhere = Position(start, zero[0], start)
    none = Attempt(Point.at(zero), jnp.diag(zero) if n > p else zero, zero > 0, nowhere, yes, yes)
    return lax.while_loop(lambda s: s[0].flat & (s[2] < 2), attempt, (none, rows.weights, 0))[0]


def coordinates(rows: Rows, ridge: jax.Array) -> tuple[Point, jax.Array, jax.Array]:
    """A centre and a whitener for S + ridge, and which columns are constant or collinear."""
    n, p = rows.shape

    def estimate(rows: Rows) -> tuple[Point, jax.Array, jax.Array]:
        sums = accumulate(ungrouped(rows), "pooled" if n > p else "diagonal")
        S, origin = sums.scatter / jnp.maximum(sums.counts[0], 1e-30), sums.origin + sums.centre
        if n <= p:
            scale, _ = column_scale(S + ridge, jnp.zeros_like(S))
            return origin, 1 / scale, jnp.full(p, ridge == 0)
        # Any penalty at all must give a factor, however collinear the columns are.
        added = jnp.where(ridge > 0, ridge + 1e-4 * S.diagonal(), 0)
        A, _, constant, collinear = whiten(S + jnp.diag(added), sums.grain * (ridge == 0))
        return origin, A, constant | collinear

    origin, A, redundant = estimate(rows.thinned(_SAMPLE))
    if n > _SAMPLE:  # a rare indicator may be constant in the sample alone
        origin, A, redundant = redo_if(
            redundant.any(), lambda: estimate(rows), (origin, A, redundant)
        )
    return origin, A, redundant


def _climb(model: Likelihood, theta: jax.Array, rarest: jax.Array) -> tuple[Position, Any, Any]:
    """Use L-BFGS where Hessians are dear, and Newton's method where they are cheap or needed.

    Classes are separated if some direction raises the likelihood for ever. The rows that it moves
    are then fitted almost perfectly, so the curvature along it vanishes with the gradient. A
    solution whose least curvature is well above that is a true maximum.
    """
    n, d = model.rows.shape[0], theta.size
    start = Position(theta, *model.value_and_grad(theta))
    if n * d * d <= CHEAP_HESSIAN:
        end, converged, flat = _newton(model, start, rarest)
    elif d > _LARGEST_HESSIAN:
        end, converged, flat = _lbfgs(model, start, rarest, max_steps=5000, sample=n)
    else:
        quick = _lbfgs(
            model, start, rarest, max_steps=60 + d // 8, sample=min(_SAMPLE, 2000 + 5 * d)
        )
        doubtful = (~quick[1] | quick[2]) & jnp.isfinite(start.value)
        end, converged, flat = redo_if(doubtful, lambda: _newton(model, quick[0], rarest), quick)
    return end, converged, flat


def _newton(model: Likelihood, start: Position, rarest: jax.Array) -> tuple[Position, Any, Any]:
    eps = float(jnp.finfo(start.x.dtype).eps)
    small = eps**0.75
    penalty = model.penalty_hessian()

    def unfinished(here: Position, state: Any) -> jax.Array:
        # The first bound is reached only when even one separated row is fitted to within `small`.
        floor = (4 * eps) ** 2 * (here.x.size + jnp.sum(here.x**2))
        return state[0].decrement > small * rarest / model.rows.shape[0] + floor

    newton = scale_by_newton(lambda theta: model.hessian(theta) + penalty)
    optimizer = with_line_search(newton, start.x.dtype)
    end, state, _ = descend(model.value_and_grad, start, optimizer, unfinished, max_steps=200)
    curvature = least_curvature(lambda b: cho_solve((state[0].factor, True), b), end.x.ravel())
    return end, ~unfinished(end, state), jnp.any(model.alpha == 0) & (curvature < eps**0.65)


def _lbfgs(
    model: Likelihood, start: Position, rarest: jax.Array, max_steps: int, sample: int
) -> tuple[Position, Any, Any]:
    tolerance = max(1e-8, 25 * float(jnp.finfo(start.x.dtype).eps))

    def unfinished(here: Position, _: Any) -> jax.Array:
        return jnp.linalg.norm(here.grad) > tolerance

    optimizer = with_line_search(optax.scale_by_lbfgs(), start.x.dtype)
    end = descend(model.value_and_grad, start, optimizer, unfinished, max_steps).end

    def flat() -> jax.Array:
        # Whatever is curved in some of the rows is curved in all of them.
        part = model.thinned(sample)
        hessian = jax.linearize(lambda theta: score(theta, part), end.x)[1]

        def solve(b: jax.Array) -> jax.Array:
            z, _ = cg(hessian, b, tol=0, atol=1e-3, maxiter=max_steps)
            return z * (jnp.linalg.norm(hessian(z) - b) < 1e-2)

        bound = 2 * tolerance * jnp.sqrt(part.rows.shape[0] / rarest)
        return least_curvature(solve, end.x) < bound

    return end, ~unfinished(end, None), redo_if(jnp.any(model.alpha == 0), flat, jnp.asarray(False))
