"""A fit's data, labels and weights, read and matched to each other."""

import dataclasses
from typing import Any

import numpy as np

from jmva.core.arrays import Array, Data, is_traced
from jmva.core.errors import FitError
from jmva.core.labels import Labels, read_labels
from jmva.core.names import Names
from jmva.core.result import Result
from jmva.core.status import Report, Status
from jmva.core.tables import Table, read_numbers, read_table, require_aligned


@dataclasses.dataclass(frozen=True)
class Sample:
    table: Table
    labels: Labels | None
    weights: Array | None
    name: str = "X"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.table.values.shape

    @property
    def names(self) -> Names:
        return Names(self.table.columns, None if self.labels is None else self.labels.classes)


def read_sample(
    X: Data, y: Data = None, *, weights: Data = None, n_classes: int | None = None, name: str = "X"
) -> Sample:
    """Read rows, with labels if there are any. Messages call them `name`."""
    if isinstance(X, Result):
        raise FitError(f"This fit needs the rows themselves, not {X!r}. Pass the data as X.")
    table = read_table(X, name)
    n = len(table.values)
    if n == 0:
        raise FitError(f"{name} has no rows. Check the filter or file that it came from.")
    labels = None if y is None else read_labels(y, n_classes)
    if labels is not None:
        require_aligned(X, y, n, len(labels))
    if weights is None:
        return Sample(table, labels, None, name)
    counts = read_weights(weights, n)
    require_aligned(X, weights, n, n, name, "weights")
    if not is_traced(counts):
        Report.of(Status.WEIGHTS_NOT_COUNTS, are_shares(counts)).announce(Names())
    return Sample(table, labels, counts, name)


def read_classified(X: Data, y: Data, *, weights: Data, n_classes: int | None) -> Sample:
    """Read the training data of a classifier."""
    if y is None:
        raise FitError("y is missing. Pass a class label for each row.")
    sample = read_sample(X, y, weights=weights, n_classes=n_classes)
    classes = sample.names.classes
    assert classes is not None
    if len(classes) == 1:
        raise FitError(
            f"y has only one class, {classes.labels[0]!r}. Pass rows from at least two classes."
        )
    if classes.dtype.kind == "f" and 2 * len(classes) > sample.shape[0] > 4:
        fractions = classes.array() % 1
        if fractions.any():
            raise FitError(
                f"y has {len(classes)} different fractional values in {sample.shape[0]} rows, so "
                "it looks like a measurement, not class labels. Cut it into classes first."
            )
    return sample


def are_shares(weights: Array) -> Any:
    """Whether weights total 1 or less. One whole row is let through, as a batch to be merged."""
    return (weights.sum() <= 1 + 1e-4) & (weights.max() < 1)


def read_weights(weights: Data, n: int) -> Array:
    """Read a count for each of n rows. Traced counts are checked later, by their status."""
    counts = read_numbers(weights, "weights")
    if counts.shape != (n,):
        raise FitError(
            f"weights has shape {counts.shape}, but there are {n} rows. Give a count for each row."
        )
    if is_traced(counts):
        return counts
    counts = np.array(counts, float)
    valid = np.isfinite(counts) & (counts >= 0)
    if not valid.all():
        row = np.argmin(valid)
        raise FitError(
            f"weights must be finite and not negative, but that of row {row} is {counts[row]}. "
            "Weights are counts: use 0 to leave a row out."
        )
    return counts
