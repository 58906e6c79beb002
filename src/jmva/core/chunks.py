"""Gathering a result for each row of host data, which may be a file."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jmva.core import buffers
from jmva.core.errors import require_memory
from jmva.core.packing import received
from jmva.core.progress import progress

_QUIET = 64  # chunks, up to which there is no progress to show


def in_chunks(start: Callable[[Any], Any], X: Any) -> tuple[Any, bool]:
    """Fill NumPy arrays a chunk of rows at a time, so that no length needs a program of its own."""
    n, p = X.shape
    size = buffers.padded_length(max(256, buffers.SMALL // p))
    starts = list(range(0, n, size))
    # If that repeats little work, the last chunk overlaps, and needs no program of its own.
    if n > size and -n % size < n // 8:
        starts[-1] = n - size
    chunks = (start(X[i : i + size]) for i in starts)
    out, finite, running = None, True, next(chunks)
    for i in progress(starts, "row", each=size) if len(starts) > _QUIET else starts:
        # The next chunk is under way while this one is copied.
        done, running = running, next(chunks, None)
        parts, ok = received(done)
        if out is None:
            numbers = n * sum(part[0].size for part in jax.tree.leaves(parts))
            require_memory(numbers, f"The results for {n:,} rows", "Take a slice at a time.")
            out = jax.tree.map(lambda part: np.empty((n, *part.shape[1:]), part.dtype), parts)
        for whole, part in zip(jax.tree.leaves(out), jax.tree.leaves(parts), strict=True):
            whole[i : i + size] = part[: n - i]
        finite &= bool(ok)
        buffers.release(X[i : i + size])
    return out, finite
