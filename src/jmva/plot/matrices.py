"""Pictures of matrices."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from jmva.core.arrays import Data
from jmva.core.errors import FitError
from jmva.core.summary import number
from jmva.descriptive.moments import Moments, moments
from jmva.plot.canvas import axes_or_new, having, plain

# An odd number of levels makes the middle one pure white.
_BLUE_WHITE_RED = LinearSegmentedColormap.from_list(
    "correlation", ["#15498a", "#6ba6d1", "white", "#e6866a", "#a3122b"], N=255
).with_extremes(bad="0.6")


def correlation(X: Data, *, ax: Axes | None = None) -> Axes:
    """Draw the correlations of the columns: blue at -1, white at 0 and red at 1.

    Those of a constant column are grey.

    Args:
        X: Observations, or their `Moments`.
        ax: Where to draw.
    """
    summary = X if isinstance(X, Moments) else moments(X)
    if summary.grouped:
        raise FitError("These moments have a correlation matrix for each class. Leave y out.")
    R = np.asarray(summary.correlation)
    side = min(4.5 + 0.16 * len(R), 12)
    ax = axes_or_new(ax, side + 1, side)
    image = ax.imshow(R, cmap=_BLUE_WHITE_RED, vmin=-1, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="Correlation", shrink=0.8)
    _name_sides(ax, summary.names.headings(len(R)))
    if len(R) <= 12:
        _write_cells(ax, [[f"{r:z.2f}" for r in row] for row in R], dark=abs(R) > 0.7)
    return ax


def confusion(result: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a confusion matrix, with each count shaded by its share of the true class.

    Args:
        result: From `confusion`; or from `cross_validate`, whose average repeat is drawn.
        ax: Where to draw.
    """
    result = having(result, "accuracy", "the result of confusion or cross_validate")
    counts = np.asarray(result.matrix)
    counts = counts.sum(axis=1).mean(axis=0).round(1) if counts.ndim == 4 else counts
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    side = min(3.5 + 0.35 * len(counts), 12)
    ax = axes_or_new(ax, side + 1, side)
    image = ax.imshow(shares, cmap=colormaps["Blues"], vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="Share of the true class", shrink=0.8)
    _name_sides(ax, result.classes.tolist())
    ax.set(xlabel="Predicted class", ylabel="True class")
    if len(counts) <= 25:
        cells = [[number(n) if n % 1 == 0 else f"{n:.1f}" for n in row] for row in counts]
        _write_cells(ax, cells, dark=shares > 0.55)
    return ax


def _name_sides(ax: Axes, names: Iterable[Any]) -> None:
    labels = list(map(plain, names))
    ticks = range(0, len(labels), 1 + len(labels) // 64)
    shown, size = labels[:: ticks.step], 10 if len(ticks) <= 12 else 8
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    crowded = len(shown) * max(map(len, shown)) > 32
    ax.set_xticks(ticks, shown, fontsize=size, **(slanted if crowded else {}))
    ax.set_yticks(ticks, shown, fontsize=size)


def _write_cells(ax: Axes, cells: list[list[str]], dark: np.ndarray) -> None:
    size = 11 if len(cells) <= 6 else 8
    for (i, j), on_dark in np.ndenumerate(dark):
        colour = "white" if on_dark else "black"
        ax.text(j, i, cells[i][j], ha="center", va="center", color=colour, fontsize=size)
