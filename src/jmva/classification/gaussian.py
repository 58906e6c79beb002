"""Classifiers that apply Bayes' rule to normal populations."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from jmva.classification.polynomial import PolynomialClassifier
from jmva.core import boundary
from jmva.core.arrays import Array, is_traced, pytree
from jmva.core.summary import table
from jmva.descriptive.labelled import read_positions
from jmva.descriptive.normal import Normal
from jmva.numerics.moments import class_means

if TYPE_CHECKING:
    from jmva.classification.rules import MLRule


@pytree
class GaussianClassifier(PolynomialClassifier):
    """A classifier with a normal population for each class.

    Attributes:
        priors: The prior probability of each class, shape (K,).
        offsets: The class means relative to `origin`, shape (K, p).
    """

    priors: Array
    offsets: Array

    @property
    def means(self) -> Array:
        """The class means, shape (K, p); NaN for a class with no weight."""
        return class_means(self.origin, self.offsets, self.counts)

    @property
    def populations(self) -> dict[Hashable, Normal]:
        """The `Normal` of each class that has weight, by label."""
        return self._populations(np.arange(self.n_features))

    def restricted(self, columns: Any) -> "MLRule":
        """The best rule for these populations that uses only some columns, by name or position.

        Compare its `error_rates()` with this rule's to see what the other columns add.
        """
        from jmva.classification.rules import ml_rule  # which builds on this class

        populations = self._populations(read_positions(columns, self.columns, self.n_features))
        priors = dict(zip(self._classes.labels, self.priors, strict=True))
        return ml_rule(populations, priors=[priors[label] for label in populations])

    def _populations(self, j: np.ndarray) -> dict[Hashable, Normal]:
        boundary.require_single(self)
        columns = self.columns and [self.columns[i] for i in j]
        return {
            label: Normal(self.means[k][j], self._covariance_of(k)[np.ix_(j, j)], columns=columns)
            for k, label in enumerate(self._classes.labels)
            if is_traced(self.counts) or self.counts[k] > 0
        }

    def _covariance_of(self, k: int) -> Array:
        raise NotImplementedError

    @property
    def _priors(self) -> Array:
        return self.priors

    def _class_tables(self, main: bool = False) -> list[str]:
        labels = self._classes.labels
        return [
            table("Classes", np.c_[self.counts, self.priors], labels, ["count", "prior"]),
            table("Class means", self.means.T, self._headings, labels, main=main),
        ]
