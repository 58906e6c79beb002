"""The likelihood of the factor model R = LL' + Ψ, and its maximum.

For a given Ψ, the best L comes from the leading eigenpairs of A = Ψ^-½ R Ψ^-½. What is left is a
function of the other eigenvalues, F = Σ (e - log e - 1), which Newton's method minimises over
x = log Ψ (Jennrich and Robinson, 1969).
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.scipy.linalg import cho_solve

from jmva.core.arrays import ratio
from jmva.core.options import as_key
from jmva.numerics import eigen
from jmva.numerics.implicit import at_root
from jmva.numerics.optimise import Position, descend, with_line_search
from jmva.numerics.whiten import rounding

_REACH = 1.0  # the most that one step may change the logarithm of a uniqueness
_MOST_STEPS = 300


class Factors(NamedTuple):
    """Unrotated loadings, for which L'Ψ⁻¹L is diagonal, and which uniquenesses are at the bound."""

    loadings: jax.Array
    uniquenesses: jax.Array
    discrepancy: jax.Array
    bounded: jax.Array
    converged: jax.Array


class _Spectrum(NamedTuple):
    """The eigenpairs of A, descending, and which of them the factors explain."""

    values: jax.Array
    vectors: jax.Array
    explained: jax.Array

    @property
    def discrepancy(self) -> jax.Array:
        excess = jnp.where(self.explained, 0, self.values - 1)
        return jnp.sum(excess - jnp.log1p(excess))

    @property
    def slope(self) -> jax.Array:
        return self.vectors**2 @ jnp.where(self.explained, 0, 1 - self.values)

    def hessians(self, k: int) -> tuple[jax.Array, jax.Array]:
        """The Hessian of F in x, and its part that is never negative and is all of it at F = 0."""
        e, V, rest = self.values, self.vectors, ~self.explained
        gentle = ((V * (e * rest)[None, :]) @ V.T) * ((V * rest[None, :]) @ V.T)

        def add(j: jax.Array, H: jax.Array) -> jax.Array:
            c = ratio((e - 1) * (e + e[j]), e - e[j]) * (rest & self.explained[j])
            return H + jnp.outer(V[:, j], V[:, j]) * ((V * c[None, :]) @ V.T)

        return lax.fori_loop(0, k, add, gentle), gentle


def maximise(
    R: jax.Array, unexplained: jax.Array, k: int, least: jax.Array, n_starts: Any, key: Any
) -> Factors:
    """Fit k factors to correlations R, with no uniqueness below `least`.

    `unexplained` is what the other columns leave of each variance, which bounds its uniqueness.
    """
    floor = jnp.log(least)
    x, converged = _search(*lax.stop_gradient((R, unexplained, floor)), k, n_starts, key)
    spectrum = _decompose(x, lax.stop_gradient(R), k)
    free = ~_held(x, spectrum.slope, lax.stop_gradient(floor))
    H = _among(free, spectrum.hessians(k)[0])

    def stationarity(x: jax.Array, problem: Any) -> jax.Array:
        R, floor, free, spectrum = problem
        A = _scaled(R, jnp.where(free, x, floor))
        communal = jnp.sum(_explained(A, spectrum, k) ** 2, axis=1)
        return jnp.where(free, 1 + communal - A.diagonal(), x - floor)

    x = at_root(stationarity, _solve, x, (R, floor, free, spectrum), H)
    A = _scaled(R, x)
    L = _explained(A, spectrum, k)
    # This is F again, as log|Σ| - log|R| + tr Σ⁻¹R - p, with a derivative that ties do not harm.
    M = jnp.eye(k, dtype=R.dtype) + L.T @ L
    smooth = _log_det(M) - _log_det(A) + jnp.trace(A) - jnp.sum(L**2)
    F = spectrum.discrepancy + (smooth - lax.stop_gradient(smooth))
    return Factors(jnp.exp(x / 2)[:, None] * L, jnp.exp(x), F, ~free, converged)


