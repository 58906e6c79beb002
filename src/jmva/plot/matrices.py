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

_MOST_NAMES = 64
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


def loadings(fit: Any, *, sort: bool = False, ax: Axes | None = None) -> Axes:
    """Draw the loadings of the columns on the axes: blue if negative, white at 0, red if positive.

    Args:
        fit: A `factor_analysis`, `pca`, `quadratic_pca`, `projection_pursuit`, `ica` or `cca`.
        sort: Whether to group the columns by the axis on which each loads most.
        ax: Where to draw.
    """
    fit = having(fit, "loadings", "a factor_analysis, a pca or their like")
    L, names = np.asarray(fit.loadings), np.array(list(map(plain, fit._headings)))
    if sort:
        order = np.lexsort([-abs(L).max(axis=1), abs(L).argmax(axis=1)])
        L, names = L[order], names[order]
    p, k = L.shape
    width = 2.6 + min(0.6 * k, 8) + min(0.085 * max(map(len, names)), 4)
    ax = axes_or_new(ax, width, min(1.6 + 0.26 * p, 11))
    # Most loadings are correlations; those of unscaled columns have their units.
    top = max(1, abs(L).max()) if getattr(fit, "scaled", True) else abs(L).max()
    image = ax.imshow(L, cmap=_BLUE_WHITE_RED, vmin=-top, vmax=top, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Loading")
    down, across = 1 + p // _MOST_NAMES, 1 + k // 16
    ax.set_yticks(range(0, p, down), names[::down], fontsize=10 if p <= 36 else 8)
    ax.set_xticks(range(0, k, across), fit.output_columns[::across])
    if hasattr(fit, "n_x") and not sort:
        ax.axhline(fit.n_x - 0.5, color="black", linewidth=1)
    if p <= 36 and k <= 13:
        spec = "z.2f" if 0.1 <= top < 100 else ".2g"
        _write_cells(ax, [[format(x, spec) for x in row] for row in L], dark=abs(L) > 0.7 * top)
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
    ticks = range(0, len(labels), 1 + len(labels) // _MOST_NAMES)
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
