"""Cross-validation."""

import textwrap
from typing import Any

import numpy as np

from jmva.core import options
from jmva.core.arrays import Array, Data, is_traced, namespace, pytree, ratio, spoil
from jmva.core.errors import listing, warn
from jmva.core.names import Names
from jmva.core.sample import Sample, read_classified
from jmva.core.status import first_trouble
from jmva.core.summary import WIDTH, Grid, each, formatted, percent, plural, table
from jmva.workflow.folds import Folds, read_folds
from jmva.workflow.metrics import RATES, Confusion, totals, weighted
from jmva.workflow.pipeline import pipeline
from jmva.workflow.refit import Outcome, Refit
from jmva.workflow.steps import FitFunction

_LISTED = 4  # classes; the rates of more get a table of their own


@pytree
class CrossValidation(Confusion):
    """Results on held-out rows. `matrix` and every rate have leading axes (repeats, folds).

    Attributes:
        log_loss: The mean of -log P(true class) in each fold.
        probabilities: Shape (repeats, n, K), each from the fit that did not see that row.
        predicted_index: The class index that this fit chose, shape (repeats, n).
        folds: The fold of each row, shape (repeats, n).
    """

    log_loss: Array
    probabilities: Array
    predicted_index: Array
    folds: Array

    def _shape(self) -> dict[str, Any]:
        repeats, folds = self.log_loss.shape[-2:]
        return {"repeats": repeats, "folds": folds} | Confusion._shape(self)

    def _rates(self, of_classes: bool = True) -> dict[str, Any]:
        """Each rate by name, with shape (repeats, folds)."""
        rows: dict[str, Any] = {"accuracy": self.accuracy, "null accuracy": self.null_accuracy}
        for k, label in enumerate(self._rated if of_classes else ()):
            for rate in RATES:
                rows[f"{rate} of {label}"] = np.atleast_3d(getattr(self, rate))[..., k]
        return rows

    def _tables(self) -> list[Grid]:
        columns = self._rates() | {"log loss": self.log_loss}
        cells = np.stack([np.ravel(column) for column in columns.values()], axis=1)
        each_fold = table("Folds", cells, np.ndindex(self.log_loss.shape), columns)
        return [*Confusion._tables(self), each_fold]

    def _summary(self) -> list[str]:
        (repeats, folds), labels = self.log_loss.shape, self._classes.labels
        few = len(self._rated) <= _LISTED
        rows = self._rates(of_classes=few)
        cells = [each(percent, spread(rates)) for rates in rows.values()]
        cells.append(each(formatted, spread(self.log_loss), ".4f"))
        means = [[spread(x)[0] for x in np.atleast_3d(getattr(self, rate)).T] for rate in RATES]
        by_class = table("Mean rates", each(percent, means).T, self._rated, RATES)
        undefined = [name for name, rates in self._rates().items() if np.isnan(rates).any()]
        note = f"Folds in which a rate is undefined are left out of {listing(undefined)}."
        title = f"{folds}-fold cross-validation" + f", {repeats} repeats" * (repeats > 1)
        matrix = self.matrix.sum(axis=1).mean(axis=0)
        return [
            f"{title}: {plural(round(float(matrix.sum()), 6), 'row')}",
            table("Over the folds", cells, [*rows, "log loss"], ["mean", "std. dev."]),
            *[by_class] * (not few),
            *[textwrap.fill(note, WIDTH)] * bool(undefined),
            table(
                "Confusion in an average repeat (truth in rows)", matrix, labels, labels, digits=1
            ),
        ]


