"""Projection indices: how far k sphered scores Z, shape (n, k), are from being normal."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

_LOG_COSH_OF_NORMAL = 0.3745672074914381


def central_mass(Z: jax.Array, weights: jax.Array) -> jax.Array:
    """High if many rows lie at the centre (Cook, Buja and Cabrera, 1993)."""
    least = math.exp(-Z.shape[1] / 2)
    return (_mean(jnp.exp(-jnp.sum(Z**2, axis=1) / 2), weights) - least) / (1 - least)


def holes(Z: jax.Array, weights: jax.Array) -> jax.Array:
    """High if few do, as between clusters."""
    return 1 - central_mass(Z, weights)


def negentropy(Z: jax.Array, weights: jax.Array) -> jax.Array:
    """Σ (E log cosh z - its normal value)², Hyvärinen's (1998) approximation."""
    return jnp.sum((_mean(_log_cosh(Z), weights) - _LOG_COSH_OF_NORMAL) ** 2)


def kurtosis(Z: jax.Array, weights: jax.Array) -> jax.Array:
    """Σ (E z⁴ - 3)², which finds outliers first."""
    return jnp.sum((_mean(Z**4, weights) - 3) ** 2)


INDICES: dict[str, Callable[..., Any]] = {
    index.__name__: index for index in (negentropy, holes, central_mass, kurtosis)
}


def _mean(values: jax.Array, weights: jax.Array) -> jax.Array:
    return weights @ values / weights.sum()


@jax.custom_jvp
def _log_cosh(z: jax.Array) -> jax.Array:
    return abs(z) + jnp.log((1 + jnp.exp(-2 * abs(z))) / 2)


_log_cosh.defjvps(lambda dz, _, z: dz * jnp.tanh(z))
