"""The densities that an independent source may have, and choosing among them.

Each is exp(-G(u)), where u is the source plus a constant that gives it mean 0, and

    G(u) = a q - g / q + e u + b u² + c u⁴,    q = √(d² + u²).

These terms need no exponential or logarithm, and span shapes from Laplace's to two unequal humps.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jmva.core.arrays import namespace, root
from jmva.core.rows import Block, Rows

AT_ONCE = 4096
"""Rows in a block: enough to share between cores, and few enough to stay in cache."""

_BINS = 256  # equal in y / (2 + |y|), so that they are narrow where the rows are
_EVEN = (np.arange(_BINS) + 0.5) * 2 / _BINS - 1
_MIDDLES = 2 * _EVEN / (1 - abs(_EVEN))


class Shape(NamedTuple):
    """The constants in G, and the logarithm of the area under exp(-G)."""

    a: Any = 0
    d: Any = 1
    g: Any = 0
    e: Any = 0
    b: Any = 0
    c: Any = 0
    shift: Any = 0
    log_area: Any = 0

    def at(self, y: Any) -> tuple[Any, Any, Any]:
        """G, G' and G''."""
        u = y + self.shift
        square = self.d**2 + u**2
        r = 1 / namespace(u).sqrt(square)
        G = (self.a * square - self.g) * r + (self.e + (self.b + self.c * u**2) * u) * u
        pull = (self.a + self.g * r**2) * r + 2 * self.b + 4 * self.c * u**2
        bend = pull + (8 * self.c - (self.a + 3 * self.g * r**2) * r**3) * u**2
        return G, self.e + pull * u, bend

    def standardised(self) -> "Shape":
        """The same shape with mean 0 and variance 1."""
        u, step = np.linspace(-80, 80, 6401, retstep=True)
        heights = np.exp(-self.at(u)[0])
        mean = np.average(u, weights=heights)
        s = np.average((u - mean) ** 2, weights=heights) ** 0.5
        scaled = np.array(self[:6]) * s ** np.array([1.0, -1, -1, 1, 2, 4])
        return Shape._make([*scaled, mean / s, np.log(heights.sum() * step / s)])


_HEAVY = {
    "peaked": Shape(a=1, d=0.2),
    "long-tailed": Shape(a=0.45, d=2.2, g=21),
    "heavy-tailed": Shape(a=1, d=3, g=8),
    "slightly heavy": Shape(a=1, d=12),
}
_LIGHT = {
    "slightly light": Shape(b=0.5, c=0.04),
    "flat": Shape(c=1),
    "two-humped": Shape(a=-3, d=0.6, b=1),
}
_SKEWED = {
    "slightly skewed": Shape(a=1, d=12, e=0.55),
    "skewed": Shape(a=1, d=0.8, e=0.7),
    "two unequal humps": Shape(a=-5, d=0.6, b=1, e=0.2),
}
_MIRRORED = [shape._replace(e=-shape.e) for shape in _SKEWED.values()]
_SHAPES = [*_HEAVY.values(), *_LIGHT.values(), *_SKEWED.values(), *_MIRRORED]

NAMES = (*_HEAVY, *_LIGHT, *_SKEWED, *_SKEWED)
"""Saved fits hold places in this tuple, so its order is part of their format."""


def densities(shapes: jax.Array, dtype: Any) -> Shape:
    """The constants, in columns, of the sources that have these places in `NAMES`."""
    return Shape(*jnp.asarray(_constants(), dtype)[:, shapes, None])


def choose(rows: Rows, W: jax.Array, before: jax.Array, sharp: Any) -> jax.Array:
    """For each source, the density whose G' is most like the source's own score function.

    E[G'']² / Var[G'] is the part of its Fisher information that G' captures. A histogram gives
    those means for every density in one pass. The peaked one is left out unless `sharp`.
    """
    unit, k = W / jnp.linalg.norm(W, axis=1, keepdims=True), len(W)

    def histogram(block: Block) -> jax.Array:
        Y = jnp.inner(unit, block.X)
        bins = jnp.clip(((1 + Y / (2 + abs(Y))) * _BINS / 2).astype(jnp.int32), 0, _BINS - 1)
        return jax.vmap(lambda i: jnp.zeros(_BINS, W.dtype).at[i].add(block.w))(bins)

    n = rows.weights.sum()
    shares = rows.sum(histogram, most=AT_ONCE) / n
    means = shares @ jnp.asarray(_scores(), W.dtype)
    mean, square, bend, squared_bend = means.reshape(k, 4, -1).swapaxes(0, 1)
    # Less half a standard error, or a sharp density would often win by chance.
    bend -= root((squared_bend - bend**2) / n) / 2
    gain = bend * abs(bend) / (square - mean**2) - 1
    # A source does not leave its density for one that is hardly better.
    gain += jax.nn.one_hot(before, len(NAMES), dtype=W.dtype) * abs(gain) / 20
    # A mixture of light-tailed sources can have a peak, and would be held there by a heavy density.
    light = shares @ jnp.asarray(_MIDDLES**4, W.dtype) < 3
    gain = jnp.where(jnp.outer(light, jnp.arange(len(NAMES)) < len(_HEAVY)), -jnp.inf, gain)
    gain = jnp.where((jnp.arange(len(NAMES)) > 0)[None, :] | sharp, gain, -jnp.inf)
    return jnp.argmax(gain, axis=1).astype(before.dtype)


@functools.cache
def _constants() -> np.ndarray:
    return np.array([shape.standardised() for shape in _SHAPES]).T


@functools.cache
def _scores() -> np.ndarray:
    """G' and G'' of each density, and their squares, at the middle of each bin."""
    _, first, second = Shape(*_constants()).at(_MIDDLES[:, None])
    return np.hstack([first, first**2, second, second**2])
