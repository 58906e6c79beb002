"""The functions that jmva's fits optimise, to penalise or constrain and solve again.

Each calls the code that the fit itself uses, and follows the usual rule of precision. `stress` is
here too.
"""

import jax

from jmva.classification.likelihood import log_probabilities, total_loss
from jmva.core import boundary
from jmva.core.arrays import Array, Data
from jmva.core.errors import FitError
from jmva.core.rows import Rows
from jmva.core.sample import read_classified, read_sample
from jmva.core.tables import read_numbers, read_square
from jmva.descriptive.normal import Normal
from jmva.embedding.stress import stress
from jmva.numerics import lagrangian as pca

__all__ = [
    "fisher_ratio",
    "lagrangian",
    "logistic_log_likelihood",
    "normal_log_likelihood",
    "stress",
    "variance",
]


def variance(W: Data, S: Data) -> Array:
    """tr(W'SW): the variance along a direction (p,), or the total along the columns of W (p, k).

    `pca` maximises it subject to W'W = I.

    Example:
        >>> float(jmva.objectives.variance([0.6, 0.8], [[25, 0], [0, 50]]))
        41.0
    """
    return boundary.evaluate(_variance, _read_axes(W, S=S))[()]


def lagrangian(W: Data, multipliers: Data, S: Data) -> Array:
    """tr(W'SW) - tr(Λ(W'W - I)), whose gradient `pca` climbs. Λ has shape (k, k)."""
    axes, matrix = _read_axes(W, S=S)
    k, values = axes.shape[1], read_numbers(multipliers, "multipliers") * 1.0
    if values.size != k * k:
        raise FitError(f"multipliers has shape {values.shape}, but {k} axes need ({k}, {k}).")
    return boundary.evaluate(_lagrangian, (axes, values.reshape(k, k), matrix))[()]


def fisher_ratio(a: Data, between: Data, within: Data) -> Array:
    """a'Ba / a'Wa for a direction a. `lda` maximises its numerator where W has been made I."""
    return boundary.evaluate(_fisher_ratio, _read_axes(a, between=between, within=within))[()]


def logistic_log_likelihood(
    intercept: Data,
    coef: Data,
    X: Data,
    y: Data,
    *,
    weights: Data = None,
    n_classes: int | None = None,
) -> Array:
    """Σ w log P(y | x), which `logistic` maximises. It is minus half the deviance.

    Args:
        intercept: Log odds against the first class, shape (K - 1,), or a number for two classes.
        coef: Their slopes, shape (K - 1, p), or (p,) for two classes.
        X: Observations, shape (n, p).
        y: A class label for each row.
        weights: How many times each row was seen.
        n_classes: K, if `y` holds class indices; a traced `y` must.
    """
    sample = read_classified(X, y, weights=weights, n_classes=n_classes)
    a, B = read_numbers(intercept, "intercept") * 1.0, read_numbers(coef, "coef") * 1.0
    m, p = len(sample.names.classes or ()) - 1, sample.shape[1]
    if a.size != m or B.shape not in ((m, p), (m * p,) * (m == 1)):
        raise FitError(
            f"With {m + 1} classes and {p} columns, intercept must have shape ({m},) and coef "
            f"({m}, {p}), not {a.shape} and {B.shape}."
        )
    return boundary.total(_log_likelihood, sample, a=a.reshape(m), B=B.reshape(m, p))


def normal_log_likelihood(mean: Data, covariance: Data, X: Data, *, weights: Data = None) -> Array:
    """Σ w log N(x; mean, covariance), which `normal(X, ddof=0)` maximises."""
    densities = Normal(mean, covariance).log_density(X)
    counts = read_sample(X, weights=weights).weights
    return densities.sum() if counts is None else (densities * counts).sum()


def _read_axes(W: Data, **matrices: Data) -> tuple[Array, ...]:
    axes = read_numbers(W, "The direction") * 1.0
    squares = [read_square(S, name).values for name, S in matrices.items()]
    for name, S in zip(matrices, squares, strict=True):
        if axes.ndim not in (1, 2) or len(axes) != len(S):
            raise FitError(
                f"{name} is {len(S)} by {len(S)}, but the direction has shape {axes.shape}. "
                "Give one entry for each variable, with several directions in columns."
            )
    return axes.reshape(len(axes), -1), *squares


def _variance(data: tuple[jax.Array, ...]) -> jax.Array:
    W, S = data
    return pca.variance(W, (S + S.T) / 2)


def _lagrangian(data: tuple[jax.Array, ...]) -> jax.Array:
    W, multipliers, S = data
    return pca.lagrangian(W, multipliers, (S + S.T) / 2)


def _fisher_ratio(data: tuple[jax.Array, ...]) -> jax.Array:
    a, B, W = data
    return _variance((a, B)) / _variance((a, W))


def _log_likelihood(rows: Rows, a: jax.Array, B: jax.Array) -> jax.Array:
    return -rows.sum(lambda block: total_loss(log_probabilities((a, B), block.X), block))
