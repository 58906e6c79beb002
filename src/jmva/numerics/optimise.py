"""Minimising with Optax."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.scipy.linalg import cho_solve
from jax.scipy.sparse.linalg import cg

from jmva.numerics.whiten import rounding

ValueAndGrad = Callable[[jax.Array], tuple[jax.Array, jax.Array]]


class Position(NamedTuple):
    """A point, with the objective's value and gradient there."""

    x: jax.Array
    value: jax.Array
    grad: jax.Array


class NewtonState(NamedTuple):
    """The Cholesky factor of the last Hessian H, and the decrement g'H⁻¹g at that point."""

    factor: jax.Array
    decrement: jax.Array


def scale_by_newton(hessian: Callable[[jax.Array], jax.Array]) -> optax.GradientTransformation:
    """Turn the gradient of a convex function into Newton's direction."""

    def init(x: jax.Array) -> NewtonState:
        return NewtonState(jnp.eye(x.size, dtype=x.dtype), jnp.full((), jnp.inf, x.dtype))

    def update(grad: jax.Array, _: NewtonState, x: jax.Array) -> tuple[jax.Array, NewtonState]:
        H = hessian(x)
        ridge = (
            8
            * jnp.finfo(x.dtype).eps
            * jnp.diag(jnp.maximum(H.diagonal(), jnp.minimum(H.max(), 1)))
        )
        factor = jnp.linalg.cholesky(H + ridge)
        # Without a factor there is no step, and the descent ends.
        direction = jnp.nan_to_num(cho_solve((factor, True), grad.ravel())).reshape(x.shape)
        return direction, NewtonState(factor, jnp.vdot(direction, grad))

    return optax.GradientTransformation(init, update)  # type: ignore[arg-type]


def descend(
    evaluate: ValueAndGrad,
    start: Position,
    scaling: optax.GradientTransformation,
    unfinished: Callable[[Position, Any], jax.Array],
    max_steps: int,
) -> tuple[Position, Any]:
    """Go downhill with a line search, and return the end with the state of `scaling`.

    Args:
        evaluate: The value and the gradient, which are cheaper together than apart.
        start: Where to begin.
        scaling: Turns a gradient into a step that is about the right length.
        unfinished: Whether to go on, given the position and the state of `scaling`.
        max_steps: When to give up.
    """
    # Optax pulls back a Python 1.0, so the value must have the default dtype even if x has not.
    objective = jax.custom_jvp(lambda x: evaluate(x)[0].astype(float))

    @objective.defjvp
    def slope(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
        value, grad = evaluate(*primals)
        return value.astype(float), jnp.vdot(grad, *tangents).astype(float)

    # Close to the minimum a good step gains less than the value's rounding, hence the slack.
    slack = 64 * float(jnp.finfo(start.x.dtype).eps)
    search = optax.scale_by_backtracking_linesearch(
        30, decrease_factor=0.4, increase_factor=1e30, rtol=slack, atol=slack, store_grad=True
    )
    optimizer = optax.chain(scaling, optax.scale(-1.0), search)

    def go_on(carry: Any) -> jax.Array:
        here, state, steps = carry
        return unfinished(here, state[0]) & (steps < max_steps)

    def step(carry: Any) -> Any:
        (x, value, grad), state, steps = carry
        move, state = optimizer.update(grad, state, x, value=value, grad=grad, value_fn=objective)
        return Position(x + move, state[-1].value, state[-1].grad), state, steps + 1

    end, state, _ = lax.while_loop(go_on, step, (start, optimizer.init(start.x), 0))
    return end, state[0]


def solve_convex(hessian: Callable[[jax.Array], jax.Array], b: jax.Array, _: Any) -> jax.Array:
    """Solve with a well-scaled, positive definite Hessian that is known only by its products."""
    size = abs(b).max()
    unit = b / jnp.where(size == 0, 1, size)
    return cg(hessian, unit, tol=rounding(b.dtype), maxiter=4 * b.size + 100)[0] * size


def least_curvature(solve: Callable[[jax.Array], jax.Array], like: jax.Array) -> jax.Array:
    """Estimate the least eigenvalue of a Hessian: closely if it is tiny, from above if not."""
    probe = jax.random.normal(jax.random.key(0), like.shape, jnp.float32).astype(like.dtype)
    z = solve(probe)
    return jnp.nan_to_num(jnp.vdot(probe, z) / jnp.vdot(z, z))
