"""Handing frames back: the tables of a summary, and transformed rows."""

import functools
import string
from collections.abc import Callable, Sequence
from typing import Any

import jax
import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe, is_pandas_dataframe

from jmva.core.arrays import Data, is_traced
from jmva.core.errors import FitError, listing
from jmva.core.names import Names
from jmva.core.summary import Grid, Written

Matrix = np.ndarray | jax.Array

LIBRARIES = ("pandas", "polars", "pyarrow")


def frame_of(grid: Grid, library: Any) -> Any:
    """All of a table, at full precision. Row names are the index, or else a first column."""
    rows, names = list(map(_bare, grid.rows)), list(map(_bare, grid.columns))
    columns, named = list(map(_column, grid.values.T)), rows != [""]
    if library == "pandas":
        import pandas as pd

        frame = pd.DataFrame(dict(enumerate(columns)), index=pd.Index(rows) if named else None)
        return frame.set_axis(pd.Index(names), axis=1)
    data = dict(zip(map(str, names), columns, strict=True))
    stub = "name" if "name" not in data else ""
    labels = [": ".join(map(str, row)) if isinstance(row, tuple) else str(row) for row in rows]
    return nw.from_dict(({stub: labels} if named else {}) | data, backend=library).to_native()


def like(given: Data, values: Any, fits: Sequence[Any], inverse: bool = False) -> Any:
    """If `given` is a frame, a concrete matrix as one of its library, with its index.

    The `fits` that made it name its columns: with the last one's `output_columns`, or after an
    `inverse`, with the first one's `columns`. Where these are all None, the names do not change.
    """
    if not is_into_dataframe(given) or not isinstance(values, Matrix) or is_traced(values):
        return values
    values = np.asarray(values)
    columns = fits[0].columns if inverse else fits[-1].output_columns
    if all(getattr(fit, "output_columns", ()) is None for fit in fits):
        columns = nw.from_native(given).columns
    columns = columns or Names().headings(values.shape[1])
    if is_pandas_dataframe(given):
        import pandas as pd

        return pd.DataFrame(values, given.index, pd.Index(list(columns)), copy=False)
    library = nw.get_native_namespace(given)
    return nw.from_numpy(values, list(map(str, columns)), backend=library).to_native()


def framed(method: Callable[..., Any]) -> Callable[..., Any]:
    """Make `transform` or `inverse_transform` answer a frame with a frame."""
    inverse = method.__name__ == "inverse_transform"
    argument = method.__code__.co_varnames[1]

    @functools.wraps(method)
    def answer(fit: Any, *args: Any, **options: Any) -> Any:
        if argument in options and not args:
            args = (options.pop(argument),)
        if not args or not is_into_dataframe(given := args[0]):
            return method(fit, *args, **options)
        rows = in_output_order(fit, given) if inverse else given
        return like(given, method(fit, rows, *args[1:], **options), [fit], inverse)

    return answer


def in_output_order(fit: Any, Z: Data) -> Data:
    """Scores matched by name if they have the names that `transform` gave, and else by position."""
    wanted = list(getattr(fit, "output_columns", None) or ())
    if not wanted or not is_into_dataframe(Z):
        return Z
    frame = nw.from_native(Z, eager_only=True)
    if missing := [name for name in wanted if name not in frame.columns]:
        if _stems(wanted) & _stems(frame.columns):
            raise FitError(
                f"Z lacks the column {listing(missing)}; it has {listing(frame.columns)}. "
                "Pass the fit's own scores, or an array to match them by position."
            )
        return Z
    return frame[:, [frame.columns.index(name) for name in wanted]].to_native()


def _stems(names: Sequence[Any]) -> set[str]:
    """Names less their numbers, by which PC3 is seen to be a score, if not one of the fit's."""
    return {str(name).rstrip(string.digits) for name in names} - {""}


def _bare(cell: Any) -> Any:
    if isinstance(cell, tuple):
        return tuple(map(_bare, cell))
    return cell.value if isinstance(cell, Written) else cell


def _column(cells: np.ndarray) -> Any:
    """Numbers, with NaN for a blank, unless there are words among them."""
    if cells.dtype.kind not in "OU":
        return cells.copy()
    values = list(map(_bare, cells))
    if any(isinstance(value, str) and value for value in values):
        return list(map(str, cells))
    return np.array([np.nan if isinstance(value, str) else value for value in values], float)
