"""Reading published means, covariances and counts."""

from collections.abc import Hashable, Sequence

import jax.numpy as jnp
import numpy as np
from narwhals.stable.v2.dependencies import is_pandas_dataframe, is_pandas_series

from jmva.core import options
from jmva.core.arrays import Array, Data, namespace
from jmva.core.errors import FitError
from jmva.core.labels import read_labels
from jmva.core.names import Names
from jmva.core.rows import Point
from jmva.core.status import Flags, Status, flag
from jmva.core.tables import read_numbers, read_square, read_table
from jmva.numerics.eigen import check_symmetric
from jmva.numerics.moments import Sums, diagonal
from jmva.numerics.whiten import column_scale, rounding


def read_summary(
    mean: Data,
    covariance: Data,
    count: Data,
    columns: Sequence[Hashable] | None,
    classes: Sequence[Hashable] | None,
) -> tuple[tuple[Array, Array, Array], Names]:
    """Means (K, p), covariances (K, p, p) and counts (K,), with the classes sorted."""
    if is_pandas_dataframe(mean) and classes is None:
        classes = list(mean.index)
    grouped = _rank(mean) == 2
    if is_pandas_series(mean):
        mean = mean.to_frame().T
    elif not grouped:
        mean = read_numbers(mean, "mean").reshape(1, -1)
    table = read_table(mean, "mean", None if columns is None else tuple(columns))
    means, (K, p) = table.values * 1.0, table.values.shape
    names = table.columns if columns is None else tuple(columns)
    if names is not None and len(names) != p:
        raise FitError(f"columns has {len(names)} names for {p} means. Give one for each.")

    matrices = covariance if _rank(covariance) == 3 else [covariance]
    tables = [read_square(S if _rank(S) else [[S]], "covariance", names) for S in matrices]
    xp = namespace(means, *(table.values for table in tables))
    S = xp.stack([table.values for table in tables])
    if S.shape not in ((1, p, p), (K, p, p)):
        raise FitError(
            f"covariance has shape {S.shape[len(S) == 1 :]}, but mean has {p} columns. "
            f"Give one {p} by {p} matrix, or one for each row of mean."
        )

    if is_pandas_series(count) and classes is not None and set(count.index) == set(classes):
        count = count.loc[list(classes)]
    counts = options.counts(count, K)
    figures = means, xp.broadcast_to(S, (K, p, p)), counts
    names = names or tables[0].columns
    if not grouped:
        return figures, Names(names)
    labels = read_labels(list(range(K) if classes is None else classes), name="classes")
    if len(labels) != K or labels.n_classes != K:
        raise FitError(f"classes must give {K} different labels, one for each row of mean.")
    order = np.argsort(labels.indices)
    return (means[order], figures[1][order], counts[order]), Names(names, labels.classes)


def _rank(figures: Data) -> int:
    """The number of axes, also of nested lists that hold tracers."""
    nested = isinstance(figures, list | tuple) and figures
    return 1 + _rank(figures[0]) if nested else np.ndim(figures)


def summary_sums(means: Array, S: Array, counts: Array) -> tuple[Sums, Flags]:
    """The sums that rows with these figures would have had."""
    origin = Point.at(means[0])
    scale, _ = column_scale(jnp.abs(diagonal(S)), jnp.zeros_like(means))
    values = jnp.linalg.eigvalsh(S / scale[:, :, None] / scale[:, None, :])
    sums = Sums(
        origin=origin,
        counts=counts,
        means=(means - origin.high[None, :]) - origin.low[None, :],
        scatter=(S + S.mT) / 2 * (counts - 1)[:, None, None],
        grains=jnp.zeros_like(means),
    )
    flags = (
        flag(Status.BAD_OPTION, jnp.isnan(counts))
        | sums.check()
        | check_symmetric(S)
        | flag(Status.NOT_A_COVARIANCE, values[:, 0] < -rounding(S.dtype) * values[:, -1])
    )
    return sums, flags
