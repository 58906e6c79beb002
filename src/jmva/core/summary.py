"""Labelled text tables."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

WIDTH = 100
MOST_ROWS = 40
MOST_COLUMNS = 12


def table(
    title: str, values: Any, rows: Iterable[Any], columns: Iterable[Any], *, digits: int = 0
) -> str:
    """Lay out a matrix of numbers or text, wrapping a wide one and cutting a large one.

    Args:
        title: The line above.
        values: The cells.
        rows: A name for each row.
        columns: A name for each column.
        digits: The number of decimals. By default it suits the numbers in each column.
    """
    values = np.asarray(values)
    shown = values[:MOST_ROWS, :MOST_COLUMNS]
    stub = _pad(["", *map(str, rows)][: len(shown) + 1], str.ljust)
    panels = [stub]
    for name, column in zip(columns, shown.T, strict=False):
        cells = _pad([str(name), *_format(column, digits)], str.rjust)
        if panels[-1] is not stub and len(panels[-1][0]) + 2 + len(cells[0]) > WIDTH:
            panels.append(stub)
        panels[-1] = [f"{line}  {cell}" for line, cell in zip(panels[-1], cells, strict=True)]
    lines = [title, *(line.rstrip() for panel in panels for line in panel if line.strip())]
    for total, kept, noun in zip(values.shape, shown.shape, ("rows", "columns"), strict=True):
        if total > kept:
            lines.append(f"... and {total - kept} more {noun}")
    return "\n".join(lines)


def number(value: Any) -> str:
    """Write one number, such as a count that may or may not be whole."""
    return _format(np.ravel(value), 0)[0]


def percent(rate: Any) -> str:
    return "undefined" if np.isnan(rate) else f"{float(rate):.2%}"


def plural(count: Any, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{number(count)} {noun}{ending}"


def sizes(counts: Any, p: int) -> str:
    """The numbers of rows, columns and classes."""
    return f"{plural(counts.sum(), 'row')}, {plural(p, 'column')}, {plural(len(counts), 'class')}"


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
