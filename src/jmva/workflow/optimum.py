"""Minimising and maximising a function of any pytree, subject to equality constraints."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from narwhals.stable.v2.dependencies import is_into_dataframe, is_into_series

from jmva.core import options
from jmva.core.arrays import Array, Data, is_traced, pytree, spoil, static
from jmva.core.errors import FitError
from jmva.core.precision import Precision
from jmva.core.programs import compiled
from jmva.core.result import Result
from jmva.core.staging import Staged, optimizer_closure, stage_in
from jmva.core.status import Status
from jmva.core.summary import plural
from jmva.core.tables import read_numbers, read_table
from jmva.core.watch import observe
from jmva.numerics import constrained
from jmva.workflow.figures import table_of


@pytree
class Optimum(Result):
    """A local optimum.

    Attributes:
        x: Shaped like `x0`.
        value: The objective there.
        multipliers: Shaped like the value of `equal`, with L = objective - multipliers · equal.
            Each is the rate at which `value` would rise if its constraint were raised from 0.
        n_steps: How many steps the optimiser took.
    """

    x: Any
    value: Array
    multipliers: Any
    n_steps: Array
    maximum: bool = static()

    def _wording(self) -> dict[Status, str]:
        return {
            Status.BAD_OPTION: "The objective, the constraints or their gradients are not finite "
            "at x0. Start elsewhere, and check args for missing values.",
            Status.NOT_CONVERGED: "The search stopped short of an optimum, so x is approximate. "
            "Smooth any kink in the objective, start elsewhere, or raise max_steps.",
        }

    def _shape(self) -> dict[str, Any]:
        known = not is_traced(self) and not np.ndim(self.value)
        return {"value": f"{self.value:.10g}"} if known else {}

    def _summary(self) -> list[str]:
        count = sum(leaf.size for leaf in jax.tree.leaves(self.multipliers))
        subject = f" subject to {plural(count, 'constraint')}" * bool(count)
        kind = "Maximum" if self.maximum else "Minimum"
        return [
            f"{kind}{subject}: {self.value:.10g}, after {plural(self.n_steps, 'step')}",
            table_of("Solution", "x", {"value": self.x}),
            *([table_of("Multipliers", "λ", {"value": self.multipliers})] if count else []),
        ]


def minimize(
    objective: Callable[..., Any],
    x0: Any,
    *,
    equal: Callable[..., Any] | None = None,
    args: Any = (),
    optimizer: Any = None,
    max_steps: int = 10_000,
) -> Optimum:
    """Find a local minimum of `objective(x, *args)` subject to `equal(x, *args) == 0`.

    Autodiff supplies the Lagrangian's derivatives, and the search runs on to rounding. It does not
    stop at a saddle or a maximum, even one that it starts at. The result is differentiable to any
    order, through the KKT conditions, in `args` and in whatever the functions close over.

    Args:
        objective: A smooth JAX function that returns one number.
        x0: The start: any pytree, feasible or not. A list of numbers is one array.
        equal: A JAX function that returns any pytree. Constraints may repeat each other.
        args: More arguments for both. Frames and lists of numbers arrive as JAX arrays, and new
            values do not compile again.
        optimizer: Any Optax optimiser. By default, Newton steps for up to 300 unknowns and L-BFGS
            for more, with a line search.
        max_steps: When to give up.

    Example:
        >>> best = jmva.minimize(lambda x: x @ x, [0, 0], equal=lambda x: x.sum() - 1)
        >>> best.x.round(12).tolist(), float(best.multipliers.round(12))
        ([0.5, 0.5], 1.0)
    """
    return _optimise(objective, x0, equal, args, optimizer, max_steps, maximum=False)


def maximize(
    objective: Callable[..., Any],
    x0: Any,
    *,
    equal: Callable[..., Any] | None = None,
    args: Any = (),
    optimizer: Any = None,
    max_steps: int = 10_000,
) -> Optimum:
    """Find a local maximum. The arguments and the derivatives are those of `minimize`.

    Example:
        >>> S = jmva.moments(jmva.datasets.iris()[0]).covariance
        >>> first = jmva.maximize(lambda w: w @ S @ w, [1, 1, 1, 1], equal=lambda w: w @ w - 1)
        >>> float(first.multipliers.round(6))  # the largest eigenvalue
        4.228242
    """
    return _optimise(objective, x0, equal, args, optimizer, max_steps, maximum=True)


def _optimise(
    objective: Any, x0: Any, equal: Any, args: Any, optimizer: Any, max_steps: int, maximum: bool
) -> Optimum:
    for name, function in (("objective", objective), ("equal", equal or objective)):
        if not callable(function):
            raise FitError(f"{name} must be a function of x, not {function!r:.60}.")
    x0 = jax.tree.map(lambda leaf: _as_array(leaf, "x0") * 1.0, x0, is_leaf=_is_numbers)
    if not sum(leaf.size for leaf in jax.tree.leaves(x0)):
        raise FitError("x0 holds no numbers. Give a start for each unknown.")
    leaves, structure = jax.tree.flatten(args if isinstance(args, tuple) else (args,), _is_numbers)
    # Whole numbers, text and functions stay as they are, since they may fix a shape or pick code.
    arrays = {j: _as_array(leaf, "args") for j, leaf in enumerate(leaves) if _is_data(leaf)}

    def both(x: Any, arrays: dict[int, Array]) -> tuple[jax.Array, Any]:
        args = jax.tree.unflatten(structure, [arrays.get(j, x) for j, x in enumerate(leaves)])
        value, dtype = objective(x, *args), jax.tree.leaves(x)[0].dtype
        if not isinstance(value, jax.Array | np.ndarray | float) or np.size(value) != 1:
            shown = f"shape {value.shape}" if hasattr(value, "shape") else f"{value!r:.60}"
            raise FitError(f"objective must return one number, not {shown}. Sum its terms.")
        constraints = np.zeros(0) if equal is None else equal(x, *args)
        if any(jnp.result_type(leaf).kind == "b" for leaf in jax.tree.leaves(constraints)):
            raise FitError("equal must return what is to be 0: write a - b, not a == b.")
        return jax.tree.map(
            lambda part: jnp.asarray(part, dtype),
            (jnp.reshape(value, ()), constraints),
            is_leaf=_is_scalars,
        )

    closure = optimizer_closure(optimizer, (sum(leaf.size for leaf in jax.tree.leaves(x0)),))
    try:
        precision, staged = stage_in(Precision.of((x0, arrays), closure), both, x0, arrays)
    except jax.errors.JAXTypeError as error:
        raise FitError("objective and equal must be written with jax.numpy.") from error
    limit = np.int32(options.integer("max_steps", max_steps))
    with precision.scope():
        data = precision.cast((x0, arrays))
        solve = compiled(_solve, precision, staged.footprint, static=(4, 5, 6))
        result = solve(staged, *data, limit, maximum, optimizer, closure and closure.fingerprint)
    result = observe(precision.deliver(result))
    return result if is_traced(result) else result.check()


@pytree
class _Problem:
    """The caller's functions of one flat vector, with the objective signed to be minimised."""

    staged: Staged
    arrays: Any
    like: Any
    sign: int = static()

    def __call__(self, flat: jax.Array) -> tuple[jax.Array, jax.Array]:
        value, constraints = self.staged(ravel_pytree(self.like)[1](flat), self.arrays)
        return self.sign * value, ravel_pytree(constraints)[0].astype(flat.dtype)


