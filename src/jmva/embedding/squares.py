"""Reading a number for each pair of objects, in whatever layout the caller holds them."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import (
    is_into_dataframe,
    is_pandas_dataframe,
    is_pandas_series,
)

from jmva.core.arrays import Array, Data, namespace
from jmva.core.errors import FitError, listing, require_memory
from jmva.core.result import Result
from jmva.core.tables import Table, read_numbers, read_table

Objects = tuple[Hashable, ...] | None
"""The names of the objects, if they have any."""


def read_pairs(data: Data, name: str, objects: Objects = None, copies: int = 0) -> Table:
    """A square matrix with its rows in the order of its columns. An untyped triangle is NaN.

    Args:
        data: A matrix, a frame, SciPy's condensed vector, or the rows of a triangle.
        name: What messages call it.
        objects: The order to put it in, if it has names of its own.
        copies: How many more matrices of this size the work will hold.
    """
    if isinstance(data, Result):
        raise FitError(f"{name} must be a matrix of pairs, not {data!r}.")
    if not is_into_dataframe(data):
        values = read_numbers(_from_triangle(data), name)
        values = _from_condensed(values, name, copies) if values.ndim == 1 else values
        return Table(_require_square(values, name, copies))
    frame, rows = _split_names(data)
    table = read_table(frame, name)
    values, columns = table.values, table.columns or ()
    if rows is not None and not _are_default(columns) and _texts(rows) != _texts(columns):
        values, columns = _align_rows(values, rows, columns, name)
    values = _require_square(values, name, copies)
    if _are_default(columns) and rows is not None:
        if sorted(_texts(rows)) == sorted(_texts(columns)):
            ordered = values[positions(rows, columns, name)]
            # Numbers in an index may name the rows of a shuffled frame, or just the objects.
            shuffled = not np.any(np.abs(ordered.diagonal()) > np.abs(values.diagonal()))
            values, columns = (ordered, columns) if shuffled else (values, rows)
        else:
            columns = rows
    if objects is None or not _need_matching(columns, objects):
        return Table(values, columns)
    order = positions(columns, objects, name)
    return Table(values[np.ix_(order, order)], objects)


def read_points(points: Data, name: str, objects: Objects = None) -> tuple[Table, Objects]:
    """Coordinates from a matrix, a frame or a map, in the order of `objects` if both have names."""
    if isinstance(points, Result) and hasattr(points, "points"):
        table, rows = Table(points.points), points.columns
    else:
        frame, rows = _split_names(points) if is_into_dataframe(points) else (points, None)
        table = read_table(frame, name)
        rows = rows or (_index_of(points) if is_pandas_dataframe(points) else None)
    if objects is None or rows is None or not _need_matching(rows, objects):
        return table, rows
    return Table(table.values[positions(rows, objects, name)], table.columns), objects


def in_order(values: Data, objects: Objects, name: str) -> Data:
    """A value for each object. Those of a pandas series are put in the order of their names."""
    if objects is None or not is_pandas_series(values) or not _need_matching(values.index, objects):
        return values
    return values.iloc[positions(list(values.index), objects, name)]


def read_across(data: Data, name: str, objects: Objects, n: int) -> Array:
    """A row of n numbers for each new object. A vector is one object."""
    if is_pandas_series(data):
        data = data.to_frame().T
    if is_into_dataframe(data):
        frame = _split_names(data)[0]
        columns = nw.from_native(frame, eager_only=True).columns
        if objects is not None and _need_matching(columns, objects):
            columns = [columns[j] for j in positions(columns, objects, name)]
        values = read_table(frame, name, tuple(columns)).values
    else:
        values = read_numbers(data, name)
    values = values[None] if values.ndim == 1 else values
    if values.ndim != 2 or values.shape[1] != n:
        raise FitError(
            f"{name} has shape {values.shape}, but needs a row for each new object and a column "
            f"for each of the {n} in the map. For observations, take jmva.distances(X_new, X)."
        )
    return values


def positions(names: Sequence[Any], wanted: Sequence[Any], name: str) -> np.ndarray:
    """Where each wanted name is. They match as text, since a file's headings are always text."""
    place = {text: j for j, text in enumerate(_texts(names))}
    if len(place) < len(names):
        repeated = next(x for j, x in enumerate(names) if place[str(x)] != j)
        raise FitError(f"{name} repeats the name {repeated!r}. Give each object its own.")
    if absent := [x for x in wanted if str(x) not in place]:
        raise FitError(
            f"{name} lacks the object {listing(absent)}; it has {listing(names)}. Use the same "
            "names, or pass an array to match the objects by position."
        )
    return np.array([place[text] for text in _texts(wanted)])


