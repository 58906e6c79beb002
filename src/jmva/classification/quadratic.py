"""What QDA and the rule for known populations share: a normal density for each class."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jmva.classification.gaussian import GaussianClassifier
from jmva.core.arrays import Array, logarithm, pytree, spoil
from jmva.core.summary import table
from jmva.numerics.moments import diagonal
from jmva.numerics.regions import Polynomials


@pytree
class QuadraticClassifier(GaussianClassifier):
    """A classifier that scores class k by log πₖ - log |Sₖ| / 2 - (x - mₖ)'Sₖ⁻¹(x - mₖ) / 2.

    Attributes:
        spreads: `covariances`, with zeros for a class that has no weight.
        whiteners: For each class, the triangular A with A S A' = I.
        log_determinants: log |S| for each class.
    """

    spreads: Array
    whiteners: Array
    log_determinants: Array

    @property
    def covariances(self) -> Array:
        """Shape (K, p, p); NaN for a class with no weight."""
        return spoil(self.spreads, self.counts[..., None, None] == 0)

    def _log_scores(self, Z: jax.Array) -> jax.Array:
        return self._peaks[:, None] - self._squared_distances(Z) / 2

    def _squared_distances(self, Z: jax.Array) -> jax.Array:
        def to(population: tuple[Array, Array]) -> jax.Array:
            A, mean = population
            return jnp.sum((A @ Z.T - (A @ mean)[:, None]) ** 2, axis=0)

        return lax.map(to, (self.whiteners, self.offsets))

    @property
    def _peaks(self) -> Any:
        """The score of each class at its own mean."""
        return logarithm(self.priors) - self.log_determinants / 2

    def _polynomials(self) -> Polynomials:
        Q = -(self.whiteners.mT @ self.whiteners) / 2
        g = -2 * (Q @ self.offsets[:, :, None])[:, :, 0]
        return Polynomials(Q, g, self._peaks - (g * self.offsets).sum(axis=1) / 2)

    def _assumed(self) -> tuple[Array, Array, Array]:
        return self.offsets, self.spreads, self.whiteners

    def _covariance_of(self, k: int) -> Array:
        return self.spreads[k]

    def _deviations_table(self) -> str:
        deviations = diagonal(self.covariances).T ** 0.5
        return table("Standard deviations", deviations, self._headings, self._classes.labels)
