"""Distances between two rows, under SciPy's names, and between all the rows of two matrices."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jmva.core import options
from jmva.core.arrays import ratio, root, with_derivative_of
from jmva.core.errors import FitError
from jmva.core.rows import Point, Rows
from jmva.core.staging import Closure, closure_of
from jmva.core.status import Flags, Status, flag
from jmva.numerics.moments import accumulate, require_covariances, ungrouped
from jmva.numerics.whiten import whiten

Metric = Callable[..., jax.Array]
"""A function of two rows. The named ones also take stacks of rows, with the columns first."""

Fold = Callable[..., jax.Array]
"""`fold(term, a, b, join)` joins `term(a[j], b[j])` over the columns j."""

PAIRS = 2_500_000
"""Pairs of rows scored at once. Much larger buffers come as fresh pages, five times slower."""

_WRITTEN_OUT = 16  # columns; more compile slowly and fall out of the registers


def _at_once(term: Any, a: jax.Array, b: jax.Array, join: Any = jnp.add) -> jax.Array:
    return join.reduce(term(a, b))


def _in_turn(term: Any, a: jax.Array, b: jax.Array, join: Any = jnp.add) -> jax.Array:
    """Columns written out a few at a time, which for a matrix of pairs is several times faster."""
    steps = -(-len(a) // _WRITTEN_OUT)

    def in_groups(side: jax.Array) -> jax.Array:
        side = jnp.pad(side, [(0, -len(side) % steps), (0, 0), (0, 0)])
        return lax.optimization_barrier(side.reshape(steps, -1, *side.shape[1:]))

    @jax.checkpoint  # or a gradient would store a matrix for each column
    def add(total: jax.Array, some: Any) -> tuple[jax.Array, None]:
        return functools.reduce(join, map(term, *some), total), None

    zero = jnp.zeros((a.shape[1], b.shape[2]), a.dtype)
    return lax.scan(add, zero, (in_groups(a), in_groups(b)))[0]


def sqeuclidean(a: jax.Array, b: jax.Array, fold: Fold = _at_once) -> jax.Array:
    return fold(lambda x, y: (x - y) ** 2, a, b)


def euclidean(a: jax.Array, b: jax.Array, fold: Fold = _at_once) -> jax.Array:
    return root(sqeuclidean(a, b, fold))


def mahalanobis(a: jax.Array, b: jax.Array, fold: Fold = _at_once) -> jax.Array:
    """For rows that have been through `sphering`."""
    return euclidean(a, b, fold)


def cityblock(a: jax.Array, b: jax.Array, fold: Fold = _at_once) -> jax.Array:
    return fold(_gap, a, b)


def chebyshev(a: jax.Array, b: jax.Array, fold: Fold = _at_once) -> jax.Array:
    return fold(_gap, a, b, jnp.maximum)


def cosine(a: jax.Array, b: jax.Array, fold: Fold = _at_once) -> jax.Array:
    """Half the squared chord, which unlike 1 - cos keeps the digits of a small angle.

    A row of zeros is at distance 1 from every row.
    """
    (u, empty), (v, void) = direction(a), direction(b)
    return jnp.where(empty | void, 1, sqeuclidean(u, v, fold) / 2)


def correlation(a: jax.Array, b: jax.Array, fold: Fold = _at_once) -> jax.Array:
    return cosine(deviations(a), deviations(b), fold)


def direction(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A row scaled to length 1, and whether it had no length."""
    length = root(jnp.sum(a**2, axis=0))
    return ratio(a, length[None]), length == 0


def deviations(a: jax.Array) -> jax.Array:
    a = a - a[:1]  # so that a constant row becomes exactly 0
    return a - a.mean(axis=0, keepdims=True)


def braycurtis(a: jax.Array, b: jax.Array, fold: Fold = _at_once) -> jax.Array:
    return ratio(cityblock(a, b, fold), cityblock(a, -b, fold))


