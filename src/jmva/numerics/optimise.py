"""Minimising with Optax."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.scipy.linalg import cho_solve
from jax.scipy.sparse.linalg import cg

from jmva.core.arrays import arbitrary, ratio
from jmva.numerics.whiten import rounding

ValueAndGrad = Callable[[jax.Array], tuple[jax.Array, jax.Array]]


class Position(NamedTuple):
    """A point, with the objective's value and gradient there."""

    x: jax.Array
    value: jax.Array
    grad: jax.Array


class Descent(NamedTuple):
    """Where an optimiser stopped, in what state, and after how many steps."""

    end: Position
    state: Any
    steps: jax.Array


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


def scale_by_safe_lbfgs(
    reach: float | None = None, memory: int = 10
) -> optax.GradientTransformation:
    """L-BFGS for a function that is not convex. At negative curvature it forgets what it knew.

    Args:
        reach: The largest entry of a step that is taken without knowing the curvature. By
            default that step is the gradient.
        memory: How many steps it learns the curvature from.
    """
    lbfgs = optax.scale_by_lbfgs(memory)

    def update(grad: jax.Array, state: Any, x: jax.Array) -> tuple[jax.Array, Any]:
        curved = (state.count > 0) & (jnp.vdot(grad - state.updates, x - state.params) > 0)
        step, state = lbfgs.update(grad, optax.tree.where(curved, state, lbfgs.init(x)), x)
        blind = grad if reach is None else reach * ratio(grad, abs(grad).max())
        return jnp.where(curved, step, blind), state

    return optax.GradientTransformation(lbfgs.init, update)  # type: ignore[arg-type]


def with_line_search(scaling: optax.GradientTransformation, dtype: Any, size: Any = 1.0) -> Any:
    """An optimiser that shortens a step until it goes downhill. Its state starts with `scaling`'s.

    Args:
        scaling: Turns a gradient into a step that is about the right length.
        dtype: The working dtype.
        size: The size of the terms that make up the objective.
    """
    # Close to the minimum a good step gains less than the value's rounding, hence the slack.
    slack = 64 * float(jnp.finfo(dtype).eps)

    def search(value: Any) -> Any:
        return optax.scale_by_backtracking_linesearch(
            30,
            decrease_factor=0.4,
            increase_factor=1e30,
            atol=slack * (size + abs(value)),
            store_grad=True,
        )

    def update(*arguments: Any, value: jax.Array, **extra: Any) -> Any:
        return search(value).update(*arguments, value=value, **extra)

    backtracking = optax.GradientTransformationExtraArgs(search(0).init, update)  # type: ignore[arg-type]
    return optax.chain(scaling, optax.scale(-1.0), backtracking)


def descend(
    evaluate: ValueAndGrad,
    start: Position,
    optimizer: optax.GradientTransformation,
    unfinished: Callable[[Position, Any], jax.Array],
    max_steps: Any,
    patience: int | None = None,
) -> Descent:
    """Take the steps of any Optax optimiser.

    Args:
        evaluate: The value and the gradient, which are cheaper together than apart.
        start: Where to begin.
        optimizer: If it stores the value and gradient at its step, they are not computed again.
        unfinished: Whether to go on, given the position and the optimiser's state.
        max_steps: When to give up.
        patience: Give up sooner, after this many steps with no new low in value or gradient, and
            go back to the last such low.
    """
    # Optax pulls back a Python 1.0, so the value must have the default dtype even if x has not.
    objective = jax.custom_jvp(lambda x: evaluate(x)[0].astype(float))

    @objective.defjvp
    def slope(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
        value, grad = evaluate(*primals)
        return value.astype(float), jnp.vdot(grad, *tangents).astype(float)

    def heights(here: Position) -> jax.Array:
        return jnp.stack([here.value, jnp.vdot(here.grad, here.grad)])

    def go_on(carry: Any) -> jax.Array:
        now, best, _ = carry
        hopeful = patience is None or now.steps - best.steps < patience
        return unfinished(now.end, now.state) & (now.steps < max_steps) & hopeful

    def step(carry: Any) -> Any:
        ((x, value, grad), state, steps), best, lows = carry
        move, state = update(grad, state, x, value=value, grad=grad, value_fn=objective)
        x = (x + move).astype(x.dtype)
        stored = optax.tree.get(state, "value"), optax.tree.get(state, "grad")
        value, grad = evaluate(x) if any(part is None for part in stored) else stored
        now = Descent(Position(x, value.astype(x.dtype), grad), state, steps + 1)
        lower = heights(now.end) < lows
        best = optax.tree.where(lower.any(), now._replace(state=None), best)
        return now, best, jnp.where(lower, heights(now.end), lows)

    update = optax.with_extra_args_support(optimizer).update
    begun = Descent(start, optimizer.init(start.x), jnp.int32(0))
    now, best, _ = lax.while_loop(go_on, step, (begun, begun._replace(state=None), heights(start)))
    return now if patience is None else now._replace(end=best.end)


def solve_convex(hessian: Callable[[jax.Array], jax.Array], b: jax.Array, _: Any) -> jax.Array:
    """Solve with a well-scaled, positive definite Hessian that is known only by its products."""
    size = abs(b).max()
    unit = b / jnp.where(size == 0, 1, size)
    return cg(hessian, unit, tol=rounding(b.dtype), maxiter=4 * b.size + 100)[0] * size


def least_curvature(solve: Callable[[jax.Array], jax.Array], like: jax.Array) -> jax.Array:
    """Estimate the least eigenvalue of a Hessian: closely if it is tiny, from above if not."""
    probe = arbitrary(like.shape, like.dtype)
    z = solve(probe)
    return jnp.nan_to_num(jnp.vdot(probe, z) / jnp.vdot(z, z))
