"""Estimators for discriminant analysis."""

from typing import Any, Self

import numpy as np

from jmva.classification.lda import lda
from jmva.classification.qda import qda
from jmva.core import options
from jmva.core.arrays import Data
from jmva.core.errors import FitError
from jmva.sklearn.base import Classifier, LinearClassifier, Transformer


class LinearDiscriminantAnalysis(LinearClassifier, Transformer):
    """Linear discriminants by `jmva.lda`, which pools with the divisor n - K.

    Args:
        shrinkage: From 0 to 1, towards a diagonal that does not depend on units. Collinear
            columns need some.
        priors: The class probabilities. By default, the class shares.
        n_components: How many axes `transform` returns. By default, all min(K - 1, p).

    Attributes:
        coef_: With `intercept_`, the linear scores of the classes; one row for two classes.
        scalings_: The axes, in columns, about the centre `xbar_`. There are also `means_`,
            `priors_`, `covariance_` and `explained_variance_ratio_`.
    """

    def __init__(
        self, *, shrinkage: Any = None, priors: Data = None, n_components: int | None = None
    ) -> None:
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components

    @property
    def _n_features_out(self) -> int:
        return len(self.explained_variance_ratio_)

    def fit(self, X: Data, y: Data) -> Self:
        """Estimate the class means and their one covariance."""
        fit = lda(*self._classified(X, y), priors=self.priors, shrinkage=self.shrinkage or 0.0)
        most = len(fit.eigenvalues)
        k = (
            most
            if self.n_components is None
            else options.integer("n_components", self.n_components)
        )
        if k > most:
            raise FitError(f"n_components is {k}, but min(K - 1, p) is {most}. Ask for fewer.")
        self.result_, self.priors_, self.means_ = fit, fit.priors, fit.means
        self.covariance_, self.scalings_, self.xbar_ = (
            fit.covariance,
            fit.scalings,
            fit.origin.value,
        )
        self.explained_variance_ratio_ = fit.explained_variance_ratio[:k]
        self._set_coefficients()
        return self


class QuadraticDiscriminantAnalysis(Classifier):
    """Quadratic discriminants by `jmva.qda`, whose covariances have the divisor n - 1.

    Args:
        shrinkage: From 0 to 1, towards a diagonal that does not depend on units. It takes the
            place of `reg_param`.
        priors: The class probabilities. By default, the class shares.

    Attributes:
        covariance_: That of each class. There are also `means_` and `priors_`.
    """

    def __init__(self, *, shrinkage: Any = None, priors: Data = None) -> None:
        self.shrinkage = shrinkage
        self.priors = priors

    def fit(self, X: Data, y: Data) -> Self:
        """Estimate the mean and the covariance of each class."""
        fit = qda(*self._classified(X, y), priors=self.priors, shrinkage=self.shrinkage or 0.0)
        self.result_, self.priors_, self.means_ = fit, fit.priors, fit.means
        self.covariance_ = fit.covariances
        return self

    def decision_function(self, X: Data) -> np.ndarray:
        """The log probability of each class, or for two classes, the log odds of the second."""
        scores = self.predict_log_proba(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores
