"""Minimising f(x) subject to c(x) = 0, by the augmented Lagrangian (Hestenes, 1969).

Each round minimises f - λ'c + Σ μ c² / 2 with Optax, and then moves λ. A minimum of that function
at which c = 0 is a constrained minimum, so every check is made on a function with no constraints.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jmva.core.arrays import ratio
from jmva.core.status import Flags, Status, flag
from jmva.numerics import curvature
from jmva.numerics.implicit import at_root
from jmva.numerics.optimise import Position, descend, scale_by_safe_lbfgs, with_line_search
from jmva.numerics.whiten import rounding

Problem = Callable[[jax.Array], tuple[jax.Array, jax.Array]]
"""A pytree that maps a vector x to f(x) and the vector c(x)."""

_ROUNDS = 60
_RETRIES = 4  # each with a stiffer penalty, before running away means that there is no bound


class _Gauge(NamedTuple):
    """How near x is to the KKT conditions, in terms that do not depend on units.

    Attributes:
        scale: The size of each unknown.
        size: That of f and of its linear terms.
        bend: That of its quadratic terms, which far from the origin may all but cancel.
        spans: That of the terms of each constraint.
        violation: The largest constraint, as a share of its terms.
        error: The largest entry of the Lagrangian's gradient, as a share of its terms.
    """

    constraints: jax.Array
    multipliers: jax.Array
    scale: jax.Array
    size: jax.Array
    bend: jax.Array
    spans: jax.Array
    violation: jax.Array
    error: jax.Array

    @property
    def penalty(self) -> jax.Array:
        """The μ that make each constraint about as curved as f."""
        return ratio(self.size + self.bend, self.spans**2)


class _Round(NamedTuple):
    x: jax.Array
    before: jax.Array
    gauge: _Gauge
    multipliers: jax.Array
    stiffness: jax.Array
    rounds: jax.Array
    steps: jax.Array
    escaped: jax.Array
    escapes: jax.Array
    idle: jax.Array
    solved: jax.Array
    done: jax.Array


def lagrangian(point: tuple[jax.Array, jax.Array], problem: Problem) -> jax.Array:
    x, multipliers = point
    f, c = problem(x)
    return f - multipliers @ c


def minimise(
    problem: Problem, x0: jax.Array, optimizer: Any, max_steps: Any
) -> tuple[jax.Array, jax.Array, jax.Array, Flags]:
    """A local minimum, its multipliers and the steps taken, differentiable in the problem."""
    fixed, x0 = lax.stop_gradient((problem, x0))
    end = _search(fixed, x0, optimizer, max_steps)
    point = end.x, end.gauge.multipliers
    x, multipliers = at_root(jax.grad(lagrangian), curvature.solve_stationary, point, problem, ())
    unbounded = end.escapes > _retries(end.gauge)
    infeasible = _is_hopeless(end.stiffness) & (end.gauge.violation > _loose(x0) / 10) & ~unbounded
    flags = (
        flag(Status.BAD_OPTION, ~jnp.isfinite(end.gauge.error))
        | flag(Status.UNBOUNDED, unbounded)
        | flag(Status.INFEASIBLE, infeasible)
        | flag(Status.NOT_CONVERGED, ~end.solved)
    )
    return x, multipliers, end.steps, flags


def _search(problem: Problem, x0: jax.Array, optimizer: Any, max_steps: Any) -> _Round:
    eps, unit = jnp.finfo(x0.dtype).eps, _unit(problem, x0)
    # A descent that gets this far has run away.
    far = min(1e15, float(jnp.finfo(x0.dtype).max) ** 0.25) * jnp.maximum(unit, 1)
    # Only the default optimiser can be held to rounding.
    tight = rounding(x0.dtype) if optimizer is None else _loose(x0)

    def advance(last: _Round) -> _Round:
        x, gauge = last.x, _gauge(problem, last.x, unit, tight)
        # The multipliers of the last round's minimum, or near the end the better ones that fit g.
        moved = (x != last.before).any()
        multipliers = (
            last.multipliers - moved * last.stiffness * last.gauge.penalty * gauge.constraints
        )
        error, previous = (jnp.maximum(g.error, g.violation) for g in (gauge, last.gauge))
        multipliers = jnp.where(error < 1e-3, gauge.multipliers, multipliers)
        left, was = (
            jnp.linalg.norm(ratio(g.constraints, last.gauge.spans)) for g in (gauge, last.gauge)
        )
        feasible = gauge.violation <= tight
        stiffness = last.stiffness * jnp.where((left > was / 20) & ~feasible & ~last.escaped, 10, 1)
        divisor = gauge.size if optimizer is None else 1  # the caller's steps are in their units

        def augmented(x: jax.Array) -> jax.Array:
            f, c = problem(x)
            return (f + (stiffness * gauge.penalty * c / 2 - multipliers) @ c) / divisor

        stationary = feasible & (gauge.error <= _loose(x))
        noise = 256 * eps * (gauge.size + gauge.bend) / divisor
        lower, endless = _look_around(augmented, x, last.before, gauge.scale, noise)
        solved = stationary & (lower == x).all()
        idle = jnp.where(solved & (error >= previous / 2), last.idle + 1, 0)
        spent = (last.rounds >= _ROUNDS) | (last.steps >= max_steps) | ~jnp.isfinite(error)
        done = (solved & ((error <= 2 * eps) | (idle > 1))) | spent | _is_hopeless(stiffness)

        budget = jnp.where(done, 0, max_steps - last.steps)
        end, steps = _descend(augmented, jnp.where(done, x, lower), optimizer, budget, far)
        escaped = (endless & ~stationary) | ~(abs(end.x).max() < far) | (end.value == -jnp.inf)
        escapes = last.escapes + escaped
        return _Round(
            x=jnp.where(escaped, x, end.x),
            before=x,
            gauge=gauge,
            multipliers=multipliers,
            stiffness=stiffness * jnp.where(escaped, 10, 1),
            rounds=last.rounds + 1,
            steps=last.steps + steps,
            escaped=escaped,
            escapes=escapes,
            idle=idle,
            solved=solved,
            done=done | (escapes > _retries(gauge)),
        )

    shapes = jax.eval_shape(lambda x: _gauge(problem, x, unit, tight), x0)
    blank = jax.tree.map(lambda shape: jnp.zeros(shape.shape, shape.dtype), shapes)
    zero, no = jnp.int32(0), jnp.asarray(False)
    first = _Round(
        x0,
        x0,
        blank,
        blank.multipliers,
        jnp.array(10, x0.dtype),
        zero,
        zero,
        no,
        zero,
        zero,
        no,
        no,
    )
    return lax.while_loop(lambda state: ~state.done, advance, first)


def _unit(problem: Problem, x0: jax.Array) -> jax.Array:
    """The size of the start. For 0 it is 1, unless a free minimum is plainly far nearer."""
    (f, c), slope = problem(x0), jax.grad(lambda x: problem(x)[0])
    g, bend = jax.jvp(slope, (x0,), (curvature.irregular(x0),))
    step = abs(g).max() / abs(bend).max()
    near = (step < 1e-8) & (step * abs(g).max() > _loose(x0) * abs(f)) & (c.size == 0)
    return jnp.where(x0.any(), abs(x0).max(), jnp.where(near, step, 1))


def _gauge(problem: Problem, x: jax.Array, unit: jax.Array, tight: float) -> _Gauge:
    scale = jnp.where(x.any(), jnp.maximum(abs(x), 1e-4 * jnp.maximum(abs(x).max(), unit)), unit)
    (f, c), (g, J) = problem(x), jax.jacrev(problem)(x)
    g, J = g * scale, J * scale[None, :]
    multipliers = g @ curvature.pseudoinverse(J)
    hessian = curvature.hessian_at(lambda x: lagrangian((x, multipliers), problem), x)
    bends = jnp.nan_to_num(abs(hessian(scale * curvature.irregular(x)) * scale), posinf=0)
    size = abs(f) + abs(g).sum()
    # Rounding x moves the gradient by a share of the bend, so that much is allowed for.
    terms = size + bends * (tight / _loose(x))
    slopes = abs(g - multipliers @ J)
    # Far from an optimum f can dwarf a slope, but no curvature nearby would level that slope.
    distant = slopes.max() > 1e3 * bends.sum() + 1e-3 * abs(g).sum()
    error = jnp.maximum(ratio(slopes, terms).max(), 1e-2 * distant)
    size += _loose(x) * bends.sum()
    spans = abs(J).sum(axis=1) + abs(c)
    violation = jnp.max(ratio(abs(c), spans), initial=0)
    size = jnp.where(size == 0, 1, size)
    return _Gauge(c, multipliers, scale, size, bends.sum(), spans, violation, error + 0 * size)


def _look_around(
    function: Any, x: jax.Array, before: jax.Array, scale: jax.Array, noise: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """A lower point along a few lines, or else x; and whether the last move could go on for ever.

    At a stationary point that is no minimum, the first change to be seen along some line is a
    fall. Looking for that needs no threshold on the curvature, and also finds the way from x³, or
    from a start whose size says nothing about the solution's.
    """
    bent = curvature.least_curved(curvature.hessian_at(function, x), x)
    lines = jnp.stack([bent * scale.max(), scale * curvature.irregular(x)])
    lines = jnp.concatenate([lines, -lines, (x - before)[None] * 1e7])
    moves = lines[:, None] * 10.0 ** jnp.arange(-7, 9, dtype=x.dtype)[None, :, None]
    values = lax.map(function, x[None] + jnp.pad(moves.reshape(-1, len(x)), ((1, 0), (0, 0))))
    changes = (values[1:] - values[0]).reshape(len(lines), -1)
    seen = ~(abs(changes) <= noise)
    falls = jnp.where(seen & (jnp.cumsum(seen, axis=1) == 1) & (changes < 0), changes, 0)[
        :-1
    ].ravel()
    best = jnp.argmin(falls)
    lower = jnp.where(falls[best] < 0, x + moves.reshape(-1, len(x))[best], x)
    return lower, (jnp.diff(changes[-1], prepend=0) < 0).all()


def _descend(
    function: Any, x: jax.Array, optimizer: Any, budget: Any, far: Any
) -> tuple[Position, Any]:
    """Cut the gradient to 1e-8 of what it is, or as far as rounding allows."""
    patience = 300
    if optimizer is None:
        dense = x.size <= curvature.DENSE
        scaling = (
            curvature.scale_by_curvature(function) if dense else scale_by_safe_lbfgs(reach=0.1)
        )
        optimizer, patience = with_line_search(scaling, x.dtype), 3 if dense else 30
        budget = jnp.minimum(budget, 100 if dense else 2000)  # then the units are gauged afresh
    evaluate = jax.value_and_grad(function)
    start = Position(x, *evaluate(x))

    def unfinished(here: Position, _: Any) -> jax.Array:
        return (abs(here.grad).max() > 1e-8 * abs(start.grad).max()) & (abs(here.x).max() < far)

    end, _, steps = descend(evaluate, start, optimizer, unfinished, budget, patience)
    return end, steps


def _loose(x: jax.Array) -> float:
    """The error below which a point counts as stationary. The search goes on while it gains."""
    return float(jnp.finfo(x.dtype).eps) ** 0.45


def _retries(gauge: _Gauge) -> int:
    return _RETRIES if len(gauge.constraints) else 0


def _is_hopeless(stiffness: jax.Array) -> jax.Array:
    return stiffness > 1e3 * jnp.finfo(stiffness.dtype).eps ** -0.6
