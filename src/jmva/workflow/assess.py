"""One fold: fitting a model to its training rows and classifying the rest."""

import dataclasses
import functools
from collections.abc import Hashable
from typing import Any, NamedTuple

import jax
import numpy as np

from jmva.core.arrays import Array, Data, is_traced, logarithm, namespace
from jmva.core.errors import FitError
from jmva.core.labels import Labels
from jmva.core.names import Classes, Names
from jmva.core.precision import Precision
from jmva.core.rows import Point
from jmva.core.staging import Staged, stage
from jmva.core.status import Report, Status, first_trouble
from jmva.core.tables import Rounding, Table
from jmva.core.watch import watching
from jmva.workflow import steps as calling
from jmva.workflow.pipeline import Pipeline, results_in


class Outcome(NamedTuple):
    """A fold's calls on its held-out rows, which are padded to the size of the largest fold."""

    calls: Any
    log_proba: Any
    reports: list[Report]

    @property
    def report(self) -> Report:
        """For a stack of outcomes, the report of each fold's first troubled step."""
        steps = jax.tree.map(lambda *part: namespace(*part).stack(part), *self.reports)
        return first_trouble(steps)


def assess(
    model: Pipeline,
    classes: Classes,
    costs: Array | None,
    train: Data,
    y: Data,
    weights: Array | None,
    test: Data,
) -> Outcome:
    """Fit the model and classify the test rows, among all the `classes` of the data."""
    with watching() as made:
        fit = model(train, y, weights=weights)
    last = fit.steps[-1]
    if not hasattr(last, "predict_proba"):
        raise FitError(f"{last!r:.80} has no predict_proba. End the model with a classifier.")
    own = getattr(last, "classes", getattr(last, "classes_", None))
    own = classes if own is None else Classes.of(np.asarray(own))
    places = np.array([classes.index(label, "The fit") for label in own.labels])
    costs = None if costs is None else costs[np.ix_(places, places)]
    if hasattr(last, "classify"):
        index, log_proba = fit.classify(test, costs=costs)
    else:
        P = fit.predict_proba(test)
        P = namespace(P).asarray(P)
        index = P.argmax(axis=1) if costs is None else (P @ costs).argmin(axis=1)
        log_proba = logarithm(P)
    if log_proba.shape[1] != len(own):
        raise FitError(
            f"The fit gave {log_proba.shape[1]} probabilities a row for {len(own)} classes. "
            "Give its result a `classes` attribute that labels them."
        )
    if own.labels != classes.labels:
        xp = namespace(index, log_proba)
        columns = [own.labels.index(c) if c in own.labels else -1 for c in classes.labels]
        log_proba = xp.where(np.array([columns]) < 0, -np.inf, log_proba[:, columns])
        index = xp.asarray(places)[index]
    # A step of the caller's may keep jmva's fits to itself.
    hidden = [result for result in made if is_traced(result.report)]
    seen = {id(result.report): result.report for result in results_in(fit) + hidden}
    reports = list(seen.values())
    return Outcome(index, log_proba, reports or [Report.of(Status.OK, False)])


@dataclasses.dataclass(frozen=True)
class _Task:
    """All that the trace of one fold depends on."""

    model: Pipeline = dataclasses.field(compare=False)
    costs: Array | None = dataclasses.field(compare=False)
    recipe: Hashable
    names: Names
    shapes: tuple[int, int, int]
    precision: Precision


def stage_assess(
    model: Pipeline,
    costs: Array | None,
    names: Names,
    shapes: tuple[int, int, int],
    precision: Precision,
) -> Staged:
    """Trace `assess` as a function of (train, y, weights, test, rounding).

    `shapes` has the numbers of training rows, test rows and columns.
    """
    # Tracing takes as long as a small study, and jmva's own steps read no outside variables.
    recipe = calling.recipe(model.steps) if costs is None else None
    trace = _trace if recipe is None else _remembered_trace
    return trace(_Task(model, costs, recipe, names, shapes, precision))


def _trace(task: _Task) -> Staged:
    (n, m, p), classes = task.shapes, task.names.classes
    assert classes is not None

    def fold(train: Any, y: Any, weights: Any, test: Any, rounding: Rounding) -> Outcome:
        if calling.is_builtin(task.model.steps[0]):
            train, test = (Table(part, task.names.columns, rounding) for part in (train, test))
        else:
            train, test = map(rounding.shift.restore, (train, test))
        labels = Labels(indices=y, classes=classes)
        return assess(task.model, classes, task.costs, train, labels, weights, test)

    def like(*shape: int, dtype: Any = task.precision.dtype) -> Any:
        return jax.ShapeDtypeStruct(shape, dtype)

    with task.precision.scope():
        rounding = Rounding(Point(high=like(p), low=like(p)), like())
        return stage(fold, like(n, p), like(n, dtype=np.int32), like(n), like(m, p), rounding)


_remembered_trace = functools.lru_cache(64)(_trace)
