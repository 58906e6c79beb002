"""Array types, and the few operations that results apply to NumPy and JAX arrays alike."""

import dataclasses
from typing import Any, TypeAlias, TypeVar, dataclass_transform

import jax
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = jax.Array | NDArray[Any]
"""NumPy float64 where the caller's data was on the host, and a JAX array where it was one."""

Data: TypeAlias = Any
"""What callers pass: an array, nested lists, or a pandas, polars or Arrow frame or series."""

T = TypeVar("T")

RECORDS: list[type] = []
"""Every `pytree` class, so that a saved file can name one without naming its module."""


def static(**options: Any) -> Any:
    """Declare a field that fixes a shape or selects code, and is therefore not a leaf."""
    return dataclasses.field(metadata={"static": True}, **options)


def cosmetic(default: Any) -> Any:
    """Declare a static field that no kernel reads, so that changing it never recompiles."""
    return dataclasses.field(default=default, metadata={"static": True, "cosmetic": True})


@dataclass_transform(frozen_default=True, eq_default=False, kw_only_default=True)
def pytree(cls: type[T]) -> type[T]:
    """Make a class an immutable record that JAX's transformations pass through."""
    record = dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
    RECORDS.append(record(cls))
    return jax.tree_util.register_dataclass(cls)


def is_traced(*trees: Any) -> bool:
    """Whether any leaf is under `jit`, `vmap` or `grad`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def is_floating(array: Array) -> bool:
    return getattr(array.dtype, "kind", "key") == "f" or array.dtype == jax.dtypes.bfloat16


def is_faint(squares: Any, count: Any) -> Any:
    """Whether a sum of squares is so small that XLA, which flushes the least to 0, biased it."""
    return (squares > 0) & (squares < 1e4 * np.finfo(squares.dtype).tiny * count)


def namespace(*arrays: Any) -> Any:
    """`jax.numpy` if any of the arrays is JAX's, and otherwise `numpy`."""
    return jax.numpy if any(isinstance(array, jax.Array) for array in arrays) else np


def arbitrary(shape: tuple[int, ...], dtype: Any) -> jax.Array:
    """Normal numbers that are the same each time. As a constant they need no compiling."""
    return jax.numpy.asarray(np.random.default_rng(0).standard_normal(shape, np.float32), dtype)


def ratio(top: Array, bottom: Any, otherwise: float = 0.0) -> Any:
    """Divide, giving `otherwise` and a finite gradient where the divisor is zero."""
    xp = namespace(top, bottom)
    zero = bottom == 0
    return xp.where(zero, otherwise, top / xp.where(zero, 1, bottom))


def quotient(top: Array, bottom: Array) -> Any:
    """`ratio`, for operands that may be huge or tiny. JAX's own derivative squares the divisor."""
    if not is_traced(bottom):
        return ratio(top, bottom)
    unit = jax.lax.stop_gradient(bottom)
    return ratio(ratio(top, unit), ratio(bottom, unit))


def root(square: Array) -> Any:
    """The square root, with derivative 0 at 0."""
    xp = namespace(square)
    zero = square <= 0
    return xp.where(zero, 0, xp.sqrt(xp.where(zero, 1, square)))


def logarithm(probability: Array) -> Any:
    """The logarithm, which is -inf with derivative 0 at 0."""
    xp = namespace(probability)
    zero = probability == 0
    return xp.where(zero, -xp.inf, xp.log(xp.where(zero, 1, probability)))


def spoil(tree: T, failed: Any) -> T:
    """Turn estimates into NaN where `failed`.

    Multiplying, unlike selecting, makes their gradients NaN too rather than a plausible 0.
    """

    def multiply(leaf: Array) -> Array:
        if not is_floating(leaf):
            return leaf
        return leaf * namespace(leaf, failed).where(failed, np.nan, 1).astype(leaf.dtype)

    return jax.tree.map(multiply, tree)


@jax.custom_jvp
def with_derivative_of(value: Any, twin: Any) -> Any:
    """Return `value` with the derivative of `twin`, a slower formula for the same thing.

    Where nothing is differentiated, the compiler drops the work that made `twin`.
    """
    return value


@with_derivative_of.defjvp
def _(primals: tuple[Any, Any], tangents: tuple[Any, Any]) -> tuple[Any, Any]:
    return with_derivative_of(*primals), tangents[1]
