"""Choosing options by cross-validation."""

import functools
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jmva.core import options
from jmva.core.arrays import Array, Data, is_traced, pytree, static
from jmva.core.errors import FitError, warn
from jmva.core.progress import progress
from jmva.core.result import Result
from jmva.core.sample import read_classified
from jmva.core.status import Report, Status
from jmva.core.summary import number, percent, table
from jmva.workflow import steps as calling
from jmva.workflow.folds import read_folds
from jmva.workflow.metrics import RATES
from jmva.workflow.pipeline import as_made_by, pipeline
from jmva.workflow.validation import spread, validate

METRICS = ("accuracy", "log_loss", "sensitivity", *RATES)


@pytree
class GridSearch(Result):
    """Every candidate's score, and the best candidate fitted to all the rows.

    Attributes:
        best_fit: That fit.
        scores: The mean of the metric over the folds for each of `params`; NaN if a fit failed.
        fold_scores: The metric itself, shape (candidates, repeats, folds).
        best_index: The position of the best candidate, the first if several tie.
    """

    best_fit: Any
    scores: Array
    fold_scores: Array
    best_index: int = static()
    candidates: tuple[tuple[tuple[str, Any], ...], ...] = static()
    metric: str = static()

    @property
    def params(self) -> list[dict[str, Any]]:
        """Every combination of the grid, its last key changing fastest."""
        return [dict(candidate) for candidate in self.candidates]

    @property
    def best_params(self) -> dict[str, Any]:
        return self.params[self.best_index]

    @property
    def best_score(self) -> Array:
        return self.scores[self.best_index]

    def _shape(self) -> dict[str, Any]:
        return {"candidates": len(self.candidates), "best_params": self.best_params}

    def _summary(self) -> list[str]:
        write = number if self.metric == "log_loss" else percent
        cells = [
            [*map(write, spread(scores)), "best" * (j == self.best_index)]
            for j, scores in enumerate(self.fold_scores)
        ]
        title = f"Grid search by {self.metric} over {self.fold_scores[0].size} folds"
        return [
            table(title, cells, map(_describe, self.params), ["mean", "std. dev.", "choice"]),
            f"Best: {_describe(self.best_params)}. Its score is optimistic, since it was chosen.",
        ]


def grid_search(
    fit: calling.FitFunction,
    X: Data,
    y: Data,
    *,
    grid: Mapping[str, Iterable[Any]],
    metric: str = "accuracy",
    folds: Data = 5,
    repeats: int = 1,
    groups: Data = None,
    positive: Any = None,
    costs: Data = None,
    weights: Data = None,
    n_classes: int | None = None,
    key: Any = 0,
) -> GridSearch:
    """Cross-validate every combination of options on the same folds, and refit the best.

    A candidate that fails gets a warning and the score NaN. The arguments that are not listed
    here are those of `cross_validate`.

    Args:
        grid: The values to try for each option. In a pipeline, an option goes to the one step that
            accepts it; where several do, write "logistic__alpha".
        metric: "log_loss", which is minimised; or "accuracy", "precision", "recall",
            "specificity" or "f1", of the `positive` class or else averaged over the classes.
            A class that is there but never called has precision 0.

    Example:
        >>> X, y = jmva.datasets.iris()
        >>> jmva.grid_search(jmva.lda, X, y, grid={"shrinkage": [0.0, 1.0]}).best_params
        {'shrinkage': 0.0}
    """
    metric = options.choice("metric", metric, METRICS)
    sample = read_classified(X, y, weights=weights, n_classes=n_classes)
    plan = read_folds(X, sample, folds, repeats, groups, key)
    params = _combinations(grid)
    models = [pipeline(functools.partial(pipeline(fit), **candidate)) for candidate in params]
    fold_scores, errors = np.full((len(params), *plan.sizes.shape), np.nan), {}
    for j, model in enumerate(progress(models, "candidate")):
        try:
            result = validate(model, X, y, sample, plan, positive, costs)
        except FitError as error:
            errors[j] = error
            continue
        if is_traced(result):
            raise FitError("grid_search picks options in Python, so it cannot be traced.")
        rates = np.asarray(getattr(result, metric))
        if metric == "precision":  # left out, a class that is never called would raise the mean
            rates = np.where(np.isnan(rates), 0 * np.asarray(result.recall), rates)
        rates = rates.reshape(plan.sizes.size, -1)
        fold_scores[j].flat = [spread(classes)[0] for classes in rates]
    if len(errors) == len(params):
        raise errors[0]
    for j, failure in errors.items():
        warn(f"{_describe(params[j])} failed, and has no score. {failure}")
    scores = np.array([spread(candidate)[0] for candidate in fold_scores])
    if np.isnan(scores).all():
        raise FitError(f"{metric} is undefined in every fold. Choose by another metric.")
    merit = np.round(-scores if metric == "log_loss" else scores, 12)
    best = int(np.argmax(merit == np.nanmax(merit)))
    refitted = models[best](X, y, weights=weights, n_classes=n_classes)
    return GridSearch(
        best_fit=as_made_by(fit, refitted),
        scores=scores,
        fold_scores=fold_scores,
        best_index=best,
        candidates=tuple(tuple(candidate.items()) for candidate in params),
        metric=metric,
        report=Report.of(Status.OK, False),
    )


def _combinations(grid: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    usage = 'grid must give a list of values for each option, such as {"n_neighbors": [1, 3, 5]}'
    if not isinstance(grid, Mapping) or not grid:
        raise FitError(f"{usage}, not {grid!r:.80}.")
    axes = []
    for name, values in grid.items():
        listed = [] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)
        if not listed:
            raise FitError(f"{usage}, but has {values!r} for {name!r}.")
        axes.append([x.item() if getattr(x, "shape", None) == () else x for x in listed])
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]


def _describe(params: Mapping[str, Any]) -> str:
    def write(value: Any) -> Any:
        return f"{value:.4g}" if isinstance(value, float) else getattr(value, "__name__", value)

    return ", ".join(f"{name}={write(value)}" for name, value in params.items())
