"""Quadratic discriminant analysis."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jmva.classification.discriminant import (
    Discriminant,
    least_remainder,
    read_options,
    shrink,
    usable_priors,
)
from jmva.classification.quadratic import QuadraticClassifier
from jmva.core.arrays import Array, Data, pytree, ratio
from jmva.core.rows import Rows
from jmva.core.status import Status, flag
from jmva.descriptive.moments import Moments, fit_to, read_grouped, sums_of
from jmva.numerics.moments import diagonal
from jmva.numerics.whiten import whiten


@pytree
class QDA(Discriminant, QuadraticClassifier):
    """A quadratic discriminant rule. Its `covariances` have divisor n - 1, and are shrunk."""

    def _scores_without(self, Z: jax.Array, own: jax.Array, taken: jax.Array) -> jax.Array:
        # Only the row's own class changes. Its scatter loses taken · stretch · dd', where d is the
        # row less the class mean, and the mean moves away until that is stretch · d.
        distances = self._squared_distances(Z)
        d2, n = jnp.where(own, distances, 0).sum(axis=0), self.counts @ own
        least = least_remainder(self.spreads, self.whiteners) @ own
        stretch, kept = ratio(n, n - taken), 1 - ratio(taken, n - 1)
        remainder = 1 - ratio(taken * stretch * d2, n - 1)
        remainder = jnp.where((remainder > least) & (kept > 0), remainder, jnp.nan)
        log_det_change = jnp.log(remainder) - self.n_features * jnp.log(kept)
        moved = log_det_change + kept * stretch**2 * d2 / remainder
        return self._peaks[:, None] - jnp.where(own, moved[None, :], distances) / 2

    def _refit(self, moments: Moments) -> "QDA":
        return _qda(moments, self.priors, self.shrinkage)

    def _summary(self) -> list[str]:
        title = self._title("Quadratic discriminant analysis")
        return [title, *self._class_tables(main=True), self._deviations_table()]


def qda(
    X: Data,
    y: Data = None,
    *,
    priors: Data = None,
    shrinkage: Any = 0.0,
    weights: Data = None,
    n_classes: int | None = None,
) -> QDA:
    """Classify by normal densities with a covariance for each class, as R's `MASS::qda` does.

    Class k scores log πₖ - log |Sₖ| / 2 - (x - mₖ)'Sₖ⁻¹(x - mₖ) / 2. The fit is differentiable in
    `X`, `weights`, `priors` and `shrinkage`, and does not depend on the units of the columns.

    Args:
        X: Observations, shape (n, p); or `Moments` by class, in place of `X` and `y`.
        y: A class label for each row.
        priors: Class probabilities, in the order of the classes or as a mapping from labels.
            By default, the class shares.
        shrinkage: s from 0 to 1 replaces each Sₖ by (1 - s) Sₖ + s c diag(T), where T is the
            total covariance and c the mean of diag(Sₖ) / diag(T).
        weights: How many times each row was seen.
        n_classes: K, if `y` holds class indices; a traced `y` must.

    Example:
        >>> jmva.qda([-9, -1, 0, 1, 9], ["wide", "narrow", "narrow", "narrow", "wide"]).predict([5])
        array(['wide'], dtype='<U6')
    """
    data = read_grouped(X, y, weights, n_classes)
    return fit_to(_qda, data, **read_options(data, priors, shrinkage, pooled=False))


def _qda(data: Rows | Moments, priors: Array | None, shrinkage: Array) -> QDA:
    sums, flags = sums_of(data, "by_class")
    counts, present, p = sums.counts, sums.counts > 0, len(sums.grain)
    total = diagonal(sums.scatter).sum(axis=0) + sums.between
    S = ratio(sums.scatter, jnp.maximum(counts - 1, 0)[:, None, None])
    S, invertible = jax.vmap(lambda S: shrink(S, shrinkage, total, sums))(S)
    invertible = jnp.where(present[:, None, None], invertible, jnp.eye(p, dtype=S.dtype)[None])
    # One class at a time: batched factorisations of large matrices hang on JAX 0.10's CPU backend.
    pairs = invertible, present[:, None] * sums.grains
    A, log_det, constant, collinear = lax.map(lambda pair: whiten(*pair), pairs)

    priors, class_flags = usable_priors(priors, counts)
    # Fractional weights can leave a covariance of full rank with fewer than p degrees of freedom.
    too_few = present & (constant | collinear).any(axis=1)
    needed = jnp.where(shrinkage == 0, p + 1, 2)
    return QDA(
        origin=sums.origin + sums.centre,
        counts=counts,
        priors=priors,
        shrinkage=shrinkage,
        offsets=sums.means - sums.centre[None, :],
        spreads=S,
        whiteners=A,
        log_determinants=log_det,
        report=(
            flags
            | class_flags
            | flag(
                Status.TOO_FEW_IN_CLASS, too_few & (counts < needed), count=counts, needed=needed
            )
            | flag(Status.CONSTANT_IN_CLASS, constant)
            | flag(Status.COLLINEAR_IN_CLASS, collinear)
        ).report(),
    )
