"""Distance matrices."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jmva.core import boundary, buffers
from jmva.core.arrays import Array, Data, is_traced, namespace, pytree, spoil
from jmva.core.errors import FitError, require_memory
from jmva.core.result import Result
from jmva.core.rows import Rows
from jmva.core.sample import read_sample
from jmva.core.status import Status, flag
from jmva.core.tables import Table, read_table
from jmva.numerics.distances import (
    METRICS,
    Metric,
    between,
    mahalanobis,
    metric_closure,
    origin_for,
    read_metric,
    sphering,
)
from jmva.numerics.magnify import magnifier

_TILE = 640  # rows on each side; a tile stays in cache, and its size needs no new program


@pytree
class _Prepared(Result):
    """Rows about a near origin, and sphered if the metric wants that."""

    points: Array


def distances(X: Data, Y: Data = None, *, metric: str | Metric = "euclidean") -> Array:
    """The distance from each row of X to each row of Y, or to each other row of X.

    Distances come from differences, not inner products, so rows far from the origin lose no
    digits and equal rows are exactly 0 apart. They are differentiable, with derivative 0 at 0.

    Args:
        X: Shape (n, p).
        Y: Shape (m, p). The columns of a frame are matched to those of `X` by name.
        metric: "euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation",
            "braycurtis", "jaccard", "mahalanobis", or a JAX function of two rows. As in SciPy,
            "mahalanobis" uses the covariance of all the rows given.

    Example:
        >>> jmva.distances([[0, 0], [3, 4]]).tolist()
        [[0.0, 5.0], [5.0, 0.0]]
    """
    metric, table = read_metric(metric), read_sample(read_table(X)).table
    n, p = table.values.shape
    if Y is None:
        m, stack = n, table
    else:
        other = read_table(Y, "Y", table.columns)
        m = len(other.values)
        if other.values.shape[1] != p or m == 0:
            raise FitError(
                f"X has {p} columns, but Y has shape {other.values.shape}. Pass rows with the "
                "same columns, and write one row as a list of one list."
            )
        if not is_traced(other.values):
            other.require_finite("Y")
        xp = namespace(table.values, other.values)
        stack = Table(xp.concatenate([table.values, other.values]), table.columns)
    remedy = "Take fewer at a time, or to map them, use landmark_mds(X), which needs only a few."
    require_memory(2 * n * m, f"The distances from {n:,} rows to {m:,}", remedy)
    Z = boundary.fit(_prepare, read_sample(stack), metric=metric).points
    closure, factor = metric_closure(metric, p), magnifier(Z, metric)
    Z = Z * factor
    measure = functools.partial(
        boundary.evaluate, _between, writable=False, closure=closure, metric=metric
    )
    A, B = (Z[:n], Z[:n]) if Y is None else (Z[:n], Z[n : n + m])
    if namespace(Z) is np and not is_traced(closure):
        D = _by_tiles(measure, A, B, square=Y is None, symmetric=metric in METRICS.values())
        return D if factor == 1 else D / factor
    D = measure((A, B)) / factor
    return D * ~jnp.eye(n, dtype=bool) if Y is None else D


def _by_tiles(measure: Any, A: Array, B: Array, square: bool, symmetric: bool) -> np.ndarray:
    D, mirror = np.empty((len(A), len(B))), square and symmetric
    height, width = (buffers.padded_length(-(-n // -(-n // _TILE))) for n in D.shape)
    for i in range(0, len(A), height):
        for j in range(i if mirror else 0, len(B), width):
            tile = D[i : i + height, j : j + width]
            parts = (A[i : i + height], height), (B[j : j + width], width)
            sides = tuple(buffers.pad(*part) for part in parts)
            tile[:] = measure(sides)[: len(tile), : tile.shape[1]]
            if mirror and j > i:
                D[j : j + width, i : i + height] = tile.T
    if square:
        np.fill_diagonal(D, 0)
    return D


def _prepare(rows: Rows, metric: Metric) -> _Prepared:
    Z = (rows - origin_for(rows, metric)).whole().X
    flags = flag(Status.NOT_FINITE, ~jnp.isfinite(jnp.sum(Z**2, axis=0)))
    if metric is mahalanobis:
        A, singular = sphering(rows)
        Z, flags = jnp.inner(Z, A), flags | singular
    return _Prepared(points=Z, report=flags.report())


def _between(sides: tuple[jax.Array, jax.Array], metric: Metric) -> jax.Array:
    A, B = sides
    return spoil(between(A, B, metric).astype(A.dtype), jnp.isnan(A[0, 0]))  # jaccard hides NaN
