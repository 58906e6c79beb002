"""Second derivatives of a function that need not be convex, in units that may be very unequal."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.tree_util import Partial

from jmva.core.arrays import pytree, ratio
from jmva.numerics.lagrangian import ascend
from jmva.numerics.optimise import solve_convex

Product = Callable[[jax.Array], jax.Array]

DENSE = 300
"""Up to this many unknowns, Hessians are formed. Beyond it, only their products are."""


def hessian_at(function: Callable[[jax.Array], jax.Array], x: jax.Array) -> Product:
    return lambda v: jax.jvp(jax.grad(function), (x,), (v,))[1]


def scale_by_curvature(function: Callable[[jax.Array], jax.Array]) -> optax.GradientTransformation:
    """Newton's step with each curvature made positive, so that it runs from a saddle.

    Damping in proportion to the gradient (Levenberg, 1944) keeps a step within a few times the
    size of x, and keeps convergence quadratic where the minima form a curve.
    """

    def update(grad: jax.Array, state: Any, x: jax.Array) -> tuple[jax.Array, Any]:
        values, V = _balanced(hessian_at(function, x), x)
        slopes = grad @ V
        reach = 3 * jnp.linalg.norm(jnp.where(x.any(), x, 1) / jnp.linalg.norm(V, axis=1))
        return V @ ratio(slopes, abs(values) + jnp.linalg.norm(slopes) / reach), state

    return optax.GradientTransformation(lambda _: optax.EmptyState(), update)  # type: ignore[arg-type]


def least_curved(hessian: Product, like: jax.Array) -> jax.Array:
    """The direction of the lowest curvature, with 1 as its largest entry."""
    if like.size <= DENSE:
        values, V = _balanced(hessian, like)
        v = V[:, jnp.argmin(values / jnp.sum(V**2, axis=0))]
    else:
        size = jnp.linalg.norm(hessian(irregular(like))) / like.size
        v = ascend(_Negated(product=Partial(hessian)), jnp.full_like(like, size), 1, 100)[0][0][
            :, 0
        ]
    return jnp.nan_to_num(v / abs(v).max())


def solve_stationary(jacobian: Any, right: Any, _: Any) -> tuple[jax.Array, jax.Array]:
    """Solve with [[H, A'], [A, 0]], where H is definite along the constraints A.

    Constraints that repeat each other, and directions that are flat, get no share of the solution.
    """
    (b, c), d = right, len(right[0])
    no_x, no_c = jnp.zeros_like(b), jnp.zeros_like(c)
    A = jax.vmap(lambda row: jacobian((no_x, row))[0])(jnp.eye(len(c), dtype=c.dtype))
    inverse = pseudoinverse(A)

    def along(v: jax.Array) -> jax.Array:
        return v - inverse @ (A @ v)

    def curve(v: jax.Array) -> jax.Array:
        return jacobian((v, no_c))[0]

    def reduced(v: jax.Array) -> jax.Array:
        return along(curve(along(v)))

    x = inverse @ c
    rest = along(b - curve(x))
    if d > DENSE:
        x += along(solve_convex(reduced, rest, ()))
    else:
        values, V = _balanced(reduced, b, units_of=curve)
        x += along(V @ ratio(rest @ V, jnp.where(_is_flat(values), 0, values)))
    return x, (b - curve(x)) @ inverse


def pseudoinverse(A: jax.Array) -> jax.Array:
    """That of a matrix whose rows are in different units."""
    if not len(A):
        return A.T
    lengths = jnp.linalg.norm(A, axis=1)
    unit = jnp.nan_to_num(ratio(A, lengths[:, None]), posinf=0, neginf=0)
    return ratio(jnp.linalg.pinv(unit, rtol=jnp.finfo(A.dtype).eps ** 0.6), lengths[None, :])


def irregular(like: jax.Array) -> jax.Array:
    """Entries between -1 and 1 that are unlikely to share any structure with a problem."""
    return jnp.sin(jnp.arange(1, like.size + 1, dtype=like.dtype) ** 1.5)


def _balanced(hessian: Product, like: jax.Array, units_of: Any = None) -> tuple[Any, jax.Array]:
    """The eigenvalues of a Hessian scaled to a unit diagonal, and their directions unscaled."""

    def formed(product: Product) -> jax.Array:
        H = jax.lax.map(product, jnp.eye(like.size, dtype=like.dtype), batch_size=_divisor(like))
        return jnp.nan_to_num(H, posinf=0, neginf=0)

    H = formed(hessian)
    sizes = abs(H if units_of is None else formed(units_of))
    # A zero on the diagonal takes its unit from the rest of its row.
    rest = jnp.max(sizes * ratio(sizes, sizes.diagonal()[None, :]), axis=1)
    diagonal = jnp.where(sizes.diagonal() > 1e-8 * rest, sizes.diagonal(), rest)
    diagonal = jnp.where(diagonal > 0, diagonal, sizes.max() + (sizes.max() == 0))
    scale = jax.lax.rsqrt(diagonal)
    values, V = jnp.linalg.eigh(scale[:, None] * H * scale[None, :])
    return values, scale[:, None] * V


def _divisor(like: jax.Array) -> int:
    """How many columns to form at once: a bounded number that leaves no remainder to compile."""
    return max(size for size in range(1, 65) if like.size % size == 0)


def _is_flat(values: jax.Array) -> jax.Array:
    return abs(values) <= 64 * jnp.finfo(values.dtype).eps * jnp.maximum(abs(values).max(), 1)


@pytree
class _Negated:
    product: Any

    def __matmul__(self, V: jax.Array) -> jax.Array:
        return -jax.vmap(self.product, 1, 1)(V)
