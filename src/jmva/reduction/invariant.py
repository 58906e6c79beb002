"""Axes of sphered rows that do not depend on the units, order or mixing of the columns."""

import jax
import jax.numpy as jnp
from jax import lax

from jmva.core.rows import Block, Rows
from jmva.numerics.moments import gram_factors


def fourth_moments(block: Block) -> jax.Array:
    """Σ w |z|² zz'."""
    return jnp.matmul(*gram_factors(block.X, block.w * jnp.sum(block.X**2, axis=1), False))


def invariant_axes(rows: Rows) -> tuple[jax.Array, jax.Array]:
    """The excess kurtoses, ascending, and their axes in columns, each with a positive skew.

    They are exact for independent sources whose kurtoses differ (Cardoso, 1989), and otherwise a
    good start. There are no derivatives.
    """
    rows = lax.stop_gradient(rows)

    def moments(block: Block) -> tuple[jax.Array, jax.Array]:
        return fourth_moments(block), (block.w * jnp.sum(block.X**2, axis=1)) @ block.X

    fourth, third = rows.sum(moments)
    values, V = jnp.linalg.eigh(jnp.nan_to_num(fourth / rows.weights.sum(), posinf=0, neginf=0))
    return values - (len(V) + 2), V * jnp.where(third @ V < 0, -1, 1).astype(V.dtype)[None, :]
