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

Problem = Callable[[jax.Array], tuple[jax.Array, jax.Array]]
"""A pytree that maps a vector x to f(x) and the vector c(x)."""

_ROUNDS = 60
_RETRIES = 4  # each with a stiffer penalty, before running away means that there is no bound


class _Gauge(NamedTuple):
    """How near x is to the KKT conditions, in terms that do not depend on units.

    Attributes:
        scale: The size of each unknown.
        size: That of the terms of f.
        spans: That of the terms of each constraint.
    """

    constraints: jax.Array
    multipliers: jax.Array
    scale: jax.Array
    size: jax.Array
    spans: jax.Array
    violation: jax.Array
    error: jax.Array


class _Round(NamedTuple):
    x: jax.Array
    before: jax.Array
    gauge: _Gauge
    multipliers: jax.Array
    stiffness: jax.Array
    rounds: jax.Array
    steps: jax.Array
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
    started = jnp.isfinite(end.gauge.error)
    unbounded = end.escapes > _retries(end.gauge)
    flags = (
        flag(Status.BAD_OPTION, ~started)
        | flag(Status.UNBOUNDED, unbounded)
        | flag(Status.INFEASIBLE, _is_hopeless(end.stiffness, end.gauge) & ~unbounded)
        | flag(Status.NOT_CONVERGED, ~end.solved)
    )
    return x, multipliers, end.steps, flags


def _search(problem: Problem, x0: jax.Array, optimizer: Any, max_steps: Any) -> _Round:
    eps, unit = jnp.finfo(x0.dtype).eps, jnp.where(x0.any(), abs(x0).max(), 1)
    far = min(1e15, float(jnp.finfo(x0.dtype).max) ** 0.25) * unit  # a descent here has run away

    def advance(last: _Round) -> _Round:
        x, gauge = last.x, _gauge(problem, last.x, unit)
        moved = (last.rounds > 0) & (x != last.before).any()
        # The multipliers of the last round's minimum, or near the end the better ones that fit g.
        penalty = last.stiffness * ratio(last.gauge.size, last.gauge.spans**2)
        multipliers = last.multipliers - moved * penalty * gauge.constraints
        multipliers = jnp.where(gauge.error < 1e-3, gauge.multipliers, multipliers)
        left, was = (
            jnp.linalg.norm(ratio(g.constraints, last.gauge.spans)) for g in (gauge, last.gauge)
        )
        slow = (last.rounds > 0) & (left > was / 20) & (gauge.violation > _tolerance(x))
        stiffness = last.stiffness * jnp.where(slow, 10, 1)
        penalty = stiffness * ratio(gauge.size, gauge.spans**2)
        divisor = gauge.size if optimizer is None else 1  # the caller's steps are in their units

        def augmented(x: jax.Array) -> jax.Array:
            f, c = problem(x)
            return (f + (penalty * c / 2 - multipliers) @ c) / divisor

        stationary = gauge.error <= _tolerance(x)
        lower, endless = _look_around(augmented, x, last.before, gauge, divisor)
        solved = stationary & (lower == x).all()
        idle = jnp.where(solved & (gauge.error > last.gauge.error / 2), last.idle + 1, 0)
        spent = (last.rounds >= _ROUNDS) | (last.steps >= max_steps) | ~jnp.isfinite(gauge.error)
        done = (solved & ((gauge.error <= 2 * eps) | (idle > 1))) | spent
        done |= _is_hopeless(stiffness, gauge)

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
            escapes=escapes,
            idle=idle,
            solved=solved,
            done=done | (escapes > _retries(gauge)),
        )

    shapes = jax.eval_shape(lambda x: _gauge(problem, x, unit), x0)
    blank = jax.tree.map(lambda shape: jnp.zeros(shape.shape, shape.dtype), shapes)
    zero, no = jnp.int32(0), jnp.asarray(False)
    first = _Round(
        x0, x0, blank, blank.multipliers, jnp.array(10, x0.dtype), zero, zero, zero, zero, no, no
    )
    return lax.while_loop(lambda state: ~state.done, advance, first)


def _gauge(problem: Problem, x: jax.Array, unit: jax.Array) -> _Gauge:
    scale = jnp.where(x.any(), jnp.maximum(abs(x), 1e-4 * jnp.maximum(abs(x).max(), unit)), unit)
    (f, c), (g, J) = problem(x), jax.jacrev(problem)(x)
    g, J = g * scale, J * scale[None, :]
    multipliers = g @ curvature.pseudoinverse(J)
    bend = curvature.hessian_at(lambda x: problem(x)[0], x)(scale * curvature.irregular(x)) * scale
    size = abs(f) + abs(g).sum() + jnp.nan_to_num(abs(bend), posinf=0).sum()
    size, reach = jnp.where(size == 0, 1, size), abs(J).sum(axis=1)
    violation = jnp.max(ratio(abs(c), reach + abs(c)), initial=0)
    error = jnp.maximum(abs(g - multipliers @ J).sum() / size, violation)
    return _Gauge(c, multipliers, scale, size, reach + abs(c), violation, error + 0 * size)


def _look_around(
    function: Any, x: jax.Array, before: jax.Array, gauge: _Gauge, divisor: Any
) -> tuple[jax.Array, jax.Array]:
    """A lower point close by, or else x; and whether the last move could go on for ever.

    At a stationary point that is no minimum, the first change to be seen along some line is a
    fall. Looking for that needs no threshold on the curvature, and also finds the way from x³.
    """
    bent = curvature.least_curved(curvature.hessian_at(function, x), x)
    lines = jnp.stack([bent * gauge.scale.max(), gauge.scale * curvature.irregular(x)])
    lines = jnp.concatenate([lines, -lines])
    near = 10.0 ** jnp.arange(-7, 0, dtype=x.dtype) * 3
    moves = jnp.concatenate(
        [lines[:, None] * near[None, :, None], ((x - before)[None] / near[::-1, None] ** 2)[None]]
    )
    values = lax.map(function, x[None] + jnp.pad(moves.reshape(-1, len(x)), ((1, 0), (0, 0))))
    changes = (values[1:] - values[0]).reshape(len(moves), -1)
    seen = abs(changes[:-1]) > 256 * jnp.finfo(x.dtype).eps * gauge.size / divisor
    falls = jnp.where(seen & (jnp.cumsum(seen, axis=1) == 1), changes[:-1], 0).ravel()
    best = jnp.argmin(falls)
    lower = x + (falls[best] < 0) * moves[:-1].reshape(-1, len(x))[best]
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


def _tolerance(x: jax.Array) -> float:
    """The error below which a point counts as stationary. The search goes on while it gains."""
    return float(jnp.finfo(x.dtype).eps) ** 0.45


def _retries(gauge: _Gauge) -> int:
    return _RETRIES if len(gauge.constraints) else 0


def _is_hopeless(stiffness: jax.Array, gauge: _Gauge) -> jax.Array:
    too_stiff = stiffness > 1e3 * jnp.finfo(stiffness.dtype).eps ** -0.6
    return too_stiff & (gauge.violation > _tolerance(stiffness))
