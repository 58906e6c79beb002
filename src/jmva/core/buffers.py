"""Handing host arrays to compiled code: small ones padded, large ones without a copy."""

import math
import mmap
import sys
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from jmva.core.arrays import Array, pytree, static
from jmva.core.errors import require_memory

SMALL = 1 << 19
"""Up to this many numbers, a copy costs less than compiling for another row count."""

_LINE = 64  # XLA copies any buffer that does not start on a multiple of this many bytes
_COPIED = 8192  # numbers, which XLA copies in less time than it takes to find their address
_USUAL = (np.float64, np.float32, np.int64, np.int32, np.uint8)  # each dtype needs its own program


def padded_length(n: int) -> int:
    """The next row count for which kernels are compiled: 32, 48, 64, 96, 128, ...

    The steps are finer from 2,048 rows, where padding would take noticeable time.
    """
    power = 1 << (n - 1).bit_length()
    step = max(16, power // (4 if n <= 2048 else 16))
    return max(32, -(-n // step) * step)


def pad(array: Any, length: int, fill: Any = 0) -> Any:
    """Lengthen the first axis of a host array."""
    padded = aligned((length, *array.shape[1:]), array.dtype)
    padded[: len(array)] = array
    padded[len(array) :] = fill
    return padded


def aligned(shape: tuple[int, ...], dtype: Any = float) -> NDArray[Any]:
    """An empty array that compiled code can read without a copy, if a copy would take time."""
    size = math.prod(shape)
    if size < _COPIED:
        return np.empty(shape, dtype)
    flat = np.empty(size + _LINE, dtype)
    skip = -flat.ctypes.data % _LINE // flat.itemsize
    return flat[skip : skip + size].reshape(shape)


def mapping_of(array: Any) -> np.memmap | None:
    """The memory-mapped array of which this is a view, if there is one."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return array
        array = array.base
    return None


def release(part: Any) -> None:
    """Give back the pages that reading part of a memory-mapped array has brought in."""
    whole: Any = mapping_of(part)
    # The pages of a copy-on-write map may hold the caller's changes.
    if whole is None or whole.mode == "c" or sys.platform == "win32":
        return
    first = np.frombuffer(whole.base, np.uint8).ctypes.data
    start, end = (address - first for address in byte_bounds(part))
    start -= start % mmap.PAGESIZE
    whole.base.madvise(mmap.MADV_DONTNEED, start, end - start)


@pytree
class Borrowed:
    """A host matrix that kernels read where it lies.

    NumPy does not align its buffers as XLA wants, and copying a tall matrix takes longer than
    fitting it. So the kernel gets a flat, aligned window that contains the matrix.

    Attributes:
        steps: How far apart its rows are in the window, and its columns.
    """

    window: Array
    skip: Array
    shape: tuple[int, int] = static()
    steps: tuple[int, int] = static()

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> Self:
        matrix = _readable(matrix)
        item, (n, p) = matrix.itemsize, matrix.shape
        down, across = (p, 1) if matrix.flags.c_contiguous else (s // item for s in matrix.strides)
        flat = as_strided(matrix, ((n - 1) * down + (p - 1) * across + 1,), (item,))
        start = flat.ctypes.data
        skip, end = start % _LINE // item, start + flat.nbytes - 1
        # The margins are never used, and lie on pages that hold part of the matrix, so they can
        # be read. Together they make a whole line where they may, so that an array's address
        # does not change the window's shape.
        after = _LINE // item - skip
        if (end + after * item) // mmap.PAGESIZE > end // mmap.PAGESIZE:
            after = 0
        aligned = as_strided(flat, (skip + 1,), (-item,), writeable=False)[skip:]
        return cls(
            window=as_strided(aligned, (skip + flat.size + after,), (item,), writeable=False),
            skip=np.asarray(skip),
            shape=matrix.shape,
            steps=(down, across),
        )

    def slice(self, start: Any, size: int) -> jax.Array:
        """Consecutive rows."""
        p, (down, across) = self.shape[1], self.steps
        if down == 1 < across:
            return self._runs(start + across * jnp.arange(p), size).T
        if self.steps != (p, 1):
            return self[start + jnp.arange(size)]
        return lax.dynamic_slice_in_dim(self.window, self.skip + start * p, size * p).reshape(-1, p)

    def __getitem__(self, index: Any) -> jax.Array:
        """Any rows."""
        p, (down, across) = self.shape[1], self.steps
        starts = jnp.asarray(index, self.skip.dtype) * down
        if across == 1:
            return self._runs(starts, p)
        return self.window[self.skip + starts[None, :] + across * jnp.arange(p)[:, None]].T

    def _runs(self, starts: jax.Array, length: int) -> jax.Array:
        return jax.vmap(lambda i: lax.dynamic_slice_in_dim(self.window, self.skip + i, length))(
            starts
        )


def _readable(matrix: NDArray[Any]) -> NDArray[Any]:
    """The matrix or a copy. A file may not fit in memory, so it is copied only if it must be."""
    if mapping_of(matrix) is None:
        known, regular = matrix.dtype in _USUAL, matrix.flags.forc
    else:
        known, regular = matrix.dtype.isnative and matrix.itemsize <= 8, min(matrix.strides) > 0
    if known and regular and matrix.flags.aligned:
        return matrix
    remedy = "Read a file in batches with moments, or store it in the machine's own byte order."
    require_memory(matrix.size, f"A copy of {len(matrix):,} rows", remedy)
    return matrix.astype(matrix.dtype if known else float)
