"""Class labels of any kind, as indices."""

import dataclasses
from typing import Any

import jax
import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe, is_into_series
from numpy.typing import NDArray

from jmva.core.arrays import Array, Data, is_traced, namespace, pytree, static
from jmva.core.errors import FitError, listing
from jmva.core.names import Classes
from jmva.core.tables import is_missing


@pytree
class Labels:
    """Class indices with their static classes: `y` as a compiled fit function receives it.

    Every fit accepts it as `y`. In your own code, `y == "M"` is a mask, and `y.indices` and
    `y.n_classes` are the raw parts.
    """

    indices: Array
    classes: Classes = static()

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, rows: Any) -> "Labels":
        index = namespace(self.indices, rows).asarray(self.indices)[rows]
        return dataclasses.replace(self, indices=index)

    def __eq__(self, label: Any) -> Array:  # type: ignore[override]
        if isinstance(label, Labels) or np.ndim(label):
            return np.asarray(self) == np.asarray(label)
        matches = namespace(self.indices, label).stack([label == c for c in self.classes.labels])
        return namespace(self.indices, matches).asarray(matches)[self.indices]

    def __ne__(self, label: Any) -> Array:  # type: ignore[override]
        return ~(self == label)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self.classes.array()[np.asarray(self.indices)], dtype)

    def __repr__(self) -> str:
        return f"Labels(n={len(self)}, classes=[{listing(self.classes.labels)}])"

    def among(self, classes: Classes, name: str = "y") -> "Labels":
        """The same labels, indexed among other classes."""
        if classes == self.classes:
            return self
        position = [classes.index(label, name) for label in self.classes.labels]
        indices = namespace(self.indices).asarray(position, np.int32)[self.indices]
        return Labels(indices=indices, classes=classes)


def read_labels(y: Data, n_classes: int | None = None, name: str = "y") -> Labels:
    """Index the labels in sorted order, or in a categorical's own.

    With `n_classes`, `y` holds indices already.
    """
    if isinstance(y, Labels):
        return y
    if y is None:
        raise FitError(f"{name} is missing. Pass a class label for each row.")
    if n_classes is not None:
        return _read_indices(y, n_classes, name)
    if isinstance(y, jax.core.Tracer):
        raise FitError(
            f"{name} is traced, so its classes cannot be counted. Pass indices from 0 to K - 1 "
            f"together with n_classes=K, or close over {name} instead of passing it."
        )
    values, order = _read_vector(y, name)
    if values.dtype == object:
        distinct, indices = _index_objects(values, name)
    elif _are_small_integers(values):
        seen = np.bincount(values) > 0
        distinct = np.flatnonzero(seen).astype(values.dtype)
        indices = (np.cumsum(seen, dtype=np.int32) - 1).take(values)
    else:
        distinct = np.sort(np.unique(values, sorted=False))
        if distinct.dtype.kind in "fmM" and np.isnan(distinct).any():
            raise _missing(np.argmax(np.isnan(values)), name)
        indices = np.searchsorted(distinct, values)
    labels = Labels(indices=indices.astype(np.int32, copy=False), classes=Classes.of(distinct))
    return labels if order is None else labels.among(_in_order(labels.classes, tuple(order)))


def union(first: Classes, second: Classes) -> Classes:
    """The classes of two sets of labels: in an order that covers them all, or else sorted."""
    if set(second.labels) <= set(first.labels) and (first.order or not second.order):
        return first
    dated = first.dtype == second.dtype and first.dtype.kind in "mM"  # a list could lose that
    labels = np.r_[first.array(), second.array()] if dated else [*first.labels, *second.labels]
    both = read_labels(labels, name="the labels").classes
    for order in (first.order, second.order):
        if order and set(both.labels) <= set(order):
            return _in_order(both, order)
    return both


