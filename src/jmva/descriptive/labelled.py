"""Reading vectors, combinations and selections that refer to the columns of the data."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe, is_pandas_dataframe, is_pandas_series

from jmva.core import options
from jmva.core.arrays import Array, Data, is_traced, namespace
from jmva.core.errors import FitError, listing
from jmva.core.rows import Point
from jmva.core.summary import plural
from jmva.core.tables import read_numbers, read_table

Columns = tuple[Hashable, ...] | None


def read_point(point: Data, name: str, columns: Columns, p: int) -> Array:
    """A value for each of p columns, or one for all, as two rows that add up to it.

    The first row is exact in float32, so that narrowing loses nothing to an offset.
    """
    x, labels = read_labelled(point, name)
    if x.shape not in ((), (p,), (1, p)):
        raise FitError(f"{name} has shape {x.shape}, but must hold {plural(p, 'number')}.")
    xp = namespace(x)
    x = _matched(x.reshape(-1), labels, name, columns) + xp.zeros(p, x.dtype)
    high = x.clip(-1e38, 1e38).astype(np.float32).astype(x.dtype)
    return xp.array([high, x - high])


def read_amounts(value: Data, name: str, columns: Columns, p: int, positive: bool = False) -> Array:
    """A number that is 0 or more, or one for each of p columns."""
    if not isinstance(value, Mapping) and not np.ndim(value):
        return options.number(name, value, positive=positive)
    return options.amounts(name, read_point(value, name, columns, p).sum(axis=0), positive=positive)


def as_point(rows: Array) -> Point:
    """What `read_point` gave, inside a kernel."""
    return Point.at(rows[0]) + rows[1]


def read_combinations(A: Data, name: str, columns: Columns, p: int) -> tuple[Array, Columns]:
    """A (q, p) matrix of linear combinations, with the names of its rows if it has any.

    A vector is one combination. A mapping from columns may leave out those with coefficient 0.
    """
    if isinstance(A, Mapping):
        A = dict.fromkeys(columns or range(p), 0.0) | dict(A)
    matrix, labels = read_labelled(A, name)
    shape, matrix = matrix.shape, namespace(matrix).atleast_2d(matrix)
    matrix = _matched(matrix, labels, name, columns)
    if matrix.ndim != 2 or matrix.shape[1] != p or not len(matrix):
        raise FitError(
            f"{name} has shape {shape}, but must have {plural(p, 'column')}, one for each "
            "variable, and a row for each combination of them."
        )
    named = is_pandas_dataframe(A) and not _is_default(list(A.index))
    return matrix, tuple(A.index) if named else None


def require_independent(A: Array, name: str) -> None:
    """Insist that no combination repeats others. A traced one is left to the kernel."""
    if is_traced(A):
        return
    A = np.asarray(A, float)
    for axis in (0, 1):  # so that neither units nor the size of a row matter
        A = A / np.maximum(abs(A).max(axis=axis, keepdims=True), 1e-300)
    if (rank := np.linalg.matrix_rank(A)) < len(A):
        raise FitError(
            f"{name} has {plural(len(A), 'row')} but rank {rank}: a row is zero or a linear "
            "combination of the others. Keep only linearly independent rows."
        )


def read_positions(selection: Any, columns: Columns, p: int) -> np.ndarray:
    """The positions of one or more columns, given by name, by position or as a mask."""
    if isinstance(selection, slice):
        selection = np.arange(p)[selection]
        columns = None
    chosen = list(selection) if isinstance(selection, Mapping) else selection
    chosen = np.atleast_1d(np.array(chosen, object)).tolist()
    if len(chosen) == p and all(isinstance(j, bool | np.bool_) for j in chosen):
        chosen, columns = np.flatnonzero(chosen).tolist(), None
    # Integers are positions unless the columns are themselves named by integers.
    positional = not any(isinstance(column, int | np.integer) for column in columns or ())
    known: dict[Any, int] = {j: j % p for j in range(-p, p)} if positional else {}
    known |= {column: j for j, column in enumerate(columns or ())}
    if unknown := [j for j in chosen if not isinstance(j, Hashable) or j not in known]:
        choices = listing(columns) if columns else f"the positions 0 to {p - 1}"
        raise FitError(f"There is no column {listing(unknown)}. Choose from {choices}.")
    positions = [known[j] for j in chosen]
    if not positions or len(set(positions)) < len(positions):
        raise FitError(f"columns is {chosen}. Choose one or more columns, and each only once.")
    return np.array(positions, np.int32)


def formula(coefficients: Array, headings: Sequence[str], digits: int = 4) -> str:
    """Write a linear combination, as in `2 a - b`."""
    terms = [
        f"{'-' if c < 0 else '+'} {f'{abs(c):.{digits}g} ' * (abs(c) != 1)}{heading}"
        for c, heading in zip(np.asarray(coefficients).tolist(), headings, strict=True)
        if c
    ]
    text = " ".join(terms) or "+ 0"
    return text[2:] if text[0] == "+" else f"-{text[2:]}"


def read_labelled(data: Data, name: str) -> tuple[Array, list[Hashable] | None]:
    """Finite numbers, and the labels of their last axis."""
    labels: list[Hashable] | None = None
    if isinstance(data, Mapping):
        labels, data = list(data), list(data.values())
    elif not isinstance(data, np.ndarray | jax.Array | list | float):
        if is_pandas_series(data):
            labels = list(data.index)
        elif is_into_dataframe(data):
            table = read_table(data, name)
            labels, data = list(table.columns or ()), table.values
    x = read_numbers(data, name)
    if is_traced(x):
        return x * 1.0, labels
    x = np.array(x, float)
    if not np.isfinite(x).all():
        raise FitError(f"{name} has a missing or infinite value. Give finite numbers.")
    return x, labels


def _matched(x: Array, labels: list[Hashable] | None, name: str, columns: Columns) -> Array:
    """Put the last axis in the order of the columns, if both it and they have names."""
    if labels is None:
        return x
    wanted = list(columns or range(len(labels)))
    if len(labels) == len(wanted) and set(labels) == set(wanted):
        return x[..., np.array([labels.index(column) for column in wanted])]
    if columns is None or _is_default(labels):
        return x
    raise FitError(
        f"{name} is labelled {listing(labels)}, but the variables are {listing(columns)}. "
        "Use those labels, or an array in their order."
    )


def _is_default(labels: list[Hashable]) -> bool:
    return labels == list(range(len(labels)))
