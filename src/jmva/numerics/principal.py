"""Choosing how to find the leading eigenvectors of a covariance."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jmva.core.arrays import Array, pytree
from jmva.core.rows import Block, Rows
from jmva.numerics.control import redo_if
from jmva.numerics.eigen import Axes, decompose, decompose_wide
from jmva.numerics.lagrangian import ascend, width
from jmva.numerics.moments import gram_factors

SOLVERS = ("auto", "lagrangian", "eigh")

_USUAL_STEPS = 25  # what the ascent takes on a decaying spectrum; a flat one takes hundreds
_MOST_STEPS = 5000
_LARGEST_DIRECT = 8000  # rows and columns; beyond this, eigh takes minutes and gigabytes


@pytree
class Covariance:
    """diag(factor) X' diag(w) X diag(factor) for centred rows X, which is never formed."""

    rows: Rows
    factor: jax.Array

    def __matmul__(self, V: jax.Array) -> jax.Array:
        V = self.factor[:, None] * V

        def product(block: Block) -> jax.Array:
            return (block.w[:, None] * (block.X @ V)).T @ block.X

        return self.factor[:, None] * self.rows.sum(product).T

    def decompose(self, k: int) -> Axes:
        n, p = self.rows.shape
        if n < p:
            X, w, _ = self.rows.whole()
            return decompose_wide(jnp.sqrt(w)[:, None] * X * self.factor[None, :], k)
        scatter = self.rows.sum(lambda b: jnp.matmul(*gram_factors(b.X, b.w, self.rows.unweighted)))
        return decompose(self.factor[:, None] * scatter * self.factor[None, :], k).first(k)


def forms_covariance(rows: Rows, k: int, solver: str) -> bool:
    """Whether to form S, rather than multiply by the rows at each step."""
    n, p = rows.shape
    if n < p:
        return solver == "lagrangian" and 3 * k >= p
    return solver == "eigh" or 3 * k >= p or _gram_time(n, p) < _USUAL_STEPS * _step_time(n, p, k)


def principal_axes(S: Any, sizes: Array, k: int, solver: str) -> tuple[Axes, jax.Array]:
    """At least k leading eigenvectors of a matrix or `Covariance`, and whether they converged.

    "auto" climbs for as long as decomposing would take, and decomposes if that will not do.
    """
    S, p = lax.stop_gradient(S), len(sizes)
    streamed = isinstance(S, Covariance)
    n = S.rows.shape[0] if streamed else p
    side = min(n, p)

    def direct() -> Axes:
        return S.decompose(k) if streamed else decompose(S, k)

    direct_time = _eigh_time(side) + streamed * _gram_time(max(n, p), side)
    budget = int(direct_time / _step_time(n if streamed else p // 2, p, k))
    # With 3k ≥ p the first step of the ascent spans the whole space, and is the decomposition.
    if solver == "eigh" or 3 * k >= p or (solver == "auto" and budget < _USUAL_STEPS):
        return direct(), jnp.asarray(True)
    if solver == "lagrangian" or side > _LARGEST_DIRECT:
        return ascend(S, sizes, k, _MOST_STEPS)
    axes, converged = ascend(S, sizes, k, budget, quits=True)
    return redo_if(~converged, lambda: direct().first(k), axes), jnp.asarray(True)


# Nanoseconds, measured on two CPU cores. Only their ratios matter.


def _gram_time(n: int, p: int) -> float:
    return 0.015 * n * p * p


def _eigh_time(p: int) -> float:
    return 0.1 * p**3 + 80 * p**2


def _step_time(n: int, p: int, k: int) -> float:
    m = width(k, p)
    return n * p * (0.3 + 0.04 * m) + 4 * p * m * m + _eigh_time(3 * m) + 30_000
