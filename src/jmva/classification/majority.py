"""The null classifier."""

import jax
import jax.numpy as jnp
import numpy as np

from jmva.core import boundary
from jmva.core.arrays import Data, logarithm, pytree
from jmva.core.classifier import Classifier, check_classes
from jmva.core.rows import Rows
from jmva.core.sample import read_classified
from jmva.core.summary import table
from jmva.numerics.moments import accumulate


@pytree
class Majority(Classifier):
    """A classifier that gives every row the class shares as its probabilities."""

    def _log_scores(self, Z: jax.Array) -> jax.Array:
        return jnp.broadcast_to(logarithm(self.counts)[:, None], (len(self.counts), len(Z)))

    def _summary(self) -> list[str]:
        values = np.c_[self.counts, self.counts / self.counts.sum()]
        shares = table("Classes", values, self._classes.labels, ["count", "share"])
        return [self._title("Majority classifier"), shares]


def majority(X: Data, y: Data, *, weights: Data = None, n_classes: int | None = None) -> Majority:
    """Always predict the commonest class: the baseline that any other classifier should beat.

    Args:
        X: Observations, shape (n, p), which are checked and then ignored.
        y: A class label for each row.
        weights: How many times each row was seen. The probabilities are differentiable in them.
        n_classes: K, if `y` holds class indices; a traced `y` must.

    Example:
        >>> jmva.majority([1, 2, 3], ["a", "b", "b"]).predict([1]).tolist()
        ['b']
    """
    return boundary.fit(_majority, read_classified(X, y, weights=weights, n_classes=n_classes))


def _majority(rows: Rows) -> Majority:
    sums = accumulate(rows, "diagonal")
    flags = sums.check() | check_classes(sums.counts)
    return Majority(origin=sums.origin, counts=sums.counts, report=flags.report())
