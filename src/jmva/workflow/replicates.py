"""Repeating a caller's function, and keeping count of the replicates that fail."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jmva.core.arrays import Array, is_floating, is_traced, namespace, pytree, spoil
from jmva.core.errors import FitError, warn
from jmva.core.progress import progress
from jmva.core.result import Result
from jmva.core.status import ERRORS, Report, Status
from jmva.core.summary import plural
from jmva.core.watch import watching
from jmva.workflow.figures import as_arrays, is_fit
from jmva.workflow.runner import cautions


@pytree
class Replicated(Result):
    """A result that rests on replicates.

    Attributes:
        failed: For each one, whether a fit in it failed or its value is NaN. It then counts in no
            summary.
    """

    failed: Array

    @property
    def n_failed(self) -> Array:
        return self.failed.sum(axis=-1)

    def _count(self, noun: str) -> str:
        lost = f", of which {self.n_failed:,} failed and are left out" * bool(self.n_failed)
        return plural(len(self.failed), noun) + lost


class Replicates(NamedTuple):
    """Values with a leading axis, and for each replicate the union of its fits' statuses."""

    values: Any
    codes: Any


def watched(function: Callable[..., Any], name: str, earlier: Sequence[Result] = ()) -> Any:
    """The function, made to return its value as arrays together with the status of its fits."""

    def run(*args: Any) -> Replicates:
        with watching(earlier) as fits:
            value = as_arrays(function(*args), name)
        fits += [fit for fit in jax.tree.leaves(value, is_fit) if is_fit(fit)]
        # A concrete fit has raised or warned already.
        codes = [jnp.bitwise_or.reduce(jnp.ravel(f.status)) for f in fits if is_traced(f.status)]
        return Replicates(value, functools.reduce(operator.or_, codes, np.int32(0)))

    return run


def one_at_a_time(
    alone: Callable[[int], Any], count: int, unit: str, mesh: Any = None
) -> Replicates:
    """Run a function that cannot be compiled. A value of another shape is a failure."""
    if mesh is not None:
        warn(
            f"The function cannot be compiled, so each {unit} runs alone and the mesh is not "
            "used. Write it with jax.numpy and jmva."
        )
    outcomes: list[Any] = []
    codes = np.zeros(count, np.int32)
    for i in progress(range(count), unit):
        with cautions() as messages:
            try:
                outcomes.append(alone(i))
            except (FitError, np.linalg.LinAlgError):
                outcomes.append(None)
        codes[i] = Status.NOT_CONVERGED * bool(messages)
    shapes = [[leaf.shape for leaf in jax.tree.leaves(outcome)] for outcome in outcomes]
    good = [i for i, outcome in enumerate(outcomes) if outcome is not None]
    if not good:
        alone(0)
    kinds = [str(shapes[i]) for i in good]
    usual = good[kinds.index(max(dict.fromkeys(kinds), key=kinds.count))]
    like, structure = jax.tree.flatten(outcomes[usual])
    failed = np.array([shape != shapes[usual] for shape in shapes])
    rows = [like if bad else jax.tree.leaves(x) for x, bad in zip(outcomes, failed, strict=True)]
    stacks = [namespace(*column).stack(column) for column in zip(*rows, strict=True)]
    return Replicates(jax.tree.unflatten(structure, stacks), codes | failed * np.int32(ERRORS))


def settle(
    replicates: Replicates, alone: Callable[[int], Any], unit: str, estimate: Any = None
) -> tuple[Any, Array, Report]:
    """Find the failures, make their values NaN, and in an ordinary call say what happened.

    An entry that is NaN in the `estimate` too is no failure.
    """
    values, codes = replicates
    failed = (codes & ERRORS) != 0
    leaves = jax.tree.leaves(values, is_fit)
    expected = [0.0] * len(leaves) if estimate is None else jax.tree.leaves(estimate, is_fit)
    for leaf, whole in zip(leaves, expected, strict=True):
        if not is_fit(leaf) and is_floating(leaf):
            xp = namespace(leaf, whole)
            undefined = xp.isnan(leaf) & ~xp.isnan(xp.broadcast_to(whole, leaf.shape))
            failed = failed | undefined.reshape(len(leaf), -1).any(axis=1)
    if is_traced(failed) or failed.any():
        values = jax.tree.map(lambda x: spoil(x, failed.reshape(-1, *[1] * (x.ndim - 1))), values)
    if not is_traced(failed):
        _announce(np.asarray(failed), np.asarray(codes != 0), alone, unit)
    troubled = Report.of(Status.BAD_REPLICATES, (failed | (codes != 0)).any())
    return values, failed, troubled


def _announce(failed: Any, flagged: Any, alone: Callable[[int], Any], unit: str) -> None:
    """Repeat the first troubled replicate as an ordinary call, which can name the cause."""

    def cause(i: Any, otherwise: str) -> str:
        with cautions() as messages:
            try:
                alone(int(i))
            except Exception as error:
                return f"In {unit} {i}: {error}"
        return f"In {unit} {i}: {messages[0] if messages and not failed[i] else otherwise}"

    total, warned = plural(len(failed), unit), flagged & ~failed
    if failed.any():
        why = cause(failed.argmax(), "the value is NaN, or has another shape.")
        if failed.all():
            raise FitError(f"All {total} failed. {why}")
        warn(f"{failed.sum():,} of {total} failed and are left out, which may bias the rest. {why}")
    if warned.any():
        why = cause(warned.argmax(), "a fit set a warning in its status.")
        warn(f"{warned.sum():,} of {total} gave a warning, and are kept. {why}")
