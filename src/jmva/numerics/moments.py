"""Weighted means and scatter by class, in one pass."""

import dataclasses
import functools
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
from jax import lax

from jmva.core.arrays import Array, is_faint, pytree, ratio, spoil
from jmva.core.errors import require_memory
from jmva.core.rows import Block, Point, Rows
from jmva.core.status import Flags, Status, flag

Form = Literal["diagonal", "pooled", "by_class"]
"""The scatter to gather: shape (p,) or (p, p) summed over classes, or (K, p, p)."""

_SORT_ABOVE = 2e7  # products; with fewer, masking each class in turn is quicker than sorting


@pytree
class Sums:
    """Counts (K,), means (K, p) about an origin, and sums of products about those means.

    Attributes:
        grains: For each class and column, a deviation that rounding alone could explain.
    """

    origin: Point
    counts: Array
    means: Array
    scatter: Array
    grains: Array

    @property
    def grain(self) -> Array:
        return self.grains.max(axis=0)

    @property
    def centre(self) -> Array:
        """The mean of all rows, about the origin."""
        return ratio(self.counts @ self.means, self.counts.sum())

    @property
    def between(self) -> Array:
        """The sum of squares of each column between classes."""
        return self.counts @ (self.means - self.centre[None, :]) ** 2

    @property
    def total(self) -> Array:
        """The scatter about the mean of all rows, from pooled scatter."""
        gaps = self.means - self.centre[None, :]
        return self.scatter + (self.counts[:, None] * gaps).T @ gaps

    def check(self) -> Flags:
        p = len(self.grain)
        squares = self.scatter if self.scatter.ndim == 1 else diagonal(self.scatter)
        total = squares.reshape(-1, p).sum(0)
        # If every square was flushed, only the means are left to show that a column varies.
        moved = jnp.abs(self.means).max(axis=0)
        flushed = (total == 0) & (moved > 0) & (moved < 4 * jnp.finfo(total.dtype).tiny ** 0.5)
        faint = is_faint(total, self.counts.sum()) | flushed
        return flag(Status.NOT_FINITE, ~jnp.isfinite(total + self.centre) | faint)

    def __add__(self, other: Self) -> Self:
        """The sums of both sets of rows, for scatter by class (Chan, Golub and LeVeque, 1979)."""
        # Rows without weight may hold anything, so they must not give the origin or the grains.
        first = self.counts.sum() > 0
        self, other = jax.tree.map(
            functools.partial(jnp.where, first), (self, other), (other, self)
        )
        counts = self.counts + other.counts
        share = ratio(other.counts, counts)
        gap = (other.origin - self.origin).value[None, :] + other.means - self.means
        cross = jnp.einsum("k,kp,kq->kpq", self.counts * share, gap, gap)
        return dataclasses.replace(
            self,
            counts=counts,
            means=self.means + share[:, None] * gap,
            scatter=self.scatter + other.scatter + cross,
            grains=jnp.maximum(*(s.grains * (s.counts != 0)[:, None] for s in (self, other))),
        )


