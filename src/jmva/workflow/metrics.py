"""Confusion matrices, their rates, and log loss."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe
from numpy.typing import NDArray

from jmva.core.arrays import (
    Array,
    Data,
    is_traced,
    logarithm,
    namespace,
    pytree,
    ratio,
    spoil,
    static,
)
from jmva.core.errors import FitError, listing
from jmva.core.labels import Labels, read_labels, union
from jmva.core.names import Classes, Names
from jmva.core.result import Result, classes_of
from jmva.core.sample import read_weights
from jmva.core.status import Report, Status
from jmva.core.summary import each, percent, plural, table
from jmva.core.tables import read_table, require_aligned

RATES = ("precision", "recall", "specificity", "f1")
"""The rates that belong to one class."""


@pytree
class Confusion(Result):
    """A confusion matrix and its rates. A rate of nothing, 0 / 0, is NaN.

    `precision`, `recall`, `sensitivity`, `specificity` and `f1` are those of the positive class
    if one was named, and otherwise have a last axis with one entry for each class.

    Attributes:
        matrix: `matrix[i, j]` counts the rows of class i that were called j.
        positive: The index of the positive class, if there is one.
    """

    matrix: Array
    positive: int | None = static()

    @property
    def classes(self) -> NDArray[Any]:
        return self._classes.array()

    @property
    def accuracy(self) -> Array:
        return ratio(self._hits.sum(axis=-1), self._total[..., 0], np.nan)[()]

    @property
    def null_accuracy(self) -> Array:
        """The accuracy of always naming the commonest class."""
        return ratio(self._actual.max(axis=-1), self._total[..., 0], np.nan)[()]

    @property
    def precision(self) -> Array:
        """The share of the rows called this class that belong to it."""
        return self._rate(self._hits, self._called)

    @property
    def recall(self) -> Array:
        """The share of this class that was found."""
        return self._rate(self._hits, self._actual)

    @property
    def sensitivity(self) -> Array:
        """Another name for `recall`."""
        return self.recall

    @property
    def specificity(self) -> Array:
        """The share of the other classes that was not called this one."""
        others = self._total - self._actual
        return self._rate(others - (self._called - self._hits), others)

    @property
    def f1(self) -> Array:
        """The harmonic mean of precision and recall, which is 0 if either is."""
        return self._rate(2 * self._hits, self._actual + self._called)

    def _rate(self, part: Array, whole: Array) -> Array:
        rates = ratio(part, whole, np.nan)
        return rates if self.positive is None else rates[..., self.positive][()]

    @property
    def _classes(self) -> Classes:
        return classes_of(self, self.matrix.shape[-1])

    @property
    def _hits(self) -> Array:
        return self.matrix.diagonal(axis1=-2, axis2=-1)

    @property
    def _actual(self) -> Array:
        return self.matrix.sum(axis=-1)

    @property
    def _called(self) -> Array:
        return self.matrix.sum(axis=-2)

    @property
    def _total(self) -> Array:
        return self._actual.sum(axis=-1, keepdims=True)

    @property
    def _rated(self) -> tuple[Any, ...]:
        labels = self._classes.labels
        return labels if self.positive is None else (labels[self.positive],)

    def _shape(self) -> dict[str, Any]:
        return {"n_classes": self.matrix.shape[-1]}

    def _summary(self) -> list[str]:
        labels = self._classes.labels
        rates = np.stack([np.atleast_1d(getattr(self, name)) for name in RATES], axis=1)
        title = f"Confusion of {plural(self.matrix.sum(), 'row')} (truth in rows)"
        return [
            table(title, self.matrix, labels, labels),
            f"Accuracy {percent(self.accuracy)}, against {percent(self.null_accuracy)} "
            "for always naming the commonest class",
            table("Rates", each(percent, rates), self._rated, RATES),
        ]


def confusion(
    y: Data,
    predicted: Data,
    *,
    positive: Any = None,
    weights: Data = None,
    n_classes: int | None = None,
) -> Confusion:
    """Cross-tabulate true and predicted classes.

    Args:
        y: The true labels.
        predicted: The predicted labels. If they are traced, indices, as from `predict_index`.
        positive: The class whose precision, recall and so on are wanted. By default, all.
        weights: How many times each row was seen.
        n_classes: K, if both hold class indices; traced ones must.

    Example:
        >>> float(jmva.confusion(list("BBMM"), list("BBBM"), positive="M").recall)
        0.5
    """
    text = not is_traced(y) and is_traced(predicted) and np.asarray(y).dtype.kind not in "fiub"
    truth = read_labels(y, None if text else n_classes)
    if (text or isinstance(y, Labels)) and isinstance(predicted, jax.core.Tracer):
        calls = Labels(indices=predicted, classes=truth.classes)
    else:
        calls = read_labels(predicted, n_classes, "predicted")
    require_aligned(y, predicted, len(truth), len(calls), "y", "predicted")
    w = read_counts(weights, y, len(truth))
    classes = union(truth.classes, calls.classes)
    i, j, K = truth.among(classes).indices, calls.among(classes).indices, len(classes)
    unknown = (i < 0) | (j < 0)
    matrix = totals((i * K + j) * ~unknown, w, K * K).reshape(K, K)
    report = Report.of(Status.BAD_LABEL, unknown.any())
    if is_traced(matrix):
        report = report | Report.of(Status.BAD_WEIGHT, w is not None and ~(w >= 0).all())
        matrix = spoil(matrix * 1.0, report.failed)
    return Confusion(
        matrix=matrix,
        positive=None if positive is None else classes.index(positive, "positive"),
        report=report,
        names=Names(classes=classes),
    )


def log_loss(y: Data, probabilities: Data, *, classes: Data = None, weights: Data = None) -> Any:
    """The mean of -log P(true class), not clipped: a certain mistake costs infinity.

    It is differentiable in `probabilities` and `weights`.

    Args:
        y: The true labels. Traced ones index the columns, unless `classes` gives numbers.
        probabilities: Shape (n, K); or for two classes (n,), those of the second.
        classes: The label of each column, such as `fit.classes`. By default, the names of a
            frame's columns if they are labels, and otherwise the classes of `y`.
        weights: How many times each row was seen.

    Example:
        >>> P = [[0.9, 0.1], [0.2, 0.8]]
        >>> round(float(jmva.log_loss(["yes", "no"], P, classes=["yes", "no"])), 4)
        0.1643
    """
    given = read_table(probabilities, "probabilities")
    P = given.values.astype(float) if isinstance(given.values, np.ndarray) else given.values
    if P.shape[1] == 1:
        P = namespace(P).hstack([1 - P, P])
    (n, K), bare = P.shape, is_traced(y) and not isinstance(y, Labels)
    if bare and classes is not None and np.asarray(classes).dtype.kind in "fiub":
        matches = y[:, None] == np.asarray(classes)[None, :]
        y = jnp.where(matches.any(axis=1), matches.argmax(axis=1), -1)
    truth = read_labels(y, K if bare else None)
    require_aligned(probabilities, y, n, len(truth), "probabilities", "y")
    if classes is None and is_into_dataframe(probabilities):
        names = list(given.columns or ())
        classes = names if len(names) == K and set(truth.classes.labels) <= set(names) else None
    if classes is not None and not bare:
        truth = truth.among(_read_classes(classes))
    if truth.n_classes != K:
        raise FitError(
            f"probabilities has {K} columns, but the classes are {listing(truth.classes.labels)}. "
            "Give the label of each column, such as classes=fit.classes."
        )
    w = read_counts(weights, y, n)
    xp = namespace(P, truth.indices, w)
    # Wide enough for probabilities that were rounded to three places.
    valid = (P >= 0).all(axis=1) & (abs(P.sum(axis=1) - 1) <= 5e-4 * K)
    if not is_traced(P) and not valid.all():
        raise FitError(
            f"Row {np.argmin(valid)} of probabilities is {P[np.argmin(valid)].tolist()}, but they "
            "must be 0 or more and sum to 1. Pass the result of predict_proba."
        )
    losses = -logarithm(xp.take_along_axis(xp.asarray(P), truth.indices[:, None], axis=1)[:, 0])
    mean = losses.mean() if w is None else weighted(losses, w).sum() / w.sum()
    negative = w is not None and ~(w >= 0).all()
    return spoil(xp.asarray(mean), ~valid.all() | (truth.indices < 0).any() | negative)[()]


def totals(index: Array, weights: Array | None, length: int) -> Array:
    """The total weight of each index from 0 to `length` - 1."""
    if namespace(index, weights) is np:
        return np.bincount(index, weights, minlength=length)
    return jnp.bincount(jnp.asarray(index), weights, length=length)


def weighted(losses: Array, weights: Array) -> Array:
    """Their product, in which an infinite loss without weight is 0."""
    xp = namespace(losses, weights)
    return xp.where(xp.isinf(losses) & (weights == 0), 0, losses) * weights


def read_counts(weights: Data, y: Data, n: int) -> Array | None:
    """Read the weights, if there are any, of the n labels in `y`."""
    if n == 0:
        raise FitError("y is empty. Pass at least one label.")
    if weights is None:
        return None
    counts = read_weights(weights, n)
    require_aligned(y, weights, n, n, "y", "weights")
    if not is_traced(counts) and not counts.any():
        raise FitError("Every weight is 0, which leaves no rows. Give some a positive weight.")
    return counts


def _read_classes(classes: Data) -> Classes:
    listed = read_labels(classes, name="classes")
    if listed.n_classes != len(listed):
        raise FitError("classes repeats a label. Give each column its own.")
    return Classes.of(np.asarray(listed))
