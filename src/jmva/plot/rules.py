"""Pictures of classifiers: their scores, their regions and their ROC curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from jmva.core import boundary
from jmva.core.arrays import Data
from jmva.core.errors import FitError
from jmva.core.labels import Labels
from jmva.core.names import Classes, Names
from jmva.plot.canvas import axes_or_new, colour, having, legend, plain, scatter
from jmva.plot.components import scores
from jmva.plot.plane import labels_of, two_columns

_GRID = 256


def discriminants(fit: Any, X: Data, y: Data, *, new: Data = None, ax: Axes | None = None) -> Axes:
    """Draw rows on the first two discriminant axes, or as histograms if there is only one.

    Args:
        fit: An `lda`, or a pipeline that ends in one.
        X: The rows.
        y: Their labels.
        new: Further rows, drawn as stars in the colour of their call and numbered from 0.
        ax: Where to draw.
    """
    lda = having(fit, "scalings", "an lda")
    Z = np.asarray(fit.transform(X))
    labels = labels_of(X, y, len(Z), lda._classes)
    if Z.shape[1] > 1:
        ax = scores(fit, X, labels, ax=ax)
    else:
        ax = _histograms(axes_or_new(ax), Z[:, 0], labels)
        ax.set(xlabel="LD1")
        if len(lda.counts) == 2 and lda.rule == "plug_in":
            # The log odds are linear in the score, and 0 at the threshold.
            first, second = np.asarray(lda.offsets @ lda.scalings)[:, 0]
            threshold = (lda.biases[0] - lda.biases[1]) / (second - first)
            ax.axvline(float(threshold), color="0.2", linestyle="--", linewidth=1)
    if new is not None:
        places = np.asarray(fit.transform(new))
        places = np.c_[places, np.full(len(places), 0.04 * ax.get_ylim()[1])][:, :2]
        colours = [colour(k) for k in np.asarray(fit.predict_index(new))]
        ax.scatter(
            places[:, 0], places[:, 1], marker="*", s=220, c=colours, edgecolors="black", zorder=3
        )
        for row, place in enumerate(places[:20]):
            ax.annotate(f"new {row}", tuple(place), (6, 6), textcoords="offset points")
    return ax


def regions(
    fit: Any, X: Data = None, y: Data = None, *, costs: Data = None, ax: Axes | None = None
) -> Axes:
    """Shade the region of the plane in which a classifier of two columns makes each call.

    Args:
        fit: Any classifier, or a pipeline that ends in one.
        X: Rows to draw, which set the limits. For `lda`, `qda` and `ml_rule` they are optional.
        y: Labels by which to colour the rows.
        costs: As in `predict`.
        ax: Where to draw.
    """
    last = having(fit, "predict_index", "a classifier")
    first = getattr(fit, "steps", [fit])[0]
    if first.n_features != 2:
        raise FitError(
            f"Regions are drawn for a fit to two columns, not {first.n_features}. Fit two, or "
            "use restricted(columns) or plot.discriminants."
        )
    ax = axes_or_new(ax)
    if X is not None:
        rows = boundary.read_expected(X, "X", first.columns or 2)
        Z, names = np.asarray(rows.values, float), Names(first.columns or rows.columns)
        labels = labels_of(X, y, len(Z), last._classes)
    elif hasattr(fit, "restricted") and fit is last:
        reach = [(P.mean, 3 * P.covariance.diagonal() ** 0.5) for P in fit.populations.values()]
        Z, names = np.array([m + side * r for m, r in reach for side in (-1, 1)]), fit.names
    else:
        raise FitError("X is missing. Pass some rows, to set the limits of the picture.")
    margin = 0.06 * np.where(np.ptp(Z, axis=0) > 0, np.ptp(Z, axis=0), 1)
    across, up = np.linspace(Z.min(axis=0) - margin, Z.max(axis=0) + margin, _GRID).T
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    calls = np.asarray(fit.predict_index(grid, costs=costs)).reshape(_GRID, _GRID)
    for k in np.unique(calls):
        ax.contourf(across, up, calls == k, [0.5, 1.5], colors=[colour(k)], alpha=0.18)
        if (calls != k).any():
            ax.contour(across, up, calls == k, [0.5], colors="0.35", linewidths=0.6)
    if X is not None:
        scatter(ax, Z, labels, alpha=0.85)
    if X is None or y is None:
        patches = [Patch(color=colour(k), alpha=0.3) for k in range(len(last.counts))]
        legend(ax, patches, last._classes.labels)
    x_label, y_label = two_columns(names, 2, None)[1]
    ax.set(xlabel=x_label, ylabel=y_label)
    return ax


def roc(curves: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `roc`, or a list of them, or a mapping from names to them."""
    listed = curves if isinstance(curves, list | tuple) else [curves]
    named = curves.items() if isinstance(curves, Mapping) else [("", curve) for curve in listed]
    ax = axes_or_new(ax, 5.4, 5.4)
    for name, curve in named:
        curve = having(curve, "auc", "the result of roc")
        low, high = curve.auc_interval()
        interval = "" if np.isnan(low) else f" ({low:.3f} to {high:.3f})"
        label = f"{plain(name, 40)}: " * (name != "") + f"AUC {curve.auc:.3f}{interval}"
        ax.plot(curve.fpr, curve.tpr, label=label)
    ax.plot([0, 1], [0, 1], color="0.6", linestyle=":", linewidth=1)
    ax.set(
        xlabel="False positive rate (1 − specificity)", ylabel="True positive rate (sensitivity)"
    )
    ax.set(aspect="equal", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.legend(loc="lower right", fontsize="small")
    return ax


def _histograms(ax: Axes, z: np.ndarray, labels: Labels | None) -> Axes:
    labels = labels or Labels(indices=np.zeros(len(z), int), classes=Classes.of(np.array(["all"])))
    edges = np.histogram_bin_edges(
        z, min(60 if labels.n_classes <= 3 else 20, 10 + int(2 * len(z) ** 0.5))
    ).tolist()
    few = labels.n_classes <= 3  # more would hide each other if they were filled
    marks = [
        ax.stairs(
            np.histogram(z[labels.indices == k], edges)[0],
            edges,
            fill=few,
            color=colour(k),
            alpha=0.5 if few else 0.9,
        )
        for k in range(labels.n_classes)
    ]
    legend(ax, marks, labels.classes.labels)
    ax.set(ylabel="Rows")
    return ax
