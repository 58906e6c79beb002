"""Maximising a function of orthonormal columns: a projection index, or a rotation's criterion."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jmva.numerics.implicit import at_root
from jmva.numerics.optimise import Position, descend, scale_by_safe_lbfgs, with_line_search
from jmva.numerics.whiten import invert_lower, rounding

Criterion = Callable[[jax.Array, Any], jax.Array]
"""A function of orthonormal columns W, and of a pytree that holds all else that it reads."""

_REACH = 0.2  # radians, for a step that knows no curvature
_PATIENCE = 12


class Summit(NamedTuple):
    """Orthonormal columns, without derivatives, and the criterion's value there."""

    axes: jax.Array
    value: jax.Array
    converged: jax.Array


def orthonormal(V: jax.Array) -> jax.Array:
    """The columns that Gram and Schmidt would make of those of V."""
    return V @ invert_lower(jnp.linalg.cholesky(V.T @ V)).T


def climb(criterion: Criterion, problem: Any, start: jax.Array, rough: Any = False) -> Summit:
    """Find a local maximum, by letting Optax move any V and judging `orthonormal(V)`.

    If `rough`, stop once the value is good enough to compare with that from another start.
    """
    problem, start = lax.stop_gradient((problem, start))
    evaluate = jax.value_and_grad(lambda V: -criterion(orthonormal(V), problem))
    V = orthonormal(start)
    first = Position(V, *evaluate(V))

    def size(here: Position) -> jax.Array:
        """The criterion may be in any units."""
        return abs(here.value) + abs(first.grad).max()

    def steep(here: Position, tolerance: Any) -> jax.Array:
        return abs(here.grad).max() > tolerance * size(here)

    fine = 4 * rounding(V.dtype)
    tolerance = jnp.where(rough, 1e-3, fine)
    optimizer = with_line_search(scale_by_safe_lbfgs(_REACH), V.dtype, 30 * size(first))
    end = descend(
        evaluate, first, optimizer, lambda at, _: steep(at, tolerance), 200 + 20 * V.size, _PATIENCE
    ).end
    return Summit(orthonormal(end.x), -end.value, ~steep(end, fine**0.5))


def at_summit(criterion: Criterion, problem: Any, axes: jax.Array) -> jax.Array:
    """Give a local maximum its derivatives in `problem`. It does not move along a ridge."""
    return orthonormal(at_root(functools.partial(_slope, criterion), _solve, axes, problem, ()))


def _slope(criterion: Criterion, V: jax.Array, problem: Any) -> jax.Array:
    return jax.grad(lambda V: criterion(orthonormal(V), problem))(V)


def _solve(hessian: Any, b: jax.Array, _: Any) -> jax.Array:
    basis = jnp.eye(b.size, dtype=b.dtype).reshape(-1, *b.shape)
    H = jnp.nan_to_num(lax.map(hessian, basis).reshape(b.size, b.size), posinf=0, neginf=0)
    inverse = jnp.linalg.pinv(H, rtol=jnp.finfo(b.dtype).eps ** 0.55, hermitian=True)
    return (inverse @ b.ravel()).reshape(b.shape)
