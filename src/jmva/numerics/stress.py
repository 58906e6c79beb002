"""Raw stress and its gradient in one pass, and coordinates in which it is easy to minimise.

Configurations have shape (k, n), so that each coordinate lies along a vector.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular

from jmva.core.arrays import pytree, ratio, root
from jmva.numerics.isotonic import Ranking
from jmva.numerics.strips import Cut, InnerProducts, by_strips, squared_distances
from jmva.numerics.whiten import rounding

_LARGEST_FACTOR = 3000  # objects; beyond this, factoring takes longer than it saves


@pytree
class Misfit:
    """½ Σ w (d - t)² over pairs, in units that make it n / 4 times the squared stress.

    The weights of an object average 1 in total, and the targets t have mean square 1. They are the
    dissimilarities, or if there is a ranking, the rescaled monotone fit to the distances d.

    Attributes:
        pulls, gain: Their product is w t, shape (n, n).
        weights: w, or None if all are equal.
        present: 1 for each object, and 0 for padding.
    """

    pulls: jax.Array
    gain: Any
    weights: jax.Array | None
    present: jax.Array
    ranking: Ranking | None

    @classmethod
    def of(
        cls, D: jax.Array, W: jax.Array | None, present: jax.Array, ranking: Ranking | None
    ) -> tuple["Misfit", jax.Array]:
        """The misfit to complete dissimilarities D, and the length that is its unit."""
        n, B = present.sum(), InnerProducts.of(D, present)
        if W is None:
            unit = B.unit * jnp.sqrt(2 * B.sizes().sum() / (n - 1))
            pulls, gain = D, 1 / (n - 1) / unit
        else:
            W = W * (n / W.sum())
            unit = B.unit * jnp.sqrt(jnp.sum(W * (D / B.unit) ** 2) / n)
            pulls, gain = W * D, 1 / unit
        return cls(pulls=pulls, gain=gain, weights=W, present=present, ranking=ranking), unit

    @property
    def n(self) -> jax.Array:
        return self.present.sum()

    def at(self, X: jax.Array) -> Self:
        """The same misfit with its targets held at the best ones for X."""
        if self.ranking is None:
            return self
        d = self.ranking.distances(X)
        equal = jnp.full_like(d, 1 / (self.n - 1))
        w = equal if self.weights is None else self.ranking.listed(self.weights)
        t = self.ranking.fit(d, w)
        pulls, gain = self.ranking.square(w * t), lax.rsqrt(2 * w @ t**2 / self.n)
        return dataclasses.replace(self, pulls=pulls, gain=gain, ranking=None)

    def held(self, dtype: Any) -> Self:
        """The misfit to the targets as they stand, in a dtype that may be narrower."""
        if dtype == self.pulls.dtype:
            return dataclasses.replace(self, ranking=None)
        scaled = dataclasses.replace(self, pulls=self.pulls * self.gain, gain=1.0, ranking=None)
        return jax.tree.map(lambda part: jnp.asarray(part, dtype), scaled)

    def value_and_grad(self, X: jax.Array, blur: Any = 0.0) -> tuple[jax.Array, jax.Array]:
        """De Leeuw's form: the gradient is XV - XB, and the value follows from the same products.

        Args:
            X: The configuration.
            blur: Distances become √(d² + blur²), which smooths shallow minima away. The gradient
                allows for it, and the value does not.
        """
        best = self.at(X)  # so the change of the targets has no effect to first order
        floor = jnp.asarray(blur**2 + float(jnp.finfo(X.dtype).eps) ** 1.5, X.dtype)

        def ratios(cut: Cut) -> jax.Array:
            return cut(best.pulls) * lax.rsqrt(squared_distances(X, cut) + floor)

        XV, XB = self.stretch(X), best.gain * _times_laplacian(X, ratios)
        return self.n / 4 + jnp.vdot(X, XV / 2 - XB), XV - XB

    def value(self, X: jax.Array) -> jax.Array:
        """The value from its own squares, which unlike De Leeuw's is accurate near 0."""
        best = self.at(X)

        def squares(cut: Cut) -> jax.Array:
            w = 1 / (self.n - 1) if self.weights is None else cut(self.weights)
            gaps = w * root(squared_distances(X, cut)) - best.gain * cut(best.pulls)
            return ratio(gaps**2, w).sum(axis=1)

        return by_strips(squares, X.shape[1]).sum() / 4

    def is_collapsed(self, X: jax.Array) -> Any:
        """Whether an ordinal map has put over 5% of the distinct pairs at almost no distance."""
        if self.ranking is None:
            return jnp.asarray(False)
        w = 1 / (self.n - 1) if self.weights is None else self.ranking.listed(self.weights)
        delta = ratio(self.gain * self.ranking.listed(self.pulls), w)
        merged = self.ranking.distances(X) < 0.01 * jnp.minimum(delta, 0.1)
        return merged.sum() > 0.05 * (delta > 0).sum()

    def stretch(self, X: jax.Array) -> jax.Array:
        """XV, where V is the Laplacian of the weights, so that tr XVX' = Σ w d²."""
        if self.weights is None:
            return (X - X.mean(axis=1, keepdims=True)) * (self.n / (self.n - 1))
        return _times_laplacian(X, lambda cut: cut(self.weights))

    def rescaled(self, X: jax.Array) -> jax.Array:
        """X, centred, with distances that have the mean square of the targets."""
        X = (X - (X @ self.present / self.n)[:, None]) * self.present[None, :]
        return X * lax.rsqrt(2 * jnp.vdot(X, self.stretch(X)) / self.n)

    def coordinates(self) -> "Coordinates":
        W, present = self.weights, self.present
        if W is None:
            return Coordinates(factor=present, inverse=present)
        degrees = W.sum(axis=1) * (1 + rounding(W.dtype)) + (1 - present)
        if len(W) > _LARGEST_FACTOR:
            return Coordinates(factor=jnp.sqrt(degrees), inverse=lax.rsqrt(degrees))
        # V is singular along translations, which the last term pins.
        L = jnp.linalg.cholesky(jnp.diag(degrees) - W + jnp.outer(present, present) / self.n)
        identity = jnp.eye(len(L), dtype=L.dtype)
        return Coordinates(factor=L, inverse=solve_triangular(L, identity, lower=True))


@pytree
class Coordinates:
    """Y = XL, where LL' is V, or its diagonal if it is a vector.

    V bounds the Hessian of the misfit, so in Y a gradient step of length 1 is SMACOF's step,
    however unequal the weights are.
    """

    factor: jax.Array
    inverse: jax.Array

    def of(self, X: jax.Array) -> jax.Array:
        return _times(X, self.factor)

    def points(self, Y: jax.Array) -> jax.Array:
        return _times(Y, self.inverse)

    def slope(self, gradient: jax.Array) -> jax.Array:
        """A gradient in X as a gradient in Y."""
        return _times(gradient, self.inverse.T)


def _times(X: jax.Array, A: jax.Array) -> jax.Array:
    return X @ A if A.ndim == 2 else X * A[None, :]


def _times_laplacian(X: jax.Array, matrix: Callable[[Cut], jax.Array]) -> jax.Array:
    """Σⱼ Mᵢⱼ (xᵢ - xⱼ), where `matrix(cut)` builds a strip of M."""
    # With the small factor on the right, and laid out so, the product is twice as fast.
    padded = lax.optimization_barrier(jnp.vstack([X, jnp.ones_like(X[:1])]).T)
    sums = by_strips(lambda cut: matrix(cut) @ padded, len(padded)).T
    return X * sums[-1:] - sums[:-1]
