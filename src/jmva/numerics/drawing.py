"""A few rows that stand for many, on which a search can make its first steps."""

import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.core.arrays import ratio
from jmva.core.rows import Point, Rows


def drawn(rows: Rows, size: int, *, sphered: bool = False) -> Rows:
    """`size` rows, drawn evenly through the total weight; or `rows`, if there are no more.

    If they are `sphered`, distant rows are drawn more often and count for less, so that no outlier
    is missed. There are no derivatives.
    """
    n, p = rows.shape
    if n <= size:
        return rows
    rows = lax.stop_gradient(rows)
    boost = rows.map(lambda Z: 1 + jnp.mean(Z**2, axis=1)) if sphered else jnp.ones(n, rows.dtype)
    ends = jnp.cumsum(rows.weights * boost)
    # A fixed stride could fall in step with a period of the data; the golden ratio cannot.
    places = (np.arange(size) + (1 + np.arange(size)) * (5**0.5 - 1) / 2 % 1) / size
    index = jnp.minimum(jnp.searchsorted(ends, ends[-1] * places.astype(rows.dtype)), n - 1)
    X, w, y = rows.take(index)
    shares = (w > 0) / boost[index]
    return Rows(
        values=X,
        shift=Point.at(jnp.zeros(p, rows.dtype)),
        weights=ratio(shares, shares.sum()) * jnp.minimum(rows.weights.sum(), size),
        labels=y,
        resolution=rows.resolution,
        n_classes=rows.n_classes,
        unweighted=False,
    )
