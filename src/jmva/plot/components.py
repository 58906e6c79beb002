"""Pictures of principal components and discriminants."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from jmva.core.arrays import Data
from jmva.plot.canvas import axes_or_new, having, label_points, plain, read_axes, scatter
from jmva.plot.plane import labels_of


def scree(fit: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each component's share of the variance, and their running total."""
    shares = np.asarray(having(fit, "explained_variance_ratio", "a pca").explained_variance_ratio)
    ax, numbers = axes_or_new(ax), np.arange(1, len(shares) + 1)
    ax.bar(numbers, shares, label="each component")
    ax.plot(numbers, shares.cumsum(), ".-", color="C1", label="cumulative")
    ax.set(xlabel="Component", ylabel="Share of variance", ylim=(0, 1.04))
    ax.set_xlim(0.4, len(shares) + 0.6)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend()
    return ax


def scores(
    fit: Any,
    X: Data,
    y: Data = None,
    *,
    components: tuple[int, int] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows on two axes of a fit, to equal scales.

    Args:
        fit: A `pca`, an `lda` or another with `transform`, or a pipeline that ends in one.
        X: The rows.
        y: Labels by which to colour them.
        components: Which two axes, counting from 0.
        ax: Where to draw.
    """
    return _scatter(fit, X, y, components, ax, alpha=0.7)[0]


def biplot(
    fit: Any,
    X: Data,
    y: Data = None,
    *,
    components: tuple[int, int] = (0, 1),
    n_arrows: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """Draw the scores of a `pca` with an arrow for each column's loadings.

    The arrows have scales of their own, on the top and right. Only the `n_arrows` longest are
    drawn. The other arguments are those of `scores`.
    """
    pca = having(fit, "loadings", "a pca")
    loadings = np.asarray(pca.loadings)[:, read_axes(components, pca.output_columns)]
    longest = np.argsort(-np.hypot(*loadings.T))[:n_arrows]
    names = [pca._headings[j] for j in longest]
    size = (8, 6.5) if sum(map(len, names)) < 600 else (12, 10)
    ax, Z = _scatter(fit, X, y, components, ax, alpha=0.4, size=size)
    stretch = 0.8 * np.abs(Z).max() / np.abs(loadings).max()
    tips = stretch * loadings[longest]
    origin = np.zeros(len(tips))
    ax.quiver(
        origin, origin, *tips.T, angles="xy", scale_units="xy", scale=1, width=0.002, color="0.35"
    )
    ax.update_datalim(1.3 * tips)
    ax.autoscale_view()
    scales = (lambda score: score / stretch, lambda loading: loading * stretch)
    ax.secondary_xaxis("top", functions=scales).set_xlabel("Loading")
    ax.secondary_yaxis("right", functions=scales).set_ylabel("Loading")
    label_points(ax, tips, names, arrows=True, fontsize=9 if len(tips) < 12 else 7)
    return ax


def _scatter(
    fit: Any,
    X: Data,
    y: Data,
    components: tuple[int, int],
    ax: Axes | None,
    alpha: float,
    size: tuple[float, float] = (6.4, 4.8),
) -> tuple[Axes, np.ndarray]:
    last = having(fit, "transform", "the scores of a pca, an lda or their like")
    Z = np.asarray(fit.transform(X))
    names = last.output_columns or last.names.headings(Z.shape[1])
    Z, labels = Z[:, read_axes(components, names)], labels_of(X, y, len(Z))
    ax = axes_or_new(ax, *size)
    scatter(ax, Z, labels, alpha)
    shares = getattr(last, "explained_variance_ratio", None)
    x_label, y_label = (
        plain(names[j]) + ("" if shares is None else f" ({shares[j]:.1%})") for j in components
    )
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.set_aspect("equal", adjustable="datalim")
    return ax, Z
