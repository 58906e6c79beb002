"""What the estimators share: scikit-learn checks the input, and jmva gets it with its names."""

from typing import Any

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from jmva.core.arrays import Data
from jmva.core.errors import FitError
from jmva.core.sample import read_weights
from jmva.core.tables import Table

# jmva finds what is not finite on its own pass over the rows.
_CHECKS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class Estimator(BaseEstimator):
    result_: Any

    def _training(self, X: Data, **checks: Any) -> Table:
        return self._named(validate_data(self, X, ensure_min_samples=2, **_CHECKS | checks))

    def _new(self, X: Data, **checks: Any) -> np.ndarray:
        check_is_fitted(self, "result_")
        return validate_data(self, X, reset=False, **_CHECKS | checks)

    def _named(self, X: np.ndarray) -> Table:
        names = getattr(self, "feature_names_in_", None)
        return Table(X, None if names is None else tuple(names))


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A subclass has `components_`, or else its own `_n_features_out`."""

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def transform(self, X: Data) -> np.ndarray:
        """The scores of the rows, in float64."""
        X = self._new(X)
        return self.result_.transform(X)[:, : self._n_features_out]


class Invertible(Transformer):
    def inverse_transform(self, X: Data) -> np.ndarray:
        """The rows that have these scores."""
        check_is_fitted(self, "result_")
        return self.result_.inverse_transform(check_array(X, **_CHECKS))


class Classifier(ClassifierMixin, Estimator):
    def predict(self, X: Data) -> np.ndarray:
        """The most probable class of each row, the first if several tie."""
        X = self._new(X)
        return self.classes_[self.result_.predict_index(X)]

    def predict_proba(self, X: Data) -> np.ndarray:
        """The probability of each of `classes_`."""
        X = self._new(X)
        return self.result_.predict_proba(X)

    def predict_log_proba(self, X: Data) -> np.ndarray:
        """The logarithms of `predict_proba`."""
        X = self._new(X)
        return self.result_.predict_log_proba(X)

    def _classified(self, X: Data, y: Data) -> tuple[Table, np.ndarray]:
        X, y = validate_data(self, X, y, ensure_min_samples=2, **_CHECKS)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        return self._named(X), y


class LinearClassifier(Classifier):
    def decision_function(self, X: Data) -> np.ndarray:
        """`X @ coef_.T + intercept_`, which for two classes is one log odds for each row."""
        Z = self._new(X) - self.result_.origin.value[None, :]
        Table(Z).require_finite()
        scores = Z @ self._contrasts(self.result_.slopes).T
        scores += self._contrasts(self.result_.biases)[None, :]
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def _set_coefficients(self) -> None:
        self.coef_ = self._contrasts(self.result_.slopes)
        at_origin = self._contrasts(self.result_.biases)
        self.intercept_ = at_origin - self.coef_ @ self.result_.origin.value

    def _contrasts(self, scores: np.ndarray) -> np.ndarray:
        """The second class against the first, or if there are more, each class's own."""
        return scores[1:] - scores[:1] if len(scores) == 2 else scores.copy()


def as_counts(sample_weight: Data, n: int) -> tuple[np.ndarray, float]:
    """Weights that jmva can take as counts, and the factor that they were multiplied by.

    scikit-learn's may sum to 1. A penalty must be multiplied by the same factor.
    """
    given = 1.0 if sample_weight is None else sample_weight
    weights = read_weights(np.full(n, given) if np.isscalar(given) else np.asarray(given), n)
    if not weights.any():
        raise FitError("Every sample_weight is zero. Give some rows a positive weight.")
    factor = max(1.0, np.count_nonzero(weights) / float(weights.sum()))
    return factor * np.asarray(weights), factor


def key_of(random_state: Any) -> int:
    """An integer is jmva's key as it is. None or a `RandomState` draws one."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
