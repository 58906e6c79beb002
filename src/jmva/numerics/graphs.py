"""Dissimilarities as a graph, in which a missing pair has infinite length."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

_PATH_WORK = 1e9  # additions; about half a second


class Tree(NamedTuple):
    """The objects in the order that they joined, and for each, where and at what length."""

    joined: jax.Array
    parents: jax.Array
    lengths: jax.Array

    @property
    def groups(self) -> jax.Array:
        """A number for each object, from 0, that is shared by those that are connected."""
        return (
            jnp.zeros_like(self.joined)
            .at[self.joined]
            .set(jnp.cumsum(jnp.isinf(self.lengths), dtype=jnp.int32) - 1)
        )


def grow_tree(D: jax.Array) -> Tree:
    """Prim's minimum spanning tree. Ties go to the earlier object."""
    D, n = lax.stop_gradient(D), len(D)
    far, index = jnp.finfo(D.dtype).max, jnp.arange(n, dtype=jnp.int32)

    # An object that is out of reach is `far`, and one in the tree is infinitely far.
    def join(state: Any, _: None) -> tuple[Any, Tree]:
        reach, parents = state
        i = jnp.argmin(reach).astype(jnp.int32)
        nearer = (D[i] < reach) & (reach <= far)
        state = (
            jnp.where(index == i, jnp.inf, jnp.where(nearer, D[i], reach)),
            jnp.where(nearer, i, parents),
        )
        return state, Tree(i, parents[i], jnp.where(reach[i] < far, reach[i], jnp.inf))

    return lax.scan(join, (jnp.full(n, far), jnp.zeros_like(index)), length=n)[1]


def fill_by_paths(D: jax.Array, missing: jax.Array, order: jax.Array) -> jax.Array:
    """Replace missing entries by shortest paths (Floyd and Warshall), or failing that the longest.

    Among many objects, paths pass through only some, spread evenly along `order`.
    """
    n = len(D)
    count = min(n, max(8, int(_PATH_WORK / n**2)))

    def through(step: Any, paths: jax.Array) -> jax.Array:
        row = paths[order[step * n // count]]
        return jnp.minimum(paths, row[:, None] + row[None, :])

    paths = lax.fori_loop(0, count * missing.any(), through, jnp.where(missing, jnp.inf, D))
    longest = jnp.max(paths, where=jnp.isfinite(paths), initial=0)
    return jnp.where(missing, jnp.minimum(paths, longest), D)
