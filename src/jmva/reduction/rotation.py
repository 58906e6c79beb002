"""Turning factors towards simple structure, where each column loads on few of them."""

import jax
import jax.numpy as jnp

from jmva.core.arrays import ratio, root
from jmva.numerics.curvature import irregular
from jmva.numerics.orthonormal import at_summit, climb

ROTATIONS = ("varimax", "promax", None)

_POWER = 4  # of promax's target, as in R


def rotate(L: jax.Array, rotation: str | None) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The turned loadings, the correlations of their factors, and whether the search converged."""
    identity = jnp.eye(L.shape[1], dtype=L.dtype)
    if rotation is None or len(identity) == 1:
        return L, identity, jnp.asarray(True)
    unit = ratio(L, root(jnp.sum(L**2, axis=1, keepdims=True)))  # Kaiser's normalisation
    # Symmetric loadings make the identity a minimum, where there is no slope to climb.
    nudge = 1e-3 * irregular(identity.ravel()).reshape(identity.shape)
    summit = climb(_varimax, unit, identity + nudge)
    L = L @ at_summit(_varimax, unit, summit.axes)
    if rotation == "varimax":
        return L, identity, summit.converged

    # A factor with no loadings is left alone.
    spare = jnp.diag(jnp.sum(L**2, axis=0) == 0)
    U = jnp.linalg.solve(L.T @ L + spare, L.T @ (L * abs(L) ** (_POWER - 1)) + spare)
    inverse = jnp.linalg.inv(U)
    lengths = jnp.linalg.norm(inverse, axis=1)
    inverse /= lengths[:, None]
    return L @ U * lengths[None, :], inverse @ inverse.T, summit.converged


def _varimax(T: jax.Array, L: jax.Array) -> jax.Array:
    return jnp.var((L @ T) ** 2, axis=0).sum()
