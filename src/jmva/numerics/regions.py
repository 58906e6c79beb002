"""The normal probability of the region where each of K polynomials is the greatest.

Along a line, the regions are intervals and their probabilities are exact. That is the whole answer
if the polynomials differ in one direction only. Otherwise it is averaged over parallel lines, which
unlike counting simulated points is smooth, and so can be differentiated.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import erfc, ndtri

from jmva.core.arrays import ratio, root, with_derivative_of
from jmva.numerics.control import redo_if
from jmva.numerics.tails import log_chi2_tail
from jmva.numerics.whiten import rounding

_FAR = 1e4  # standard deviations; it stands for infinity
_REPLICATES = 16
_COMPARISONS = 4_000_000  # at once


class Polynomials(NamedTuple):
    """x'Qₖx + gₖ'x + hₖ, of shapes (K, p, p), (K, p) and (K,). Linear ones have no Q."""

    Q: Any
    g: Any
    h: Any

    def against(self, k: int) -> "Polynomials":
        """The same regions, with the terms in x of polynomial k taken from all."""
        return Polynomials(
            self.Q if self.Q is None else self.Q - self.Q[k][None], self.g - self.g[k][None], self.h
        )

    def at(self, point: Any) -> "Polynomials":
        """The polynomials of x - point."""
        pull = 0 * self.g if self.Q is None else self.Q @ point
        return Polynomials(self.Q, self.g + 2 * pull, self.h + (self.g + pull) @ point)

    def along(self, B: jax.Array) -> "Polynomials":
        """The polynomials of z, where x = Bz."""
        Q = None if self.Q is None else jnp.einsum("pa,kpq,qb->kab", B, self.Q, B)
        return Polynomials(Q, self.g @ B, self.h)


def probabilities(
    scores: Polynomials, key: jax.Array, n_draws: int | None
) -> tuple[jax.Array, jax.Array]:
    """For standard normal z, the chance that each score wins, and its standard error.

    Of equal scores, the first wins.
    """
    scores = scores._replace(h=jnp.maximum(scores.h, -1e15))
    scores = scores.along(_directions(scores))
    K, r = scores.g.shape
    if r == 1:
        return _on_lines(scores, jnp.zeros((0, 1), scores.h.dtype))[:, 0], jnp.zeros_like(scores.h)

    n_draws = n_draws or 4096 * min(r - 1, 6) ** 2
    replicates = max(_REPLICATES, n_draws * K ** (2 if scores.Q is None else 3) // _COMPARISONS)
    size = -(-n_draws // replicates)
    lattice = jnp.outer(_generators(r - 1, size), jnp.arange(size, dtype=jnp.uint32))

    def replicate(shift: jax.Array) -> jax.Array:
        u = ((lattice + shift[:, None]) >> 9).astype(scores.h.dtype) / 2**23
        # Folding the cube makes the integrand periodic, which is what a lattice integrates best.
        return _on_lines(scores, ndtri(abs(2 * u - 1 + 2**-23))).mean(axis=1)

    estimates = lax.map(replicate, jax.random.bits(key, (replicates, r - 1), jnp.uint32))
    mean, error = estimates.mean(axis=0), root(estimates.var(axis=0, ddof=1) / replicates)
    return (mean, error) if scores.Q is None else _exact_if_spherical(scores, mean, error)


def _directions(scores: Polynomials) -> jax.Array:
    """Orthonormal directions that the regions depend on, the first across the nearest boundary."""
    K, best = len(scores.h), jnp.argmax(scores.h)
    normals = scores.g[best][None, :] - scores.g
    lengths = root(jnp.sum(normals**2, axis=1))
    order = jnp.argsort(ratio(scores.h[best] - scores.h, lengths, jnp.inf))[: K - 1]
    if scores.Q is None and K == 2:
        return ratio(normals[order].T, lengths[order][None, :])
    # Any fixed directions that span the normals give the right value and first derivative.
    mode = "reduced" if scores.Q is None else "complete"
    return jnp.linalg.qr(lax.stop_gradient(normals[order].T), mode)[0]


def _generators(dimension: int, size: int) -> np.ndarray:
    """The step, in units of 2⁻³², from one point to the next: 1 / size, then roots of primes."""
    numbers = range(2, 20 * dimension)
    primes = [n for n in numbers if all(n % d for d in range(2, math.isqrt(n) + 1))]
    return (np.r_[1 / size, np.sqrt(primes[: dimension - 1])] % 1 * 2**32).astype(np.uint32)


def _exact_if_spherical(scores: Polynomials, mean: jax.Array, error: jax.Array) -> tuple[Any, Any]:
    """Regions that depend on |z| alone have χ² probabilities."""
    fixed = lax.stop_gradient(scores)
    p, curvature = fixed.g.shape[1], fixed.Q[:, :1, :1]
    uneven = (
        abs(fixed.Q - curvature * jnp.eye(p, dtype=mean.dtype)[None]).max() + abs(fixed.g).max()
    )
    spherical = uneven <= 10 * rounding(mean.dtype) * abs(curvature).max()

    def exact() -> jax.Array:
        def tail(t: jax.Array) -> jax.Array:
            return jnp.exp(log_chi2_tail(t**2, float(p))) / 2

        return _on_lines(fixed, jnp.zeros((p - 1, 1), mean.dtype), tail)[:, 0]

    value = redo_if(spherical, exact, lax.stop_gradient(mean))
    return with_derivative_of(value, mean), error * ~spherical


def _normal_tail(t: jax.Array) -> jax.Array:
    return erfc(t / 2**0.5) / 2


def _on_lines(
    scores: Polynomials, Y: jax.Array, tail: Callable[[jax.Array], jax.Array] = _normal_tail
) -> jax.Array:
    """The chance (K, m) that each score wins at (t, y), for each column y of Y and random t."""
    Q, g, h = scores
    a, b, c = 0 * g[:, :1], g[:, :1], h[:, None] + g[:, 1:] @ Y
    if Q is not None:
        a, b = Q[:, 0, :1], b + 2 * Q[:, 0, 1:] @ Y
        c += jnp.sum((Q[:, 1:, 1:] @ Y) * Y[None], axis=1)
    a, b, c = (part[:, None] - part[None, :] for part in (a, b, c))
    up, down = _crossings(a, b, c)

    # Score k leads j from `up` to `down`, or if their difference is convex, except in between.
    starts = jnp.where(a > 0, -_FAR, up).max(axis=1, keepdims=True)
    ends = jnp.where(a > 0, _FAR, down).min(axis=1, keepdims=True)
    if Q is not None:
        lost_from = jnp.hstack([jnp.full_like(starts, -_FAR), jnp.where(a > 0, down, _FAR)])
        starts = jnp.hstack([starts, jnp.where(a > 0, up, _FAR)])
        # A winning stretch starts where a losing one stops, and lasts until one that stops later.
        own, other = starts[:, :, None], starts[:, None, :]
        later = (other > own) | (
            (other == own) & np.tri(len(h) + 1, k=-1, dtype=bool)[None, :, :, None]
        )
        ends = jnp.minimum(ends, jnp.where(later, lost_from[:, None, :], _FAR).min(axis=2))

    first, last = tail(abs(jnp.stack([starts, ends])))
    mass = jnp.where(starts >= 0, first - last, jnp.where(ends < 0, last - first, 1 - first - last))
    return jnp.where(ends > starts, mass, 0).sum(axis=1)


def _crossings(a: jax.Array, b: jax.Array, c: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Where at² + bt + c rises through 0 and where it falls, for each pair of scores."""

    def quotient(top: jax.Array, bottom: jax.Array) -> jax.Array:
        far = abs(top) >= _FAR * abs(bottom)
        limit = jnp.where((top > 0) == (bottom > 0), _FAR, -_FAR)
        return jnp.where(far, limit, top / jnp.where(far, 1, bottom))

    discriminant = b**2 - 4 * a * c
    q = -(b + jnp.where(b >= 0, 1, -1) * root(discriminant)) / 2
    outer, inner = quotient(q, a), quotient(c, q)
    up, down = jnp.where(b >= 0, inner, outer), jnp.where(b >= 0, outer, inner)
    # Without a crossing, the first score of the pair leads everywhere or nowhere.
    earlier = ~np.tri(len(a), k=-1, dtype=bool)[:, :, None]
    leads = (a == 0) & ((c > 0) | ((c == 0) & earlier))
    crosses = discriminant > 0
    return jnp.where(crosses, up, jnp.where(leads, -_FAR, _FAR)), jnp.where(crosses, down, _FAR)
