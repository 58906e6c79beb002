"""Distance matrices."""

import jax.numpy as jnp
import numpy as np

from jmva.core import boundary
from jmva.core.arrays import Array, Data, is_traced, namespace, pytree
from jmva.core.errors import FitError, require_memory
from jmva.core.result import Result
from jmva.core.rows import Rows
from jmva.core.sample import read_sample
from jmva.core.status import Status, flag
from jmva.core.tables import Table, read_table
from jmva.numerics.distances import (
    Metric,
    between,
    mahalanobis,
    metric_closure,
    origin_for,
    read_metric,
    sphering,
)

_PADDED = 512  # rows; beyond this, padding would cost more than a few per cent of a compilation


@pytree
class _Matrix(Result):
    values: Array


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
    metric, table = read_metric(metric), read_sample(X).table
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
    require_memory(2 * n * m, f"The distances from {n:,} rows to {m:,}", "Take fewer at a time.")
    values = boundary.fit(
        _distances,
        read_sample(stack),
        pad=len(stack.values) <= _PADDED,
        closure=metric_closure(metric, p),
        metric=metric,
        split=None if Y is None else n,
    ).values
    return np.array(values[:n, :m]) if isinstance(values, np.ndarray) else values


def _distances(rows: Rows, metric: Metric, split: int | None) -> _Matrix:
    Z = (rows - origin_for(rows, metric)).whole().X
    flags = flag(Status.NOT_FINITE, ~jnp.isfinite(jnp.sum(Z**2, axis=0)))
    if metric is mahalanobis:
        A, singular = sphering(rows)
        Z, flags = jnp.inner(Z, A), flags | singular
    if split is not None:
        return _Matrix(values=between(Z[:split], Z[split:], metric), report=flags.report())
    D = between(Z, Z, metric).astype(Z.dtype)
    return _Matrix(values=jnp.where(jnp.eye(len(D), dtype=bool), 0, D), report=flags.report())
