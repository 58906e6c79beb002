"""Choosing continuous options by the gradient of the cross-validated log loss."""

import contextlib
import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from jmva.core import options
from jmva.core.arrays import Array, Data, is_traced, pytree, ratio
from jmva.core.errors import FitError, listing
from jmva.core.precision import Precision
from jmva.core.programs import compiled
from jmva.core.progress import counter, tick
from jmva.core.result import Result
from jmva.core.sample import read_classified
from jmva.core.staging import Staged, optimizer_closure, stage_in
from jmva.core.status import Report, Status
from jmva.core.summary import plural
from jmva.core.tables import read_numbers
from jmva.numerics.optimise import Position, descend, scale_by_safe_lbfgs, with_line_search
from jmva.workflow import steps as calling
from jmva.workflow.figures import table_of
from jmva.workflow.folds import read_folds
from jmva.workflow.pipeline import Pipeline, as_made_by, pipeline
from jmva.workflow.validation import validate

_LEVEL = 1e-5  # the slope, in loss for a factor of e in an option, at which the search ends
_LONGEST_STEP = 2.0  # a factor of about 7; the loss is flat at both ends of most ranges
_FURTHEST = 25.0  # from the start; much further, and an option would round to its bound


@pytree
class Tuning(Result):
    """The options with the least cross-validated log loss, and their fit to all the rows.

    Attributes:
        best_params: A value for each key of `start`.
        best_fit: The fit with those.
        best_score: Their log loss, averaged over the held-out rows.
        history: The log loss at the start and after each step.
    """

    best_params: dict[str, Array]
    best_fit: Any
    best_score: Array
    history: Array

    def _wording(self) -> dict[Status, str]:
        return {Status.NOT_CONVERGED: "The log loss had not levelled off. Raise max_steps."}

    def _shape(self) -> dict[str, Any]:
        return {"options": list(self.best_params)}

    def _summary(self) -> list[str]:
        return [
            f"Tuned in {plural(len(self.history) - 1, 'step')}: the cross-validated log loss went "
            f"from {self.history[0]:.5f} to {self.best_score:.5f}.\nThat is optimistic, since it "
            "was minimised, and more so the more options there are.",
            table_of("Options", "", {"best": self.best_params}),
        ]


def tune(
    fit: calling.FitFunction,
    X: Data,
    y: Data,
    *,
    start: Mapping[str, Any],
    bounds: Mapping[str, tuple[Any, Any]] | None = None,
    folds: Data = 5,
    repeats: int = 1,
    groups: Data = None,
    optimizer: Any = None,
    max_steps: int = 100,
    weights: Data = None,
    n_classes: int | None = None,
    key: Any = 0,
) -> Tuning:
    """Descend the gradient of the cross-validated log loss, through every step of a pipeline.

    The arguments that are not listed here are those of `cross_validate`.

    Args:
        start: A number or an array for each option. In a pipeline, an option goes to the one step
            that accepts it; where several do, write "logistic__alpha".
        bounds: `(low, high)` for any of them, with None for no limit. By default `shrinkage` stays
            between 0 and 1, `priors` stay probabilities, an option that starts positive stays so,
            and any other is free.
        optimizer: Any Optax optimiser, in place of L-BFGS. It sees the logarithm of an option that
            has one bound, and the log odds of one that has two.
        max_steps: When to stop, if the loss has not levelled off.

    Example:
        >>> X, y = jmva.datasets.iris()
        >>> tuned = jmva.tune(jmva.lda, X, y, start={"shrinkage": 0.5})
        >>> bool(tuned.best_params["shrinkage"] < 0.1)
        True
    """
    sample = read_classified(X, y, weights=weights, n_classes=n_classes)
    plan, ranges = read_folds(X, sample, folds, repeats, groups, key), _read_ranges(start, bounds)
    origin = {
        name: span.free(read_numbers(start[name], name) * 1.0) for name, span in ranges.items()
    }

    def settings(free: dict[str, Any]) -> dict[str, Any]:
        return {name: span.bounded(free[name]) for name, span in ranges.items()}

    def model(values: dict[str, Any]) -> Pipeline:
        return pipeline(functools.partial(pipeline(fit), **values))

    def loss(free: dict[str, Any]) -> jax.Array:
        result = validate(model(settings(free)), X, y, sample, plan, None, None)
        rows = result.matrix.sum(axis=(2, 3))
        return jnp.where(rows > 0, result.log_loss * rows, 0).sum() / rows.sum()

    closure = optimizer_closure(optimizer, (sum(x.size for x in origin.values()),))
    precision = Precision.of(
        (sample.table.values, origin), sample.labels, sample.weights, plan, closure
    )
    try:
        precision, staged = stage_in(precision, loss, origin)
    except jax.errors.JAXTypeError as error:
        raise FitError("tune needs steps that JAX can differentiate. Use grid_search.") from error
    steps, traced = options.integer("max_steps", max_steps), is_traced(staged, origin, closure)
    with contextlib.nullcontext() if traced else counter("step") as ticket, precision.scope():
        fingerprint = closure and closure.fingerprint
        search = compiled(_descend, precision, staged.footprint, static=(3, 4, 5))
        found = search(staged, precision.cast(origin), ticket, steps, optimizer, fingerprint)
        best = precision.deliver(settings(found[0]))
        score, history, taken, slopes, last = precision.deliver(found[1:])
    if not traced:
        if not np.isfinite(history[0]):
            validate(model(dict(start)), X, y, sample, plan, None, None)  # which names a failure
            raise FitError(
                "The log loss is infinite at the start, so it has no gradient. Give every class "
                "rows in two folds or more, or for knn use grid_search."
            )
        if flat := [
            name for name, slope in slopes.items() if not slope.any() or np.isnan(slope).any()
        ]:
            raise FitError(f"The log loss has no gradient in {listing(flat)}. Use grid_search.")
        best, history = {name: best[name][()] for name in start}, history[: int(taken) + 1]
    refitted = model(best)(X, y, weights=weights, n_classes=n_classes)
    report = Report.of(Status.BAD_OPTION, score != score)
    result = Tuning(
        best_params=best,
        best_fit=as_made_by(fit, refitted),
        best_score=score,
        history=history,
        report=report | Report.of(Status.NOT_CONVERGED, last > 100 * _LEVEL),
    )
    return result if traced else result.check()