def accumulate(rows: Rows, form: Form) -> Sums:
    """Centre each block near its own class means while it is in cache, then combine the blocks."""
    origin = rows.anchor()
    rows, (n, p), K = rows - origin, rows.shape, rows.n_classes
    sort = form == "by_class" and K > 1 and n * K * p * p > _SORT_ABOVE
    mixed = K > 1 and not sort

    def add(scatter: jax.Array, block: Block) -> tuple[jax.Array, tuple[jax.Array, ...]]:
        members = jax.nn.one_hot(block.y * mixed, K if mixed else 1, dtype=rows.dtype, axis=0)
        weighted = members * block.w[None, :]
        # Any pivot near the mean will do, and a few rows give one without a pass over the block.
        stride = 16 if K == 1 and len(block.w) > 1024 else 1
        some = weighted[:, ::stride]
        pivots = lax.stop_gradient(ratio(some @ block.X[::stride], some.sum(axis=1, keepdims=True)))
        D = block.X - (pivots[block.y] if mixed else pivots)
        if form == "diagonal":
            return scatter + block.w @ D**2, (weighted.sum(axis=1), weighted @ D, pivots)
        if mixed and form == "by_class":
            left, right = gram_factors(D, block.w, rows.unweighted)
            squares, sums = (members[:, None, :] * left[None]) @ right, (left @ members.T).T
        else:
            squares, sums = _products(D, block.w, members, rows.unweighted)
        totals = weighted.sum(axis=1), sums, pivots
        if not sort:
            return scatter + squares.reshape(scatter.shape), totals
        k = block.y[0]
        placed = (jnp.zeros((K, *x.shape[1:]), x.dtype).at[k].set(x[0]) for x in totals)
        return scatter.at[k].add(squares), tuple(placed)

    shape = {"diagonal": (p,), "pooled": (p, p), "by_class": (K, p, p)}[form]
    scan = Rows.scan_classes if sort else Rows.scan
    scatter, (counts, residuals, pivots) = rows.apart(
        lambda rows: scan(rows, add, jnp.zeros(shape, rows.dtype))
    )

    totals = jnp.sum(counts[..., None] * pivots + residuals, axis=0)
    means = ratio(totals, counts.sum(axis=0)[:, None])
    gaps = pivots - means[None]
    product = {"diagonal": "bkp,bkp->p", "pooled": "bkp,bkq->pq", "by_class": "bkp,bkq->kpq"}[form]
    scatter += jnp.einsum(product, gaps, counts[..., None] * gaps + 2 * residuals)
    if form != "diagonal":
        scatter = (scatter + scatter.mT) / 2

    held = rows.resolution * abs(origin.value[None, :] + means)
    grains = held + 64 * jnp.finfo(rows.dtype).eps * abs(means)
    return Sums(
        origin=origin,
        counts=counts.sum(axis=0),
        means=means,
        scatter=scatter,
        grains=lax.stop_gradient(grains),
    )


def require_covariances(p: int, count: int) -> None:
    """Refuse covariances that, with the copies made on the way, cannot fit in memory."""
    remedy = "Reduce the columns first with pca, which forms no covariance of wide data."
    require_memory(4 * count * p * p, f"The covariance of {p:,} columns", remedy)


def class_means(origin: Point, offsets: Array, counts: Array) -> Array:
    """Means (..., K, p) that were held relative to an origin; NaN for a class with no weight."""
    means = origin.high[..., None, :] + (origin.low[..., None, :] + offsets)
    return spoil(means, counts[..., None] == 0)


@functools.partial(jax.custom_jvp, nondiff_argnums=(3,))
def _products(D: jax.Array, w: jax.Array, members: jax.Array, unweighted: bool) -> Any:
    """D' diag(w) D, and the weighted sum of the rows in each class."""
    left, right = gram_factors(D, w, unweighted)
    return left @ right, (left @ members.T).T


@_products.defjvp
def _(unweighted: bool, primals: Any, tangents: Any) -> Any:
    # By symmetry one product gives the derivative in both factors.
    (D, w, members), (dD, dw, _) = primals, tangents
    moved, reweighted = w[:, None] * dD, dw[:, None] * D
    with jax.default_matmul_precision("highest"):  # the boundary's own scope has closed
        half = D.T @ (moved + reweighted / 2)
        return _products(*primals, unweighted), (half + half.T, members @ (moved + reweighted))


def ungrouped(rows: Rows) -> Rows:
    """The same rows, all in one class."""
    return dataclasses.replace(rows, labels=jnp.zeros_like(rows.labels), n_classes=1)


def class_counts(rows: Rows) -> jax.Array:
    return jnp.bincount(rows.labels, rows.weights, length=rows.n_classes)


def gram_factors(X: jax.Array, w: jax.Array, unweighted: bool) -> tuple[jax.Array, jax.Array]:
    """X' diag(w) and X, laid out so that their product is fast."""
    # XLA's CPU product is up to twice as fast when both sides have the summed axis last.
    left = lax.optimization_barrier((X * w[:, None]).T)
    return left, (left if unweighted else lax.optimization_barrier(X.T)).T


def diagonal(S: Array) -> Array:
    return S.diagonal(axis1=-2, axis2=-1)
