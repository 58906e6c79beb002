"""The receiver operating characteristic of a score."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.core.arrays import Array, Data, is_traced, namespace, pytree, ratio, root, spoil, static
from jmva.core.errors import FitError, listing
from jmva.core.labels import Labels, read_labels
from jmva.core.names import Names
from jmva.core.precision import Precision
from jmva.core.result import Result
from jmva.core.sample import are_shares
from jmva.core.status import Report, Status
from jmva.core.summary import Grid, number, percent, table
from jmva.core.tables import read_table, require_aligned
from jmva.descriptive.significance import normal_interval
from jmva.workflow.metrics import read_counts


@pytree
class ROC(Result):
    """The rates of calling positive every row that scores at least each threshold.

    Under a transformation the curve always has n + 1 points, and repeats its last to fill them.

    Attributes:
        thresholds: Infinity, and then each distinct score, descending.
        fpr: The share of the other rows called positive, from 0 to 1.
        tpr: The share of the positive rows called positive.
        auc: The area under the curve: the chance that a positive row outscores another, with ties
            counted as half.
        auc_variance: Its variance by DeLong, DeLong and Clarke-Pearson (1988). It is NaN unless
            there are two rows of each kind.
        counts: The total weights of the other rows and of the positive ones.
        positive: The index of the positive class.
    """

    thresholds: Array
    fpr: Array
    tpr: Array
    auc: Array
    auc_variance: Array
    counts: Array
    positive: int = static()

    def auc_interval(self, level: Any = 0.95) -> tuple[Array, Array]:
        """DeLong's large-sample interval (low, high) for the area, cut off at 0 and 1."""
        low, high = normal_interval(self.auc, root(self.auc_variance), level)
        return low.clip(0, 1), high.clip(0, 1)

    def _wording(self) -> dict[Status, str]:
        return {
            Status.NOT_FINITE: "A score is missing (NaN). Drop or impute those rows.",
            Status.ONE_CLASS: "A curve needs rows with weight both in the positive class and "
            "outside it, but there is only one class. Pass more rows.",
            Status.BAD_LABEL: "A class index is out of range. Give n_classes=K for 0 to K - 1.",
            Status.BAD_WEIGHT: "A weight is negative, missing or infinite. Weights are counts.",
        }

    def _shape(self) -> dict[str, Any]:
        concrete = not is_traced(self) and not self.status.shape
        return {"auc": f"{self.auc:.4f}"} if concrete else {}

    def _tables(self) -> list[Grid]:
        points = np.c_[self.thresholds, self.fpr, self.tpr]
        curve = table("Curve", points, range(len(points)), ["threshold", "fpr", "tpr"])
        return [curve, *Result._tables(self)]

    def _summary(self) -> list[str]:
        others, positives = map(number, self.counts)
        label = self.names.classes.labels[self.positive] if self.names.classes else self.positive
        area = [[self.auc, root(self.auc_variance), *self.auc_interval()]]
        best = np.argmax(self.tpr - self.fpr)
        return [
            f"ROC curve: {positives} rows of class {label}, against {others} others",
            table("Area", area, [""], ["AUC", "std. error", "95% low", "95% high"], digits=4),
            f"Sensitivity plus specificity peaks for scores from {self.thresholds[best]:.6g}: "
            f"{percent(self.tpr[best])} and {percent(1 - self.fpr[best])}",
        ]