class _Range(NamedTuple):
    """Where an option may lie, with a smooth map from all the real numbers to there."""

    low: float
    high: float
    shares: bool = False

    def free(self, x: Any) -> Any:
        xp = jnp if is_traced(x) else np
        above = xp.log(x - self.low) if self.low > -math.inf else 0
        below = xp.log(self.high - x) if self.high < math.inf else 0
        return xp.asarray(x if self[:2] == (-math.inf, math.inf) else above - below)

    def bounded(self, u: jax.Array) -> jax.Array:
        if self.low > -math.inf and self.high < math.inf:
            x = self.low + (self.high - self.low) * jax.nn.sigmoid(u)
            return x / x.sum() if self.shares else x
        if self.low > -math.inf:
            return self.low + jnp.exp(u)
        return self.high - jnp.exp(-u) if self.high < math.inf else u


def _read_ranges(start: Any, bounds: Any) -> dict[str, _Range]:
    if not isinstance(start, Mapping) or not start:
        raise FitError(
            f'start must give a value for each option, as {{"alpha": 1.0}} does, not {start!r:.60}.'
        )
    if unknown := [name for name in bounds or () if name not in start]:
        raise FitError(f"bounds names {listing(unknown)}, which start does not. Give it a start.")
    ranges = {}
    for name, value in start.items():
        x, option = read_numbers(value, name), name.rpartition("__")[2]
        usual = (0, None) if is_traced(x) or (x > 0).all() else (None, None)
        low, high = (bounds or {}).get(name, options.RANGES.get(option, usual))
        low, high = (
            -math.inf if low is None else float(low),
            math.inf if high is None else float(high),
        )
        if not is_traced(x) and not ((low < x) & (x < high)).all():
            raise FitError(
                f"{name} must start strictly between {low:g} and {high:g}, not at {value}."
            )
        ranges[name] = _Range(low, high, shares=option == "priors")
    return ranges


def _recording(steps: int, ticket: Any) -> optax.GradientTransformationExtraArgs:
    """Leaves the updates as they are, and notes the loss and the slope that each began from."""

    def init(x: jax.Array) -> Any:
        return jnp.zeros(steps + 1, x.dtype), jnp.int32(0), jnp.zeros((), x.dtype)

    def update(step: Any, state: Any, _: Any, *, value: Any, **extra: Any) -> Any:
        tick(ticket, loss=value)
        losses, count, _ = state
        return step, (losses.at[count].set(value), count + 1, abs(step).max())

    return optax.GradientTransformationExtraArgs(init, update)  # type: ignore[arg-type]


def _descend(staged: Staged, origin: Any, ticket: Any, steps: int, optimizer: Any, _: Any) -> Any:
    staged, origin = jax.lax.stop_gradient((staged, origin))
    x0, unflatten = ravel_pytree(origin)

    def within(x: jax.Array) -> Any:
        return unflatten(jnp.clip(x, x0 - _FURTHEST, x0 + _FURTHEST))

    def limited(step: jax.Array, _: Any) -> jax.Array:
        return step * jnp.minimum(1, ratio(_LONGEST_STEP, abs(step).max()))  # type: ignore[arg-type]

    # As a call of its own, the cross-validation is traced and differentiated once.
    evaluate = jax.jit(jax.value_and_grad(lambda x: staged(within(x))))
    scaling = optax.chain(scale_by_safe_lbfgs(reach=1.0), optax.stateless(limited))
    chosen = optax.chain(
        _recording(steps, ticket), optimizer or with_line_search(scaling, x0.dtype)
    )

    def unfinished(here: Position, state: Any) -> jax.Array:
        # A slope that is still growing, however slight, leads off a plateau.
        return jnp.isfinite(here.value) & (abs(here.grad).max() > jnp.minimum(_LEVEL, state[0][2]))

    start = Position(x0, *evaluate(x0))
    end, ((losses, *_), _), taken = descend(
        evaluate, start, chosen, unfinished, steps, patience=steps
    )
    history = jnp.where(jnp.arange(steps + 1) < taken, losses, end.value)
    return within(end.x), end.value, history, taken, unflatten(start.grad), abs(end.grad).max()
