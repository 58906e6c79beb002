"""What LDA and logistic regression share: log odds that are linear in the columns."""

import jax
import numpy as np

from jmva.classification.polynomial import PolynomialClassifier
from jmva.core.arrays import Array, pytree
from jmva.core.portable import inner
from jmva.core.summary import Grid, table
from jmva.numerics.regions import Polynomials


@pytree
class LinearClassifier(PolynomialClassifier):
    """A classifier that scores each class by `slopes @ (x - origin) + biases`."""

    slopes: Array
    biases: Array

    @property
    def coef(self) -> Array:
        """The slopes of each later class's log odds against the first, shape (K - 1, p)."""
        return self.slopes[..., 1:, :] - self.slopes[..., :1, :]

    @property
    def intercept(self) -> Array:
        """Those log odds at x = 0, shape (K - 1,)."""
        with np.errstate(invalid="ignore"):  # two classes that both have no weight have no odds
            at_origin = self.biases[..., 1:] - self.biases[..., :1]
        return at_origin - (self.coef * self.origin.value[..., None, :]).sum(axis=-1)

    @property
    def _is_linear(self) -> bool:
        return True

    def _log_scores(self, Z: jax.Array) -> jax.Array:
        return inner(self.slopes, Z) + self.biases[:, None]

    def _polynomials(self) -> Polynomials:
        return Polynomials(None, self.slopes, self.biases)

    def _log_odds_table(self) -> Grid:
        first, *others = self._classes.labels
        values = np.vstack([self.intercept, self.coef.T])
        return table(f"Log odds against {first}", values, ["(intercept)", *self._headings], others)
