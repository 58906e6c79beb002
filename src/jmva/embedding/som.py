"""Kohonen's self-organising map."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, logarithm, namespace, pytree, ratio, root, static
from jmva.core.errors import require_memory
from jmva.core.rows import Block, Rows
from jmva.core.sample import read_sample
from jmva.core.summary import number, percent, plural, table
from jmva.embedding import lattice
from jmva.embedding.lattice import Grid, NodeMap, first_best, nearness
from jmva.numerics.distances import euclidean
from jmva.numerics.drawing import drawn
from jmva.numerics.magnify import magnifier

_TOPOLOGIES = ("rectangular", "hexagonal")
_TOUCHING = 1.5  # grid steps: eight neighbours on a rectangular grid, and six on a hexagonal one
_ROWS_A_NODE = 50  # are enough while the neighbourhood is wide
_REFINING = 0.25  # the share of the epochs that keep the last radius, and read every row
_NARROW = 0.5  # a radius at which a node without rows no longer learns from its neighbours


@pytree
class SOM(NodeMap):
    """A grid of prototypes, in which neighbours are alike. Adjacent nodes are 1 apart.

    Attributes:
        quantization_error: The mean distance from a row to its nearest prototype.
        topographic_error: The share of rows whose two nearest prototypes do not touch on the grid.
    """

    quantization_error: Array
    topographic_error: Array
    topology: str = static()

    @property
    def nodes(self) -> NDArray[np.float64]:
        return _places(self.grid, self.topology)

    @property
    def u_matrix(self) -> Array:
        """Each prototype's mean distance from those of the adjacent nodes, shaped like the grid."""
        adjacent = np.isclose(_squared_steps(self.nodes), 1)
        others = np.argsort(~adjacent, axis=1)[:, :6]
        used = np.take_along_axis(adjacent, others, axis=1)
        gaps = self.centred[..., others, :] - self.centred[..., :, None, :]
        shares = namespace(gaps).broadcast_to(used / used.sum(1, keepdims=True), gaps.shape[:-1])
        means = (root((gaps**2).sum(axis=-1)) * shares).sum(axis=-1)
        return means.reshape(*means.shape[:-1], *self.grid)

    def transform(self, X: Data) -> Array:
        """The map coordinates of each row's nearest prototype, shape (m, 2)."""
        return boundary.apply(_transform, self, X)

    def nearest(self, X: Data) -> Array:
        """The index of each row's nearest prototype."""
        return boundary.apply(lattice.nearest, self, X)

    def errors(self, X: Data) -> tuple[Array, Array]:
        """The quantisation and topographic errors on other rows."""
        distances, broken = boundary.apply(_errors, self, X)
        return distances.mean(), broken.mean()

    def _summary(self) -> list[str]:
        height, width = self.grid
        counts = np.reshape(self.counts, self.grid)[::-1]
        return [
            f"Self-organising map: {plural(self.counts.sum(), 'row')} of "
            f"{plural(self.n_features, 'column')} on a {height} by {width} {self.topology} grid",
            f"Quantisation error {number(self.quantization_error)}, topographic error "
            f"{percent(self.topographic_error)}",
            table("Rows at each node", counts, range(height)[::-1], range(width)),
        ]


class _Cells(NamedTuple):
    """Of the rows that are nearest to each node: their weight, mean and sum of squares."""

    counts: jax.Array
    means: jax.Array
    scatter: jax.Array


def som(
    X: Data,
    *,
    grid: tuple[int, int] = (10, 10),
    topology: str = "rectangular",
    radius: Any = 0.375,
    epochs: int = 40,
    weights: Data = None,
) -> SOM:
    """Fit a grid of prototypes to the rows, by Kohonen's batch algorithm, starting from PCA.

    Each epoch finds the nearest prototype c of each row x, and then minimises Σ h(c, j) |x - m_j|²
    over the prototypes m_j, where h is a normal curve in the distance on the grid. Its radius
    shrinks from a quarter of the longer side. Once it is under half a step, a node without rows is
    moved up to a neighbour to share its rows. Distances depend on units, so `standardize` columns
    that have different ones.

    The prototypes and the quantisation error are differentiable in `X` and `weights`, with each row
    held at its node.

    Args:
        X: Observations, shape (n, p).
        grid: The numbers of rows and columns of nodes.
        topology: "rectangular" or "hexagonal".
        radius: The last standard deviation of h, in grid steps. A smaller one lowers the
            quantisation error, and a larger one the topographic error.
        epochs: How many passes to make over the rows.
        weights: How many times each row was seen.

    Example:
        >>> jmva.som(np.arange(30.0), grid=(1, 3)).transform([2, 14, 28]).tolist()
        [[0.0, 0.0], [1.0, 0.0], [2.0, 0.0]]
    """
    sample, grid = read_sample(X, weights=weights), lattice.read_grid(grid)
    K = grid[0] * grid[1]
    require_memory(4 * K * (K + sample.shape[1]), f"A map of {K:,} nodes", "Use a smaller grid.")
    return boundary.fit(
        _som,
        sample,
        grid=grid,
        topology=options.choice("topology", topology, _TOPOLOGIES),
        radius=options.number("radius", radius, positive=True),
        epochs=options.count("epochs", epochs),
    )