def _solve(
    staged: Staged, x0: Any, arrays: Any, limit: Any, maximum: bool, optimizer: Any, _: Any
) -> Optimum:
    sign, (start, unflatten) = -1 if maximum else 1, ravel_pytree(x0)
    problem = _Problem(staged=staged, arrays=arrays, like=jax.lax.stop_gradient(x0), sign=sign)
    with jax.default_matmul_precision("highest"):
        x, multipliers, steps, flags = constrained.minimise(problem, start, optimizer, limit)
    value, constraints = staged(unflatten(x), arrays)
    result = Optimum(
        x=unflatten(x),
        value=value,
        multipliers=ravel_pytree(constraints)[1](sign * multipliers),
        n_steps=steps,
        maximum=maximum,
        report=flags.report(),
    )
    return spoil(result, result.report.failed)


def _is_numbers(node: Any) -> bool:
    """Whether this is a list of numbers, or of such lists, and so stands for one array."""
    return (
        isinstance(node, list)
        and all(np.isscalar(x) or _is_numbers(x) for x in node)
        and bool(node)
        and not isinstance(node[0], str)
    )


def _is_scalars(node: Any) -> bool:
    return isinstance(node, list) and all(getattr(x, "shape", None) == () for x in node)


def _is_data(leaf: Any) -> bool:
    if isinstance(leaf, np.ndarray | np.generic):
        if leaf.dtype == object:
            return _is_numbers(leaf.tolist())
        return leaf.dtype.kind in "fiub" and (leaf.ndim > 0 or leaf.dtype.kind == "f")
    if is_into_series(leaf):
        return np.asarray(leaf).dtype.kind in "fiub"
    return isinstance(leaf, float | list | jax.Array) or is_into_dataframe(leaf)


def _as_array(leaf: Data, name: str) -> Array:
    return read_table(leaf, name).values if is_into_dataframe(leaf) else read_numbers(leaf, name)
