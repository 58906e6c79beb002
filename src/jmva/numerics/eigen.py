"""Eigenpairs of symmetric matrices: direct solvers, signs and derivatives."""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.sparse.linalg import cg

from jmva.core.arrays import Array, ratio
from jmva.core.status import Flags, Status, flag
from jmva.numerics.control import redo_if
from jmva.numerics.implicit import at_root
from jmva.numerics.whiten import rounding


class Symmetric(Protocol):
    """A symmetric matrix, or a pytree that multiplies like one."""

    def __matmul__(self, V: Any, /) -> Any: ...


class Axes(NamedTuple):
    """Leading eigenvectors V (p, r) without derivatives, and V'SV, which is all but diagonal."""

    vectors: jax.Array
    projected: jax.Array

    @property
    def values(self) -> jax.Array:
        return lax.cummin(self.projected.diagonal())

    def first(self, k: int) -> "Axes":
        return Axes(self.vectors[:, :k], self.projected[:k, :k])


def decompose(S: Array, k: int | None = None) -> Axes:
    """All the eigenvectors of S, with the first k accurate whatever the scales of its columns.

    `eigh` errs by a share of the largest eigenvalue. With the largest columns first it usually
    does far better, and where it has not, the slower QR iteration does.
    """
    S = lax.stop_gradient(jnp.asarray(S))
    sizes = abs(S.diagonal())
    order = jnp.argsort(-sizes)
    S, sizes = S[order[:, None], order[None, :]], sizes[order]

    def axes(V: jax.Array) -> Axes:
        return Axes(V, V.T @ (S @ V))

    def careful() -> Axes:
        U = _singular_vectors(S)
        return axes(U[:, jnp.argsort(-jnp.sum(U * (S @ U), axis=0))])

    values, vectors = jnp.linalg.eigh(S)
    quick = axes(vectors[:, ::-1])
    spread = jnp.sqrt(sizes @ quick.vectors**2)
    error = abs(jnp.triu(quick.projected, 1)) - _accuracy(S.dtype) * jnp.outer(spread, spread)
    # Singular vectors are eigenvectors only if no eigenvalue is truly negative.
    semidefinite = values[0] >= -rounding(S.dtype) * values[-1]
    V, projected = redo_if((error[:k] > 0).any() & _graded(sizes) & semidefinite, careful, quick)
    return Axes(jnp.zeros_like(V).at[order].set(V), projected)


def decompose_wide(A: jax.Array, k: int) -> Axes:
    """The first k eigenvectors of A'A from those of AA', for A with more columns than rows."""
    A = lax.stop_gradient(A)
    sizes = jnp.sum(A**2, axis=0)
    values, U = jnp.linalg.eigh(A @ A.T)
    values, U = values[::-1], U[:, ::-1]

    def careful() -> jax.Array:
        order = jnp.argsort(-sizes)
        V = _singular_vectors(A.T[order])[:, :k]
        return jnp.zeros_like(V).at[order].set(V)

    # Centred rows always leave one eigenvalue at 0, which is no sign of lost accuracy.
    lost = values[min(k, len(A) - 1) - 1] < _accuracy(A.dtype) ** 0.5 * values[0]
    V = redo_if(lost & _graded(sizes), careful, jnp.linalg.qr((U[:, :k].T @ A).T)[0])
    scores = A @ V
    return Axes(V, scores.T @ scores)


def leading(S: Symmetric, axes: Axes, k: int, sizes: Array) -> tuple[jax.Array, jax.Array]:
    """The first k eigenvalues and eigenvectors, with derivatives in S.

    Ties among the discarded eigenvalues do no harm, unlike in the derivative of `eigh`. Kept
    eigenvalues that tie have no unique axes, so their derivative does not turn one into another.

    Args:
        S: The matrix.
        axes: At least k of its leading eigenvectors.
        k: How many to keep.
        sizes: The size of its diagonal, by which ties are judged.
    """
    V, values = axes.vectors, axes.values
    hint = V, values, tied(values, V, sizes)[:, :k]
    V, values = at_root(_stationarity, _solve, (V[:, :k], values[:k]), S, hint)
    return values, V


