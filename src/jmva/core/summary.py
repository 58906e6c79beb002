"""Labelled tables, as text that remembers the cells that it shows."""

import math
import textwrap
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

WIDTH = 100
MOST_ROWS = 40
MOST_COLUMNS = 12
_FOLD = 12  # the width of a long heading that takes several lines


class Written(str):
    """The text of a number or a name, which keeps the thing itself for `to_frame`."""

    value: Any

    @classmethod
    def of(cls, value: Any, text: str) -> Self:
        written = cls(text)
        written.value = value
        return written


class Grid(str):
    """The text of a table, which keeps all its parts for HTML and for frames."""

    caption: str
    values: np.ndarray
    rows: list[Any]
    columns: list[Any]
    digits: int
    main: bool


def table(
    title: str,
    values: Any,
    rows: Iterable[Any],
    columns: Iterable[Any],
    *,
    digits: int = 0,
    main: bool = False,
) -> Grid:
    """Lay out a matrix, wrapping a wide one and cutting a large one.

    Args:
        title: The line above.
        values: The cells: numbers, words, or numbers that are already `Written`.
        rows: A name for each row.
        columns: A name for each column.
        digits: The number of decimals. By default it suits the numbers in each column.
        main: Whether `to_frame()` gives this table rather than the summary's first.
    """
    values = np.asarray(values, None if hasattr(values, "dtype") else object)
    rows, columns = list(rows), list(columns)
    shown, notes = excerpt(values, digits, MOST_COLUMNS)
    stub, names = list(map(str, rows[:MOST_ROWS])), list(map(str, columns[:MOST_COLUMNS]))
    panels = _panels(stub, [[name] for name in names], shown)
    if len(panels) > 1:
        folded = [textwrap.wrap(name, _FOLD, break_long_words=False) for name in names]
        panels = min(panels, _panels(stub, folded, shown), key=len)
    grid = Grid("\n".join([title, "\n\n".join(panels), *notes]))
    vars(grid).update(
        caption=title, values=values, rows=rows, columns=columns, digits=digits, main=main
    )
    return grid


def excerpt(values: np.ndarray, digits: int, most: int) -> tuple[list[list[str]], list[str]]:
    """The text of the first rows in each of at `most` columns, and notes on what is left out."""
    shown = values[:MOST_ROWS, :most]
    counts = zip(values.shape, shown.shape, ("rows", "columns"), strict=True)
    notes = [f"... and {total - kept} more {noun}" for total, kept, noun in counts if total > kept]
    return [_format(column, digits) for column in shown.T], notes


def formatted(value: Any, spec: str) -> Written:
    """Write one number in a given format."""
    value = float(value)
    return Written.of(value, "undefined" if math.isnan(value) else format(value, spec).rstrip("."))


def each(write: Callable[..., str], values: Any, *args: Any) -> np.ndarray:
    """An array of `write(value, *args)`. Unlike an array of text, it keeps them `Written`."""
    return np.frompyfunc(lambda value: write(value, *args), 1, 1)(np.asarray(values))


def number(value: Any) -> Written:
    """Write one number, such as a count that may or may not be whole."""
    values = np.ravel(value)
    return Written.of(float(values[0]), _format(values, 0)[0])


def percent(rate: Any) -> Written:
    return formatted(rate, ".2%")


def plural(count: Any, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{number(count)} {noun}{ending}"


def sizes(counts: Any, p: int) -> str:
    """The numbers of rows, columns and classes."""
    return f"{plural(counts.sum(), 'row')}, {plural(p, 'column')}, {plural(len(counts), 'class')}"


def _panels(stub: list[str], headings: list[list[str]], columns: list[list[str]]) -> list[str]:
    """Columns side by side, starting again from the stub when the lines are full."""
    height = max(map(len, headings), default=0)
    stub = _pad([""] * height + stub, str.ljust)
    panels = [stub]
    for heading, column in zip(headings, columns, strict=True):
        cells = _pad([""] * (height - len(heading)) + heading + column, str.rjust)
        if panels[-1] is not stub and len(panels[-1][0]) + 2 + len(cells[0]) > WIDTH:
            panels.append(stub)
        panels[-1] = [f"{line}  {cell}" for line, cell in zip(panels[-1], cells, strict=True)]
    return ["\n".join(line.rstrip() for line in panel if line.strip()) for panel in panels]


def _pad(cells: list[str], justify: Any) -> list[str]:
    width = max(map(len, cells))
    return [justify(cell, width) for cell in cells]


def _format(column: np.ndarray, digits: int) -> list[str]:
    if isinstance(column[0], str):
        return list(column)
    column = column.astype(float)
    sizes = np.abs(column[np.isfinite(column) & (column != 0)])
    if digits:
        spec = f"z.{digits}f"
    elif np.all(sizes == np.round(sizes)) and np.all(sizes < 1e12):
        spec = ",.0f"
    elif sizes.min() < 1e-3 or sizes.max() >= 1e6:
        spec = "#.4g"
    else:
        spec = f".{max(1, 3 - math.floor(math.log10(np.median(sizes))))}f"
    return ["undefined" if np.isnan(value) else format(value, spec) for value in column]
