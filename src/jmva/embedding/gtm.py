"""The generative topographic mapping of Bishop, Svensén and Williams (1998)."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jax.scipy.linalg import cho_solve
from numpy.typing import NDArray

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, pytree, static
from jmva.core.errors import require_memory
from jmva.core.rows import Block, Rows
from jmva.core.sample import read_sample
from jmva.core.status import Status, flag
from jmva.core.summary import number, plural, table
from jmva.embedding import lattice
from jmva.embedding.lattice import Grid, NodeMap, nearness

_SPREAD = 3**0.5  # deviations each way, which gives evenly spread nodes the variance of the data


@pytree
class GTM(NodeMap):
    """An equal mixture of round normal densities, whose means lie on a smooth sheet.

    Map coordinates run from -1 to 1.

    Attributes:
        coef: The sheet: the weight of each basis function in each column.
        noise_variance: The variance of each density, in each column.
        log_likelihood: The mean log density of the rows.
        history: That less the penalty, at the start and after each step of EM. It never falls, and
            stays at its last value after `n_steps`.
    """

    coef: Array
    width: Array
    noise_variance: Array
    log_likelihood: Array
    history: Array
    n_steps: Array
    basis: Grid = static()

    @property
    def nodes(self) -> NDArray[np.float64]:
        return lattice.square(self.grid)

    def transform(self, X: Data) -> Array:
        """The posterior mean of each row's place on the map, shape (m, 2)."""
        return boundary.apply(_means, self, X)

    def modes(self, X: Data) -> Array:
        """The place of each row's most probable node. Far from the mean, it shows a fold."""
        return boundary.apply(_modes, self, X)

    def log_responsibilities(self, X: Data) -> Array:
        """The log posterior probability of each node, shape (m, nodes)."""
        return boundary.apply(_log_responsibilities, self, X)

    def log_density(self, X: Data) -> Array:
        """The log density of each row, shape (m,)."""
        return boundary.apply(_log_density, self, X)

    def inverse_transform(self, Z: Data) -> Array:
        """The points of the sheet that have map coordinates Z."""
        return boundary.apply(_inverse_transform, self, Z, scores=2)

    def magnification(self, Z: Data) -> Array:
        """The area on the sheet of a unit of area of the map, at coordinates Z.

        It is large between clusters. For a grid of one row or column, it is a length.
        """
        return boundary.apply(_magnification, self, Z, scores=2)

    def _wording(self) -> dict[Status, str]:
        return super()._wording() | {
            Status.COLLAPSED: "The noise variance has fallen to nothing: the sheet passes through "
            "every distinct row, so the densities mean little. Use a smaller basis or grid.",
            Status.DIVERGED: "EM broke down in rounding. Use float64 data, a larger alpha or a "
            "smaller width.",
            Status.NOT_CONVERGED: "EM was still gaining after max_steps. Raise it, or tolerance.",
        }

    def _summary(self) -> list[str]:
        figures = [self.log_likelihood, self.noise_variance**0.5]
        return [
            f"Generative topographic map: {plural(np.round(self.counts.sum(), 2), 'row')} of "
            f"{plural(self.n_features, 'column')} on a {self.grid[0]} by {self.grid[1]} grid",
            table(
                f"After {plural(self.n_steps, 'step')} of EM, with {self.basis[0]} by "
                f"{self.basis[1]} basis functions",
                [[number(x)] for x in figures],
                ["log likelihood of a row", "std. dev. of the noise"],
                [""],
            ),
        ]


class _Expected(NamedTuple):
    """Each node's share of the rows and of their sum, and the rows' mean log density."""

    counts: jax.Array
    sums: jax.Array
    log_likelihood: jax.Array


class _State(NamedTuple):
    coef: jax.Array
    noise: jax.Array
    expected: _Expected
    objective: jax.Array
    gain: jax.Array
    steps: jax.Array


