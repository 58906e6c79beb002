"""Pictures of self-organising and generative topographic maps."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from jmva.core.arrays import Data
from jmva.core.errors import FitError
from jmva.descriptive.labelled import read_positions
from jmva.embedding.lattice import positions
from jmva.plot.canvas import axes_or_new, having, plain, scatter
from jmva.plot.plane import labels_of

_MOST_PLANES = 36


def u_matrix(fit: Any, X: Data = None, y: Data = None, *, ax: Axes | None = None) -> Axes:
    """Shade each node of a `som` by its distance from its neighbours. Dark ridges part clusters.

    Args:
        fit: A `som`, or a pipeline that ends in one.
        X: Rows to draw, each scattered a little about its node.
        y: Labels by which to colour them.
        ax: Where to draw.
    """
    som = having(fit, "u_matrix", "a som")
    ax = axes_or_new(ax, 7, 5.6)
    tiles = _tiles(ax, som, np.ravel(som.u_matrix), cmap="Greys")
    low, high = tiles.get_clim()
    tiles.set_clim(low, high + (high - low) / 4)  # short of black, so that points stay visible
    bar = ax.figure.colorbar(tiles, ax=ax, label="Distance to adjacent prototypes", shrink=0.8)
    bar.ax.set_ylim(top=high if high > low else None)
    if X is not None:
        Z = np.asarray(fit.transform(X))
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, Z.shape)
        scatter(ax, Z + jitter, labels_of(X, y, len(Z)), alpha=0.9, full=True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Across the grid", ylabel="Up the grid")
    return ax


def component_planes(fit: Any, *, columns: Any = None, ax: Axes | None = None) -> Axes:
    """Draw a small map for each column, coloured by the prototypes' values in it.

    Args:
        fit: A `som` or a `gtm`, or a pipeline that ends in one.
        columns: The names or positions of those to draw, 36 at most.
        ax: The space to fill. The maps are its `child_axes`.
    """
    fit = having(fit, "prototypes", "a som or a gtm")
    chosen = read_positions(
        slice(None) if columns is None else columns, fit.columns, fit.n_features
    )
    if len(chosen) > _MOST_PLANES:
        raise FitError(f"{len(chosen)} planes cannot be drawn. Choose up to 36 with columns=.")
    across = math.ceil(len(chosen) ** 0.5)
    down = math.ceil(len(chosen) / across)
    ax = axes_or_new(ax, 2.7 * across, 2.3 * down)
    ax.set_axis_off()
    for place, j in enumerate(chosen):
        left, bottom = place % across / across, (down - 1 - place // across) / down
        panel = ax.inset_axes((left, bottom + 0.02 / down, 0.72 / across, 0.8 / down))
        tiles = _tiles(panel, fit, np.asarray(fit.prototypes)[:, j], cmap="viridis")
        bar = ax.figure.colorbar(tiles, cax=panel.inset_axes((1.04, 0, 0.06, 1)))
        bar.ax.tick_params(labelsize=7)
        panel.set(xticks=[], yticks=[])
        panel.set_title(plain(fit._headings[j], 30), fontsize=9, pad=3)
    return ax


def gtm_map(
    fit: Any, X: Data, y: Data = None, *, modes: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw the rows' posterior means on a `gtm`, shaded where its sheet is stretched.

    Args:
        fit: A `gtm`, or a pipeline that ends in one.
        X: The rows.
        y: Labels by which to colour them.
        modes: Whether to join each mean to its mode. A long line marks a row that lies near two
            distant parts of the sheet.
        ax: Where to draw.
    """
    gtm = having(fit, "magnification", "a gtm")
    ax, side = axes_or_new(ax, 7, 5.6), np.linspace(-1.05, 1.05, 64)
    stretch = gtm.magnification(np.dstack(np.meshgrid(side, side)).reshape(-1, 2))
    stretch = np.asarray(stretch).reshape(64, 64)
    shading = ax.pcolormesh(
        side, side, stretch, cmap="Greys", vmin=0, vmax=1.6 * stretch.max(), shading="gouraud"
    )
    bar = ax.figure.colorbar(shading, ax=ax, label="Magnification", shrink=0.8)
    bar.ax.set_ylim(0, stretch.max())
    Z = np.asarray(fit.transform(X))
    if modes:
        ax.plot(*np.dstack([Z, fit.modes(X)]).transpose(1, 2, 0), color="0.35", linewidth=0.5)
    scatter(ax, Z, labels_of(X, y, len(Z)), alpha=0.9, full=True)
    ax.set(xlabel="Across the map", ylabel="Up the map", aspect="equal")
    ax.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    return ax


def _tiles(ax: Axes, fit: Any, values: np.ndarray, cmap: str) -> PolyCollection:
    """A square or a hexagon around each node."""
    if getattr(fit, "topology", None) == "hexagonal":
        corners, nodes = np.exp(1j * np.radians(np.arange(30, 390, 60))) / 3**0.5, fit.nodes
    else:
        corners = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) / 2
        nodes = positions(fit.grid)
    shapes = nodes[:, None, :] + np.c_[corners.real, corners.imag][None]
    tiles = PolyCollection(list(shapes), array=values, cmap=cmap, edgecolors="face")
    tiles.autoscale_None()
    ax.add_collection(tiles)
    ax.margins(0)
    ax.set_aspect("equal")
    return tiles
