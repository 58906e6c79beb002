"""Keeping tiny differences from squaring to 0, as XLA has no subnormal numbers."""

from typing import Any

import jax.numpy as jnp

from jmva.core.arrays import namespace
from jmva.numerics.distances import Metric, euclidean


def magnifier(points: Any, metric: Metric) -> Any:
    """A power of 2 by which to multiply rows before measuring them. For most data it is 1."""
    if metric is not euclidean:
        return 1
    small, size = 2.0 ** (jnp.finfo(points.dtype).minexp // 4), abs(points).max()
    tiny = (size > 0) & (size < small**1.5)
    return namespace(points).where(tiny, 1 / small, 1).astype(points.dtype)