def _search(
    R: jax.Array, unexplained: jax.Array, floor: jax.Array, k: int, n_starts: Any, key: Any
) -> tuple[jax.Array, jax.Array]:
    """Descend from Jöreskog's start, and then from random ones."""

    def attempt(i: jax.Array, best: Position) -> Position:
        draws = jax.random.uniform(jax.random.fold_in(as_key(key), i), R.shape[:1], jnp.float32)
        shares = jnp.where(i > 0, draws.astype(R.dtype), 1 - k / (2 * len(R)))
        end = _descend(R, jnp.log(shares * unexplained), floor, k)
        better = (i == 0) | (end.value < best.value - enough * (1 + best.value))
        return optax.tree.where(better, end, best)

    enough = (4 * rounding(R.dtype)) ** 0.5
    nothing = Position(unexplained, jnp.zeros((), R.dtype), unexplained)
    best = lax.fori_loop(0, n_starts, attempt, nothing)
    return best.x, abs(best.grad).max() <= enough


def _descend(R: jax.Array, x: jax.Array, floor: jax.Array, k: int) -> Position:
    def evaluate(x: jax.Array) -> tuple[jax.Array, jax.Array]:
        spectrum = _decompose(x, R, k)
        return spectrum.discrepancy, spectrum.slope * ~_held(x, spectrum.slope, floor)

    def newton(grad: jax.Array, state: Any, x: jax.Array) -> tuple[jax.Array, Any]:
        spectrum = _decompose(x, R, k)
        free = ~_held(x, spectrum.slope, floor)
        ridge = (tolerance + abs(grad).max() ** 2 / 100) * jnp.eye(len(x), dtype=x.dtype)
        exact, gentle = (jnp.linalg.cholesky(_among(free, H) + ridge) for H in spectrum.hessians(k))
        step = cho_solve((jnp.where(jnp.isnan(exact).any(), gentle, exact), True), grad)
        step = jnp.nan_to_num(step) * ~_held(x, step, floor)
        # The step ends where it first meets the bound, so every shorter one is feasible too.
        room = jnp.where(step > 0, jnp.minimum(x - floor, _REACH), _REACH)
        return step / jnp.maximum(ratio(abs(step), room).max(), 1), state

    # Rounding in the eigenvalues is a share of the largest.
    x = jnp.maximum(x, floor)
    size = jnp.sum(jnp.exp(-x))
    tolerance = 4 * rounding(x.dtype)
    scaling = optax.GradientTransformation(lambda _: optax.EmptyState(), newton)  # type: ignore[arg-type]
    end = descend(
        evaluate,
        Position(x, *evaluate(x)),
        with_line_search(scaling, x.dtype, size),
        lambda here, _: abs(here.grad).max() > tolerance,
        _MOST_STEPS,
        patience=4,
    ).end
    return end._replace(x=jnp.where(_held(end.x, 1, floor), floor, end.x))


def _decompose(x: jax.Array, R: jax.Array, k: int) -> _Spectrum:
    values, V = jnp.linalg.eigh(jnp.nan_to_num(_scaled(R, x), posinf=0, neginf=0))
    values = values[::-1]
    explained = (jnp.arange(len(x)) < k) & (values > 1 + rounding(x.dtype) * values[0])
    return _Spectrum(values, V[:, ::-1], explained)


def _explained(A: jax.Array, spectrum: _Spectrum, k: int) -> jax.Array:
    """Ψ^-½ L, with derivatives in A that are right for LL' even where the eigenvalues tie."""
    axes = eigen.Axes(spectrum.vectors, jnp.diag(spectrum.values))
    used = spectrum.explained[:k]
    V = eigen.leading(A, axes, k, A.diagonal())[1] * used[None, :]
    excess = _among(used, V.T @ A @ V - jnp.eye(k, dtype=A.dtype))
    return V @ jnp.linalg.cholesky(excess)


def _scaled(R: jax.Array, x: jax.Array) -> jax.Array:
    return R * jnp.outer(jnp.exp(-x / 2), jnp.exp(-x / 2))


def _held(x: jax.Array, slope: Any, floor: jax.Array) -> jax.Array:
    """Which entries are at the bound, and would cross it in going downhill."""
    return (x <= floor + 16 * jnp.finfo(x.dtype).eps * abs(floor)) & (slope > 0)


def _among(chosen: jax.Array, H: jax.Array) -> jax.Array:
    """H with the identity in the rows and columns that are not chosen."""
    return jnp.where(jnp.outer(chosen, chosen), H, jnp.eye(len(H), dtype=H.dtype))


def _log_det(M: jax.Array) -> jax.Array:
    return 2 * jnp.log(jnp.linalg.cholesky(M).diagonal()).sum()


def _solve(_: Any, b: jax.Array, H: jax.Array) -> jax.Array:
    return jnp.linalg.solve(H, b)
