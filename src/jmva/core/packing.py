"""Sending many small arrays between NumPy and a compiled program as one.

Each array that crosses costs several microseconds, which on small data is most of a call.
"""

import math
from typing import Any

import jax
import numpy as np

from jmva.core.arrays import Array, namespace, pytree, static

_LARGEST = 1024  # numbers; above this, the copy would cost more than it saves
_MOVABLE = (np.ndarray, np.generic, jax.core.Tracer)


@pytree
class Packed:
    """A pytree whose small leaves lie end to end in one float64 vector."""

    small: Array
    large: list[Array]
    layout: tuple[tuple[tuple[int, ...], np.dtype[Any]] | None, ...] = static()
    structure: Any = static()

    @property
    def size(self) -> int:
        return self.small.size + sum(array.size for array in self.large)


def pack(tree: Any) -> Packed:
    leaves, structure = jax.tree.flatten(tree)
    small = [x.ravel() for x in leaves if _is_small(x)]
    return Packed(
        small=namespace(*small[:1]).concatenate(small, dtype=np.float64) if small else np.zeros(0),
        large=[x for x in leaves if not _is_small(x)],
        layout=tuple((x.shape, x.dtype) if _is_small(x) else None for x in leaves),
        structure=structure,
    )


def _is_small(array: Any) -> bool:
    """What lies on devices already is left there."""
    return array.size <= _LARGEST and isinstance(array, _MOVABLE)


def unpack(packed: Packed, convert: Any = lambda array: array) -> Any:
    """Rebuild the pytree, from arrays that have been through `convert`."""
    small, large = convert(packed.small), map(convert, packed.large)
    leaves, end = [], 0
    for kind in packed.layout:
        if kind is None:
            leaves.append(next(large))
            continue
        start, end = end, end + math.prod(kind[0])
        leaves.append(small[start:end].reshape(kind[0]).astype(kind[1], copy=False))
    return jax.tree.unflatten(packed.structure, leaves)


def received(outputs: Any) -> Any:
    """A program's outputs, which if they were packed are for the host."""
    return unpack(outputs, np.asarray) if isinstance(outputs, Packed) else outputs