def gtm(
    X: Data,
    *,
    grid: tuple[int, int] = (10, 10),
    basis: tuple[int, int] = (4, 4),
    width: Any = 1.0,
    alpha: Any = 1.0,
    tolerance: Any = 1e-4,
    max_steps: int = 500,
    weights: Data = None,
) -> GTM:
    """Fit a smooth sheet of normal densities to the rows, by EM, starting from PCA.

    The sheet is a plane plus normal bumps. EM maximises the log likelihood less α|W|² / 2s², where
    W holds the heights of the bumps and s² is the mean variance of the columns. The noise is the
    same in every column, so `standardize` columns that have different units.

    The fit is differentiable in `X`, `weights`, `alpha` and `width`. EM converges too slowly for
    its fixed point to give derivatives, so its steps are unrolled.

    Args:
        X: Observations, shape (n, p).
        grid: The numbers of rows and columns of nodes.
        basis: Those of the bumps. More let the sheet bend more.
        width: Their standard deviation, in units of their spacing.
        alpha: How strongly the sheet is kept flat.
        tolerance: EM stops when a step gains less than this for each row.
        max_steps: When it gives up.
        weights: How many times each row was seen.

    Example:
        >>> fit = jmva.gtm(jmva.datasets.iris()[0])
        >>> bool((np.diff(fit.history) >= 0).all())
        True
    """
    sample, grid = read_sample(X, weights=weights), lattice.read_grid(grid)
    basis = lattice.read_grid(basis, "basis", least=1)
    K, B = grid[0] * grid[1], basis[0] * basis[1]
    work = f"A map of {K:,} nodes and {B:,} basis functions"
    require_memory(4 * (K + B) * (64 + B + sample.shape[1]), work, "Use a smaller grid or basis.")
    return boundary.fit(
        _gtm,
        sample,
        grid=grid,
        basis=basis,
        width=options.number("width", width, positive=True),
        alpha=options.number("alpha", alpha),
        tolerance=options.number("tolerance", tolerance),
        max_steps=options.integer("max_steps", max_steps),
    )


def _gtm(
    rows: Rows,
    grid: Grid,
    basis: Grid,
    width: jax.Array,
    alpha: jax.Array,
    tolerance: jax.Array,
    max_steps: int,
) -> GTM:
    plane = lattice.principal_plane(rows, grid)
    rows, p, n = rows - plane.origin, rows.shape[1], rows.weights.sum()
    Phi = _features(jnp.asarray(lattice.square(grid), rows.dtype), grid, basis, width)
    (K, B), eps = Phi.shape, float(jnp.finfo(rows.dtype).eps)
    prior = alpha * p / plane.variance * (jnp.arange(B) >= 3)
    least = eps**0.6 * plane.variance

    def expect(coef: jax.Array, noise: jax.Array, before: Any, steps: Any) -> _State:
        total = functools.partial(_totals, Phi @ coef, noise)
        expected = _Expected(*(x / n for x in rows.sum(total, most=lattice.rows_at_once(K))))
        objective = expected.log_likelihood - prior @ jnp.sum(coef**2, axis=1) / (2 * n)
        return _State(coef, noise, expected, objective, objective - before, steps)

    @jax.checkpoint
    def step(state: _State) -> _State:
        counts, sums, _ = state.expected
        H = Phi.T @ (counts[:, None] * Phi) + jnp.diag(prior * state.noise / n)
        slope = Phi.T @ sums - H @ state.coef
        # Damping shortens the step where H is singular, and still never goes downhill.
        damped = H + 4 * eps * jnp.trace(H) * jnp.eye(B, dtype=H.dtype)
        coef = state.coef + cho_solve((jnp.linalg.cholesky(damped), True), slope)
        M = Phi @ coef
        misfit = plane.variance - jnp.vdot(M, 2 * sums - counts[:, None] * M)
        return expect(coef, jnp.maximum(misfit / p, least), state.objective, state.steps + 1)

    def advance(state: _State, _: None) -> tuple[_State, jax.Array]:
        new = lax.cond(state.gain >= tolerance, step, lambda same: same, state)
        # Only rounding can make a step lose, and such a step is not taken.
        new = optax.tree.where(new.gain < 0, state._replace(gain=new.gain), new)
        return new, new.objective

    flat = jnp.zeros((B, p), rows.dtype).at[1:3].set(_SPREAD * plane.axes)
    # The noise starts wide enough to cover both what the plane leaves and the gaps between nodes.
    on_plane = jnp.sum(plane.axes**2, axis=1) * (np.array(grid[::-1]) > 1)
    gaps = 3 * on_plane / np.maximum(np.array(grid[::-1], rows.dtype) - 1, 1) ** 2
    noise = jnp.maximum((plane.variance - on_plane.sum()) / max(p - 2, 1), gaps.max())
    start = expect(flat, noise, -jnp.inf, jnp.int32(0))
    end, history = lax.scan(advance, start, length=max_steps)
    flags = plane.flags | flag(Status.NOT_CONVERGED, end.gain >= tolerance)
    flags |= flag(Status.DIVERGED, jnp.isnan(end.gain) & ~plane.flags.report().failed)
    return GTM(
        origin=plane.origin,
        centred=Phi @ end.coef,
        counts=n * end.expected.counts,
        coef=end.coef,
        width=width,
        noise_variance=end.noise,
        log_likelihood=end.expected.log_likelihood,
        history=jnp.concatenate([start.objective[None], history]),
        n_steps=end.steps,
        grid=grid,
        basis=basis,
        report=(flags | flag(Status.COLLAPSED, end.noise <= least)).report(),
    )


