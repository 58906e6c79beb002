"""The heat map of loadings."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jmva.plot.canvas import axes_or_new, having, plain
from jmva.plot.matrices import _BLUE_WHITE_RED, _write_cells

_MOST_NAMES = 64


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
