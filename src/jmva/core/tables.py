"""Reading a matrix of numbers from whatever the caller holds."""

import dataclasses
from collections import Counter
from collections.abc import Hashable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import (
    is_into_dataframe,
    is_into_series,
    is_pandas_dataframe,
    is_pandas_series,
)
from numpy.typing import NDArray

from jmva.core.arrays import Array, Data, is_traced, namespace
from jmva.core.errors import FitError, listing, warn
from jmva.core.names import Names
from jmva.core.rows import Point

_NOT_NUMBERS = "Drop it, or encode it as numbers (categories as indicator columns)."
_UNNAMED = ("", "Unnamed: 0")  # what polars and pandas call a column without a heading
_STRIP = 1 << 22  # numbers that are searched at once


class Rounding(NamedTuple):
    """What was subtracted from a matrix, and the relative rounding error that it had before."""

    shift: Point
    resolution: Array


@dataclasses.dataclass(frozen=True)
class Table:
    """A matrix, with the names of its columns if it has any.

    Attributes:
        rounding: Given if `values` is a converted copy of the caller's data.
    """

    values: Array
    columns: tuple[Hashable, ...] | None = None
    rounding: Rounding | None = None

    def require_finite(self, name: str = "X", start: int = 0) -> None:
        """Name the first missing or infinite entry, counting the rows from `start`."""
        X, xp = self.values, namespace(self.values)
        size = max(1, _STRIP // X.shape[1] if xp is np else len(X))  # a file may exceed memory
        with jax.core.eval_context():
            counts = [int((~xp.isfinite(X[i : i + size])).sum()) for i in range(0, len(X), size)]
        if total := sum(counts):
            first = size * int(np.flatnonzero(counts)[0])
            values = np.asarray(X[first : first + size])
            row, column = np.argwhere(~np.isfinite(values))[0].tolist()
            kind = "a missing (NaN)" if np.isnan(values[row, column]) else "an infinite"
            others = f", and {total - 1} more that are not finite" if total > 1 else ""
            raise FitError(
                f"{name} has {kind} value in row {start + first + row}, column "
                f"{Names(self.columns).column(column)}{others}. Drop or impute those rows."
            )


def as_frame(X: Data) -> Data:
    """An Arrow record batch as a table, and anything else as it is."""
    batch = hasattr(X, "__arrow_c_array__") and hasattr(X, "schema")
    return nw.from_arrow(X, backend="pyarrow").to_native() if batch else X


def read_table(X: Data, name: str = "X", columns: tuple[Hashable, ...] | None = None) -> Table:
    """Read a matrix, without a copy where possible. A vector is one column.

    Args:
        X: The caller's data.
        name: What messages call it.
        columns: The columns to take, in this order, if `X` is a frame.
    """
    if isinstance(X, Table):
        return X
    if not isinstance(X, np.ndarray | jax.Array | list) and is_into_dataframe(X := as_frame(X)):
        table = _read_frame(X, name, columns)
    else:
        values = read_numbers(X, name)
        if values.ndim not in (1, 2):
            raise FitError(
                f"{name} must be a matrix with one row for each observation, but has shape "
                f"{values.shape}. Reshape it, or use jax.vmap for a batch of matrices."
            )
        table = Table(values[:, None] if values.ndim == 1 else values)
    if table.values.shape[1] == 0:
        raise FitError(f"{name} has no columns. Select at least one.")
    return table


def read_numbers(data: Data, name: str) -> Array:
    """Read a real array of any shape, in which whatever is missing is NaN."""
    if not isinstance(data, np.ndarray | jax.Array | list | float) and is_into_series(data):
        return _read_frame(nw.from_native(data, series_only=True).to_frame(), name).values[:, 0]
    if hasattr(data, "collect_schema"):
        raise FitError(f"{name} is a lazy frame. Run its query with {name}.collect().")
    if hasattr(data, "toarray"):
        raise FitError(f"{name} is a sparse matrix. Make it dense with {name}.toarray().")
    if np.ma.is_masked(data):
        data = np.ma.asarray(data, float).filled(np.nan)
    try:
        array = data if isinstance(data, jax.Array) else np.asarray(data)
    except jax.errors.TracerArrayConversionError:  # a list of tracers
        return jnp.asarray(data)
    except ValueError as error:
        raise FitError(f"The rows of {name} differ in length. Make it rectangular.") from error
    if array.dtype.kind in "fiub" or jnp.issubdtype(array.dtype, jnp.floating):
        return array
    if array.dtype.kind in "cmM":
        raise FitError(f"{name} holds {array.dtype} values. Convert them to real numbers.")
    cells = np.asarray(data, object)
    if cells.ndim != 2:
        return _as_floats(cells, name)
    return np.stack([_as_floats(c, f"Column {j} of {name}") for j, c in enumerate(cells.T)], 1)


def read_square(S: Data, name: str, columns: tuple[Hashable, ...] | None = None) -> Table:
    """Read a square matrix. Rows that a pandas index names are put in the order of the columns."""
    table = read_table(S, name, columns)
    values = table.values
    if is_pandas_dataframe(S) and set(S.index) >= set(table.columns or ()):
        values = values[S.index.get_indexer(table.columns)]
    if values.shape[0] != values.shape[1]:
        raise FitError(
            f"{name} must be a square matrix, but has shape {values.shape}. "
            "If it holds observations, take moments(X).covariance."
        )
    return Table(values * 1.0, table.columns)


def take_rows(data: Data, index: Array) -> Data:
    """Select rows by position, keeping the caller's kind of container."""
    if is_traced(index):
        if is_traced(data):
            return jax.tree.map(lambda part: part[index], data)
        return jnp.asarray(read_numbers(data, "What a traced key or y splits"))[index]
    if is_into_dataframe(data) or is_into_series(data):
        return nw.from_native(data, allow_series=True)[np.asarray(index)].to_native()
    return [data[i] for i in index] if isinstance(data, list | tuple | range) else data[index]


def require_aligned(
    X: Data, other: Data, n: int, length: int, first: str = "X", name: str = "y"
) -> None:
    """Insist that `other`, of the given length, can be matched to the n rows of X by position."""
    if length != n:
        raise FitError(f"{first} has {n} rows but {name} has {length}. Give one for each row.")
    require_same_order(X, other, first, name)


def require_same_order(X: Data, other: Data, first: str = "X", name: str = "y") -> None:
    """Refuse two pandas objects that hold the same rows in different orders."""
    if all(is_pandas_dataframe(part) or is_pandas_series(part) for part in (X, other)):
        ours, theirs = X.index, other.index
        differ = len(ours) == len(theirs) and not ours.equals(theirs)
        if differ and ours.isin(theirs).all() and theirs.isin(ours).all():
            raise FitError(
                f"{first} and {name} have the same index in a different order. Pass "
                f"{name}.loc[{first}.index] to match by index, or {name}.to_numpy() by position."
            )


def _read_frame(X: Data, name: str, columns: tuple[Hashable, ...] | None = None) -> Table:
    try:
        frame = nw.from_native(X, eager_only=True)
    except nw.exceptions.DuplicateError as error:
        repeated = [column for column, count in Counter(X.columns).items() if count > 1]
        raise FitError(f"{name} repeats the column {listing(repeated)}. Rename it.") from error
    if columns is not None and tuple(frame.columns) != columns:
        position: dict[Hashable, int] = {column: j for j, column in enumerate(frame.columns)}
        if missing := [column for column in columns if column not in position]:
            raise FitError(
                f"{name} lacks the column {listing(missing)}; it has {listing(frame.columns)}. "
                "Rename its columns, or pass an array to match them by position."
            )
        frame = frame[:, [position[column] for column in columns]]
    headings = tuple(frame.columns)
    values = _plain_numbers(frame.to_native())
    if values is None:
        _require_numbers(frame, name)
        values = frame.to_numpy()
    if values.dtype == object:
        floats = [
            _as_floats(values[:, j], f"Column {c!r} of {name}") for j, c in enumerate(headings)
        ]
        values = np.stack(floats).T
    first = next(iter(headings), None)
    if columns is None and first in _UNNAMED and (np.diff(values[:, 0]) == 1).all():
        warn(
            f"Column {first!r} of {name} looks like the row numbers of a file, but is used as "
            "data. Drop it, or if it is data, give it a name."
        )
    return Table(values, headings)


def _plain_numbers(X: Data) -> Any:
    """The values of a pandas frame of NumPy's own numbers, without a look at each column."""
    if not is_pandas_dataframe(X):
        return None
    plain = all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in set(X.dtypes))
    return X.to_numpy() if plain else None


