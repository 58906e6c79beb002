"""Estimators that find components."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from jmva.core import options
from jmva.core.arrays import Data
from jmva.descriptive.normal import Normal
from jmva.reduction.factor_analysis import factor_analysis
from jmva.reduction.ica import ica
from jmva.reduction.pca import pca
from jmva.sklearn.base import Invertible, Transformer, key_of

_SOLVERS = {"auto": "auto", "full": "eigh", "covariance_eigh": "eigh", "lagrangian": "lagrangian"}


class _LatentNormal(Transformer):
    """A normal model whose covariance is LL' plus `noise_variance_` on the diagonal."""

    def get_covariance(self) -> np.ndarray:
        """The covariance under the model."""
        check_is_fitted(self, "result_")
        L = self._factor()
        return L @ L.T + np.eye(len(L)) * np.atleast_2d(self.noise_variance_)

    def get_precision(self) -> np.ndarray:
        """The inverse of that covariance."""
        A = np.asarray(self._normal().whitener)
        return A.T @ A

    def score_samples(self, X: Data) -> np.ndarray:
        """The log density of each row under the model."""
        return np.asarray(self._normal().log_density(self._new(X)))

    def score(self, X: Data, y: Data = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def _factor(self) -> np.ndarray:
        raise NotImplementedError

    def _normal(self) -> Normal:
        covariance = self.get_covariance()
        return Normal(self.mean_, covariance)


class PCA(Invertible, _LatentNormal):
    """Principal components by `jmva.pca`. Its `score` is that of probabilistic PCA.

    Args:
        n_components: How many to keep, or a share of the variance. By default, all.
        whiten: Whether `transform` gives the scores variance 1.
        svd_solver: "full" and "covariance_eigh" decompose the covariance, "lagrangian" climbs to
            the leading axes, and "auto" picks the faster. All are exact, and none is random.

    Attributes:
        components_: The axes, in rows. There are also `explained_variance_`,
            `explained_variance_ratio_`, `singular_values_`, `mean_`, `n_components_` and
            `n_samples_`.
        noise_variance_: The mean of the discarded variances.
    """

    def __init__(
        self, n_components: Any = None, *, whiten: bool = False, svd_solver: str = "auto"
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.svd_solver = svd_solver

    def fit(self, X: Data, y: Data = None) -> Self:
        """Find the axes. `y` is ignored."""
        table = self._training(X)
        solver = _SOLVERS[options.choice("svd_solver", self.svd_solver, _SOLVERS)]
        fit = pca(table, n_components=self.n_components, whiten=self.whiten, solver=solver)
        n, p = table.values.shape
        self.result_, self.n_samples_, self.n_components_ = fit, n, fit.n_components
        self.mean_, self.components_ = fit.mean, fit.components
        self.explained_variance_ = fit.explained_variance
        self.explained_variance_ratio_ = fit.explained_variance_ratio
        self.singular_values_ = np.sqrt((n - 1) * fit.explained_variance)
        rest = max(0.0, float(fit.column_variances.sum() - fit.explained_variance.sum()))
        discarded = min(n, p) - fit.n_components
        self.noise_variance_ = rest / discarded if discarded else 0.0
        return self

    def _factor(self) -> np.ndarray:
        signal = np.maximum(self.explained_variance_ - self.noise_variance_, 0)
        return np.sqrt(signal)[None, :] * np.asarray(self.components_).T


class FactorAnalysis(_LatentNormal):
    """Maximum-likelihood factors by `jmva.factor_analysis`, with the divisor n - 1.

    Args:
        n_components: The number of factors k. By default, the most that the correlations of p
            columns determine, for which (p - k)² is at least p + k.
        rotation: None, "varimax" or "promax". It turns the standardised loadings, as in R.
        random_state: Seeds the starts after the first.

    Attributes:
        components_: The loadings, in rows and in the units of the columns.
        noise_variance_: The variance that the factors leave in each column. There is also `mean_`.
    """

    def __init__(
        self, n_components: int | None = None, *, rotation: str | None = None, random_state: Any = 0
    ) -> None:
        self.n_components = n_components
        self.rotation = rotation
        self.random_state = random_state

    def fit(self, X: Data, y: Data = None) -> Self:
        """Find the factors. `y` is ignored."""
        table = self._training(X, ensure_min_features=3)
        p, k = self.n_features_in_, self.n_components
        k = max(k for k in range(p) if (p - k) ** 2 >= p + k) if k is None else k
        fit = factor_analysis(table, k, rotation=self.rotation, key=key_of(self.random_state))
        self.result_, self.mean_ = fit, fit.mean
        self.components_ = (fit.loadings * fit.scale[:, None]).T
        self.noise_variance_ = fit.uniquenesses * fit.scale**2
        return self

    def _factor(self) -> np.ndarray:
        return np.asarray(self.components_.T @ np.linalg.cholesky(self.result_.factor_correlation))


class FastICA(Invertible):
    """Independent components by `jmva.ica`, which maximises a likelihood. It is not FastICA's rule.

    It chooses a density for each source, so it has no `fun`. The sources have variance 1.

    Args:
        n_components: The number of sources. By default, one for each column.
        n_init: The number of starts, of which all but the first are random.
        random_state: Seeds those.

    Attributes:
        components_: The unmixing matrix. There are also `mixing_` and `mean_`.
    """

    def __init__(
        self, n_components: int | None = None, *, n_init: int = 1, random_state: Any = 0
    ) -> None:
        self.n_components = n_components
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: Data, y: Data = None) -> Self:
        """Find the sources. `y` is ignored."""
        table, key = self._training(X), key_of(self.random_state)
        fit = ica(table, n_components=self.n_components, n_starts=self.n_init, key=key)
        self.result_, self.mean_ = fit, fit.mean
        self.components_, self.mixing_ = fit.components, fit.mixing
        return self
