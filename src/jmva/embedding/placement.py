"""Placing new objects in a fixed map, where each adds the least stress."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jmva.core.arrays import pytree, root, spoil
from jmva.numerics.distances import PAIRS
from jmva.numerics.implicit import at_root
from jmva.numerics.isotonic import Ranking
from jmva.numerics.optimise import Position, descend, scale_by_safe_lbfgs, with_line_search

_CANDIDATES = 256  # points of the map that are tried as starts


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
