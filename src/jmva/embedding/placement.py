"""Placing new objects in a fixed map, where each adds the least stress."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jmva.core.arrays import pytree, ratio, root, spoil
from jmva.numerics.distances import PAIRS
from jmva.numerics.implicit import at_root
from jmva.numerics.isotonic import Ranking
from jmva.numerics.optimise import Position, descend, scale_by_safe_lbfgs, with_line_search

_CANDIDATES = 256  # points of the map that are tried as starts
_MOST_STEPS = 60


@pytree
class Newcomer:
    """An object whose distance to each point of the map is wanted between `low` and `high`.

    Attributes:
        weights: They sum to 1.
        stretch: An ordinal map is at rest with its disparities lengthened by this factor.
    """

    points: jax.Array
    low: jax.Array
    high: jax.Array
    weights: jax.Array
    stretch: jax.Array

    def misfit(self, x: jax.Array) -> jax.Array:
        """½ Σ w (d - δ)² if the bounds are equal and the stretch is 1."""
        squares = jnp.sum((self.points - x[:, None]) ** 2, axis=0)
        d = root(squares)
        # Not clip, whose derivative would share a tie between its arguments.
        target = jnp.where(d > self.high, self.high, jnp.where(d > self.low, d, self.low))
        return self.weights @ (squares + self.stretch * target * (target - 2 * d)) / 2

    def place(self) -> jax.Array:
        fixed = lax.stop_gradient(self)
        # Start on each side of the nearest object, and at the best of the map and of a larger copy.
        nearest = jnp.argmin(jnp.where(fixed.weights > 0, fixed.low, jnp.inf))
        steps = fixed.low[nearest] * jnp.eye(len(fixed.points), dtype=fixed.low.dtype)
        starts = [fixed.points[None, :, nearest] + side for side in (steps, -steps)]
        inside = fixed.points.T[:: -(-len(self.low) // _CANDIDATES)]
        size = root(fixed.weights @ fixed.low**2)
        for candidates in (inside, inside * (1 + size)):
            starts.append(candidates[jnp.argmin(jax.vmap(fixed.misfit)(candidates))][None])
        ends = lax.map(fixed._descend, jnp.concatenate(starts))
        # An equal misfit goes to the nearest object's, so that a mapped object stays where it is.
        slack = 64 * jnp.finfo(size.dtype).eps * size**2
        best = jnp.argmax(ends.value <= ends.value.min() + slack)
        return at_root(_slope, _solve, ends.x[best], self, ())

    def _descend(self, x: jax.Array) -> Position:
        evaluate, eps = jax.value_and_grad(self.misfit), jnp.finfo(x.dtype).eps
        size = self.weights @ self.high**2

        def unfinished(here: Position, _: Any) -> jax.Array:
            return abs(here.grad).max() > eps * root(size)

        optimizer = with_line_search(scale_by_safe_lbfgs(), x.dtype, size)
        return descend(evaluate, Position(x, *evaluate(x)), optimizer, unfinished, 500, 10).end


def place(
    points: jax.Array, low: jax.Array, high: jax.Array, weights: jax.Array, stretch: jax.Array
) -> jax.Array:
    """A point for each row of the bounds and weights (m, n); NaN if too few pairs have weight."""
    unit = lax.stop_gradient(abs(points).max())

    def one(row: tuple[jax.Array, ...]) -> jax.Array:
        low, high, w = row
        newcomer = Newcomer(
            points=points.T / unit,
            low=low / unit,
            high=high / unit,
            weights=w / w.sum(),
            stretch=stretch,
        )
        return spoil(newcomer.place() * unit, ~(jnp.sum(w > 0) > points.shape[1]) | jnp.isnan(unit))

    size = max(1, PAIRS // (len(points) * min(len(points), _CANDIDATES)))
    return lax.map(one, (low, high, weights), batch_size=size if size >= len(low) else None)


def place_many(points: Any, weights: Any, D: jax.Array) -> jax.Array:
    """As `place`, for complete rows D (m, n) with the same weights, from one start for each.

    The rows descend together by Barzilai and Borwein's steps. After a step that goes uphill, a
    row takes SMACOF's, which cannot.
    """
    unit = lax.stop_gradient(abs(points).max())
    points, D, one = points.T / unit, D / unit, jnp.ones((), D.dtype)
    Y, w, pulls = lax.stop_gradient((points, weights, D * weights[None, :]))
    eps, centre = float(jnp.finfo(D.dtype).eps), (Y @ w)[:, None]
    padded = lax.optimization_barrier(jnp.vstack([Y, jnp.ones_like(w), jnp.sum(Y**2, axis=0)]).T)

    def lengths(X: jax.Array) -> Any:
        return sum((x[:, None] - y[None, :]) ** 2 for x, y in zip(X, Y, strict=True))

    def evaluate(X: jax.Array) -> Position:
        """Each row's misfit, but for a constant, and its gradient, from one product."""
        sums = ((pulls * lax.rsqrt(lengths(X) + eps**1.5)) @ padded).T
        moments, total, squares = sums[:-2], sums[-2:-1], sums[-1:]
        value = jnp.sum(X * (X / 2 - centre - X * total + 2 * moments), axis=0, keepdims=True)
        return Position(X, value - squares, X - centre - X * total + moments)

    size = jnp.sum(pulls * lax.stop_gradient(D), axis=1)[None, :]

    def unfinished(state: Any) -> jax.Array:
        here, _, count = state
        steep = jnp.sum(here.grad**2, axis=0, keepdims=True) > max(1e-18, 400 * eps**2) * size
        return steep.any() & (count < _MOST_STEPS)

    def step(state: Any) -> Any:
        here, length, count = state
        there = evaluate(here.x - length * here.grad)
        moved, turned = there.x - here.x, there.grad - here.grad
        curvature = ratio(jnp.sum(moved * turned, axis=0), jnp.sum(moved**2, axis=0))[None, :]
        down = (there.value <= here.value + 1e3 * eps * size) | (length == 1)
        longer = jnp.where(curvature > 0, 1 / jnp.clip(curvature, 1e-3, 1), 4 * length)
        best = jax.tree.map(lambda a, b: jnp.where(down, a, b), there, here)
        return best, jnp.where(down, jnp.minimum(longer, 1e3), 1), count + 1

    # The start is the nearest object's point, or if that is worse, the best of some others.
    some = Y[:, :_CANDIDATES]
    misfits = (lengths(some) @ w / 2)[None, :] - pulls @ root(lengths(some)).T
    nearest = jnp.argmin(jnp.where(w[None, :] > 0, lax.stop_gradient(D), jnp.inf), axis=1)
    near, other = evaluate(Y[:, nearest]), evaluate(some[:, misfits.argmin(axis=1)])
    start = jax.tree.map(lambda a, b: jnp.where(near.value <= other.value, a, b), near, other)
    ends = lax.while_loop(unfinished, step, (start, jnp.ones_like(size), 0))[0].x

    def settled(x: jax.Array, row: jax.Array) -> jax.Array:
        newcomer = Newcomer(points=points, low=row, high=row, weights=weights, stretch=one)
        return at_root(_slope, _solve, x, newcomer, ())

    return jax.vmap(settled)(ends.T, D) * unit


