"""The estimator for logistic regression."""

import math
from typing import Any, Self

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from jmva.classification.logistic import logistic
from jmva.core import options
from jmva.core.arrays import Data
from jmva.core.errors import FitError
from jmva.sklearn.base import LinearClassifier, as_counts


class LogisticRegression(LinearClassifier):
    """Ridge logistic regression by `jmva.logistic`, always solved to rounding.

    Args:
        alpha: The ridge penalty. Unlike `jmva.logistic`, it has one by default.
        C: Its inverse, to give instead of `alpha`; infinity for no penalty.
        class_weight: "balanced", or a mapping from labels to factors for the weights of their rows.

    Attributes:
        coef_: With `intercept_`, the log odds of the second class; or for more classes, a row for
            each, and these sum to 0.
    """

    def __init__(self, *, alpha: Any = 1.0, C: Any = None, class_weight: Any = None) -> None:
        self.alpha = alpha
        self.C = C
        self.class_weight = class_weight

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Maximise the penalised likelihood."""
        table, y = self._classified(X, y)
        weights, factor = as_counts(sample_weight, len(y))
        if self.class_weight is not None:
            with np.errstate(divide="ignore"):  # a class with no weight needs no balancing
                by_class = compute_class_weight(
                    self.class_weight, classes=self.classes_, y=y, sample_weight=weights
                )
            by_class[np.isinf(by_class)] = 0
            weights, again = as_counts(weights * by_class[self.classes_.searchsorted(y)], len(y))
            factor *= again
        self.result_ = logistic(table, y, alpha=factor * self._penalty(), weights=weights)
        self._set_coefficients()
        return self

    def _penalty(self) -> Any:
        if self.C is None:
            return options.number("alpha", self.alpha)
        if self.alpha != 1:
            raise FitError("C is 1 / alpha, so only one of them can be set. Leave the other out.")
        return 0.0 if math.inf == self.C else 1 / options.number("C", self.C, positive=True)

    def _contrasts(self, scores: np.ndarray) -> np.ndarray:
        present = self.result_.counts > 0
        centre = scores[present].mean(axis=0, keepdims=True)
        return super()._contrasts(scores - centre)
