"""Work on all the pairs of n objects, a strip of rows at a time.

A temporary n by n matrix comes as fresh pages, which cost several times the arithmetic on it.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax import lax

from jmva.core.arrays import Array, pytree
from jmva.core.rows import BLOCK, joined

Cut: TypeAlias = Callable[[Any], jax.Array]
"""Takes the rows of the current strip from any array whose first axis runs over the objects."""


def by_strips(function: Callable[[Cut], jax.Array], n: int) -> jax.Array:
    """Stack `function(cut)`, which has a result for each row of the strip, over all n rows."""
    count = -(-n * n // BLOCK)
    if count == 1:
        return function(jnp.asarray)
    size = -(-n // count)

    @jax.checkpoint
    def strip(start: jax.Array) -> jax.Array:
        return function(lambda array: lax.dynamic_slice_in_dim(array, start, size))

    return joined(lax.map(strip, jnp.minimum(jnp.arange(0, n, size), n - size)), n)


def squared_distances(X: jax.Array, cut: Cut) -> Any:
    """From the points of a strip to all those of a configuration (k, n)."""
    return sum((cut(x)[:, None] - x[None, :]) ** 2 for x in X)


@pytree
class InnerProducts:
    """B = -H (D / unit)² H / 2, which multiplies without being formed.

    Attributes:
        unit: A length about which the squares neither overflow nor underflow.
        present: 1 for each object, and 0 for padding.
    """

    dissimilarities: Array
    unit: jax.Array
    present: Array

    @classmethod
    def of(cls, D: Array, present: Array) -> "InnerProducts":
        unit = lax.stop_gradient(D[:: 1 + len(D) // 256].max())
        return cls(dissimilarities=D, unit=jnp.where(unit > 0, unit, 1), present=present)

    def __matmul__(self, V: jax.Array) -> jax.Array:
        return -self._centred(self._times_squares(self._centred(V)))

    def sizes(self) -> jax.Array:
        """Half of each object's mean square. Their sum bounds the eigenvalues."""
        return self._times_squares(jnp.asarray(self.present)[:, None])[:, 0] / self.present.sum()

    def matrix(self) -> jax.Array:
        """B itself, with eigenvalues for the padding that lie below all the others."""
        sizes, present = self.sizes(), jnp.asarray(self.present)
        half = sizes - sizes @ present / present.sum() / 2
        B = (half[:, None] + half[None, :] - self._squares(jnp.asarray)) * jnp.outer(
            present, present
        )
        return B - jnp.eye(len(B), dtype=B.dtype) * (2 * sizes.sum() * (1 - present))[None, :]

    def _squares(self, cut: Cut) -> jax.Array:
        return (cut(self.dissimilarities) * (0.5**0.5 / self.unit)) ** 2

    def _times_squares(self, V: jax.Array) -> jax.Array:
        return by_strips(lambda cut: self._squares(cut) @ V, len(V))

    def _centred(self, V: jax.Array) -> jax.Array:
        present = jnp.asarray(self.present)
        return (V - (present @ V / present.sum())[None, :]) * present[:, None]
