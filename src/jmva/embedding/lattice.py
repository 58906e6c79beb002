"""What the SOM and the GTM share: a grid of nodes, laid on the first two principal components."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jmva.core import options
from jmva.core.arrays import Array, pytree, root, static
from jmva.core.errors import FitError
from jmva.core.result import Model
from jmva.core.rows import Point, Rows
from jmva.core.status import Flags, Status, flag
from jmva.numerics import eigen
from jmva.numerics.distances import in_batches
from jmva.numerics.moments import accumulate
from jmva.numerics.principal import Covariance, forms_covariance, principal_axes

Grid = tuple[int, int]

_PAIRS = 400_000  # of a row and a node, at once; so many stay in cache


@pytree
class NodeMap(Model):
    """Nodes on a grid, each with a prototype among the data.

    Node `i * grid[1] + j` is in row i and column j. It is drawn j across and i up.

    Attributes:
        centred: The prototypes, less the mean of the data.
        counts: How many rows each node stands for.
    """

    centred: Array
    counts: Array
    grid: Grid = static()

    @property
    def prototypes(self) -> Array:
        """Shape (nodes, p)."""
        return self.origin.high[..., None, :] + (self.origin.low[..., None, :] + self.centred)

    @property
    def nodes(self) -> NDArray[np.float64]:
        """The map coordinates of the nodes, shape (nodes, 2)."""
        raise NotImplementedError

    @property
    def output_columns(self) -> tuple[str, ...]:
        """The names of the columns that `transform` returns."""
        return "across", "up"

    def _shape(self) -> dict[str, Any]:
        return {"n_features": self.n_features, "grid": self.grid}

    def _wording(self) -> dict[Status, str]:
        return {
            Status.TOO_FEW_ROWS: "A map needs at least {needed} rows, and there are {count} "
            "(weights count as rows). Add rows."
        }


class Plane(NamedTuple):
    """The mean, the two leading axes times their deviations (2, p), and the total variance."""

    origin: Point
    axes: jax.Array
    variance: jax.Array
    flags: Flags


def read_grid(grid: Any, name: str = "grid", least: int = 2) -> Grid:
    """The numbers of rows and columns of a grid with at least `least` nodes."""
    if np.shape(grid) != (2,):
        raise FitError(f"{name} must be a pair of integers, such as (10, 10), not {grid!r:.80}.")
    height, width = (options.integer(f"Each side of {name}", side) for side in grid)
    if height * width < least:
        raise FitError(f"{name} must have at least {least} nodes, not {grid}.")
    return height, width


def positions(grid: Grid) -> NDArray[np.float64]:
    """The column and the row of each node."""
    return np.indices(grid, float).reshape(2, -1)[::-1].T


def square(grid: Grid) -> NDArray[np.float64]:
    """The nodes spread from -1 to 1 each way."""
    last = np.array(grid[::-1]) - 1
    return (2 * positions(grid) - last) / np.maximum(last, 1)


def principal_plane(rows: Rows, grid: Grid) -> Plane:
    """The plane of greatest variance, with its first axis along the longer side of the grid."""
    k = min(2, *rows.shape)
    formed = forms_covariance(rows, k, "auto")
    sums = accumulate(rows, "pooled" if formed else "diagonal")
    n, origin = sums.counts.sum(), sums.origin + sums.centre
    sizes = (sums.scatter.diagonal() if formed else sums.scatter) / n
    factor = jnp.full_like(sizes, n**-0.5)
    S: Any = sums.scatter / n if formed else Covariance(rows=rows - origin, factor=factor)
    values, V = eigen.leading(S, principal_axes(S, sizes, k, "auto")[0], k, sizes)
    axes = jnp.pad((V * eigen.signs(V) * root(values)[None, :]).T, ((0, 2 - k), (0, 0)))
    flags = (
        sums.check()
        | flag(Status.TOO_FEW_ROWS, n < 2, count=n, needed=2)
        | flag(Status.NO_VARIANCE, (sizes <= sums.grain**2).all())
    )
    return Plane(origin, axes if grid[1] >= grid[0] else axes[::-1], sizes.sum(), flags)


def nearness(prototypes: Array, Z: jax.Array) -> jax.Array:
    """|z|² - |z - m|², halved, for each prototype m and row z: shape (nodes, rows)."""
    return jnp.inner(prototypes, Z) - jnp.sum(prototypes**2, axis=1, keepdims=True) / 2


def first_best(scores: jax.Array) -> jax.Array:
    """`argmax` along the first axis, which XLA's CPU backend does far faster as two reductions."""
    index = jnp.arange(len(scores), dtype=scores.dtype)[:, None]
    best = scores >= scores.max(axis=0, keepdims=True)
    return jnp.where(best, index, len(scores) - 1).min(axis=0).astype(jnp.int32)


def nearest(fit: NodeMap, Z: jax.Array) -> jax.Array:
    """The index of the prototype that is nearest to each centred row."""
    return by_rows(fit, lambda Z: first_best(nearness(fit.centred, Z)), Z)


def rows_at_once(n_nodes: int) -> int:
    return max(64, _PAIRS // n_nodes)


def by_rows(fit: NodeMap, function: Callable[[jax.Array], Any], Z: jax.Array) -> Any:
    """Apply a function that compares each row with each node, in bounded memory."""
    return in_batches(function, Z, rows_at_once(len(fit.centred)))