def _require_numbers(frame: Any, name: str) -> None:
    for column, dtype in frame.schema.items():
        if not (dtype.is_numeric() or dtype in (nw.Boolean, nw.Object)):
            kind = "text" if dtype == nw.String else f"{type(dtype).__name__.lower()} values"
            remedy = _remedy_for_text(frame.get_column(column)) if kind == "text" else _NOT_NUMBERS
            raise FitError(f"Column {column!r} of {name} holds {kind}, not numbers. {remedy}")


def _remedy_for_text(column: Any) -> str:
    """One "NA" in a file makes a whole column of numbers text."""
    cells = column.drop_nulls().unique(maintain_order=True)
    numeric = cells.str.contains(r"^\s*[-+]?\.?\d[\d.]*(?:[eE][-+]?\d+)?\s*$")
    if not 0 < len(odd := cells.filter(~numeric)) < len(cells) / 2:
        return _NOT_NUMBERS
    return (
        f"It has {listing(odd.to_list())} among numbers. If that means missing, say so when "
        "reading the file (null_values= in polars, na_values= in pandas)."
    )


def _as_floats(cells: NDArray[Any], name: str) -> NDArray[np.float64]:
    """Convert Python objects: decimals, booleans among numbers, and the marks for missing."""

    def convert(cell: Any) -> float:
        if is_missing(cell):
            return np.nan
        if isinstance(cell, str | bytes) or not hasattr(cell, "__float__"):
            kind = "text" if isinstance(cell, str | bytes) else f"a {type(cell).__name__}"
            raise FitError(f"{name} holds {kind} ({cell!r:.40}), not numbers. {_NOT_NUMBERS}")
        return float(cell)

    return np.fromiter(map(convert, cells.flat), float, cells.size).reshape(cells.shape)


def is_missing(cell: Any) -> bool:
    """Whether a Python object is None, NaN, or pandas' NA or NaT."""
    marks = ("NoneType", "NAType", "NaTType", "MaskedConstant")
    return type(cell).__name__ in marks or (isinstance(cell, float | np.floating) and cell != cell)
