"""The rows that a caller's statistic is of, in the forms in which it may want them."""

import contextlib
from typing import Any

import jax
import numpy as np
from narwhals.stable.v2.dependencies import (
    is_into_dataframe,
    is_into_series,
    is_pandas_dataframe,
    is_pandas_series,
)

from jmva.core.arrays import Data, is_traced
from jmva.core.errors import FitError
from jmva.core.labels import Labels, read_labels
from jmva.core.tables import read_numbers, read_table, require_aligned, take_rows

Observations = tuple[Data, ...]
"""`(X,)` or `(X, y)`."""


def read_observations(X: Data, y: Data) -> Observations:
    """Frames stay as they are, and anything else becomes an array."""
    data = tuple(x if is_frame(x) else as_array(x) for x in ((X,) if y is None else (X, y)))
    if not np.ndim(data[0]) or len(data[0]) < 2:
        raise FitError("X must have at least 2 rows. Pass the data, one observation a row.")
    if y is not None:
        require_aligned(X, y, len(data[0]), len(data[1]))
    return data


def on_frames_or_arrays(attempt: Any, data: Observations) -> Any:
    """Return `attempt(data)`, or if it is written for arrays, as `X[:, 0]` is, try it on those."""
    try:
        return attempt(data)
    except Exception as error:
        if isinstance(error, FitError) or not any(map(is_frame, data)):
            raise
        try:
            return attempt(tuple(map(as_array, data)))
        except Exception:
            raise error from None


def traceable_forms(data: Observations) -> list[Observations]:
    """The data as arrays: with y as labels, which any fit accepts, or else as numbers."""
    X, *rest = map(as_array, data)
    if X.dtype.kind not in "fiubV":
        return []
    if not rest or isinstance(rest[0], Labels):
        return [(X, *rest)]
    y, forms = rest[0], []
    if y.ndim == 1 and not is_traced(y) and not (y.dtype.kind == "f" and (y % 1).any()):
        with contextlib.suppress(FitError):
            forms.append((X, read_labels(data[1])))
    return [*forms, *[(X, y)] * (y.dtype.kind in "fiub")]


def is_frame(data: Data) -> bool:
    plain = isinstance(data, np.ndarray | jax.Array)
    return not plain and (is_into_dataframe(data) or is_into_series(data))


def as_array(data: Data) -> Any:
    """Host numbers get 64 bits, since JAX would average narrower integers in float32."""
    if isinstance(data, jax.Array | Labels):
        return data
    try:
        array = read_table(data).values if is_into_dataframe(data) else read_numbers(data, "X")
    except FitError:
        return np.asarray(data)
    if array.dtype.kind == "b" or (array.dtype.itemsize == 8 and array.dtype.isnative):
        return array.view()
    return array.astype(np.int64 if array.dtype.kind in "iu" else float)


def own_copy(data: Data) -> Data:
    """One that a function may change in place."""
    return data.copy() if isinstance(data, np.ndarray) or _is_pandas(data) else data


def take(data: Data, rows: np.ndarray | None) -> Data:
    """A repeated or shuffled pandas index would match X to y again, so it is dropped."""
    taken = own_copy(data) if rows is None else take_rows(data, rows)
    return taken.reset_index(drop=True) if _is_pandas(taken) else taken


def labelled_like(value: Any, model: Any) -> Any:
    """Put each pandas result in the order of its counterpart, as `groupby` may not have."""

    def order(ours: Any, theirs: Any) -> Any:
        both = _is_pandas(ours) and type(ours) is type(theirs)
        unique = both and all(axis.is_unique for axis in (*ours.axes, *theirs.axes))
        return ours.reindex_like(theirs) if unique else ours

    leaves, structure = jax.tree.flatten(value, _is_opaque)
    others = jax.tree.leaves(model, _is_opaque)
    if not any(map(_is_pandas, leaves)) or len(leaves) != len(others):
        return value
    return jax.tree.unflatten(structure, list(map(order, leaves, others)))


def _is_pandas(data: Data) -> bool:
    return is_pandas_dataframe(data) or is_pandas_series(data)


def _is_opaque(node: Any) -> bool:
    return not isinstance(node, dict | list | tuple)