def _som(rows: Rows, grid: Grid, topology: str, radius: jax.Array, epochs: jax.Array) -> SOM:
    plane, nodes = lattice.principal_plane(rows, grid), _places(grid, topology)
    rows, K = rows - plane.origin, len(nodes)
    steps = _squared_steps(jnp.asarray(nodes, rows.dtype))
    shrunk = ((1 - _REFINING) * epochs).astype(epochs.dtype)

    def epoch(rows: Rows, t: jax.Array, M: jax.Array) -> jax.Array:
        last, left = lax.stop_gradient(radius), ratio(jnp.maximum(shrunk - t, 0), shrunk)
        width = last * jnp.maximum(max(grid) / 4 / last, 1) ** left.astype(M.dtype)
        cells = _cells(lax.stop_gradient(rows), M)
        M = _smoothed(cells, steps, width)
        return jnp.where((width < _NARROW) & (t < epochs - 4), _employed(M, cells, steps), M)

    M = lax.stop_gradient(jnp.asarray(lattice.square(grid), rows.dtype) @ plane.axes)
    few, done = drawn(rows, _ROWS_A_NODE * K), jnp.zeros_like(epochs)
    if few is not rows:
        M, done = lax.fori_loop(done, shrunk, functools.partial(epoch, few), M), shrunk
    M = lax.fori_loop(done, epochs - 1, functools.partial(epoch, rows), M)
    M = _smoothed(_cells(rows, M), steps, radius)

    def measure(block: Block) -> tuple[jax.Array, ...]:
        winners, distances, broken = _match(M, nodes, block.X)
        return jax.ops.segment_sum(block.w, winners, K), block.w @ distances, block.w @ broken

    counts, distance, broken = rows.sum(measure, most=lattice.rows_at_once(K))
    return SOM(
        origin=plane.origin,
        centred=M,
        counts=counts,
        quantization_error=distance / counts.sum(),
        topographic_error=broken / counts.sum(),
        grid=grid,
        topology=topology,
        report=plane.flags.report(),
    )


def _cells(rows: Rows, M: jax.Array) -> _Cells:
    def gather(block: Block) -> jax.Array:
        X, w, _ = block
        powers = jnp.hstack([jnp.ones_like(X[:, :1]), jnp.sum(X**2, axis=1, keepdims=True), X])
        return jax.ops.segment_sum(w[:, None] * powers, first_best(nearness(M, X)), len(M))

    sums = rows.sum(gather, most=lattice.rows_at_once(len(M)))
    counts, squares, means = sums[:, 0], sums[:, 1], ratio(sums[:, 2:], sums[:, :1])
    scatter = squares - counts * jnp.sum(means**2, axis=1)
    return _Cells(counts, means, scatter * (scatter > 1e-4 * squares))  # less may be rounding


def _smoothed(cells: _Cells, steps: jax.Array, width: jax.Array) -> jax.Array:
    """The prototypes that minimise the distortion. Logarithms give even the remotest a mean."""
    falls = steps / (2 * jnp.maximum(width, 0.01) ** 2)
    return jax.nn.softmax(logarithm(cells.counts)[None, :] - falls) @ cells.means


def _employed(M: jax.Array, cells: _Cells, steps: jax.Array) -> jax.Array:
    """Move each node without rows up to its most scattered neighbour, to share that one's."""
    # Rounded data makes scatters tie, and rounding errors must not be what decides between them.
    scatter = cells.scatter * jnp.linspace(1, 1.01, len(M), dtype=M.dtype)
    needs = scatter[None, :] * jnp.isclose(steps, 1, atol=0.01)
    idle, neighbour = (cells.counts == 0) & needs.any(axis=1), M[needs.argmax(axis=1)]
    return jnp.where(idle[:, None], neighbour + (M - neighbour) / 20, M)


def _places(grid: Grid, topology: str) -> NDArray[np.float64]:
    across, up = lattice.positions(grid).T
    if topology == "hexagonal":
        across, up = across + up % 2 / 2, up * 0.75**0.5
    return np.c_[across, up]


def _squared_steps(nodes: Any) -> Any:
    return sum((side[:, None] - side[None, :]) ** 2 for side in nodes.T)


def _match(M: Array, nodes: Any, Z: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Each row's nearest node, its distance, and whether the second nearest is not beside it."""
    scores, places = lax.stop_gradient(nearness(M, Z)), jnp.asarray(nodes, Z.dtype)
    first = first_best(scores)
    second = first_best(jnp.where(jnp.arange(len(M))[:, None] == first[None, :], -jnp.inf, scores))
    broken = jnp.sum((places[first] - places[second]) ** 2, axis=1) > _TOUCHING**2
    factor = magnifier(M, euclidean)
    return (
        first,
        root(jnp.sum(((Z - M[first]) * factor) ** 2, axis=1)) / factor,
        broken.astype(Z.dtype),
    )


def _transform(fit: SOM, Z: jax.Array) -> jax.Array:
    return jnp.asarray(fit.nodes, Z.dtype)[lattice.nearest(fit, Z)]


def _errors(fit: SOM, Z: jax.Array) -> tuple[jax.Array, jax.Array]:
    return lattice.by_rows(fit, lambda Z: _match(fit.centred, fit.nodes, Z)[1:], Z)
