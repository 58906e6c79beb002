"""Observations as kernels read them: in blocks that stay in cache, about a chosen origin."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.core.arrays import Array, namespace, pytree, static, with_derivative_of
from jmva.core.buffers import Borrowed
from jmva.core.devices import Layout

T = TypeVar("T")

BLOCK = 600_000
"""Numbers in a block: enough to keep two cores busy, few enough to stay in their caches."""

_MOST_ROWS = 32_768


@pytree
class Point:
    """A point held as an unevaluated sum, so that it survives narrowing to float32.

    `high` has 24 significant bits and no derivative; `low` is the rest.
    """

    high: Array
    low: Array

    @classmethod
    def at(cls, x: Array) -> "Point":
        return cls(high=jnp.zeros_like(x), low=jnp.zeros_like(x)) + x

    @property
    def value(self) -> Array:
        return self.high + self.low

    def restore(self, Z: Array) -> jax.Array:
        """Rows that were given relative to this point."""
        return (Z + self.low[None, :]) + self.high[None, :]

    def __add__(self, step: Array) -> "Point":
        total = lax.stop_gradient(self.value + step)
        high = lax.reduce_precision(total, jnp.finfo(total.dtype).nexp, 23)
        return Point(high=high, low=((self.high - high) + step) + self.low)

    def plus(self, other: "Point") -> "Point":
        """A sum that keeps the digits of the smaller point, however large the other is."""
        larger = jnp.abs(self.high) >= jnp.abs(other.high)
        big, small = (
            jnp.where(larger, self.high, other.high),
            jnp.where(larger, other.high, self.high),
        )
        return Point(high=big, low=self.low + other.low) + small

    def __neg__(self) -> "Point":
        return Point(high=-self.high, low=-self.low)

    def __sub__(self, other: Self) -> "Point":
        return Point(high=self.high - other.high, low=self.low - other.low)


class Block(NamedTuple):
    """Some rows, with their weights and class indices."""

    X: jax.Array
    w: jax.Array
    y: jax.Array


@pytree
class Rows:
    """The rows `values + shift`, with their weights and classes.

    If they lie on several devices, `sum`, `map`, `thinned` and `apart` leave them there. `scan`
    visits them in order, and so gathers them.

    Attributes:
        values: Shape (n, p), in the caller's dtype.
        shift: Added to each block as it is read, which also gives it the working dtype.
        weights: Counts. Padding has weight 0.
        labels: Class indices, all 0 if there are no classes.
        resolution: The relative rounding error in the data as the caller held it.
        n_classes: K, which is 1 if there are no classes.
        unweighted: Whether every weight is known to be 0 or 1.
        layout: How they are spread over devices, if they are.
    """

    values: Array | Borrowed
    shift: Point
    weights: Array
    labels: Array
    resolution: Array
    n_classes: int = static()
    unweighted: bool = static()
    layout: Layout | None = static(default=None)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.shift.high.dtype

    def __sub__(self, origin: Point) -> Self:
        return dataclasses.replace(self, shift=self.shift - origin)

    def anchor(self) -> Point:
        """An origin among the data, about which constant columns are exactly 0.

        It is the median of three rows with weight, so that one outlier cannot move it.
        """
        used, position = self.weights > 0, jnp.arange(self.shape[0])
        first, last = jnp.argmax(used), jnp.max(position * used)
        second = jnp.min(jnp.where(used & (position > first), position, last))
        a, b, c = self._fetch(jnp.stack([first, second, last])).astype(self.dtype)
        return lax.stop_gradient(self.shift + jnp.clip(a, jnp.minimum(b, c), jnp.maximum(b, c)))

    def take(self, index: Array) -> Block:
        return self._block(self._fetch(index), self.weights[index], self.labels[index])

    def whole(self) -> Block:
        return self._read(0, self.shape[0])

    def thinned(self, size: int) -> Self:
        """At most `size` rows with weight, spread evenly."""
        n = self.shape[0]
        if n <= size:
            return self
        # A fixed stride could fall in step with a period of the data; the golden ratio cannot.
        within = np.arange(size) * (5**0.5 - 1) / 2 % 1
        index = ((np.arange(size) + within) * n / size).astype(np.int32)
        return self.one_in(n / size, index)

    def one_in(self, run: float, index: Array) -> Self:
        """The rows `index`, of which row j is from the j-th run of that many rows.

        One beyond the end gets weight 0. Each device keeps its own, and fills up with weight 0.
        """

        def pick(rows: Rows) -> tuple[None, tuple[jax.Array, ...]]:
            near: Any = index
            if self.layout is not None:
                length = rows.shape[0]
                starts = (np.arange(self.layout.size) * length // run).astype(np.int32)
                count = min(len(index), math.ceil(length / run) + 2)
                start = jnp.asarray(starts)[self.layout.position()]
                near = lax.dynamic_slice_in_dim(index, start, count)
            at, own = self._locate(near)
            return None, (rows.values[at], rows.weights[at] * own, rows.labels[at])

        values, weights, labels = self.apart(pick)[1]
        return dataclasses.replace(self, values=values, weights=weights, labels=labels)

    def apart(self, function: Callable[..., tuple[T, Any]], *common: Any) -> tuple[T, Any]:
        """Call `function(rows, *common)` on each device. Add its first results; join its second."""
        if self.layout is None:
            return function(self, *common)

        def own(parts: Any, *common: Any) -> tuple[T, Any]:
            total, pieces = function(dataclasses.replace(self, layout=None, **parts), *common)
            return jax.tree.map(lambda part: part[None], total), pieces

        parts = {"values": self.values, "weights": self.weights, "labels": self.labels}
        totals, pieces = self.layout.run(own, parts, *common)
        return jax.tree.map(lambda parts: parts.sum(axis=0, dtype=parts.dtype), totals), pieces

    def scan(
        self, step: Callable[[T, Block], tuple[T, Any]], state: T, *, most: int = _MOST_ROWS
    ) -> tuple[T, Any]:
        """Run `lax.scan` over blocks of at most `most` rows.

        The blocks are equal, so the last may overlap the one before; there it has weight 0.
        """
        count, size = self._blocks(most)
        if count == 1:
            state, out = step(state, self.whole())
            return state, jax.tree.map(lambda part: part[None], out)
        fresh = jnp.arange(count) * size
        starts = jnp.minimum(fresh, self.shape[0] - size)

        def blocks(array: Array) -> jax.Array:
            if count * size == len(array):
                return jnp.reshape(array, (count, size, *array.shape[1:]))
            full = array[: (count - 1) * size].reshape(-1, size, *array.shape[1:])
            return jnp.concatenate([full, array[None, -size:]])

        def read(rows: Rows, at: Any) -> tuple[Any, ...]:
            start, fresh = at
            w, y = (lax.dynamic_slice_in_dim(a, start, size) for a in (rows.weights, rows.labels))
            return rows._slice(start, size), w, y, start + jnp.arange(size) >= fresh

        return self._scan(step, state, blocks, read, (starts, fresh))

    def scan_classes(self, step: Callable[[T, Block], tuple[T, Any]], state: T) -> tuple[T, Any]:
        """Run `lax.scan` over blocks that each hold one class, filled up with weight 0."""
        n, K = self.shape[0], self.n_classes
        size = min(self._blocks(_MOST_ROWS)[1], max(32, n // (4 * K)))
        sizes = jnp.bincount(self.labels, length=K)
        needed, block = -(-sizes // size), jnp.arange(n // size + K)
        k = jnp.repeat(jnp.arange(K), needed, total_repeat_length=len(block))
        end = jnp.cumsum(sizes)[k]
        start = end - sizes[k] + (block - (jnp.cumsum(needed) - needed)[k]) * size
        position = start[:, None] + jnp.arange(size)[None, :]
        index = jnp.argsort(self.labels)[jnp.minimum(position, n - 1)]

        def read(rows: Rows, at: Any) -> tuple[Any, ...]:
            index, used = at
            return rows.values[index], rows.weights[index], rows.labels[index], used

        places = index, position < end[:, None]
        return self._scan(step, state, lambda array: array[index], read, places)

    def sum(self, function: Callable[[Block], T], *, most: int = _MOST_ROWS) -> T:
        """Add up `function(block)`, which must give nothing for rows of weight 0."""
        if self.layout is not None:
            return self.apart(lambda rows: (rows.sum(function, most=most), None))[0]
        count, size = self._blocks(most)
        if count == 1:
            return function(self.whole())
        shapes = jax.eval_shape(lambda rows: function(rows._read(0, size)), self)
        zero = jax.tree.map(lambda shape: jnp.zeros(shape.shape, shape.dtype), shapes)

        def add(total: T, block: Block) -> tuple[T, None]:
            return jax.tree.map(jnp.add, total, function(block)), None

        return self.scan(add, zero, most=most)[0]

    def map(self, function: Callable[[jax.Array], T], *, most: int = _MOST_ROWS) -> T:
        """Apply a function that gives one result for each row."""
        return self.map_blocks(lambda block: function(block.X), most=most)

    def map_blocks(self, function: Callable[[Block], T], *, most: int = _MOST_ROWS) -> T:
        """As `map`, for a function of the weights and classes too."""
        if self.layout is not None:
            return self.apart(lambda rows: (None, rows.map_blocks(function, most=most)))[1]
        _, parts = self.scan(lambda _, block: (None, function(block)), None, most=most)
        return jax.tree.map(lambda part: joined(part, self.shape[0]), parts)

    def _blocks(self, most: int) -> tuple[int, int]:
        n, p = self.shape
        # Fewer than a few hundred rows would starve the matrix products of wide data.
        count = -(-n // min(max(BLOCK // p, 400), most))
        size = -(-n // count)
        return -(-n // size), size

    def _scan(self, step: Any, state: Any, blocks: Any, read: Any, places: Any) -> Any:
        """Scan the `blocks` of the rows, which `read` fetches from their `places`."""
        # Reading inside the loop needs no copy, but its transpose would touch all n rows for
        # every block. So derivatives come from blocks that are gathered beforehand.
        frozen = lax.stop_gradient(self)
        twins = None if isinstance(self.values, Borrowed) else blocks(self.values)

        # A gradient reads each block again, which is quicker than storing what was made of it.
        @functools.partial(jax.checkpoint, prevent_cse=False)
        def visit(state: Any, block: Any) -> Any:
            place, twin, weights = block
            X, w, y, used = read(frozen, place)
            X = X if twin is None else with_derivative_of(X, twin)
            return step(state, self._block(X, with_derivative_of(w, weights) * used, y))

        return lax.scan(visit, state, (places, twins, blocks(self.weights)))

    def _fetch(self, index: Array) -> Any:
        """The values of a few rows, on every device."""
        if self.layout is None:
            return self.values[index]

        def own(rows: Rows) -> tuple[jax.Array, None]:
            at, own = self._locate(index)
            return jnp.where(own[:, None], rows.values[at], 0), None

        return self.apart(own)[0]

    def _locate(self, index: Array) -> tuple[Any, Any]:
        """On one of the devices, where rows are among its own, and which of them are there."""
        at, length = index, self.shape[0]
        if self.layout is not None:
            length //= self.layout.size
            at = index - self.layout.position() * length
        return namespace(at).clip(at, 0, length - 1), (at >= 0) & (at < length)

    def _slice(self, start: Any, size: int) -> jax.Array:
        if isinstance(self.values, Borrowed):
            return self.values.slice(start, size)
        return lax.dynamic_slice_in_dim(self.values, start, size)

    def _read(self, start: int, size: int) -> Block:
        rows = slice(start, start + size)
        return self._block(self._slice(start, size), self.weights[rows], self.labels[rows])

    def _block(self, values: Any, w: Any, y: Any) -> Block:
        X = (values.astype(self.dtype) + self.shift.high[None, :]) + self.shift.low[None, :]
        return Block(X, w, y)


def joined(parts: jax.Array, n: int) -> jax.Array:
    """The n results of equal blocks, of which the last may overlap the one before."""
    flat, overlap = parts.reshape(-1, *parts.shape[2:]), parts.shape[0] * parts.shape[1] - n
    return jnp.concatenate([flat[: -parts.shape[1]], parts[-1, overlap:]]) if overlap else flat
