"""Centring and scaling columns."""

from collections.abc import Hashable
from typing import Any

import jax
import numpy as np

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, pytree
from jmva.core.result import Model
from jmva.core.rows import Rows
from jmva.core.sample import read_sample
from jmva.core.status import Status, flag
from jmva.core.summary import plural, table
from jmva.descriptive.labelled import read_amounts
from jmva.numerics.moments import accumulate
from jmva.numerics.whiten import column_scale


@pytree
class Standardize(Model):
    """Column means and standard deviations.

    Attributes:
        scale: The standard deviations, shape (p,), with 1 for a constant column; divided by any
            `stretch`.
    """

    scale: Array

    @property
    def mean(self) -> Array:
        return self.origin.value

    @property
    def output_columns(self) -> tuple[Hashable, ...] | None:
        """The names of the columns that `transform` returns."""
        return self.columns

    def transform(self, X: Data) -> Data:
        """(X - mean) / scale."""
        return boundary.apply(_transform, self, X, in_numpy="few")

    def inverse_transform(self, Z: Data) -> Data:
        """Z * scale + mean."""
        return boundary.apply(
            _inverse_transform,
            self,
            Z,
            scores=self.output_columns or self.n_features,
            in_numpy="few",
        )

    def _shape(self) -> dict[str, Any]:
        return {"n_features": self.n_features}

    def _summary(self) -> list[str]:
        title = f"Standardisation of {plural(self.n_features, 'column')}"
        return [table(title, np.c_[self.mean, self.scale], self._headings, ["mean", "scale"])]


def standardize(
    X: Data, *, ddof: int = 1, stretch: Data = None, weights: Data = None
) -> Standardize:
    """Find each column's mean and standard deviation, as R's `scale` does.

    A constant column gets scale 1, with a warning. The fit is differentiable in `X`, `weights`
    and `stretch`.

    Args:
        X: Observations, shape (n, p).
        ddof: The divisor is n - ddof. scikit-learn's `StandardScaler` uses 0.
        stretch: The standard deviation that each column is to get, if not 1. It says how much a
            column matters to a later step that depends on units, and `tune` can learn it.
        weights: How many times each row was seen.

    Example:
        >>> jmva.standardize([[0], [2], [4]]).transform([[6]]).tolist()
        [[2.0]]
    """
    sample = read_sample(X, weights=weights)
    if stretch is not None:
        stretch = read_amounts(stretch, "stretch", sample.table.columns, sample.shape[1], True)
    ddof = options.choice("ddof", ddof, (0, 1))
    return boundary.fit(_standardize, sample, ddof=ddof, stretch=stretch)


def _standardize(rows: Rows, ddof: int, stretch: Array | None) -> Standardize:
    sums = accumulate(rows, "diagonal")
    n = sums.counts.sum()
    scale, constant = column_scale(sums.scatter / (n - ddof), sums.grain)
    scale = scale if stretch is None else scale / stretch
    too_few = flag(Status.TOO_FEW_ROWS, n <= 1, count=n, needed=2)
    flags = sums.check() | too_few | flag(Status.CONSTANT_COLUMN, constant)
    return Standardize(origin=sums.origin + sums.centre, scale=scale, report=flags.report())


def _transform(fit: Standardize, Z: jax.Array) -> jax.Array:
    return Z / fit.scale[None, :]


def _inverse_transform(fit: Standardize, Z: jax.Array) -> jax.Array:
    return fit.origin.restore(Z * fit.scale[None, :])