def tied(values: Array, V: Array, sizes: Array) -> jax.Array:
    """Which pairs of eigenvalues only rounding tells apart."""
    noise = rounding(V.dtype) * jnp.maximum(sizes @ V**2, jnp.abs(values))
    return jnp.abs(values[:, None] - values[None, :]) <= noise[:, None] + noise[None, :]


def signs(V: Array) -> jax.Array:
    """The signs, shape (1, k), that make the largest entry of each column positive.

    Of entries that are equal to four digits the first counts, so that rounding cannot decide.
    """
    size = jnp.abs(V)
    largest = jnp.argmax(size >= (1 - 1e-4) * size.max(axis=0, keepdims=True), 0, keepdims=True)
    return jnp.where(jnp.take_along_axis(V, largest, axis=0) < 0, -1, 1).astype(V.dtype)


def check_symmetric(S: Array) -> Flags:
    """Flags the first entry of a matrix, or of a stack, that is missing or out of place."""
    size = jnp.sqrt(jnp.abs(S.diagonal(axis1=-2, axis2=-1)))
    # Loose enough for a matrix that was once held in float32.
    allowed = 1e-5 * jnp.maximum(size[..., :, None] * size[..., None, :], jnp.abs(S))
    asymmetric = (jnp.abs(S - S.mT) > allowed).reshape(-1, *S.shape[-2:]).any(axis=0)
    missing = ~jnp.isfinite(S).reshape(-1, S.shape[-1]).all(axis=0)
    return flag(Status.NOT_FINITE, missing) | flag(Status.NOT_SYMMETRIC, asymmetric)


def _accuracy(dtype: Any) -> float:
    return float(jnp.finfo(dtype).eps) ** 0.65


def _graded(sizes: jax.Array) -> jax.Array:
    return jnp.isfinite(sizes.sum()) & ((sizes > 0) & (sizes < 1e-3 * sizes.max())).any()


def _singular_vectors(A: jax.Array) -> jax.Array:
    # LAPACK may never return from a NaN, which a neighbour under vmap could bring here.
    A = jnp.nan_to_num(A, posinf=0, neginf=0)
    return lax.linalg.svd(A, full_matrices=False, algorithm=lax.linalg.SvdAlgorithm.QR)[0]


def _stationarity(pairs: tuple[jax.Array, jax.Array], S: Symmetric) -> tuple[jax.Array, jax.Array]:
    """Half the gradient of w'Sw - λ(w'w - 1) in w and in λ, for each pair."""
    V, values = pairs
    return S @ V - V * values[None, :], (1 - jnp.sum(V**2, axis=0)) / 2


def _solve(jacobian: Any, right: Any, hint: Any) -> tuple[jax.Array, jax.Array]:
    """Invert S - λ exactly along the known eigenvectors, and iteratively across the rest."""
    (B, stretch), (basis, values, ties) = right, hint
    k = B.shape[1]
    V, along = basis[:, :k], basis.T @ B
    gaps = jnp.where(ties, 0, values[:, None] - values[None, :k])
    step = basis @ ratio(along, gaps) - V * stretch[None, :]
    if basis.shape[1] < len(basis):

        def across(U: jax.Array) -> jax.Array:
            return U - basis @ (basis.T @ U)

        # An eigenvalue of 0 ties with all that remain.
        inverse = jnp.where(values[:k] > rounding(B.dtype) ** 2 * values[0], -1 / values[:k], 0)

        def shifted(U: jax.Array) -> jax.Array:
            return across(jacobian((across(U), jnp.zeros_like(stretch)))[0]) * inverse[None, :]

        rest = across(across(B)) * inverse[None, :]
        size = abs(rest).max(axis=0, keepdims=True)
        unit, _ = cg(shifted, ratio(rest, size), tol=rounding(B.dtype), maxiter=2 * len(B) + 100)
        step += unit * size
    return step, -along.diagonal()
