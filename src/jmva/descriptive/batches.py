"""Rows that arrive in batches, or from a file, regrouped into pieces of one size."""

import dataclasses
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe, is_into_series

from jmva.core import buffers
from jmva.core.arrays import Data, is_traced, namespace
from jmva.core.errors import FitError, listing
from jmva.core.labels import Labels, read_labels, union
from jmva.core.names import Classes
from jmva.core.precision import HOST
from jmva.core.progress import progress
from jmva.core.sample import Sample, read_part, read_weights, require_counts
from jmva.core.tables import Table, as_frame, read_table, require_aligned
from jmva.numerics.moments import require_covariances

_PIECE = 1 << 22  # numbers; enough to hide the cost of a call and a merge


def is_stream(X: Data) -> bool:
    """Whether this holds batches of rows rather than rows."""
    if isinstance(X, Sequence):
        return not isinstance(X, str | bytes) and len(X) > 0 and _is_batch(X[0])
    whole = hasattr(X, "shape") or is_into_dataframe(X) or is_into_series(X)
    return isinstance(X, Iterable) and not whole and not isinstance(X, Mapping | set | frozenset)


def is_file(X: Data, *others: Data) -> bool:
    """Whether this is a memory-mapped array that is best read a slice at a time."""
    return (
        buffers.mapping_of(X) is not None and X.ndim and X.size > _PIECE and not is_traced(others)
    )