def jaccard(a: jax.Array, b: jax.Array, fold: Fold = _at_once) -> jax.Array:
    """Whatever is not zero counts as present."""
    a, b = (a != 0).astype(a.dtype), (b != 0).astype(a.dtype)
    shared = jnp.einsum("p...,p...->...", a, b)
    either = a.sum(axis=0) + b.sum(axis=0) - shared
    return ratio(either - shared, either)


def _gap(x: jax.Array, y: jax.Array) -> jax.Array:
    return with_derivative_of(abs(x - y), jnp.sign(x - y) * (x - y))  # abs has slope 1 at 0


OF_DIFFERENCES = (euclidean, sqeuclidean, cityblock, chebyshev, mahalanobis)
"""The metrics that do not depend on the origin."""

METRICS: dict[str, Metric] = {
    metric.__name__: metric
    for metric in (*OF_DIFFERENCES, cosine, correlation, braycurtis, jaccard)
}


def read_metric(metric: str | Metric) -> Metric:
    return metric if callable(metric) else METRICS[options.choice("metric", metric, METRICS)]


def metric_closure(metric: Metric, p: int) -> Closure | None:
    """What a caller's own metric reads from outside itself."""
    if metric in METRICS.values():
        return None

    def measure(a: jax.Array, b: jax.Array) -> jax.Array:
        if shape := jnp.shape(distance := metric(a, b)):
            raise FitError(f"metric must give one number for two rows, not shape {shape}. Sum it.")
        return distance

    return closure_of(measure, "metric", (p,), (p,))


def between(A: jax.Array, B: jax.Array, metric: Metric) -> jax.Array:
    """The distance from each row of A to each row of B."""

    def to_all(A: jax.Array) -> jax.Array:
        if metric in METRICS.values():
            return metric(A.T[:, :, None], B.T[:, None, :], _in_turn)
        columns = lax.optimization_barrier(B.T)  # so that the pairs of one column lie along vectors
        return jax.vmap(lambda a: jax.vmap(metric, (None, 1))(a, columns))(A)

    size = PAIRS // (len(B) if metric in METRICS.values() else B.size)
    return in_batches(jax.checkpoint(to_all), A, size)


def in_batches(function: Callable[[jax.Array], Any], rows: jax.Array, size: int) -> Any:
    """Apply a function to equal batches of at most `size` rows."""
    m = len(rows)
    count = -(-m // max(size, 1))
    if count == 1:
        return function(rows)
    batches = jnp.pad(rows, ((0, -m % count), (0, 0)), "edge").reshape(count, -1, rows.shape[1])
    return jax.tree.map(lambda out: out.reshape(-1, *out.shape[2:])[:m], lax.map(function, batches))


def origin_for(rows: Rows, metric: Metric) -> Point:
    """A point that the metric does not mind being moved to 0, and that takes off any offset."""
    near: Any = jnp.zeros_like(rows.shift.high)
    if metric in OF_DIFFERENCES:
        # Moving each column's range up or down to 0 enlarges no value, so it loses no digit.
        X, w, _ = lax.stop_gradient((rows - rows.shift).whole())
        used = (w > 0)[:, None]
        least = jnp.min(X, 0, where=used, initial=jnp.inf)
        most = jnp.max(X, 0, where=used, initial=-jnp.inf)
        near = (rows.shift + jnp.clip(-rows.shift.value, least, most)).high
    return Point(high=jnp.where(jnp.isfinite(near), near, 0), low=jnp.zeros_like(near))


def sphering(rows: Rows) -> tuple[jax.Array, Flags]:
    """The matrix A that gives the rows XA' the covariance I, and why there may be none."""
    require_covariances(rows.shape[1], 1)
    sums = accumulate(ungrouped(rows), "pooled")
    A, _, constant, collinear = whiten(sums.scatter / (sums.counts[0] - 1), sums.grain)
    return A, flag(Status.SINGULAR, constant | collinear)
