"""Methods of a fit that need its training rows again."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from jmva.core import boundary
from jmva.core.arrays import Array, Data, pytree
from jmva.core.classifier import Classifier
from jmva.core.errors import FitError
from jmva.core.result import Result
from jmva.core.sample import Sample, read_sample
from jmva.core.status import Flags, Status, flag
from jmva.core.tables import require_aligned


@pytree
class HeldOut(Result):
    """The class probabilities of each row, from the fit that leaves it out."""

    probabilities: Array

    @classmethod
    def of(cls, scores: jax.Array, flags: Flags) -> "HeldOut":
        """From log scores, shape (n, K)."""
        return cls(probabilities=jax.nn.softmax(scores, axis=1), report=flags.report())

    def _wording(self) -> dict[Status, str]:
        return {
            Status.SINGULAR: "Without row {i}{others}, a covariance is singular, so no fit could "
            "classify that row. Add rows, drop a column or set shrinkage=0.1.",
            Status.TOO_FEW_ROWS: "Too few rows: leaving one out needs at least {needed}, and there "
            "are {count}. Ask for fewer neighbours.",
        }


def read_training(fit: Classifier, X: Data, y: Data, weights: Data) -> Sample:
    """Read rows with the columns and classes of a fit."""
    table = boundary.read_expected(X, "X", fit.columns or fit.n_features)
    if y is None:
        raise FitError("y is missing. Pass a class label for each row.")
    indexed = isinstance(y, jax.core.Tracer)
    sample = read_sample(
        table, y, weights=weights, n_classes=len(fit._classes) if indexed else None
    )
    labels = sample.labels
    assert labels is not None
    for name, other in (("y", y), ("weights", weights)):
        require_aligned(X, other, len(labels), len(labels), name=name)
    labels = labels if indexed else labels.among(fit._classes)
    return dataclasses.replace(sample, labels=labels)


def held_out(
    kernel: Any, fit: Classifier, X: Data, y: Data, weights: Data, **options: Any
) -> Array:
    """The probabilities from a kernel that makes a `HeldOut` of the fit and its rows."""
    sample = read_training(fit, X, y, weights)
    result = boundary.combine(kernel, [fit, sample], fit.names, **options)
    return sample.without_padding(result.probabilities).copy()


def check_training(fit: Classifier, counts: Any, differs: Any) -> Flags:
    """Flags if the rows have other class counts than the fit, or if any of `differs` is true."""
    other = jnp.any(abs(counts - fit.counts) > 1e-5 * fit.counts) | jnp.any(differs)
    return flag(Status.OTHER_DATA, other) | Flags(inherited=(fit.report,))
