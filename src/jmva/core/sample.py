"""A fit's data, labels and weights, read and matched to each other."""

import dataclasses
from collections.abc import Hashable, Iterator
from typing import Any

import jax
import numpy as np

from jmva.core import processes
from jmva.core.arrays import Array, Data, is_traced
from jmva.core.devices import Layout
from jmva.core.errors import FitError, listing
from jmva.core.labels import Labels, read_labels
from jmva.core.names import Classes, Names
from jmva.core.result import Result
from jmva.core.shards import Shards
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

    def without_padding(self, results: Array) -> Array:
        """Of a kernel's result for each row, those for the rows that this process gave."""
        values = self.table.values
        return values.own(results) if isinstance(values, Shards) else results[: len(values)]


def read_sample(
    X: Data, y: Data = None, *, weights: Data = None, n_classes: int | None = None, name: str = "X"
) -> Sample:
    """Read rows, with labels if there are any. Messages call them `name`."""
    if isinstance(X, Result):
        raise FitError(f"This fit needs the rows themselves, not {X!r}. Pass the data as X.")
    if isinstance(X, Iterator):
        raise FitError(
            f"{name} is an iterator. Pass its moments(batches) to a method that takes those, or "
            "else store the rows in a file and pass np.load(path, mmap_mode='r')."
        )
    sample = read_part(X, y, weights, n_classes, name)
    if sample.shape[0] == 0:
        raise FitError(f"{name} has no rows. Check the filter or file that it came from.")
    if isinstance(sample.weights, np.ndarray):
        require_counts(sample.weights.sum(), sample.weights.max())
    return sample


def read_part(
    X: Data, y: Data, weights: Data, n_classes: int | None = None, name: str = "X"
) -> Sample:
    """Read some of the rows of a fit, which may be none, or have little weight."""
    table = read_rows(X, name)
    n, sharded = len(table.values), Layout.of(table.values) is not None
    if isinstance(table.values, Shards):
        _require_sharded(y, weights)
    labels = None
    if y is not None and (n or len(y)):
        labels = (_read_where_they_lie if sharded and _is_spread(y) else read_labels)(y, n_classes)
        require_aligned(X, y, n, len(labels))
    if weights is None:
        return Sample(table, labels, None, name)
    # Like traced weights, those on several devices are checked by the kernel.
    counts = _one_each(weights, n) if sharded and _is_spread(weights) else read_weights(weights, n)
    require_aligned(X, weights, n, n, name, "weights")
    return Sample(table, labels, counts, name)


def read_rows(X: Data, name: str, columns: tuple[Hashable, ...] | None = None) -> Table:
    """As `read_table`, but also of what `shard` returns."""
    if not isinstance(X, Shards):
        return read_table(X, name, columns)
    if columns and X.columns and X.columns != columns:
        raise FitError(
            f"{name} has the columns {listing(X.columns)}, but the fit has {listing(columns)}. "
            "Select those, in that order, before shard()."
        )
    return Table(X, X.columns)  # type: ignore[arg-type]


def require_finite(table: Table, name: str, start: int = 0) -> None:
    """Name an entry that is not finite, if the entries can be seen from here."""
    values: Any = table.values
    on_devices = isinstance(values, jax.Array) and not is_traced(values)
    if isinstance(values, np.ndarray) or (on_devices and values.is_fully_addressable):
        table.require_finite(name, start)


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
    return _too_light(weights.sum(), weights.max())


def require_counts(total: Any, largest: Any) -> None:
    Report.of(Status.WEIGHTS_NOT_COUNTS, _too_light(total, largest)).announce(Names())


def _too_light(total: Any, largest: Any) -> Any:
    return (total <= 1 + 1e-4) & (largest < 1)


def read_weights(weights: Data, n: int) -> Array:
    """Read a count for each of n rows. Traced counts are checked later, by their status."""
    counts = _one_each(weights, n)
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


def _one_each(weights: Data, n: int) -> Array:
    counts = read_numbers(weights, "weights")
    if counts.shape != (n,):
        raise FitError(
            f"weights has shape {counts.shape}, but there are {n} rows. Give a count for each row."
        )
    return counts * 1.0 if _is_spread(counts) else counts


def _is_spread(vector: Data) -> bool:
    return not is_traced(vector) and Layout.of(vector) is not None


def _require_sharded(y: Data, weights: Data) -> None:
    if weights is not None or not (y is None or isinstance(y, Labels)):
        raise FitError(
            "X has been sharded, so y and weights must be too. Write X, y = "
            "shard(X, y, weights=weights), and pass only those two."
        )


def _read_where_they_lie(y: Any, n_classes: int | None) -> Labels:
    """Index sharded labels. Only the distinct ones leave their process."""
    if y.ndim != 1:
        return read_labels(y, n_classes)
    if n_classes is not None:
        return jax.jit(read_labels, static_argnums=1)(y, n_classes)
    seen = np.concatenate([np.unique(part.data) for part in y.addressable_shards])
    own = processes.as_message(Classes.of(np.unique(seen)))
    messages = [own] if y.is_fully_addressable else processes.exchange(own)
    distinct = np.concatenate([labels for labels, _, _ in messages]).astype(y.dtype)
    if np.isnan(distinct).any():
        raise FitError("y has missing values. Drop the rows that have no label.")
    classes = Classes.of(np.unique(distinct))
    return Labels(indices=_positions(y, classes.array()), classes=classes)


@jax.jit
def _positions(y: jax.Array, ordered: jax.Array) -> jax.Array:
    return (y[:, None] > ordered[None, :]).sum(axis=1, dtype=np.int32)
