"""Exact nearest neighbours in bounded memory. Equal distances go to the earlier row."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jmva.core.arrays import Array
from jmva.numerics.distances import (
    PAIRS,
    Metric,
    between,
    correlation,
    cosine,
    deviations,
    direction,
    euclidean,
    in_batches,
    mahalanobis,
    sqeuclidean,
)

_MENDED = 400_000  # pairs at once
_TILE = 65_536  # points screened at once; with more, too few queries would share each pass


def nearest(
    points: Any, weights: Array, queries: jax.Array, metric: Metric, count: int, enough: Any
) -> jax.Array:
    """The indices (m, count) of the nearest points that have weight, nearest first.

    The order is exact until their weights reach `enough`. The index n stands for no point.
    """
    points, weights, queries, enough = lax.stop_gradient((points, weights, queries, enough))
    if metric in (cosine, correlation):
        points, queries, metric = _on_sphere(points, queries, centre=metric is correlation)
    screenable = metric in (euclidean, sqeuclidean, mahalanobis)
    metric = sqeuclidean if screenable else metric

    # Filled up to whole groups beforehand, since padding the distances is slower than finding them.
    counts = _grouped(jnp.asarray(weights), count, 0)
    filled = jnp.pad(points, ((0, counts.size - len(points)), (0, 0)), "edge")

    def search_all(queries: jax.Array) -> jax.Array:
        distances = lax.optimization_barrier(
            jnp.where(counts.reshape(1, -1) > 0, between(queries, filled, metric), jnp.inf)
        )
        least, index = _smallest(distances.reshape(-1, *counts.shape), count, _by_argmin)
        return jnp.where(least < jnp.inf, index, len(points))

    if not screenable:
        return in_batches(search_all, queries, PAIRS // (2 * len(points)))

    screen = _screener(points, weights, count)

    def prove(queries: jax.Array) -> tuple[jax.Array, jax.Array]:
        floors, candidates = screen(queries)
        exact = jax.vmap(jax.vmap(sqeuclidean, (0, None)))(points[candidates], queries)
        exact, index = lax.sort(
            (jnp.where(floors < jnp.inf, exact, jnp.inf), candidates), num_keys=2
        )
        # No other point is nearer than the last candidate's floor.
        proven = jnp.sum(weights[index] * (exact < floors[:, -1:]), axis=1) >= enough
        return jnp.where(exact < jnp.inf, index, len(points)), proven

    held = max(len(points) // _tiles(len(points), count), 4 * count * points.shape[1])
    index, proven = in_batches(prove, queries, PAIRS // held)

    # Ties defeat the proof. Those queries are measured against every point, some at a time.
    proven |= ~jnp.isfinite(queries).all(axis=1) | ~(enough > 0)  # nothing to find after a failure
    size = min(max(1, _MENDED // len(points)), 32, len(queries))
    (doubtful,) = jnp.nonzero(~proven, size=len(queries))

    def mend(batch: jax.Array, index: jax.Array) -> jax.Array:
        start = jnp.minimum(batch * size, len(queries) - size)
        some = lax.dynamic_slice_in_dim(doubtful, start, size)
        return index.at[some].set(search_all(queries[some]))

    return lax.fori_loop(0, -(-jnp.sum(~proven) // size), mend, index)


def distances_to(points: Any, weights: Array, query: jax.Array, metric: Metric) -> jax.Array:
    """The distance from a row to each point, infinite if the point has no weight."""
    return jnp.where(weights > 0, jax.vmap(metric, (None, 1))(query, points.T), jnp.inf)


def _on_sphere(points: Any, queries: jax.Array, centre: bool) -> tuple[Any, jax.Array, Metric]:
    """Rows whose Euclidean distances are in the order of their cosine distances."""
    (U, empty), (V, void) = (
        direction(deviations(X.T) if centre else X.T) for X in (points, queries)
    )
    # A point of zeros is at right angles to all. A query of zeros is so far that all points tie.
    return (
        jnp.column_stack([U.T, empty, jnp.zeros_like(empty)]),
        jnp.column_stack([V.T, jnp.zeros_like(void), 2.0**30 * void.astype(V.dtype)]),
        sqeuclidean,
    )


def _screener(points: Array, weights: Array, count: int) -> Callable[[jax.Array], Any]:
    """Finds, in float32, the `count` least floors under the squared distances, and their points.

    A floor is (1 - γ)(|x|² + |q|²) - 2x'q, with γ large enough to cover all the rounding.
    """
    used = weights > 0
    centre = (used.astype(points.dtype) @ points / used.sum())[None, :]
    X = jnp.where(used[:, None], points - centre, 0)
    unit = jnp.maximum(abs(X).max(), jnp.finfo(X.dtype).tiny)
    X = X / unit
    shrink = 1 - 2 * (X.shape[1] + 8) * float(jnp.finfo(jnp.float32).eps)
    far = 1e30  # finite, since the product would make NaN of an infinity

    table = jnp.vstack([-2 * X.T, jnp.where(used, shrink * jnp.sum(X**2, axis=1), far)[None]])
    filler = jnp.zeros((len(table), 1, 1), jnp.float32).at[-1].set(far)
    tiles = _tiles(len(points), count)
    table = jnp.hstack([table.astype(jnp.float32), filler[:, 0].repeat(-len(points) % tiles, 1)])
    length = table.shape[1] // tiles
    table = _grouped(table.reshape(-1, tiles, length).swapaxes(0, 1), count, filler[None])

    def least(Q: jax.Array) -> tuple[jax.Array, jax.Array]:
        def among(tile: jax.Array) -> tuple[jax.Array, jax.Array]:
            scores = Q @ tile.reshape(len(tile), -1)
            return _smallest(scores.reshape(len(Q), *tile.shape[1:]), count, _by_top_k)

        if tiles == 1:
            return among(table[0])
        scores, index = lax.map(among, table)
        index += length * jnp.arange(tiles, dtype=index.dtype)[:, None, None]
        scores, place = _by_top_k(scores.swapaxes(0, 1).reshape(len(Q), -1), count)
        return scores, jnp.take_along_axis(index.swapaxes(0, 1).reshape(len(Q), -1), place, axis=1)

    def screen(queries: jax.Array) -> tuple[jax.Array, jax.Array]:
        Q = (queries - centre) / unit
        scores, index = least(jnp.pad(Q.astype(jnp.float32), ((0, 0), (0, 1)), constant_values=1))
        # The last term covers squares that underflow in float32.
        floors = (scores + shrink * jnp.sum(Q**2, axis=1, keepdims=True) - 1e-30) * unit**2
        overflow = abs(Q).max(axis=1, keepdims=True) > 1e15
        floors = jnp.where(overflow, -jnp.inf, jnp.where(scores < far / 2, floors, jnp.inf))
        return floors, jnp.minimum(index, len(points) - 1)

    return screen


def _tiles(n: int, count: int) -> int:
    return -(-n // max(_TILE, 256 * count))


def _grouped(values: jax.Array, count: int, filler: Any) -> jax.Array:
    """Cut the last axis into groups, of the size that makes `_smallest` do least."""
    n = values.shape[-1]
    size = 1 if n < 256 * count else min(128, 1 << (n // count).bit_length() // 2)
    groups = -(-n // size)
    padded = jnp.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, groups * size - n)])
    real = (jnp.arange(groups * size) < n).reshape(*[1] * (values.ndim - 1), groups, size)
    return jnp.where(real, padded.reshape(*values.shape[:-1], groups, size), filler)


def _smallest(groups: jax.Array, count: int, pick: Any) -> tuple[jax.Array, jax.Array]:
    """The least entries of each row (m, groups, size), which lie in the groups of least minima."""
    m, _, size = groups.shape
    if size == 1:
        return pick(groups[..., 0], count)
    chosen = jnp.sort(pick(groups.min(axis=2), count)[1], axis=1)
    members = groups[jnp.arange(m)[:, None], chosen]
    least, place = pick(members.reshape(m, -1), count)
    return least, jnp.take_along_axis(chosen, place // size, axis=1) * size + place % size


def _by_top_k(values: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    negated, index = lax.top_k(-values, count)
    return -negated, index


def _by_argmin(values: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    """As `_by_top_k`, which in float64 sorts the whole row."""

    def remove(values: jax.Array, _: None) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
        at = jnp.arange(len(values)), jnp.argmin(values, axis=1).astype(jnp.int32)
        return values.at[at].set(jnp.inf), (values[at], at[1])

    least, index = lax.scan(remove, values, length=count)[1]
    return least.T, index.T