def monotone_bounds(
    new: jax.Array, D: jax.Array, disparities: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The least and greatest disparity that an ordinal fit gives to each new dissimilarity.

    They differ only among primary ties. The Shepard curve is interpolated from the origin, and
    goes on in proportion beyond its end.
    """
    ranking = Ranking.of(D, jnp.asarray(True))
    delta, fitted, ranks = ranking.listed(D), ranking.listed(disparities), ranking.ranks
    last = ranking.known - 1
    known, beyond = jnp.arange(len(delta)) <= last, 2 * jnp.maximum(new.max(), delta[last])
    knots = jnp.pad(jnp.where(known, delta, beyond), 1).at[-1].set(beyond)

    def curve(extreme: jax.Array) -> jax.Array:
        end = extreme[ranks[last]] * beyond / delta[last]
        heights = jnp.pad(jnp.where(known, extreme[ranks], end), 1).at[-1].set(end)
        return jnp.interp(new, knots, heights)

    fitted = jnp.where(known, fitted, 0)
    low, high = (f(fitted, ranks, len(ranks)) for f in (jax.ops.segment_min, jax.ops.segment_max))
    return curve(low) * (new > 0), curve(high)  # an object may always lie on its own copy


def _slope(x: jax.Array, newcomer: Newcomer) -> jax.Array:
    return jax.grad(newcomer.misfit)(x)


def _solve(hessian: Any, b: jax.Array, _: Any) -> jax.Array:
    H = jax.vmap(hessian)(jnp.eye(len(b), dtype=b.dtype))
    return jnp.linalg.pinv(H, hermitian=True) @ b