def cross_validate(
    fit: FitFunction,
    X: Data,
    y: Data,
    *,
    folds: Data = 5,
    repeats: int = 1,
    groups: Data = None,
    positive: Any = None,
    costs: Data = None,
    weights: Data = None,
    n_classes: int | None = None,
    key: Any = 0,
) -> CrossValidation:
    """Refit every step of a classifier without each fold, and assess it on that fold.

    One compiled program serves all folds, and `log_loss` is differentiable wherever the fit is. A
    function that cannot be traced, such as one that uses NumPy, runs one fold at a time instead.

    Args:
        fit: A function `f(X, y, weights=...)` whose result has `predict_proba`.
        X: Observations, shape (n, p).
        y: A class label for each row.
        folds: The number of stratified folds; or a fold label for each row, (n,) or (repeats, n).
        repeats: How many times to draw the folds.
        groups: A label for each row. Rows of one group stay in one fold.
        positive: The class whose precision, recall and so on are wanted. By default, all.
        costs: The costs that `predict` is to minimise.
        weights: How many times each row was seen, in fitting and in assessing.
        n_classes: K, if `y` holds class indices; a traced `y` must.
        key: Seeds the folds.

    Example:
        >>> result = jmva.cross_validate(jmva.lda, *jmva.datasets.iris(), folds=5, repeats=3)
        >>> result.accuracy.shape, round(float(result.accuracy.mean()), 2)
        ((3, 5), 0.98)
    """
    sample = read_classified(X, y, weights=weights, n_classes=n_classes)
    return validate(
        fit, X, y, sample, read_folds(X, sample, folds, repeats, groups, key), positive, costs
    )


def validate(
    fit: FitFunction, X: Data, y: Data, sample: Sample, folds: Folds, positive: Any, costs: Data
) -> CrossValidation:
    """`cross_validate`, once its arguments have been read."""
    labels = sample.labels
    assert labels is not None
    classes = labels.classes
    positive = None if positive is None else classes.index(positive, "positive")
    if not is_traced(sample.table.values):
        sample.table.require_finite()
    outcome = Refit(pipeline(fit), X, y, sample, labels, folds, options.costs(costs, classes)).run()
    weights = np.ones(len(labels)) if sample.weights is None else sample.weights
    result = CrossValidation(
        **_gather(outcome, labels.indices, weights, folds),
        positive=positive,
        report=first_trouble(outcome.report),
        names=Names(classes=classes),
    )
    if not is_traced(result):
        _warn_of_unseen(result)
    return result


def spread(values: Any) -> tuple[float, float]:
    """The mean and standard deviation of the values that are defined."""
    defined = np.asarray(values)[~np.isnan(values)]
    with np.errstate(invalid="ignore"):
        mean = defined.mean() if len(defined) else np.nan
        return float(mean), float(defined.std(ddof=1) if len(defined) > 1 else np.nan)


def _gather(outcome: Outcome, y: Array, weights: Array, folds: Folds) -> dict[str, Array]:
    """Put each row's outcome back in its place, and total them by fold."""
    xp = namespace(outcome.log_proba, y, weights, folds.labels)
    (repeats, count), n, K = folds.sizes.shape, len(y), outcome.log_proba.shape[-1]
    job = xp.asarray(folds.labels) + count * np.arange(repeats)[:, None]
    starts = xp.asarray(np.cumsum(folds.sizes, axis=1) - folds.sizes).ravel()
    place = xp.argsort(xp.argsort(job, axis=1, stable=True), axis=1) - starts[job]
    index, log_proba = outcome.calls[job, place], outcome.log_proba[job, place]

    w = xp.broadcast_to(xp.asarray(weights, log_proba.dtype), job.shape).ravel()
    cell = (job * K + y[None, :]) * K + xp.maximum(index, 0)
    matrix = totals(cell.ravel(), w, repeats * count * K * K).reshape(repeats, count, K, K)
    losses = totals(
        job.ravel(), weighted(-log_proba[:, np.arange(n), y].ravel(), w), repeats * count
    )
    failed = (outcome.calls < 0).any(axis=1).reshape(repeats, count, 1, 1)
    return {
        "matrix": spoil(matrix, failed),
        "log_loss": ratio(losses.reshape(repeats, count), matrix.sum(axis=(2, 3)), np.nan),
        "probabilities": xp.exp(log_proba),
        "predicted_index": index,
        "folds": xp.asarray(folds.labels),
    }


def _warn_of_unseen(result: CrossValidation) -> None:
    folds_holding = (np.asarray(result.matrix).sum(axis=3) > 0).sum(axis=1)
    if unseen := result.classes[(folds_holding == 1).any(axis=0)].tolist():
        warn(
            f"All the rows of class {listing(unseen)} lie in one fold, whose fit never saw that "
            "class and gives it probability 0. Collect more rows, or merge it with another class."
        )
