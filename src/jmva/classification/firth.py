"""Firth's penalised likelihood, which has a maximum even if the classes are separated."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import lax

from jmva.classification.likelihood import Likelihood
from jmva.classification.maximum import CHEAP_HESSIAN, Attempt, coordinates
from jmva.core.arrays import pytree
from jmva.numerics.optimise import Position, ValueAndGrad, descend, with_line_search
from jmva.numerics.whiten import Whitener, whiten

_STEPS = 12  # of L-BFGS, after which its coordinates are renewed
_ROUNDS = 60


@pytree
class Jeffreys(Likelihood):
    """The likelihood times the root of the determinant of the Fisher information."""

    def information(self, theta: jax.Array) -> Whitener:
        """The factored Hessian of the misfit, with the identity for classes that have no weight."""
        absent = jnp.repeat(~self.present, theta.shape[1]).astype(theta.dtype)
        return whiten(self.hessian(theta) + jnp.diag(absent), jnp.zeros_like(absent))

    def value_and_grad(self, theta: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The gradient of log |H| is that of tr(H⁻¹H) with the inverse held, a block at a time."""
        A, log_det, _, _ = self.information(theta)
        inverse = A.T @ A

        def trace(theta: jax.Array, block: Any) -> jax.Array:
            return jnp.vdot(inverse, self.curvature(theta, block)) / self.total

        slope = self.sum_curvatures(lambda block: jax.grad(trace)(theta, block))
        value, grad = Likelihood.value_and_grad(self, theta)
        return value - log_det / (2 * self.total), grad - slope / (2 * self.total)


def maximise_jeffreys(model: Likelihood, start: jax.Array) -> Attempt:
    """Climb by L-BFGS, in coordinates that whiten the information as it changes.

    Fisher scoring would be simpler, but overshoots for ever on small separated samples, where the
    penalty is as curved as the likelihood.
    """
    origin, whitener, redundant = coordinates(model.rows, jnp.zeros_like(model.alpha))
    model = dataclasses.replace(model, rows=model.rows - origin, whitener=whitener)
    assert isinstance(model, Jeffreys)
    eps = float(jnp.finfo(start.dtype).eps)
    tolerance = max(1e-11, 25 * eps) * start.size**0.5

    def unfinished(here: Position, _: Any = None) -> jax.Array:
        return jnp.linalg.norm(here.grad) > tolerance

    def climb(state: tuple[Position, Any]) -> tuple[Position, Any]:
        (theta, _, _), rounds = state
        A = model.information(theta).matrix

        def place(x: jax.Array) -> jax.Array:
            return theta + (x @ A).reshape(theta.shape)

        def evaluate(x: jax.Array) -> tuple[jax.Array, jax.Array]:
            value, grad = model.value_and_grad(place(x))
            return value, A @ grad.ravel()

        zero = jnp.zeros(theta.size, theta.dtype)
        end = _lbfgs(evaluate, zero, unfinished, scale_init_precond=False)
        return end._replace(x=place(end.x)), rounds + 1

    def go_on(state: tuple[Position, Any]) -> jax.Array:
        return unfinished(state[0]) & (state[1] < _ROUNDS) & ((state[1] == 0) | ~redundant.any())

    if model.rows.shape[0] * start.size**2 > CHEAP_HESSIAN:
        # With many rows the penalty matters little, and steps without it need no Hessian.
        start = _lbfgs(functools.partial(Likelihood.value_and_grad, model), start, unfinished).x
    first = Position(start, start[0, 0], jnp.ones(start.size, start.dtype))
    end, _ = lax.while_loop(go_on, climb, (first, 0))
    converged = jnp.linalg.norm(end.grad) <= max(1e-8, 10 * tolerance)
    return Attempt(origin, whitener, redundant, end, converged, jnp.asarray(False))


def _lbfgs(evaluate: ValueAndGrad, x: jax.Array, unfinished: Any, **options: Any) -> Position:
    optimizer = with_line_search(optax.scale_by_lbfgs(**options), x.dtype)
    return descend(evaluate, Position(x, *evaluate(x)), optimizer, unfinished, _STEPS).end