def _split_names(data: Data) -> tuple[Data, Objects]:
    """A frame's numbers, and the names of its rows: a first column of text, or else its index."""
    if is_pandas_dataframe(data) and not data.columns.is_unique:
        return data, None  # read_table names the repeated column
    frame = nw.from_native(data, eager_only=True)
    if frame.shape[1] > 1:
        first = frame[:, 0]
        headings = frame.shape[1] == len(frame) + 1 and sorted(_texts(first.to_list())) == sorted(
            _texts(frame.columns[1:])
        )
        if headings or first.dtype in (nw.String, nw.Categorical, nw.Enum):
            return frame[:, 1:].to_native(), tuple(first.to_list())
    named = is_pandas_dataframe(data) and not _are_default(_index_of(data))
    return data, tuple(data.index) if named else None


def _align_rows(values: Array, rows: Any, columns: Any, name: str) -> tuple[Array, Any]:
    if values.shape[0] != values.shape[1]:
        return values, columns
    # R prints a triangle without its first row and last column; one may also type the mirror.
    if _texts(rows[:-1]) == _texts(columns[1:]) and str(rows[-1]) != str(columns[0]):
        return _framed(values), (*columns, rows[-1])
    if _texts(rows[1:]) == _texts(columns[:-1]) and str(rows[0]) != str(columns[-1]):
        return _framed(values.T), (rows[0], *columns)
    return values[positions(rows, columns, f"The index of {name}")], columns


def _framed(triangle: Array) -> Array:
    return np.pad(triangle.astype(float), ((1, 0), (0, 1)), constant_values=np.nan)


def _from_triangle(data: Data) -> Data:
    """Complete lists whose lengths rise or fall by one. The diagonal is there if it is all 0."""
    if not isinstance(data, list | tuple) or not all(hasattr(row, "__len__") for row in data):
        return data
    try:
        steps = set(np.diff([len(row) for row in data]).tolist())
    except TypeError:  # arrays with no axes
        return data
    if steps not in ({1}, {-1}) or min(map(len, data)) > 1:
        return data
    rows = [list(row) for row in data if len(row)]
    lower = steps == {1}
    diagonal = len(rows) == len(data) and all(row[-1 if lower else 0] == 0 for row in rows)
    rows = rows if diagonal else [[], *rows] if lower else [*rows, []]
    blanks = [[np.nan] * (len(rows) - len(row)) for row in rows]
    return [row + blank if lower else blank + row for row, blank in zip(rows, blanks, strict=True)]


def _from_condensed(values: Array, name: str, copies: int) -> Array:
    n = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if n * (n - 1) // 2 != len(values):
        raise FitError(
            f"{name} is a vector of {len(values)} numbers, but n objects have n (n - 1) / 2 "
            "pairs. Pass a square matrix, or the vector that scipy's pdist returns."
        )
    _require_room(n, copies)
    above = ~np.tri(n, dtype=bool)
    if namespace(values) is not np:
        return namespace(values).zeros((n, n), values.dtype).at[above].set(values)
    square = np.zeros((n, n))
    square[above] = square.T[above] = values
    return square


def _require_square(values: Array, name: str, copies: int) -> Array:
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise FitError(
            f"{name} must be a square matrix, but has shape {values.shape}. If it holds "
            "observations, take jmva.distances(X), or for very many, landmark_mds(X); for a batch "
            "of matrices, use jax.vmap."
        )
    if len(values) < 2:
        raise FitError(f"{name} has no pairs. Give at least 2 objects.")
    _require_room(len(values), copies)
    return values


def _require_room(n: int, copies: int) -> None:
    remedy = "Pass their features to landmark_mds(X), which forms no such matrix, or take a sample."
    require_memory((1 + copies) * n * n, f"Scaling {n:,} objects", remedy)


def _texts(names: Any) -> list[str]:
    return list(map(str, names))


def _index_of(frame: Data) -> Any:
    """A pandas index. One that only counts is a range, which is compared without being listed."""
    index = frame.index
    return range(index.start, index.stop, index.step) if hasattr(index, "step") else tuple(index)


def _are_default(names: Any) -> bool:
    """Whether pandas or polars made these names up."""
    if isinstance(names, range):
        return names == range(len(names))
    return all(name in (j, f"column_{j}") for j, name in enumerate(names))


def _need_matching(names: Any, others: Any) -> bool:
    if (isinstance(names, range) and names == others) or _texts(names) == _texts(others):
        return False
    return not (_are_unnamed(names, others) or _are_unnamed(others, names))


def _are_unnamed(names: Any, others: Any) -> bool:
    return _are_default(names) and set(_texts(names)) != set(_texts(others))
