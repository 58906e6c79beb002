"""Refitting a classifier on each fold: compiled once for all of them, or else one at a time."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from narwhals.stable.v2.dependencies import is_into_dataframe

from jmva.core.arrays import Array, Data, is_traced, namespace, pytree, static
from jmva.core.errors import FitError, ShapeDependsOnData, warn
from jmva.core.labels import Labels
from jmva.core.precision import Precision
from jmva.core.progress import progress
from jmva.core.sample import Sample
from jmva.core.staging import Staged
from jmva.core.status import Status
from jmva.core.tables import take_rows
from jmva.workflow import steps as calling
from jmva.workflow.assess import Outcome, assess, stage_assess
from jmva.workflow.folds import Folds
from jmva.workflow.pipeline import Pipeline
from jmva.workflow.runner import cautions, run_jobs


@dataclasses.dataclass(frozen=True)
class Refit:
    """A model and the data whose folds it is fitted to.

    A fit receives only its training rows. Masking the others by weight would leak them to any
    step that ignores weights.
    """

    model: Pipeline
    X: Data
    y: Data
    sample: Sample
    labels: Labels
    folds: Folds
    costs: Array | None

    def run(self) -> Outcome:
        """The outcome of every fold, stacked along a leading axis."""
        if self._weighted:
            try:
                precision, staged = self._staged()
            except Exception as error:
                # A user's function may be NumPy's or scikit-learn's. If it is merely wrong, it
                # fails again below, with plainer arguments.
                if self._own and not isinstance(error, ShapeDependsOnData):
                    raise
            else:
                outcome = self._compiled(precision, staged)
                if not is_traced(outcome):
                    self._explain(outcome)
                return outcome
        return self._one_at_a_time()

    @property
    def _own(self) -> bool:
        return all(map(calling.is_builtin, self.model.steps))

    @property
    def _weighted(self) -> bool:
        return all(map(calling.takes_weights, self.model.steps))

    @property
    def _lengths(self) -> tuple[int, int]:
        """The most training rows and the most test rows in any fold."""
        return len(self.labels) - int(self.folds.sizes.min()), int(self.folds.sizes.max())

    def _staged(self) -> tuple[Precision, Staged]:
        sample, shapes = self.sample, (*self._lengths, self.sample.shape[1])
        stage = functools.partial(stage_assess, self.model, self.costs, sample.names, shapes)
        precision = Precision.of(sample.table.values, self.labels, self.folds, sample.weights)
        staged = stage(precision)
        if precision.on_host and is_traced(staged):  # the model hides a tracer
            precision = Precision.of((), staged)
            staged = stage(precision)
        return precision, staged

    def _compiled(self, precision: Precision, staged: Staged) -> Outcome:
        (n, p), sizes = self.sample.shape, self.folds.sizes
        values, rounding = precision.split(self.sample.table)
        weights = np.ones(n) if self.sample.weights is None else self.sample.weights
        data = values.astype(precision.dtype), self.labels.indices, weights, rounding
        with precision.scope():
            data, folds = jax.device_put(precision.cast((data, self.folds.labels)))

        program = _Folds(
            staged=staged, data=data, labels=folds, count=sizes.shape[1], lengths=self._lengths
        )
        return run_jobs(program, sizes.size, precision, n * p, "fold")

    def _one_at_a_time(self) -> Outcome:
        if is_traced(self.folds):
            raise FitError(
                "This model cannot be compiled, so its folds cannot come from a traced y or key. "
                "Close over them, or give fold labels."
            )
        (_, longest), jobs = self._lengths, range(self.folds.sizes.size)
        outcomes = []
        warned: dict[str, list[int]] = {}
        for job in progress(jobs, "fold"):
            outcome, messages = self._alone(job)
            if not is_traced(outcome) and np.isnan(outcome.log_proba).any():
                raise FitError(f"{self._where([job])}: the fit failed; its probabilities are NaN.")
            for message in messages:
                warned.setdefault(message, []).append(job)
            rows = np.resize(np.arange(len(outcome.calls)), longest)
            outcomes.append(Outcome(outcome.calls[rows], outcome.log_proba[rows], outcome.reports))
        for message, affected in warned.items():
            warn(f"{self._where(affected)}: {message}")
        return jax.tree.map(lambda *part: namespace(*part).stack(part), *outcomes)

    def _explain(self, outcome: Outcome) -> None:
        """Repeat the first troubled fold as an ordinary call, which knows every step's names."""
        failed = np.asarray(outcome.report.failed) | np.isnan(outcome.log_proba).any(axis=(1, 2))
        affected = np.flatnonzero(failed if failed.any() else outcome.report.code).tolist()
        if not affected:
            return
        _, messages = self._alone(affected[0], affected)
        status = Status(int(outcome.report.code[affected[0]]))
        if failed.any():
            cause = f"its status is {status.name}" if status else "its probabilities are NaN"
            raise FitError(f"{self._where(affected)}: the fit failed; {cause}.")
        for message in messages or [f"the fit has status {status.name}."]:
            warn(f"{self._where(affected)}: {message}")

    def _alone(self, job: int, affected: list[int] | None = None) -> tuple[Outcome, list[str]]:
        """Fit one fold as the caller would have, and collect its warnings."""
        repeat, fold = divmod(job, self.folds.sizes.shape[1])
        held = np.asarray(self.folds.labels[repeat]) == fold
        train, test = np.flatnonzero(~held), np.flatnonzero(held)
        X = self.X if is_into_dataframe(self.X) else self.sample.table.values
        y: Data = self.labels[train]
        if not self._own and not is_traced(
            y
        ):  # a plain array would lose the order of a categorical
            y = np.asarray(y) if y.classes.order is None else take_rows(self.y, train)
        weights = self.sample.weights
        if weights is None and self._weighted:
            weights = np.ones(len(held))
        with cautions() as messages:
            try:
                outcome = assess(
                    self.model,
                    self.labels.classes,
                    self.costs,
                    take_rows(X, train),
                    y,
                    None if weights is None else weights[train],
                    take_rows(X, test),
                )
            except FitError as error:
                raise type(error)(f"{self._where(affected or [job])}: {error}") from None
        return outcome, messages

    def _where(self, jobs: list[int]) -> str:
        repeats, count = self.folds.sizes.shape
        repeat, fold = divmod(jobs[0], count)
        first = f"fold {fold}" + f" of repeat {repeat}" * (repeats > 1)
        return (
            f"In {first}"
            if len(jobs) == 1
            else f"In {len(jobs)} of {repeats * count} folds, first in {first}"
        )


@pytree
class _Folds:
    """Job j is fold j % count of repeat j // count."""

    staged: Staged
    data: Any
    labels: Array
    count: int = static()
    lengths: tuple[int, int] = static()

    def __call__(self, jobs: Any) -> Outcome:
        return lax.map(self._fold, jobs)

    def _fold(self, job: jax.Array) -> Outcome:
        values, y, weights, rounding = self.data
        held, rows = self.labels[job // self.count] == job % self.count, jnp.arange(len(y))
        before = jnp.cumsum(held)
        kept = len(y) - before[-1]
        order = rows.at[jnp.where(held, kept + before - 1, rows - before)].set(rows)
        # Each part is filled up with copies of its own rows.
        slots, spare = map(jnp.arange, self.lengths)
        train, test = order[slots % kept], order[kept + spare % before[-1]]
        real = weights[train] * (slots < kept)
        return self.staged(values[train], y[train], real, values[test], rounding)
