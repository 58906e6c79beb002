"""Leading eigenvectors by maximising w'Sw through the gradient of its Lagrangian."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jmva.core.arrays import Array, arbitrary
from jmva.numerics.eigen import Axes, Symmetric, decompose
from jmva.numerics.whiten import rounding

_TRIAL = 6  # steps, after which the values show how flat the spectrum is


@jax.custom_jvp
def variance(W: jax.Array, S: Symmetric) -> jax.Array:
    """tr(W'SW), the total variance along the columns of W."""
    return jnp.vdot(W, S @ W)


@variance.defjvp
def _(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    # S is symmetric, so one product serves the value and both terms of the derivative in W.
    (W, S), (dW, dS) = primals, tangents
    with jax.default_matmul_precision("highest"):
        SW, dSW = jax.jvp(lambda S: S @ W, (S,), (dS,))
        return jnp.vdot(W, SW), 2 * jnp.vdot(SW, dW) + jnp.vdot(W, dSW)


def lagrangian(W: jax.Array, multipliers: jax.Array, S: Symmetric) -> jax.Array:
    """L(W, Λ) = tr(W'SW) - tr(Λ(W'W - I))."""
    constraint = W.T @ W - jnp.eye(W.shape[1], dtype=W.dtype)
    return variance(W, S) - jnp.vdot(multipliers, constraint)


class _Known(NamedTuple):
    """Stands for S where its product with W is at hand."""

    product: jax.Array

    def __matmul__(self, _: Any) -> jax.Array:
        return self.product


class _Climb(NamedTuple):
    """The orthonormal axes W beside the previous step, and their product with S."""

    basis: jax.Array
    product: jax.Array
    steps: Any


def width(k: int, p: int) -> int:
    """How many axes climb: spare ones keep a close (k + 1)-th eigenvalue from slowing the k-th."""
    return max(k, min(k + max(2, k // 4), (p - 1) // 3))


def ascend(
    S: Symmetric, sizes: Array, k: int, max_steps: int, quits: bool = False
) -> tuple[Axes, jax.Array]:
    """Find the first k eigenvectors of S, for 3k < p, and say whether they converged.

    Stationarity gives the multipliers, Λ = W'SW. Each step then moves to the exact maximum in the
    span of W, the previous step and the gradient of the Lagrangian, as in Knyazev's LOBPCG (2001).
    A step costs one product with S.

    Args:
        S: The matrix.
        sizes: The size of its diagonal.
        k: The number of axes.
        max_steps: When to give up.
        quits: Whether to give up as soon as the spectrum looks too flat for so many steps.
    """
    S, sizes = lax.stop_gradient((S, sizes))
    p, m, dtype = len(sizes), width(k, len(sizes)), sizes.dtype
    # QR keeps small rows accurate if the large ones come first. A trace of 1 avoids overflow.
    order, trace = jnp.argsort(-sizes), jnp.maximum(sizes.sum(), jnp.finfo(dtype).tiny)
    deviations = jnp.sqrt(sizes[order] / trace)

    def times_S(V: jax.Array) -> jax.Array:
        return (S @ jnp.zeros_like(V).at[order].set(V))[order] / trace

    def gradient(state: _Climb) -> tuple[jax.Array, jax.Array]:
        W, SW = state.basis[:, :m], state.product[:, :m]
        multipliers = W.T @ SW
        return jax.grad(lagrangian)(W, multipliers, _Known(SW)), multipliers

    def unfinished(state: _Climb) -> jax.Array:
        slope, multipliers = gradient(state)
        values = multipliers.diagonal()
        # An axis errs by about its slope over its lead on the eigenvalues that are not climbing.
        lead = jnp.maximum(values - values[-1], 1e-3 * values)
        noise = jnp.outer(deviations, deviations @ abs(state.basis[:, :m]))
        allowed = rounding(dtype) * lead[None, :] / p**0.5 + 16 * jnp.finfo(dtype).eps * noise
        return (abs(slope) > allowed)[:, :k].any()

    def hopeful(state: _Climb) -> jax.Array:
        values = jnp.sum(state.basis[:, :m] * state.product[:, :m], axis=0)
        # Each step gains a factor of about exp(2√gap), and a dozen digits are wanted.
        flat = (values[k - 1] - values[-1]) * max_steps**2 < 12**2 * values[k - 1]
        return (state.steps < max_steps) & ~(flat & (state.steps >= _TRIAL) & (quits and m > k))

    def maximise(basis: jax.Array, product: jax.Array, steps: Any) -> _Climb:
        projected = basis.T @ product
        best = decompose((projected + projected.T) / 2, m).vectors[:, :m]
        # What the old axes add to the span of the new ones is the step just taken.
        both = jnp.linalg.qr(jnp.hstack([best, jnp.eye(len(best), m, dtype=dtype)]))[0]
        turn = jnp.hstack([best, both[:, m:]])
        return _Climb(basis @ turn, product @ turn, steps + 1)

    def step(state: _Climb) -> _Climb:
        uphill = jnp.linalg.qr(jnp.hstack([state.basis, gradient(state)[0]]))[0][:, 2 * m :]
        basis = jnp.hstack([state.basis, uphill])
        return maximise(basis, jnp.hstack([state.product, times_S(uphill)]), state.steps)

    guess = arbitrary((p, 2 * m), dtype)
    start = jnp.linalg.qr(deviations[:, None] ** 2 * guess)[0]
    end = lax.while_loop(
        lambda state: unfinished(state) & hopeful(state), step, maximise(start, times_S(start), 0)
    )
    W = end.basis[:, :k]
    axes = Axes(jnp.zeros_like(W).at[order].set(W), W.T @ end.product[:, :k] * trace)
    return axes, hopeful(end)
