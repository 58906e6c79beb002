"""The likelihood of independent sources y = Wz, and its maximum."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jmva.core.arrays import with_derivative_of
from jmva.core.rows import Block, Rows
from jmva.numerics.implicit import at_root
from jmva.numerics.optimise import (
    Position,
    descend,
    scale_by_safe_lbfgs,
    solve_convex,
    with_line_search,
)
from jmva.numerics.whiten import rounding
from jmva.reduction.densities import AT_ONCE, choose, densities

_CLOSE, _FAR = 0.06, 0.5  # steps in a chart, which are about the angles that sources turn by
_ROUGH = 5e-3  # a slope
_STEPS, _ROUNDS = 30, 200
_SETTLED = 60  # the round from which the densities are kept, lest they alternate for ever
_LEAST_CURVATURE = 0.01


class Sources(NamedTuple):
    """An unmixing matrix, each source's place in `densities.NAMES`, and their log likelihood."""

    unmixing: jax.Array
    shapes: jax.Array
    value: jax.Array
    converged: jax.Array


class _Chart(NamedTuple):
    """The matrices near W, in coordinates in which the Hessian is nearly the identity.

    For independent sources, the Hessian in the relative step E couples E[i, j] with E[j, i] alone
    (Amari, Chen and Cichocki, 1997). Here each such 2 by 2 block has its inverse square root.
    """

    W: jax.Array
    own: jax.Array
    crossed: jax.Array

    def at(self, x: jax.Array) -> jax.Array:
        return self.W + (self.own * x + self.crossed * x.T) @ self.W


def separate(rows: Rows, start: Sources, tolerance: float) -> Sources:
    """Choose densities and climb the likelihood in turn, until the sources stay where they are.

    The peaked density waits until the others have found the sources roughly. Among counts, it would
    hold on to any combination that is often exactly its mean.
    """
    rows = lax.stop_gradient(rows)
    fine = max(tolerance, 4 * rounding(rows.dtype))

    def improve(state: Any) -> Any:
        (W, before, *_), rounds, sharp, _ = state
        shapes = jnp.where(rounds < _SETTLED, choose(rows, W, before, sharp), before)
        chart, zero = _chart(rows, W, shapes), jnp.zeros_like(W)
        evaluate = functools.partial(_value_and_grad, problem=(rows, chart, shapes))
        first = Position(zero, *evaluate(zero))
        # Far from the top, the curvature and the densities are soon out of date.
        budget = jnp.where(abs(first.grad).max() < _CLOSE, _STEPS, 3 + rounds // 2)
        goal = jnp.where(sharp, fine, _ROUGH)
        end, _, steps = descend(
            evaluate,
            first,
            with_line_search(scale_by_safe_lbfgs(memory=4), W.dtype, 16 * len(W)),
            lambda here, _: (abs(here.grad).max() > goal) & (abs(here.x).max() < _FAR),
            budget,
            patience=4,
        )
        slope = abs(end.grad).max()
        done = (sharp & (steps < budget) & (abs(end.x).max() < 2 * _CLOSE)) | jnp.isnan(slope)
        found = Sources(chart.at(end.x), shapes, -end.value, slope <= 100 * fine)
        return found, rounds + 1, sharp | (slope <= _ROUGH), done | (rounds == _ROUNDS)

    begun = start, jnp.int32(0), (start.shapes >= 0).all(), jnp.asarray(False)
    return lax.while_loop(lambda state: ~state[3], improve, begun)[0]


def at_maximum(rows: Rows, found: Sources) -> tuple[jax.Array, jax.Array]:
    """The unmixing matrix and the mean log likelihood, with their derivatives in the rows."""
    chart = _chart(lax.stop_gradient(rows), found.unmixing, found.shapes)
    zero = jnp.zeros_like(chart.W)
    x = at_root(_slope, solve_convex, zero, (rows, chart, found.shapes), ())
    W = with_derivative_of(found.unmixing, chart.at(x))
    return W, with_derivative_of(found.value, -_misfit(W, rows, found.shapes)[0])


def _misfit(W: jax.Array, rows: Rows, shapes: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Minus the mean log likelihood, and its gradient from the same pass."""
    shape, n = densities(shapes, W.dtype), rows.weights.sum()

    def totals(block: Block) -> tuple[jax.Array, jax.Array]:
        G, first, _ = shape.at(jnp.inner(W, block.X))
        return jnp.sum(G @ block.w), _product(first * block.w[None, :], block.X)

    total, slope = rows.sum(totals, most=AT_ONCE)
    volume, swell = jax.value_and_grad(lambda W: jnp.linalg.slogdet(W)[1])(W)
    return total / n + shape.log_area.sum() - volume, slope / n - swell


def _product(A: jax.Array, X: jax.Array) -> jax.Array:
    """A @ X. For a few sources, plain sums are done before a matrix product has started."""
    if len(A) > 4:
        return A @ X
    A, columns = lax.optimization_barrier((A, X.T))
    return jnp.sum(A[:, None] * columns[None], axis=2)


def _value_and_grad(x: jax.Array, problem: tuple[Rows, _Chart, jax.Array]) -> Any:
    rows, chart, shapes = problem
    W, pull = jax.vjp(chart.at, x)
    value, slope = _misfit(W, rows, shapes)
    return value, *pull(slope)


def _slope(x: jax.Array, problem: Any) -> jax.Array:
    return _value_and_grad(x, problem)[1]


def _chart(rows: Rows, W: jax.Array, shapes: jax.Array) -> _Chart:
    def curvatures(block: Block) -> jax.Array:
        Y = jnp.inner(W, block.X)
        return _product(densities(shapes, W.dtype).at(Y)[2] * block.w[None, :], Y.T**2)

    h = rows.sum(curvatures, most=AT_ONCE) / rows.weights.sum()
    least = (h + h.T - jnp.sqrt((h - h.T) ** 2 + 4)) / 2
    raised = h + jnp.maximum(jnp.maximum(abs(least), _LEAST_CURVATURE) - least, 0)
    s = jnp.sqrt(raised * raised.T - 1)
    divisor = s * jnp.sqrt(raised + raised.T + 2 * s)
    diagonal = jnp.eye(len(W), dtype=bool)
    own = jnp.where(diagonal, lax.rsqrt(1 + abs(h)), (raised.T + s) / divisor)
    return _Chart(W, own, jnp.where(diagonal, 0, -1 / divisor))
