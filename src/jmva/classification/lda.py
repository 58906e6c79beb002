"""Linear discriminant analysis."""

import dataclasses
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
from jmva.classification.linear import LinearClassifier
from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, logarithm, namespace, pytree, ratio, root, spoil, static
from jmva.core.result import turn_columns
from jmva.core.rows import Rows
from jmva.core.status import Status, flag
from jmva.core.summary import MOST_ROWS, Grid, percent, table
from jmva.descriptive.moments import Moments, fit_to, read_grouped, sums_of
from jmva.numerics import eigen
from jmva.numerics.moments import diagonal
from jmva.numerics.regions import Polynomials
from jmva.numerics.whiten import rounding, whiten


@pytree
class LDA(Discriminant, LinearClassifier):
    """A linear discriminant rule, with Fisher's r = min(K - 1, p) discriminant axes.

    Attributes:
        covariance: The pooled covariance W with divisor n - K, after shrinkage.
        scalings: The axes, shape (p, r), along which W gives variance 1. The largest standardised
            coefficient of each is positive; an axis along which no means differ is 0.
        eigenvalues: Those of W⁻¹B, with B = n Σ πₖ (mₖ - m)(mₖ - m)' / (K - 1): each axis's F
            statistic, and the square of `svd` in R.
        whitener: The triangular A with A W A' = I.
        rule: How rows are classified. `coef` and `intercept` are those of the plug-in rule.
    """

    covariance: Array
    scalings: Array
    eigenvalues: Array
    whitener: Array
    rule: str = static()

    @property
    def squared_distances(self) -> Array:
        """Mahalanobis's Δ² between each pair of class means, shape (K, K)."""
        slopes, means = (
            x[..., :, None, :] - x[..., None, :, :] for x in (self.slopes, self.offsets)
        )
        absent = self.counts == 0
        return spoil((slopes * means).sum(axis=-1), absent[..., :, None] | absent[..., None, :])

    @property
    def explained_variance_ratio(self) -> Array:
        """Each axis's share of the variance between classes."""
        return ratio(self.eigenvalues, self.eigenvalues.sum(axis=-1, keepdims=True))

    @property
    def output_columns(self) -> tuple[str, ...]:
        """The names of the columns that `transform` returns."""
        return tuple(f"LD{j + 1}" for j in range(self.scalings.shape[-1]))

    def transform(self, X: Data) -> Data:
        """Discriminant scores, shape (m, r), centred on the prior-weighted mean of the classes."""
        return boundary.apply(_transform, self, X, in_numpy="linear")

    def _directions(self) -> Array:
        return (self.scalings * root(diagonal(self.covariance))[..., :, None]).mT

    def _turned(self, order: Array, signs: Array) -> "LDA":
        values = turn_columns(self.eigenvalues[..., None, :], order)[..., 0, :]
        scalings = turn_columns(self.scalings, order, signs)
        return dataclasses.replace(self, scalings=scalings, eigenvalues=values)

    @property
    def _is_linear(self) -> bool:
        return self.rule == "plug_in"

    def _log_scores(self, Z: jax.Array) -> jax.Array:
        if self._is_linear:
            return LinearClassifier._log_scores(self, Z)
        return self._scores_at(self._squared_distances(Z), self.counts[:, None])

    def _squared_distances(self, Z: jax.Array) -> jax.Array:
        """From each class mean to each centred row, shape (K, m)."""
        lengths = jnp.sum(jnp.inner(self.whitener, Z) ** 2, axis=0, keepdims=True)
        return lengths - 2 * jnp.inner(self.slopes, Z) + self._lengths[:, None]

    @property
    def _lengths(self) -> Array:
        """The squared distance of each class mean from the origin."""
        return (self.slopes * self.offsets).sum(axis=1)

    def _scores_at(self, distances: jax.Array, counts: Array) -> jax.Array:
        """The log scores of rows at these squared distances from classes with these counts."""
        log_priors = jnp.where(counts > 0, logarithm(self.priors)[:, None], -jnp.inf)
        if self.rule == "plug_in":
            return log_priors - distances / 2
        n, K = counts.sum(axis=0, keepdims=True), jnp.sum(counts > 0, axis=0, keepdims=True)
        return log_priors - (n + 1) / 2 * jnp.log1p(counts / (counts + 1) * distances / (n - K))

    def _scores_without(self, Z: jax.Array, own: jax.Array, taken: jax.Array) -> jax.Array:
        # The scatter loses taken · stretch · uu', where u is the row less its class mean, and that
        # mean moves away until the gap is stretch · u. Sherman and Morrison give the new inverse.
        counts, mask = self.counts[:, None] - own * taken[None, :], own.astype(Z.dtype)
        before = self.counts.sum() - jnp.sum(self.counts > 0)
        after = jnp.sum(counts - (counts > 0), axis=0, keepdims=True)
        stretch = ratio(self.counts @ mask, self.counts @ mask - taken)[None, :]
        U = Z - mask.T @ self.offsets
        u2 = jnp.sum(jnp.inner(self.whitener, U) ** 2, axis=0, keepdims=True)
        along = jnp.inner(self.slopes, U)
        towards = jnp.sum(along * mask, axis=0, keepdims=True) - along
        apart = jnp.nan_to_num(self.squared_distances) @ mask
        products = jnp.where(own, stretch * u2, u2 + towards)
        squares = jnp.where(own, stretch**2 * u2, u2 + 2 * towards + apart)
        loss = taken[None, :] * stretch / before
        regular = (1 - loss * u2 > least_remainder(self.covariance, self.whitener)) & (after > 0)
        distances = after / before * (squares + loss * products**2 / (1 - loss * u2))
        return jnp.where(regular, self._scores_at(distances, counts), jnp.nan)

    def _refit(self, moments: Moments) -> "LDA":
        return _lda(moments, self.priors, self.shrinkage, self.rule)

    def _polynomials(self) -> Polynomials:
        if self.rule == "plug_in":
            return LinearClassifier._polynomials(self)
        # A power of the likelihood ratio is quadratic: the call has the least cost · (ν + c d²).
        n, c = self.counts.sum(), self.counts / (self.counts + 1)
        possible = self.priors > 0
        surcharge = namespace(n).expm1(-2 / (n + 1) * logarithm(self.priors + ~possible))
        scale, nu = (1 + surcharge) * c / 2, n - (self.counts > 0).sum()
        Q = -scale[:, None, None] * (self.whitener.T @ self.whitener)[None]
        h = logarithm(possible * 1.0) - nu * surcharge / 2 - scale * self._lengths
        return Polynomials(Q, 2 * scale[:, None] * self.slopes, h)

    def _assumed(self) -> tuple[Array, Array, Array]:
        return self.offsets, self.covariance[None], self.whitener[None]

    def _covariance_of(self, k: int) -> Array:
        return self.covariance

    def _tables(self) -> list[Grid]:
        covariance = table("Pooled covariance", self.covariance, self._headings, self._headings)
        return [*Discriminant._tables(self), self._log_odds_table(), covariance]

    def _summary(self) -> list[str]:
        axes = self.output_columns
        shares = [[percent(share) for share in self.explained_variance_ratio]]
        plug_in = self.rule == "plug_in"
        written = plug_in and len(self.counts) == 2 and self.n_features <= MOST_ROWS
        return [
            self._title("Linear discriminant analysis") + ", likelihood-ratio rule" * (not plug_in),
            *self._class_tables(),
            table("Discriminant axes", self.scalings, self._headings, axes, main=True),
            table("Variance between classes", shares, ["share"], axes),
            *([f"Fisher's rule\n{self.equation()}"] if written else []),
        ]


