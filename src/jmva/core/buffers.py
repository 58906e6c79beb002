"""Handing host arrays to compiled code: small ones padded, large ones without a copy."""

import mmap
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from jmva.core.arrays import Array, pytree, static

SMALL = 1 << 19
"""Up to this many numbers, a copy costs less than compiling for another row count."""

_LINE = 64  # XLA copies any buffer that does not start on a multiple of this many bytes


def padded_length(n: int) -> int:
    """The next row count for which kernels are compiled: 32, 48, 64, 96, 128, ...

    The steps are finer from 2,048 rows, where padding would take noticeable time.
    """
    power = 1 << (n - 1).bit_length()
    step = max(16, power // (4 if n <= 2048 else 16))
    return max(32, -(-n // step) * step)


def pad(array: Any, length: int, fill: Any = 0) -> Any:
    """Lengthen the first axis of a host array."""
    padded = np.empty((length, *array.shape[1:]), array.dtype)
    padded[: len(array)] = array
    padded[len(array) :] = fill
    return padded


def aligned(n: int, p: int) -> NDArray[np.float64]:
    """An empty matrix that compiled code can read without a copy."""
    flat = np.empty(n * p + _LINE // 8)
    skip = -flat.ctypes.data % _LINE // 8
    return flat[skip : skip + n * p].reshape(n, p)


@pytree
class Borrowed:
    """A host matrix that kernels read where it lies.

    NumPy does not align its buffers as XLA wants, and copying a tall matrix takes longer than
    fitting it. So the kernel gets a flat, aligned window that contains the matrix.
    """

    window: Array
    skip: Array
    shape: tuple[int, int] = static()
    by_column: bool = static()

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> Self:
        if not (matrix.flags.forc and matrix.flags.aligned):
            matrix = matrix.copy(order="K")
        flat, item = matrix.ravel(order="K"), matrix.itemsize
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
            by_column=not matrix.flags.c_contiguous,
        )

    def slice(self, start: Any, size: int) -> jax.Array:
        """Consecutive rows."""
        n, p = self.shape
        if self.by_column:
            return self._runs(start + n * jnp.arange(p), size).T
        return lax.dynamic_slice_in_dim(self.window, self.skip + start * p, size * p).reshape(-1, p)

    def __getitem__(self, index: Any) -> jax.Array:
        """Any rows."""
        n, p = self.shape
        index = jnp.asarray(index, self.skip.dtype)
        if self.by_column:
            return self.window[self.skip + index[None, :] + n * jnp.arange(p)[:, None]].T
        return self._runs(index * p, p)

    def _runs(self, starts: jax.Array, length: int) -> jax.Array:
        return jax.vmap(lambda i: lax.dynamic_slice_in_dim(self.window, self.skip + i, length))(
            starts
        )
