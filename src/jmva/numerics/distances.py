"""Distances between two rows, under SciPy's names."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from jmva.core.arrays import ratio, root

Metric = Callable[[jax.Array, jax.Array], jax.Array]


def sqeuclidean(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.sum((a - b) ** 2)


def euclidean(a: jax.Array, b: jax.Array) -> jax.Array:
    return root(sqeuclidean(a, b))


def cityblock(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.sum(abs(a - b))


def chebyshev(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.max(abs(a - b))


def cosine(a: jax.Array, b: jax.Array) -> jax.Array:
    """A row of zeros is at distance 1 from every row."""
    return 1 - ratio(a @ b, root(a @ a) * root(b @ b))


def correlation(a: jax.Array, b: jax.Array) -> jax.Array:
    return cosine(a - a.mean(), b - b.mean())


def braycurtis(a: jax.Array, b: jax.Array) -> jax.Array:
    return ratio(cityblock(a, b), jnp.sum(abs(a + b)))


def jaccard(a: jax.Array, b: jax.Array) -> jax.Array:
    """Whatever is not zero counts as present."""
    a, b, dtype = a != 0, b != 0, a.dtype
    return ratio(jnp.sum(a ^ b, dtype=dtype), jnp.sum(a | b, dtype=dtype))


OF_DIFFERENCES = (euclidean, sqeuclidean, cityblock, chebyshev)
"""The metrics that do not depend on the origin."""

METRICS: dict[str, Metric] = {
    metric.__name__: metric
    for metric in (*OF_DIFFERENCES, cosine, correlation, braycurtis, jaccard)
}
