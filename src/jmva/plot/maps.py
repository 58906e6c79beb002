"""Pictures of multidimensional scaling."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from jmva.core.arrays import Data
from jmva.core.errors import FitError
from jmva.core.labels import read_labels
from jmva.core.tables import require_aligned
from jmva.embedding.scaling import metric_mds
from jmva.embedding.squares import in_order, read_pairs
from jmva.embedding.tree import minimum_spanning_tree
from jmva.plot.canvas import axes_or_new, having, label_points, read_axes, scatter

_MOST_PAIRS = 20_000  # more would only hide each other
_NAMED = 60  # objects; more are named only on request


def configuration(
    fit: Any,
    y: Data = None,
    *,
    labels: Iterable[Any] | bool | None = None,
    tree: bool = False,
    components: tuple[int, int] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """Draw a map to equal scales. One of a single dimension is drawn on a line.

    Args:
        fit: Any kind of scaling.
        y: Classes by which to colour the objects.
        labels: A name for each object, or whether to show the fit's own, as is done for up to 60.
            Names never overlap: in a crowd, some are left out.
        tree: Whether to draw the minimum spanning tree of the dissimilarities. Long or crossing
            links show where the map distorts.
        components: Which two axes, counting from 0.
        ax: Where to draw.
    """
    fit = having(fit, "dissimilarities", "a map from classical_mds or its relatives")
    points, axes, n = np.asarray(fit.points), fit.output_columns, fit.n_objects
    if len(axes) == 1:
        points, axes = np.c_[points, np.zeros(n)], (*axes, "")
    shown = read_axes(components, axes)
    points, classes = (
        points[:, shown],
        None if y is None else read_labels(in_order(y, fit.columns, "y")),
    )
    if classes is not None:
        require_aligned(None, None, n, len(classes), "The map")
    if labels is None or isinstance(labels, bool | np.bool_):
        labels = (fit.columns or range(n)) if (n <= _NAMED if labels is None else labels) else ()
    names = list(map(str, labels))
    if len(names) not in (0, n):
        raise FitError(f"The map has {n} objects but labels has {len(names)}. Give one for each.")

    ax = axes_or_new(ax, 7.5, 6)
    if tree:
        edges = np.asarray(minimum_spanning_tree(fit.dissimilarities).edges)
        ax.add_collection(LineCollection(list(points[edges]), color="0.7", linewidth=0.9, zorder=0))
    scatter(ax, points, classes, alpha=0.9)
    ax.set(xlabel=axes[shown[0]], ylabel=axes[shown[1]])
    ax.set_aspect("equal", adjustable="datalim")
    if fit.n_components == 1:
        ax.set_yticks([])
    if names:
        ax.margins(0.12)
        label_points(
            ax, points, names, fontsize=9 if n <= 30 and sum(map(len, names)) <= 400 else 7
        )
    return ax


def shepard(fit: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each pair's distance on the map against its dissimilarity, with the line it aims at.

    Of more than 20,000 pairs, an even sample is drawn.
    """
    fit = having(fit, "dissimilarities", "a map from classical_mds or its relatives")
    D, points = np.asarray(fit.dissimilarities), np.asarray(fit.points)
    i, j = np.nonzero(np.triu(~np.isnan(D), 1))
    some = np.random.default_rng(0).choice(len(i), min(len(i), _MOST_PAIRS), replace=False)
    i, j = i[np.sort(some)], j[np.sort(some)]
    delta, d = D[i, j], np.linalg.norm(points[i] - points[j], axis=1)

    ax, crowded = axes_or_new(ax), len(d) > 2000
    ax.scatter(delta, d, s=4 if crowded else 14, alpha=0.2 if crowded else 0.6, linewidths=0)
    if getattr(fit, "monotone", None) is None:
        added = float(getattr(fit, "additive_constant", 0))
        ends = np.array([0, delta.max()])
        ax.plot(ends, ends + added, color="C1", label="exact fit")
    else:
        fitted = np.asarray(fit.disparities)[i, j]
        order = np.lexsort((fitted, delta))
        ax.step(delta[order], fitted[order], where="post", color="C1", label="monotone fit")
    ax.set(xlabel="Dissimilarity", ylabel="Distance on the map")
    ax.legend(
        title=f"stress {fit.stress:.4f}" if hasattr(fit, "stress") else None, loc="upper left"
    )
    return ax


def stress_by_dimension(
    D: Data,
    *,
    method: Callable[..., Any] = metric_mds,
    dimensions: Iterable[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Fit a map in each number of dimensions and draw its stress. An elbow suggests how many.

    Args:
        D: Dissimilarities.
        method: `metric_mds`, `ordinal_mds` or `sammon`, or a `partial` of one.
        dimensions: By default 1 to 5. Each compiles a program of its own.
        ax: Where to draw.
    """
    ks = list(
        range(1, min(6, len(read_pairs(D, "D").values))) if dimensions is None else dimensions
    )
    fits = [having(method(D, n_components=k), "stress", "a fit that has a stress") for k in ks]
    ax = axes_or_new(ax)
    ax.plot(ks, [float(fit.stress) for fit in fits], "o-", label=fits[0].kind, clip_on=False)
    ax.set(xlabel="Dimensions", ylabel="Stress", xticks=ks)
    ax.autoscale(axis="y")
    ax.set_ylim(bottom=0)
    ax.legend()
    return ax
