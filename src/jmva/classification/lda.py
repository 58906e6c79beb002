"""Linear discriminant analysis."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jmva.classification.gaussian import GaussianClassifier, read_options, shrink, usable_priors
from jmva.classification.linear import LinearClassifier
from jmva.core import boundary
from jmva.core.arrays import Array, Data, logarithm, pytree, ratio, root
from jmva.core.rows import Rows
from jmva.core.status import Status, flag
from jmva.core.summary import percent, table
from jmva.descriptive.moments import Moments, fit_to, read_grouped, sums_of
from jmva.numerics import eigen
from jmva.numerics.whiten import rounding, whiten


@pytree
class LDA(GaussianClassifier, LinearClassifier):
    """A linear discriminant rule, with Fisher's r = min(K - 1, p) discriminant axes.

    Attributes:
        covariance: The pooled covariance W with divisor n - K, after shrinkage.
        scalings: The axes, shape (p, r), along which W gives variance 1. The largest standardised
            coefficient of each is positive; an axis along which no means differ is 0.
        eigenvalues: Those of W⁻¹B, with B = n Σ πₖ (mₖ - m)(mₖ - m)' / (K - 1): each axis's F
            statistic, and the square of `svd` in R.
    """

    covariance: Array
    scalings: Array
    eigenvalues: Array

    @property
    def explained_variance_ratio(self) -> Array:
        """Each axis's share of the variance between classes."""
        return ratio(self.eigenvalues, self.eigenvalues.sum(axis=-1, keepdims=True))

    @property
    def output_columns(self) -> tuple[str, ...]:
        """The names of the columns that `transform` returns."""
        return tuple(f"LD{j + 1}" for j in range(self.scalings.shape[-1]))

    def transform(self, X: Data) -> Array:
        """Discriminant scores, shape (m, r), centred on the prior-weighted mean of the classes."""
        return boundary.apply(_transform, self, X)

    def _summary(self) -> list[str]:
        axes = self.output_columns
        shares = [[percent(share) for share in self.explained_variance_ratio]]
        return [
            self._title("Linear discriminant analysis"),
            *self._class_tables(),
            table("Discriminant axes", self.scalings, self._headings, axes),
            table("Variance between classes", shares, ["share"], axes),
        ]


def lda(
    X: Data,
    y: Data = None,
    *,
    priors: Data = None,
    shrinkage: Any = 0.0,
    weights: Data = None,
    n_classes: int | None = None,
) -> LDA:
    """Classify by normal densities with one covariance, as R's `MASS::lda` does.

    Class k scores x'W⁻¹mₖ - mₖ'W⁻¹mₖ / 2 + log πₖ. The fit is differentiable in `X`, `weights`,
    `priors` and `shrinkage`, and does not depend on the units of the columns.

    Args:
        X: Observations, shape (n, p); or `Moments` by class, in place of `X` and `y`.
        y: A class label for each row.
        priors: Class probabilities, in the order of the classes or as a mapping from labels.
            By default, the class shares. They do not change the pooled covariance.
        shrinkage: s from 0 to 1 replaces W by (1 - s) W + s c diag(T), where T is the total
            covariance and c the mean of diag(W) / diag(T).
        weights: How many times each row was seen.
        n_classes: K, if `y` holds class indices; a traced `y` must.

    Example:
        >>> X, y = jmva.datasets.iris()
        >>> jmva.lda(X, y).predict([[6.0, 2.9, 4.5, 1.5]]).tolist()
        ['versicolor']
    """
    data = read_grouped(X, y, weights, n_classes)
    return fit_to(_lda, data, **read_options(data, priors, shrinkage, pooled=True))


def _lda(data: Rows | Moments, priors: Array | None, shrinkage: Array) -> LDA:
    sums, flags = sums_of(data, "pooled")
    n, K, p = sums.counts.sum(), jnp.sum(sums.counts > 0), len(sums.grain)
    total = sums.scatter.diagonal() + sums.between
    W, invertible = shrink(sums.scatter / (n - K), shrinkage, total, sums)
    A, _, constant, collinear = whiten(invertible, sums.grain)

    priors, class_flags = usable_priors(priors, sums.counts)
    centre = priors @ sums.means
    offsets = sums.means - centre[None, :]
    M = offsets @ A.T
    values, V = _discriminants(_Between(means=M, priors=priors))
    scalings = A.T @ V

    # Fractional weights can leave a covariance of full rank with fewer than p degrees of freedom.
    needed = K + jnp.where((shrinkage == 0) & (constant | collinear).any(), p, 1)
    return LDA(
        origin=sums.origin + centre,
        counts=sums.counts,
        priors=priors,
        offsets=offsets,
        covariance=W,
        slopes=M @ A,
        biases=logarithm(priors) - jnp.sum(M**2, axis=1) / 2,
        scalings=scalings * eigen.signs(scalings * root(W.diagonal())[:, None]),
        eigenvalues=values * n / (K - 1),
        report=(
            flags
            | class_flags
            | flag(Status.TOO_FEW_ROWS, n < needed, count=n, needed=needed)
            | flag(Status.CONSTANT_WITHIN_CLASSES, constant)
            | flag(Status.COLLINEAR_WITHIN_CLASSES, collinear)
        ).report(),
    )


@pytree
class _Between:
    """The covariance of the whitened class means, which has rank K - 1 at most."""

    means: jax.Array
    priors: jax.Array

    def __matmul__(self, V: jax.Array) -> jax.Array:
        return self.means.T @ (self.priors[:, None] * (self.means @ V))


def _discriminants(B: _Between) -> tuple[jax.Array, jax.Array]:
    """Fisher's axes maximise a'Ba / a'Wa, so after whitening they are eigenvectors of B."""
    K, p = B.means.shape
    fixed = lax.stop_gradient(B)
    span = jnp.linalg.qr(fixed.means.T)[0]
    values, turn = jnp.linalg.eigh(span.T @ (fixed @ span))
    real = values > rounding(span.dtype) * values[-1]
    axes = eigen.Axes(span @ turn[:, ::-1], jnp.diag(jnp.where(real, values, 0)[::-1]))
    values, V = eigen.leading(B, axes, min(K - 1, p), jnp.full(p, values[-1]))
    return jnp.where(values > 0, values, 0), V * (values > 0)[None, :]


def _transform(fit: LDA, Z: jax.Array) -> jax.Array:
    return Z @ fit.scalings
