"""The precision rule: host data is computed in float64, and JAX arrays in their own dtype."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jmva.core.arrays import Array, is_floating
from jmva.core.errors import FitError
from jmva.core.rows import Point
from jmva.core.shards import Shards
from jmva.core.tables import Rounding, Table

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Precision:
    """The working dtype of a call, and whether its results return to NumPy."""

    dtype: np.dtype[Any]
    on_host: bool

    @classmethod
    def of(cls, data: Any, *others: Any) -> "Precision":
        """The data decides, unless it is on the host and something else is traced."""
        arrays = [leaf for leaf in jax.tree.leaves(data) if isinstance(leaf, jax.Array)]
        arrays = arrays or [x for x in jax.tree.leaves(others) if isinstance(x, jax.core.Tracer)]
        if not arrays:
            return HOST
        if any(isinstance(leaf, Shards) for leaf in jax.tree.leaves(data)):
            raise FitError(
                "Rows from shard() are host data, and cannot meet JAX arrays or tracers. To "
                "transform a fit, shard JAX arrays with jax.device_put."
            )
        floats = [array.dtype for array in arrays if is_floating(array)] or [jnp.result_type(float)]
        # LAPACK has no half precision.
        return cls(np.dtype(f"f{max(4, *(dtype.itemsize for dtype in floats))}"), on_host=False)

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Host work runs at once, in 64 bits and outside any mesh, even inside a trace."""
        if not self.on_host:
            yield
            return
        with jax.enable_x64(True), jax.core.eval_context():
            meshless = jax.sharding.get_abstract_mesh().empty
            with contextlib.nullcontext() if meshless else jax.set_mesh(None):
                yield

    def cast(self, tree: T) -> T:
        """Give floating leaves the working dtype."""

        def convert(leaf: Any) -> Any:
            if self.on_host or isinstance(leaf, np.ndarray | np.generic):
                # A view, because JAX may have cached a float32 copy of the object itself.
                leaf = np.asarray(leaf).view()
            if leaf.dtype != self.dtype and is_floating(leaf):
                with np.errstate(over="ignore"):  # the kernel reports what became infinite
                    return leaf.astype(self.dtype)
            return leaf

        return jax.tree.map(convert, tree)

    def deliver(self, tree: T) -> T:
        return jax.tree.map(np.asarray, tree) if self.on_host else tree

    def split(self, table: Table) -> tuple[Array, Rounding]:
        """Values and a shift that add up to the table, and lose nothing to an offset."""
        values, zero = table.values, np.zeros(table.values.shape[1], self.dtype)
        if table.rounding is not None:
            return values, table.rounding
        exact = np.dtype(float) if isinstance(values, np.ndarray | Shards) else self.dtype
        resolution = np.asarray(
            _epsilon(values.dtype if is_floating(values) else exact), self.dtype
        )
        if self.on_host or isinstance(values, jax.Array):
            return values, Rounding(Point(high=zero, low=zero), resolution)
        with np.errstate(over="ignore", invalid="ignore"):
            some = values[:: max(1, len(values) // 100)].astype(float)
            typical = np.nan_to_num(np.median(some, axis=0))
            high = _to_24_bits(typical)
            # Values around a large offset may differ only below its 24 bits. Other columns do
            # without a low part, which would keep their zeros from coming back exactly.
            tight = np.ptp(some, axis=0) < 1e-3 * abs(typical)
            low = _to_24_bits(np.where(tight, typical - high, 0))
            rounding = Rounding(Point(high=high, low=low), resolution)
            return self.cast(((values - high) - low, rounding))


def _to_24_bits(x: np.ndarray) -> np.ndarray:
    """Round as float32 does, but keep the range of float64."""
    fraction, exponent = np.frexp(x)
    return np.ldexp(fraction.astype(np.float32).astype(float), exponent)


@functools.cache
def _epsilon(dtype: np.dtype[Any]) -> float:
    # A computed float64 column may be a few units of its last place off. In narrower types,
    # that much is often real variation.
    return float(4 * np.finfo(np.float64).eps if dtype.itemsize >= 8 else np.finfo(np.float32).eps)


HOST = Precision(np.dtype(np.float64), on_host=True)
