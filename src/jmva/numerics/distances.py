"""Distances between two rows, under SciPy's names, and between all the rows of two matrices."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jmva.core import options
from jmva.core.arrays import ratio, root
from jmva.core.errors import FitError
from jmva.core.rows import Point, Rows
from jmva.core.staging import Closure, closure_of
from jmva.core.status import Flags, Status, flag
from jmva.numerics.moments import accumulate, ungrouped
from jmva.numerics.whiten import whiten

Metric = Callable[..., jax.Array]
"""A function of two rows."""

Fold = Callable[..., jax.Array]
"""`fold(term, a, b, join)` joins `term(a[j], b[j])` over the columns j."""

PAIRS = 2_500_000
"""Pairs of rows scored at once. Much larger buffers come as fresh pages, five times slower."""


def _at_once(term: Any, a: jax.Array, b: jax.Array, join: Any = jnp.add) -> jax.Array:
    return join.reduce(term(a, b))


def _in_turn(term: Any, a: jax.Array, b: jax.Array, join: Any = jnp.add) -> jax.Array:
    """Columns written out a few at a time, which for a matrix of pairs is several times faster."""
    steps = -(-len(a) // (32 if len(a) <= 128 else 8))
    columns = [jnp.pad(row, (0, -len(row) % steps)).reshape(steps, -1) for row in (a, b)]

    @jax.checkpoint  # or a gradient would store a matrix for each column
    def add(total: jax.Array, some: Any) -> tuple[jax.Array, None]:
        return functools.reduce(join, map(term, *some), total), None

    return lax.scan(add, jnp.zeros((), a.dtype), columns)[0]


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
    lengths = root(a @ a), root(b @ b)
    chord = sqeuclidean(ratio(a, lengths[0]), ratio(b, lengths[1]), fold)
    return jnp.where((lengths[0] == 0) | (lengths[1] == 0), 1, chord / 2)


def correlation(a: jax.Array, b: jax.Array, fold: Fold = _at_once) -> jax.Array:
    a, b = a - a[0], b - b[0]  # so that a constant row becomes exactly 0
    return cosine(a - a.mean(), b - b.mean(), fold)


def braycurtis(a: jax.Array, b: jax.Array, fold: Fold = _at_once) -> jax.Array:
    return ratio(cityblock(a, b, fold), cityblock(a, -b, fold))


def jaccard(a: jax.Array, b: jax.Array, fold: Fold = _at_once) -> jax.Array:
    """Whatever is not zero counts as present."""
    a, b = (a != 0).astype(a.dtype), (b != 0).astype(a.dtype)
    shared = a @ b
    either = a.sum() + b.sum() - shared
    return ratio(either - shared, either)


def _gap(x: jax.Array, y: jax.Array) -> jax.Array:
    return jnp.sign(x - y) * (x - y)  # abs would have slope 1 at 0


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
    named = metric in METRICS.values()
    metric = functools.partial(metric, fold=_in_turn) if named else metric
    columns = lax.optimization_barrier(B.T)  # so that the pairs of one column lie along vectors

    def to_all(a: jax.Array) -> jax.Array:
        return jax.vmap(metric, (None, 1))(a, columns)

    size = 2 * PAIRS // (len(B) if named else B.size)
    return in_batches(jax.checkpoint(jax.vmap(to_all)), A, size)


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
    near = jnp.zeros_like(rows.shift.high)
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
    sums = accumulate(ungrouped(rows), "pooled")
    A, _, constant, collinear = whiten(sums.scatter / (sums.counts[0] - 1), sums.grain)
    return A, flag(Status.SINGULAR_METRIC, constant | collinear)
