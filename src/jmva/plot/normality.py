"""Pictures of normal distributions, and of how far rows are from one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jmva.classification.populations import on_columns
from jmva.core import boundary, options
from jmva.core.arrays import Data
from jmva.core.errors import FitError
from jmva.core.names import Classes
from jmva.descriptive.normal import Normal, normal
from jmva.numerics.tails import chi2_quantile
from jmva.plot.canvas import axes_or_new, colour, label_points, legend, scatter
from jmva.plot.plane import labels_of, read_plane, two_columns

_MOST_POINTS = 1000
_OFFSETS = (6, -12), (-4, 3), (-5, -5)
_FENCE = 7  # times the median D², beyond which lies 2⁻⁷ of a normal population
_REJECTION = 12  # times the median D², at which the biweight reaches 0


def chi2_qq(X: Data, population: Normal | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the ordered squared Mahalanobis distances against the quantiles of χ²(p).

    Normal rows follow the line. The three farthest are numbered, counting from 0. Of many rows,
    the farthest 200 are drawn and the rest thinned.

    Args:
        X: The rows.
        population: The distribution to compare them with. By default, `normal(X)`.
        ax: Where to draw.
    """
    population = normal(X) if population is None else population
    distances = np.asarray(population.squared_mahalanobis(X))
    n, p, order = len(distances), population.n_features, np.argsort(distances)
    ranks = np.arange(n)
    if n > _MOST_POINTS:
        ranks = np.r_[np.linspace(0, n - 201, _MOST_POINTS - 200).astype(int), ranks[-200:]]
    log_tails = np.log1p(-(ranks + 0.5) / n)
    quantiles = boundary.evaluate(chi2_quantile, log_tails, df=np.array(float(p)))
    ax = axes_or_new(ax)
    ax.scatter(quantiles, distances[order[ranks]], s=18, alpha=0.7, linewidths=0)
    ax.axline((0, 0), slope=1, color="0.4", linewidth=1)
    # Each number is on another side of its point, so that close ones do not collide.
    for row, quantile, offset in zip(order[::-1], quantiles[::-1], _OFFSETS, strict=False):
        point = quantile, distances[row]
        ax.annotate(str(row), point, offset, textcoords="offset points", ha="right", fontsize=8)
    ax.set(xlabel=f"Quantile of χ²({p})", ylabel="Squared Mahalanobis distance")
    return ax


def ellipses(
    populations: Any,
    X: Data = None,
    y: Data = None,
    *,
    levels: Any = (0.5, 0.95),
    columns: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the ellipses that hold given shares of normal populations.

    Args:
        populations: A `Normal`, a list of them or a mapping from labels to them; or an `lda`,
            `qda` or `ml_rule`.
        X: Rows to draw with them, with the same variables.
        y: Labels by which to colour the rows.
        levels: The share inside each ellipse, for the two variables drawn.
        columns: Which two variables, by name or position, if there are more.
        ax: Where to draw.
    """
    given = getattr(populations, "populations", populations)
    listed = given if isinstance(given, list | tuple) else [given]
    named = dict(given) if isinstance(given, Mapping) else dict(enumerate(listed))
    if not named or not all(isinstance(P, Normal) for P in named.values()):
        raise FitError(f"This picture shows Normals, not {populations!r:.60}. Fit normal(X).")
    first = next(iter(named.values()))
    positions, headings = two_columns(first.names, first.n_features, columns)
    shares = sorted(float(options.level(level)) for level in np.ravel(levels))
    ax, marks = axes_or_new(ax), []
    if X is not None:
        rows = boundary.read_expected(X, "X", first.columns or first.n_features).values
        labels = labels_of(X, y, len(rows))
        if labels and set(labels.classes.labels) <= set(named):
            labels = labels.among(Classes(tuple(named), np.dtype(object)))
        scatter(ax, np.asarray(rows)[:, positions], labels, alpha=0.5)
    for k, population in enumerate(named.values()):
        pair = on_columns(population, first.columns, first.n_features).marginal(
            list(first._names_at(positions) or positions)
        )
        marks += ax.plot(*np.asarray(pair.mean), "+-", color=colour(k), markersize=9)
        for share in shares:
            # In two dimensions, D² is exponential.
            outline = _outline(pair, -2 * np.log1p(-share))
            ax.plot(*outline.T, color=colour(k), linewidth=1.3)
            if k == 0:
                top = tuple(outline[outline[:, 1].argmax()])
                ax.annotate(f"{100 * share:g}%", top, ha="center", va="bottom", fontsize=8)
    if len(named) > 1:
        legend(ax, marks, named)
    ax.set(xlabel=headings[0], ylabel=headings[1])
    return ax


def bivariate_boxplot(X: Data, *, columns: Any = None, ax: Axes | None = None) -> Axes:
    """Draw an elliptical boxplot, after Goldberg and Iglewicz, from biweight estimates.

    The solid hinge holds half of the rows. The dashed fence passes through the farthest row whose
    D² is within 7 times the median; those beyond it are numbered, counting from 0. The lines are
    the regressions of each column on the other.

    Args:
        X: The rows.
        columns: Which two columns, by name or position, if there are more.
        ax: Where to draw.
    """
    Z, headings = read_plane(X, columns)
    fit = _biweight(Z)
    distances = fit.squared_mahalanobis(Z)
    hinge = np.median(distances)
    outside = distances > _FENCE * hinge
    fence = float(distances[~outside].max())
    ax = axes_or_new(ax)
    scatter(ax, Z[~outside], None, alpha=0.7)
    ax.scatter(Z[outside, 0], Z[outside, 1], marker="x", color="C3", s=24)
    ax.plot(*_outline(fit, hinge).T, color="0.2")
    ax.plot(*_outline(fit, fence).T, "--", color="0.2", linewidth=1)
    for j, slope in enumerate(fit.covariance):
        reach = slope * np.sqrt(fence / slope[j])
        ax.plot(*np.c_[fit.mean - reach, fit.mean + reach], color="0.55", linewidth=0.8)
    ax.set(xlabel=headings[0], ylabel=headings[1])
    ax.margins(0.08)
    farthest = np.argsort(-distances)[: min(20, outside.sum())]
    label_points(ax, Z[farthest], list(map(str, farthest)), fontsize=8)
    return ax


def _biweight(Z: np.ndarray) -> Normal:
    """A centre and a shape that outliers do not move, by reweighting from the medians."""
    normal(Z)  # reports bad data in its own terms
    deviations = abs(Z - np.median(Z, axis=0))
    scale = np.median(deviations, axis=0)
    distances = np.sum((deviations / np.where(scale > 0, scale, deviations.mean(0))) ** 2, axis=1)
    for _ in range(30):
        limit = max(_REJECTION * np.median(distances), 1e-300)
        weights = (1 - np.minimum(distances, limit) / limit) ** 2
        try:
            fit = normal(Z, weights=weights * 2 * len(Z) / weights.sum())
        except FitError as error:
            raise FitError(
                "Most of the rows lie on one line, so they have no elliptical boxplot. "
                "Draw a scatter plot instead."
            ) from error
        distances = fit.squared_mahalanobis(Z)
    return fit


def _outline(pair: Normal, squared_distance: float) -> np.ndarray:
    """Points around the ellipse at a given D²."""
    angles = np.linspace(0, 2 * np.pi, 200)
    circle = np.sqrt(squared_distance) * np.c_[np.cos(angles), np.sin(angles)]
    return np.asarray(pair.mean) + circle @ np.asarray(pair.whitener @ pair.covariance)
