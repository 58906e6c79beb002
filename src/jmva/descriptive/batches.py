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
from jmva.core.tables import Rounding, Table, as_frame, read_table, require_aligned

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
    if not all(name is None or isinstance(name, str) for name in (y, weights)):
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
            if name is not None:
                X, rest[j] = _without_column(X, name)
        yield X, *rest


@dataclasses.dataclass
class Pieces:
    """Copies host batches into one buffer, so that one program serves every size of batch.

    Classes are numbered as they appear. There is room for more than have, so that few of them
    need another program.

    Attributes:
        n_classes: K, if the labels are indices.
        start: How many rows came before the piece that is being worked on.
        classes: Those so far, in their final order.
    """

    n_classes: int | None
    start: int = 0
    columns: tuple[Hashable, ...] | None = None
    classes: Classes | None = None
    _numbers: dict[Hashable, int] = dataclasses.field(default_factory=dict)
    _room: int = 0
    _width: int = 0

    def of(self, batches: Iterable[tuple[Any, ...]]) -> Iterator[Sample]:
        """Each piece must have been used before the next is asked for."""
        seen, total, largest, filled, rounding = 0, 0.0, 0.0, 0, None
        for batch in batches:
            if not len(batch[0]):
                continue
            try:
                sample = self._read(*batch)
            except FitError as error:
                raise FitError(f"In the batch that starts at row {seen:,}: {error}") from None
            n, p = sample.shape
            seen += n
            counts = np.broadcast_to(1.0, n) if sample.weights is None else sample.weights
            known = isinstance(counts, np.ndarray)
            total += counts.sum() if known else np.inf
            largest = max(largest, counts.max() if known else np.inf)
            if not isinstance(sample.table.values, np.ndarray) or not known:
                self.start = seen - n
                yield self._numbered(sample)  # it stays on its device
                continue
            if rounding is None:
                size = _piece_length(p)
                X, w, y = buffers.aligned(size, p), np.zeros(size), np.zeros(size, np.int32)
            own = HOST.split(sample.table)[1]
            rounding = max(own, rounding or own, key=lambda r: r.resolution)
            indices = (
                np.broadcast_to(0, n) if sample.labels is None else self._indices(sample.labels)
            )
            done = 0
            while done < n:
                count = min(n - done, size - filled)
                for target, source in zip(
                    (X, w, y), (sample.table.values, counts, indices), strict=True
                ):
                    target[filled : filled + count] = source[done : done + count]
                done, filled = done + count, filled + count
                if filled == size:
                    self.start, filled = seen - (n - done) - size, 0
                    yield self._piece(X, w, y, rounding)
        if not seen:
            raise FitError("The batches have no rows. If an iterator has been used, make it again.")
        require_counts(total, largest)
        if filled and rounding is not None:
            self.start = seen - filled
            # After full pieces, their program serves for the last one too.
            w[filled:], end = 0, filled if filled == seen else size
            X[filled:end] = X[0]
            yield self._piece(X[:end], w[:end], y[:end], rounding)

    @property
    def order(self) -> list[int]:
        """The number that each of the classes has in the pieces."""
        return [self._numbers[label] for label in self.classes.labels] if self.classes else [0]

    def _read(self, X: Data, y: Data, weights: Data) -> Sample:
        sample = read_part(X, y, weights, self.n_classes)
        if self._width and (sample.labels is None) != (self.classes is None):
            raise FitError("Only some of the batches have classes. Pass y in all or none.")
        columns, p = sample.table.columns, sample.shape[1]
        self._width, self.columns = self._width or p, self.columns or columns
        if p != self._width or set(columns or ()) - set(self.columns or ()):
            raise FitError(
                f"X has {listing(columns) if columns else f'{p} columns'}, but earlier batches "
                f"have {listing(self.columns) if self.columns else self._width}. Select the same."
            )
        if columns and columns != self.columns:
            sample = dataclasses.replace(sample, table=read_table(X, "X", self.columns))
        if sample.labels is not None:
            classes = sample.labels.classes
            self.classes = union(self.classes or classes, classes)
            for label in classes.labels:
                self._numbers.setdefault(label, len(self._numbers))
        return sample

    def _indices(self, labels: Labels) -> Any:
        numbers = np.array([self._numbers[label] for label in labels.classes.labels], np.int32)
        same = (numbers == np.arange(len(numbers))).all()
        return (
            labels.indices if same else namespace(labels.indices).asarray(numbers)[labels.indices]
        )

    def _labels(self, indices: Any) -> Labels | None:
        if self.classes is None:
            return None
        if len(self._numbers) > self._room:
            self._room = max(len(self._numbers), 2 * self._room)
        return Labels(indices=indices, classes=Classes.of(np.arange(self._room)))

    def _numbered(self, sample: Sample) -> Sample:
        labels = None if sample.labels is None else self._labels(self._indices(sample.labels))
        return dataclasses.replace(sample, labels=labels)

    def _piece(self, X: Any, w: Any, y: Any, rounding: Rounding) -> Sample:
        return Sample(Table(X, self.columns, rounding), self._labels(y), w)


def _piece_length(p: int) -> int:
    return min(max(_PIECE // max(p, 1), 2048), 1 << 18)


def _is_matrix(items: Sequence[Any]) -> bool:
    """Whether the first item has two axes."""
    return any(len(getattr(item, "shape", ())) == 2 for item in items[:1])


def _is_batch(item: Any) -> bool:
    return _is_matrix([item]) or (isinstance(item, tuple | list) and _is_matrix(item))


def _without_column(X: Data, name: str) -> tuple[Data, Data]:
    X = as_frame(X)
    if not is_into_dataframe(X):
        raise FitError(f"Only a frame has a column {name!r}. Give batches of (X, y) instead.")
    frame = nw.from_native(X, eager_only=True)
    if name not in frame.columns:
        raise FitError(f"A batch lacks the column {name!r}; it has {listing(frame.columns)}.")
    return frame.drop(name).to_native(), frame[name].to_native()
