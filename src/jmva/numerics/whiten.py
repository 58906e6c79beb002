"""Inverting a covariance, and judging whether it can be inverted."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular

from jmva.core.arrays import Array, quotient
from jmva.numerics.control import redo_if


class Whitener(NamedTuple):
    """A triangular A with A S A' = I, and masks of the columns that make S singular."""

    matrix: jax.Array
    log_det: jax.Array
    constant: jax.Array
    collinear: Array


def rounding(dtype: Any) -> float:
    """The share of a sum of products that may be rounding: 3e-13, or 3e-6 in float32."""
    return float(jnp.finfo(dtype).eps) ** 0.8


def noise_variance(V: Array, variances: Array, grain: Array) -> Array:
    """The variance that rounding alone could give to each combination of columns in V."""
    return (rounding(V.dtype) * variances + grain**2) @ V**2


def column_scale(variances: Array, grain: Array) -> tuple[jax.Array, jax.Array]:
    """Standard deviations, with 1 for the columns that are constant, and a mask of those."""
    constant = jnp.asarray(variances <= grain**2)
    return jnp.sqrt(jnp.where(constant, 1, variances)), constant


def whiten(S: Array, grain: Array) -> Whitener:
    """Factor S through its correlations, so that rank does not depend on units."""
    scale, constant = column_scale(S.diagonal(), grain)
    identity = jnp.eye(len(S), dtype=S.dtype)
    C = jnp.where(identity == 1, 1, quotient(quotient(S, scale[:, None]), scale[None, :]))

    def inverse_factor(C: jax.Array) -> jax.Array:
        return invert_lower(jnp.linalg.cholesky(C))

    # Row j is the residual of column j on those before it, scaled to unit variance.
    A = inverse_factor(C)
    grain = grain + 100 * jnp.finfo(S.dtype).tiny ** 0.5  # flushed squares are rounding too
    noise = noise_variance(lax.stop_gradient(A.T), jnp.ones_like(scale), grain / scale * ~constant)

    def locate() -> jax.Array:
        """A failed factor is NaN throughout; with a little ridge, the culprit stands out."""
        ridge = 10 * len(S) * rounding(S.dtype) * identity
        sizes = jnp.nan_to_num(jnp.sum(inverse_factor(lax.stop_gradient(C) + ridge) ** 2, axis=1))
        return sizes >= sizes.max() / 10

    collinear = redo_if(jnp.isnan(noise).any(), locate, noise >= 1)
    A = A / scale[None, :]
    return Whitener(A, -2 * jnp.log(A.diagonal()).sum(), constant, collinear)


def invert_lower(L: jax.Array) -> jax.Array:
    """The inverse of a lower triangular matrix."""
    identity = jnp.eye(len(L), dtype=L.dtype)
    if jax.__version_info__ >= (0, 11) or len(L) > 32:
        return solve_triangular(L, identity, lower=True)

    # On JAX 0.10's CPU backend, two large batches of triangular solves can deadlock.
    def substitute(j: jax.Array, A: jax.Array) -> jax.Array:
        return A.at[j].set((identity[j] - L[j] @ A) / L[j, j])

    return lax.fori_loop(0, len(L), substitute, jnp.zeros_like(L))