def roc(
    y: Data,
    score: Data,
    *,
    positive: Any = None,
    weights: Data = None,
    n_classes: int | None = None,
) -> ROC:
    """Trace the true against the false positive rate as the threshold on a score falls.

    A higher score means the positive class; a score that points the other way has an area below
    0.5. The result is differentiable in `weights`, and piecewise constant in `score`.

    Args:
        y: The true labels. Traced ones are class indices.
        score: One number for each row, such as a column of `predict_proba`.
        positive: The class that is set against the rest. Of two, by default the second.
        weights: How many times each row was seen.
        n_classes: K, if `y` holds class indices; for traced ones, 2 by default.

    Example:
        >>> curve = jmva.roc(list("BBMM"), [0.1, 0.4, 0.35, 0.8], positive="M")
        >>> float(curve.auc), curve.tpr.tolist()
        (0.75, [0.0, 0.5, 0.5, 1.0, 1.0])
    """
    bare = is_traced(y) and not isinstance(y, Labels)
    truth = read_labels(y, n_classes or (2 if bare else None))
    values = _read_scores(score)
    require_aligned(score, y, len(values), len(truth), "score", "y")
    w = read_counts(weights, y, len(truth))
    if positive is None and truth.n_classes > 2:
        raise FitError(f"Say which class is positive=, of {listing(truth.classes.labels)}.")
    k = truth.n_classes - 1 if positive is None else truth.classes.index(positive, "positive")

    xp = namespace(values, *(x for x in (truth.indices, w) if is_traced(x)))
    dtype = Precision.of(values, truth, w).dtype
    w = None if w is None else xp.asarray(w, dtype)
    thresholds, false, true = _totals(values, xp.asarray(truth.indices == k), w, dtype)
    counts = xp.stack([false[-1], true[-1]])
    fpr, tpr = (xp.append(0, ratio(part, part[-1])) for part in (false, true))

    report = Report.of(Status.ONE_CLASS, (counts == 0).any())
    if traced := is_traced(true):
        report |= Report.of(Status.NOT_FINITE, xp.isnan(values).any())
        report |= Report.of(Status.BAD_LABEL, (truth.indices < 0).any())
    if w is not None:
        report |= Report.of(Status.BAD_WEIGHT, ~(xp.isfinite(w) & (w >= 0)).all())
        report |= Report.of(Status.WEIGHTS_NOT_COUNTS, are_shares(w))
    auc, variance = _area(fpr, tpr, counts)
    size = None if xp is np or traced else 2 + int(thresholds.argmin())
    curve = ROC(
        thresholds=xp.append(np.inf, thresholds)[:size],
        fpr=fpr[:size],
        tpr=tpr[:size],
        auc=auc,
        auc_variance=variance,
        counts=counts,
        positive=k,
        report=report,
        names=Names(classes=truth.classes),
    )
    return spoil(curve, report.failed) if traced else curve.check()


def _totals(score: Array, hit: Array, w: Array | None, dtype: Any) -> tuple[Array, Array, Array]:
    """Each distinct score, descending, and the weight of the misses and the hits that reach it."""
    # NumPy sorts host scores: twenty times as fast as XLA, and before any narrowing can tie them.
    xp, order = namespace(hit), score.argsort()[::-1]
    score, hit = score[order], hit[order]
    ends = _true_positions(xp.append(score[1:] != score[:-1], True))
    if w is None:
        w = xp.ones(len(score), dtype)
    else:
        w = w[order]
        ends = ends[_true_positions(xp.diff(xp.cumsum(w > 0)[ends], prepend=0) > 0)]
    return xp.asarray(score, dtype)[ends], xp.cumsum(w * ~hit)[ends], xp.cumsum(w * hit)[ends]


def _read_scores(score: Data) -> Array:
    values: Any = read_table(score, "score").values
    if values.shape[1] != 1:
        raise FitError(
            f"score has {values.shape[1]} columns, but must have one number for each row. Of "
            "predict_proba, pass the column of the positive class."
        )
    values = values[:, 0]
    if not is_traced(values) and (missing := np.isnan(np.asarray(values))).any():
        raise FitError(f"score is missing (NaN) in row {missing.argmax()}. Drop or impute it.")
    return values


def _true_positions(mask: Array) -> Array:
    """Where a mask is true. JAX needs a fixed length, and so repeats the last."""
    if isinstance(mask, np.ndarray):
        return np.flatnonzero(mask)
    return lax.cummax(jnp.flatnonzero(mask, size=len(mask)))


def _area(fpr: Array, tpr: Array, counts: Array) -> tuple[Array, Array]:
    """The area and its variance, from the share of the other kind that each row outranks."""
    xp = namespace(fpr)
    above, below = (tpr[1:] + tpr[:-1]) / 2, 1 - (fpr[1:] + fpr[:-1]) / 2
    others, positives = xp.diff(fpr), xp.diff(tpr)
    auc = (others * above).sum()
    spreads = xp.stack(
        [(others * (above - auc) ** 2).sum(), (positives * (below - auc) ** 2).sum()]
    )
    return auc, ratio(spreads, xp.maximum(counts - 1, 0), np.nan).sum()