def slices(X: Any, y: Data, weights: Data, n_classes: int | None) -> Iterator[tuple[Any, ...]]:
    """A memory-mapped array as batches, whose pages are given back once they have been read."""
    if y is not None and not (isinstance(y, np.ndarray) and y.ndim):
        y = read_labels(y, n_classes)
    if y is not None:
        require_aligned(X, y, len(X), len(y))
    if weights is not None and np.shape(weights) != (len(X),):
        read_weights(weights, len(X))
    size = _piece_length(X.size // len(X))
    weights = weights if weights is None else np.asarray(weights)
    for start in progress(range(0, len(X), size), "row", each=size):
        batch = tuple(
            part if part is None else part[start : start + size] for part in (X, y, weights)
        )
        yield batch
        for part in batch:
            buffers.release(part)


def unpacked(batches: Iterable[Any], y: Any, weights: Any) -> Iterator[tuple[Any, ...]]:
    """Each batch as `(X, y, weights)`. `y` and `weights` may name columns of a frame."""
    if not all(name is None or isinstance(name, str | int) for name in (y, weights)):
        raise FitError(
            "With batches, put y and weights in each batch: (X, y) or (X, y, weights). If the "
            "batches are frames, y and weights may instead name their columns."
        )
    for batch in progress(batches, "batch"):
        several = isinstance(batch, tuple) or (isinstance(batch, list) and _is_matrix(batch[:1]))
        if several and not 1 <= len(batch) <= 3:
            raise FitError(f"A batch is a tuple of {len(batch)}. Give (X, y) or (X, y, weights).")
        X, *rest = (*batch, None, None)[:3] if several else (batch, None, None)
        for j, name in enumerate((y, weights)):
            if name is not None and rest[j] is not None:
                raise FitError(f"{name!r} names a column, but the batches are tuples. Give frames.")
            if name is not None:
                X, rest[j] = _without_column(X, name)
        if rest[0] is None and _is_vector(X):
            raise FitError(
                "A batch is a vector, which could be one row or one column. Give matrices, as with "
                "row[None, :] or column[:, None]."
            )
        yield X, *rest


class Stream:
    """Reads batches, and remembers their columns and classes.

    Classes are numbered as they appear, with room for more, so that few need another program.

    Attributes:
        classes: Those so far, in their final order.
        count: The rows so far.
    """

    def __init__(self, n_classes: int | None) -> None:
        self.columns: tuple[Hashable, ...] | None = None
        self.classes: Classes | None = None
        self.count, self._n_classes, self._width, self._room = 0, n_classes, 0, 0
        self._numbers: dict[Hashable, int] = {}
        self._total, self._largest = 0.0, 0.0

    def pieces(self, batches: Iterable[tuple[Any, ...]]) -> Iterator[tuple[Sample, int]]:
        """Pieces, with the numbers of their first rows. Each is overwritten by the next."""
        buffer = None
        for batch in batches:
            if hasattr(batch[0], "__len__") and not len(batch[0]):
                continue
            start = self.count
            try:
                sample = self._read(*batch)
            except FitError as error:
                raise FitError(f"In the batch that starts at row {start:,}: {error}") from None
            if not isinstance(sample.table.values, np.ndarray) or is_traced(batch[1:]):
                yield sample, start  # it stays on its device
                continue
            buffer = buffer or _Buffer(self._width)
            yield from buffer.add(sample, start)
        if not self.count:
            raise FitError("The batches have no rows. If an iterator has been used, make it again.")
        require_counts(self._total, self._largest)
        if buffer is not None:
            yield from buffer.rest()

    @property
    def order(self) -> list[int]:
        """The number that each of the classes has in the pieces."""
        return [self._numbers[label] for label in self.classes.labels] if self.classes else [0]

    def _read(self, X: Data, y: Data, weights: Data) -> Sample:
        sample = read_part(X, y, weights, self._n_classes)
        (n, p), columns = sample.shape, sample.table.columns
        if self.count and (sample.labels is None) != (self.classes is None):
            raise FitError("Only some of the batches have classes. Pass y in all or none.")
        self._width, self.columns = self._width or p, self.columns or columns
        if p != self._width or set(columns or ()) - set(self.columns or ()):
            raise FitError(
                f"X has {listing(columns) if columns else f'{p} columns'}, but earlier batches "
                f"have {listing(self.columns) if self.columns else self._width}. Select the same."
            )
        require_covariances(p, 1)
        counts = sample.weights if isinstance(sample.weights, np.ndarray) else np.ones(1)
        self._total, self._largest = self._total + counts.sum(), max(self._largest, counts.max())
        self.count += n
        table = (
            sample.table if columns in (None, self.columns) else read_table(X, "X", self.columns)
        )
        labels = None if sample.labels is None else self._numbered(sample.labels)
        return Sample(table, labels, sample.weights)

    def _numbered(self, labels: Labels) -> Labels:
        self.classes = union(self.classes or labels.classes, labels.classes)
        known = self._numbers
        numbers = [known.setdefault(label, len(known)) for label in labels.classes.labels]
        if len(known) > self._room:
            self._room = max(len(known), 2 * self._room)
        indices = labels.indices
        if numbers != list(range(len(numbers))):
            indices = namespace(indices).asarray(numbers, np.int32)[indices]
        return Labels(indices=indices, classes=Classes.of(np.arange(self._room)))


class _Buffer:
    """Regroups host rows into pieces of one length, so that one program serves any batches."""

    def __init__(self, p: int) -> None:
        size = _piece_length(p)
        self.X, self.w, self.y = (
            buffers.aligned((size, p)),
            np.zeros(size),
            np.zeros(size, np.int32),
        )
        self.filled, self.start, self.was_full = 0, 0, False
        self.rounding = HOST.split(Table(self.X))[1]

    def add(self, sample: Sample, start: int) -> Iterator[tuple[Sample, int]]:
        self.latest, n, done = sample, sample.shape[0], 0
        self.rounding = max(self.rounding, HOST.split(sample.table)[1], key=lambda r: r.resolution)
        w = np.broadcast_to(1.0, n) if sample.weights is None else sample.weights
        y = np.broadcast_to(0, n) if sample.labels is None else sample.labels.indices
        while done < n:
            if not self.filled:
                self.start = start + done
            count = min(n - done, len(self.w) - self.filled)
            for target, source in ((self.X, sample.table.values), (self.w, w), (self.y, y)):
                target[self.filled : self.filled + count] = source[done : done + count]
            done, self.filled = done + count, self.filled + count
            if self.filled == len(self.w):
                self.was_full = True
                yield from self.rest()

    def rest(self) -> Iterator[tuple[Sample, int]]:
        """What has not been handed on. After a full piece, its program serves for a short one."""
        filled, self.filled = self.filled, 0
        if not filled:
            return
        end = len(self.w) if self.was_full else filled
        self.X[filled:end], self.w[filled:end] = self.X[0], 0
        labels = self.latest.labels and dataclasses.replace(
            self.latest.labels, indices=self.y[:end]
        )
        table = Table(self.X[:end], self.latest.table.columns, self.rounding)
        yield Sample(table, labels, self.w[:end]), self.start


def _piece_length(p: int) -> int:
    return min(max(_PIECE // max(p, 1), 2048), 1 << 18)


def _is_matrix(items: Sequence[Any]) -> bool:
    """Whether the first item has two axes."""
    return any(len(getattr(item, "shape", ())) == 2 for item in items[:1])


def _is_vector(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and np.ndim(item[0]) == 0
    return len(getattr(item, "shape", ())) == 1 and len(item) > 0


def _is_batch(item: Any) -> bool:
    return _is_matrix([item]) or (isinstance(item, tuple | list) and _is_matrix(item))


def _without_column(X: Data, name: Any) -> tuple[Data, Data]:
    X = as_frame(X)
    if not is_into_dataframe(X):
        raise FitError(f"Only a frame has a column {name!r}. Give batches of (X, y) instead.")
    frame = nw.from_native(X, eager_only=True)
    if name not in frame.columns:
        raise FitError(f"A batch lacks the column {name!r}; it has {listing(frame.columns)}.")
    return frame.drop([name]).to_native(), frame.get_column(name).to_native()