def _are_small_integers(values: NDArray[Any]) -> bool:
    """Whether they can index a table, which is several times faster than searching."""
    whole = values.dtype.kind in "ib" and len(values) > 0
    return whole and 0 <= values.min() <= values.max() < len(values)


def _in_order(classes: Classes, order: tuple[Any, ...]) -> Classes:
    labels = tuple(
        sorted(classes.labels, key={label: k for k, label in enumerate(order)}.__getitem__)
    )
    return Classes(labels, classes.dtype, order)


def _read_indices(y: Data, n_classes: int, name: str) -> Labels:
    if not isinstance(n_classes, int | np.integer) or n_classes < 1:
        raise FitError(f"n_classes must be a positive integer, not {n_classes!r}.")
    indices = y if is_traced(y) else _read_vector(y, name)[0]
    if indices.dtype == object:
        indices = np.array(indices.tolist())
    if indices.ndim != 1 or indices.dtype.kind not in "fiub":
        raise FitError(f"With n_classes, {name} must be a vector of indices from 0 to K - 1.")
    xp = namespace(indices)
    numbers = indices.astype(float)
    valid = (numbers >= 0) & (numbers < n_classes) & (numbers == xp.floor(numbers))
    if not is_traced(y) and not valid.all():
        raise FitError(
            f"With n_classes={n_classes}, {name} must hold indices from 0 to {n_classes - 1}, but "
            f"row {np.argmin(valid)} is {indices[np.argmin(valid)]}. Leave n_classes out."
        )
    return Labels(
        indices=xp.where(valid, numbers, -1).astype(np.int32),
        classes=Classes.of(np.arange(n_classes)),
    )


def _read_vector(y: Data, name: str) -> tuple[NDArray[Any], list[Any] | None]:
    """The labels as an array, and the order of their categories if they have one."""
    order = None
    if isinstance(y, str):
        raise FitError(f"{name} must hold the labels, not name a column. Pass data[{y!r}].")
    if not isinstance(y, np.ndarray | list):
        if is_into_dataframe(y) and y.shape[1] == 1:
            y = nw.from_native(y, eager_only=True)[:, 0].to_native()
        if is_into_series(y):
            series = nw.from_native(y, series_only=True)
            if series.null_count():
                raise _missing(series.is_null().arg_true()[0], name)
            # The categories of a polars Categorical, unlike an Enum's, are in no chosen order.
            unordered = series.implementation.is_polars()
            if series.dtype == nw.Enum or (series.dtype == nw.Categorical and not unordered):
                order = series.cat.get_categories().to_list()
            y = series.to_numpy()
        elif hasattr(y, "categories"):
            order = list(y.categories)
    if np.ma.is_masked(y):
        raise _missing(np.argmax(y.mask), name)
    # NumPy would turn a list of mixed labels into text, and round large integers.
    values = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise FitError(
            f"{name} must be a vector with one label for each row, but has shape {values.shape}. "
            "If it holds indicators or probabilities, take argmax(axis=1)."
        )
    return values, order


def _index_objects(values: NDArray[Any], name: str) -> tuple[NDArray[Any], NDArray[Any]]:
    cells = values.tolist()
    try:
        distinct = set(cells)
        if any(map(is_missing, distinct)):
            raise _missing(list(map(is_missing, cells)).index(True), name)
        ordered = sorted(distinct)
    except TypeError as error:
        kinds = listing(sorted({type(cell).__name__ for cell in cells}))
        raise FitError(
            f"There are values of type {kinds} in {name}, which cannot be sorted into classes. "
            "Use only text, or only numbers."
        ) from error
    rank = {label: k for k, label in enumerate(ordered)}
    classes = np.array(ordered)
    if classes.ndim != 1 or classes.tolist() != ordered:
        classes = np.fromiter(ordered, object)
    return classes, np.fromiter(map(rank.__getitem__, cells), np.int32, len(cells))


def _missing(row: Any, name: str) -> FitError:
    return FitError(f"{name} is missing in row {row}. Drop the rows that have no label.")
