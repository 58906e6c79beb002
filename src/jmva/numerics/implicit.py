"""Derivatives of a solution from the condition that it satisfies, not the loop that found it."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax import lax
from jax.flatten_util import ravel_pytree


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def at_root(
    condition: Callable[[Any, Any], Any], solve: Callable[..., Any], x: Any, problem: Any, hint: Any
) -> Any:
    """Return `x`, differentiable to any order as the root of `condition(x, problem)`.

    Args:
        condition: A gradient in `x`, so that its Jacobian J is symmetric.
        solve: `solve(J, b, hint)` solves `J(v) = b`. It is never differentiated.
        x: The root.
        problem: All that the root depends on.
        hint: What the solver learned that helps `solve`.
    """
    return x


@at_root.defjvp
def _(condition: Any, solve: Any, primals: Any, tangents: Any) -> tuple[Any, Any]:
    _, problem, hint = primals
    x = at_root(condition, solve, *primals)
    # This rule is traced after the boundary's own scope has closed.
    with jax.default_matmul_precision("highest"):
        _, push = jax.jvp(lambda problem: condition(x, problem), (problem,), (tangents[1],))

        # One vector, because JAX 0.10 cannot transpose a solve whose right side is partly constant.
        push, unflatten = ravel_pytree(push)

        def jacobian(v: jax.Array) -> jax.Array:
            return ravel_pytree(jax.jvp(lambda x: condition(x, problem), (x,), (unflatten(v),))[1])[
                0
            ]

        def invert(J: Any, b: jax.Array) -> jax.Array:
            def shaped(v: Any) -> Any:
                return unflatten(J(ravel_pytree(v)[0]))

            return ravel_pytree(solve(shaped, unflatten(b), lax.stop_gradient(hint)))[0]

        return x, unflatten(-lax.custom_linear_solve(jacobian, push, invert, symmetric=True))
