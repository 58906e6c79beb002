"""The penalised multinomial likelihood, in coordinates where its Hessian is near the identity."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jmva.core.arrays import Array, pytree
from jmva.core.rows import BLOCK, Block, Rows


@pytree
class Likelihood:
    """The mean negative log likelihood plus penalty, as a function of θ, shape (K - 1, 1 + p).

    The coefficients against class 0, intercept first, are `mixing @ θ @ blockdiag(1, whitener)`.
    Whitening them rather than the data needs no copy of the rows.

    Attributes:
        rows: Centred rows, in which class 0 has weight.
        alpha: The ridge penalty, for all the columns or for each.
        present: Which later classes have weight. The others are held at θ = 0 and probability 0.
        mixing: Whitens the class shares, shape (K - 1, K - 1).
        whitener: Whitens the columns: shape (p, p), or (p,) for a diagonal.
    """

    rows: Rows
    alpha: Array
    present: Array
    mixing: Array
    whitener: Array

    def coefficients(self, theta: jax.Array) -> tuple[Any, Any]:
        """Intercepts (K - 1,) and slopes (K - 1, p)."""
        B, A = self.mixing @ theta, self.whitener
        return B[:, 0], B[:, 1:] @ A if A.ndim == 2 else B[:, 1:] * A[None, :]

    def penalty(self, theta: jax.Array) -> jax.Array:
        """scikit-learn's: α/2 |β|² for two classes, and for more, over K slopes that sum to 0."""
        _, slopes = self.coefficients(theta)
        K = 1 + jnp.sum(self.present, dtype=theta.dtype)
        slopes *= self.present[:, None]
        squares = jnp.sum(self.alpha * (jnp.sum(slopes**2, axis=0) - slopes.sum(axis=0) ** 2 / K))
        ridge = jnp.where(K == 2, squares, squares / 2)
        return ridge / self.total + jnp.sum((theta * ~self.present[:, None]) ** 2) / 2

    @property
    def total(self) -> Array:
        return self.rows.weights.sum()

    def misfit(self, theta: jax.Array) -> jax.Array:
        """The mean negative log likelihood."""
        coefficients = self.coefficients(theta)
        return self.rows.sum(lambda block: self._misfit(coefficients, block)) / self.total

    def value_and_grad(self, theta: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Differentiating each block while it is in cache takes one pass and stores nothing."""
        coefficients, pull_back = jax.vjp(self.coefficients, theta)
        differentiated = jax.value_and_grad(self._misfit)
        misfit, slope = self.rows.sum(lambda block: differentiated(coefficients, block))
        penalty, push = jax.value_and_grad(self.penalty)(theta)
        return misfit / self.total + penalty, pull_back(slope)[0] / self.total + push

    def hessian(self, theta: jax.Array) -> jax.Array:
        """That of `misfit`, by a formula that is several times faster than `autodiff_hessian`."""
        return self.sum_curvatures(lambda block: self.curvature(theta, block)) / self.total

    def autodiff_hessian(self, theta: jax.Array) -> jax.Array:
        @jax.hessian
        def curvature(flat: jax.Array, block: Block) -> jax.Array:
            return self._misfit(self.coefficients(flat.reshape(theta.shape)), block)

        return self.sum_curvatures(lambda block: curvature(theta.ravel(), block)) / self.total

    def curvature(self, theta: jax.Array, block: Block) -> jax.Array:
        """Σ w (diag π - ππ') ⊗ zz' over one block."""
        m, q = theta.shape
        P = jnp.exp(self._log_proba(self.coefficients(theta), block.X)[1:])
        MP, M = self.mixing.T @ P, self.mixing
        weights = jnp.einsum("ka,kb,kn->abn", M, M, P) - MP[:, None, :] * MP[None, :, :]
        A = self.whitener
        Z = jnp.inner(A, block.X) if A.ndim == 2 else A[:, None] * block.X.T
        Z = jnp.vstack([jnp.ones_like(Z[:1]), Z])
        left = (weights * block.w[None, None, :])[:, :, None, :] * Z[None, None]
        H = jnp.inner(left.reshape(m * m * q, -1), Z).reshape(m, m, q, q)
        return H.transpose(0, 2, 1, 3).reshape(m * q, m * q)

    def sum_curvatures(self, function: Callable[[Block], jax.Array]) -> jax.Array:
        """Add up a function over blocks that are small enough for `curvature`."""
        m, q = len(self.mixing), 1 + len(self.whitener)
        return self.rows.sum(function, most=max(64, 2 * BLOCK // (m * m * q)))

    def penalty_hessian(self) -> jax.Array:
        theta = jnp.zeros((len(self.mixing), 1 + len(self.whitener)), self.rows.dtype)
        return jax.hessian(self.penalty)(theta).reshape(theta.size, theta.size)

    def in_doubt(self, theta: jax.Array) -> jax.Array:
        """Which rows give every class with weight a probability over 0.1%."""
        coefficients, absent = self.coefficients(theta), jnp.pad(~self.present, (1, 0))[:, None]
        return self.rows.map(lambda X: ((self._log_proba(coefficients, X) > -7) | absent).all(0))

    def thinned(self, size: int) -> "Likelihood":
        return dataclasses.replace(self, rows=self.rows.thinned(size))

    def _log_proba(self, coefficients: tuple[jax.Array, jax.Array], X: jax.Array) -> jax.Array:
        return log_probabilities(coefficients, X, self.present[:, None])

    def _misfit(self, coefficients: tuple[jax.Array, jax.Array], block: Block) -> jax.Array:
        return total_loss(self._log_proba(coefficients, block.X), block)


def log_probabilities(
    coefficients: tuple[Any, Any], X: jax.Array, present: Any = True
) -> jax.Array:
    """Shape (K, n), from intercepts and slopes against class 0."""
    intercepts, slopes = coefficients
    # Finite, so that rows of weight 0 in an absent class add 0 rather than NaN.
    odds = jnp.where(present, jnp.inner(slopes, X) + intercepts[:, None], -1e3)
    return jax.nn.log_softmax(jnp.vstack([jnp.zeros_like(odds[:1]), odds]), axis=0)


def total_loss(log_proba: jax.Array, block: Block) -> jax.Array:
    """The weighted sum of -log P(true class), from log probabilities of shape (K, n)."""
    observed = lax.broadcasted_iota(block.y.dtype, log_proba.shape, 0) == block.y[None, :]
    return -jnp.where(observed, log_proba, 0).sum(axis=0) @ block.w


def score(theta: jax.Array, model: Likelihood) -> jax.Array:
    """The gradient, which is 0 at the estimate."""
    return model.value_and_grad(theta)[1]