def lda(
    X: Data,
    y: Data = None,
    *,
    priors: Data = None,
    shrinkage: Any = 0.0,
    rule: str = "plug_in",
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
        rule: "plug_in" treats the estimates as true. "likelihood_ratio" calls the class that,
            with x added to it, gives all the rows the highest likelihood: that with the least
            nₖ / (nₖ + 1) · (x - mₖ)'W⁻¹(x - mₖ). Its priors are equal by default, and any others
            multiply the likelihoods.
        weights: How many times each row was seen.
        n_classes: K, if `y` holds class indices; a traced `y` must.

    Example:
        >>> X, y = jmva.datasets.iris()
        >>> jmva.lda(X, y).predict([[6.0, 2.9, 4.5, 1.5]]).tolist()
        ['versicolor']
    """
    data = read_grouped(X, y, weights, n_classes)
    rule = options.choice("rule", rule, ("plug_in", "likelihood_ratio"))
    return fit_to(_lda, data, rule=rule, **read_options(data, priors, shrinkage, pooled=True))


def _lda(data: Rows | Moments, priors: Array | None, shrinkage: Array, rule: str) -> LDA:
    sums, flags = sums_of(data, "pooled")
    n, K, p = sums.counts.sum(), jnp.sum(sums.counts > 0), len(sums.grain)
    total = sums.scatter.diagonal() + sums.between
    W, invertible = shrink(sums.scatter / (n - K), shrinkage, total, sums)
    A, _, constant, collinear = whiten(invertible, sums.grain)

    if priors is None and rule == "likelihood_ratio":
        priors = jnp.ones_like(sums.counts)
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
        shrinkage=shrinkage,
        rule=rule,
        covariance=W,
        whitener=A,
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