def _features(U: jax.Array, grid: Grid, basis: Grid, width: Array) -> jax.Array:
    """1, the two coordinates, and each bump, at the places U."""
    sides = np.where(np.array(grid) > 1, basis, 1)
    centres = jnp.asarray(lattice.square((sides[0], sides[1])), U.dtype)
    spacing = jnp.asarray(2 / np.maximum(sides[::-1] - 1, 1), U.dtype)
    gaps = (U[:, None, :] - centres[None]) / (width * spacing)[None, None, :]
    return jnp.hstack([jnp.ones_like(U[:, :1]), U, jnp.exp(-jnp.sum(gaps**2, axis=2) / 2)])


def _posterior(M: Array, noise: Array, Z: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Log responsibilities (nodes, rows) up to a constant, its logarithm, and log densities."""
    scores = nearness(M, Z) / noise
    top = lax.stop_gradient(scores.max(axis=0))
    scores -= top[None, :]
    log_total = jnp.log(jnp.exp(scores).sum(axis=0))
    constant = jnp.log(len(M)) + Z.shape[1] * jnp.log(2 * jnp.pi * noise) / 2
    return scores, log_total, log_total + (top - jnp.sum(Z**2, axis=1) / (2 * noise)) - constant


def _totals(M: jax.Array, noise: jax.Array, block: Block) -> tuple[jax.Array, ...]:
    scores, log_total, densities = _posterior(M, noise, block.X)
    shares, heights = block.w * jnp.exp(-log_total), jnp.exp(scores)
    return heights @ shares, heights @ (shares[:, None] * block.X), block.w @ densities


def _log_responsibilities(fit: GTM, Z: jax.Array) -> jax.Array:
    scores, log_total, _ = _posterior(fit.centred, fit.noise_variance, Z)
    return (scores - log_total[None, :]).T


def _log_density(fit: GTM, Z: jax.Array) -> jax.Array:
    return lattice.by_rows(fit, lambda Z: _posterior(fit.centred, fit.noise_variance, Z)[2], Z)


def _means(fit: GTM, Z: jax.Array) -> jax.Array:
    nodes = jnp.asarray(fit.nodes, Z.dtype)
    return lattice.by_rows(fit, lambda Z: jnp.exp(_log_responsibilities(fit, Z)) @ nodes, Z)


def _modes(fit: GTM, Z: jax.Array) -> jax.Array:
    return jnp.asarray(fit.nodes, Z.dtype)[lattice.nearest(fit, Z)]


def _sheet(fit: GTM, U: jax.Array) -> jax.Array:
    return _features(U, fit.grid, fit.basis, fit.width) @ fit.coef


def _inverse_transform(fit: GTM, U: jax.Array) -> jax.Array:
    return fit.origin.restore(_sheet(fit, U))


def _magnification(fit: GTM, U: jax.Array) -> jax.Array:
    J = jax.vmap(jax.jacfwd(lambda u: _sheet(fit, u[None])[0]))(U)
    J = J[:, :, np.flatnonzero(np.array(fit.grid[::-1]) > 1)]
    return jnp.sqrt(jnp.maximum(jnp.linalg.det(J.mT @ J), 0))
