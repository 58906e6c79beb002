"""Monotone regression on the order of dissimilarities.

Sorting and pooling only decide which values are averaged, so they need no derivative. On the CPU
NumPy and SciPy decide it, since XLA's sort and loops are over ten times slower there.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.buffer_callback import buffer_callback
from numpy.typing import NDArray

from jmva.core.arrays import Array, pytree, root

_TIED = 1e-12  # relative; equal distances differ by less after a change of units or of offset
_LIGHTEST = 1e-15  # relative; the weight of a pair that has none, so that it moves no other


@pytree
class Ranking:
    """The pairs of n objects in order of dissimilarity, with the missing ones last.

    Attributes:
        first, second: The objects in each pair.
        ranks: Counts up from 0, and is equal among tied pairs.
        known: How many pairs are not missing.
        places: Where in this order each entry of the matrix lies, shape (n, n).
        primary: Whether tied pairs may get different disparities.
    """

    first: jax.Array
    second: jax.Array
    ranks: jax.Array
    known: jax.Array
    places: jax.Array
    primary: Array

    @classmethod
    def of(cls, D: jax.Array, primary: Array) -> "Ranking":
        i, j = pairs(len(D))
        values = lax.stop_gradient(D)[i, j]
        values = jnp.where(jnp.isnan(values), jnp.inf, values)
        order = _indices(np.argsort, jnp.argsort, values)
        i, j, values = i[order], j[order], values[order]
        rises = ~(jnp.diff(values, prepend=values[:1]) <= _TIED * values) | jnp.isinf(values)
        places = jnp.zeros(D.shape, jnp.int32).at[i, j].set(jnp.arange(len(i), dtype=jnp.int32))
        return cls(
            first=i,
            second=j,
            ranks=jnp.cumsum(rises, dtype=jnp.int32),
            known=jnp.isfinite(values).sum(dtype=jnp.int32),
            places=places + places.T,
            primary=primary,
        )

    def listed(self, matrix: jax.Array) -> jax.Array:
        """A symmetric matrix as a vector in this order."""
        return matrix[self.first, self.second]

    def distances(self, X: jax.Array) -> jax.Array:
        """Those in a configuration (k, n), in this order."""
        squares: Any = sum((x[self.first] - x[self.second]) ** 2 for x in X)
        return root(squares)

    def square(self, values: jax.Array) -> jax.Array:
        """The reverse of `listed`, with 0 on the diagonal."""
        return jnp.where(jnp.eye(len(self.places), dtype=bool), 0, values[self.places])

    def fit(self, d: jax.Array, w: jax.Array) -> jax.Array:
        """The weighted least-squares fit to listed distances that never falls as the rank rises."""
        w = w / lax.stop_gradient(w.max()) + _LIGHTEST
        facts = lax.stop_gradient((d, w, self.ranks, self.known, jnp.asarray(self.primary)))
        return _pool_means(d, w, _indices(pool_in_turn, pool_in_rounds, *facts))


def pairs(n: int) -> tuple[jax.Array, jax.Array]:
    """Each pair of n objects once: every object with its next n / 2 neighbours round a circle."""
    gap, i = divmod(jnp.arange(n * (n - 1) // 2, dtype=jnp.int32), n)
    return i, (i + gap + 1) % n


def pool_in_turn(d: Any, w: Any, ranks: Any, known: Any, primary: Any) -> NDArray[Any]:
    """A label for each pair, shared by those that get one fitted value."""
    from scipy.optimize import isotonic_regression  # imported late, since it takes 0.3 s

    pools, m = np.arange(len(d), dtype=np.int32), int(known)
    d, w, ranks = d[:m], w[:m], ranks[:m]
    if m == 0 or not np.isfinite(top := d.max()):
        return pools
    order: Any = slice(m)
    if ranks[-1] - ranks[0] == m - 1:
        edges = isotonic_regression(d, weights=w).blocks
    elif primary:  # tied pairs are free to take the order of their distances
        order = np.argsort(ranks * np.float64(2 * top + (top == 0)) + d)
        edges = isotonic_regression(d[order], weights=w[order]).blocks
    else:
        starts = np.flatnonzero(np.diff(ranks, prepend=-1))
        totals = np.add.reduceat(w, starts)
        means = np.add.reduceat(w * d, starts) / totals
        edges = np.append(starts, m)[isotonic_regression(means, weights=totals).blocks]
    pools[order] = np.repeat(edges[:-1], np.diff(edges))
    return pools


def pool_in_rounds(d: Any, w: Any, ranks: Any, known: Any, primary: Any) -> jax.Array:
    """The same for accelerators: each round merges all the neighbours that are out of order."""
    order = jnp.lexsort((d, ranks))
    d, w, missing = d[order], w[order], jnp.arange(len(d)) >= known

    def merge(state: tuple[jax.Array, Any]) -> tuple[jax.Array, Any]:
        starts, _ = state
        means = _pool_means(d, w, jnp.cumsum(starts) - 1)
        kept = starts & (missing | ~(jnp.diff(means, prepend=means[:1]) < 0))
        return kept, (kept != starts).any()

    starts = primary | (jnp.diff(ranks, prepend=-1) > 0)
    starts, _ = lax.while_loop(lambda state: state[1], merge, (starts, jnp.asarray(True)))
    return jnp.zeros_like(order).at[order].set(jnp.cumsum(starts, dtype=order.dtype) - 1)


def _pool_means(d: jax.Array, w: jax.Array, pools: jax.Array) -> jax.Array:
    sums, totals = (jax.ops.segment_sum(part, pools, len(d)) for part in (w * d, w))
    return sums[pools] / totals[pools]


def _indices(on_cpu: Callable[..., Any], elsewhere: Callable[..., Any], *arrays: Any) -> jax.Array:
    """An index for each entry of the first array."""

    def fill(_: Any, out: Any, *buffers: Any) -> None:
        np.asarray(out)[:] = on_cpu(*map(np.asarray, buffers))

    # Unlike pure_callback, it takes microseconds and keeps float64 inside a scoped x64.
    shape = jax.ShapeDtypeStruct(arrays[0].shape, jnp.int32)
    return lax.platform_dependent(
        *arrays,
        cpu=buffer_callback(fill, shape, vmap_method="sequential"),
        default=lambda *arrays: elsewhere(*arrays).astype(jnp.int32),
    )
