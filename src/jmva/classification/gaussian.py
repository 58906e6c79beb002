"""What LDA and QDA share: normal populations, estimated from moments."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jmva.core import options
from jmva.core.arrays import Array, Data, pytree, ratio, spoil
from jmva.core.classifier import Classifier, check_classes
from jmva.core.sample import Sample
from jmva.core.status import Flags, Status, flag
from jmva.core.summary import table
from jmva.descriptive.moments import Moments, require_covariances
from jmva.numerics.moments import Sums
from jmva.numerics.whiten import column_scale


@pytree
class GaussianClassifier(Classifier):
    """A classifier that applies Bayes' rule to normal densities.

    Attributes:
        priors: The prior probability of each class, shape (K,).
        offsets: The class means relative to `origin`, shape (K, p).
    """

    priors: Array
    offsets: Array

    @property
    def means(self) -> Array:
        """The class means, shape (K, p); NaN for a class with no weight."""
        means = self.origin.high[..., None, :] + (self.origin.low[..., None, :] + self.offsets)
        return spoil(means, self.counts[..., None] == 0)

    def _class_tables(self) -> list[str]:
        labels = self._classes.labels
        return [
            table("Classes", np.c_[self.counts, self.priors], labels, ["count", "prior"]),
            table("Class means", self.means.T, self._headings, labels),
        ]


def read_options(
    data: Sample | Moments, priors: Data, shrinkage: Any, *, pooled: bool
) -> dict[str, Any]:
    classes = data.names.classes
    assert classes is not None
    p = data.n_features if isinstance(data, Moments) else data.shape[1]
    require_covariances(p, 1 if pooled else len(classes))
    return {
        "priors": options.priors(priors, classes),
        "shrinkage": options.number("shrinkage", shrinkage, most=1),
    }


def usable_priors(priors: Array | None, counts: Array) -> tuple[jax.Array, Flags]:
    """The given priors, or else the class shares, over the classes that have weight."""
    priors = counts if priors is None else priors * (counts > 0)
    report = check_classes(counts) | flag(Status.PRIORS_ON_EMPTY_CLASSES, priors.sum() == 0)
    return jnp.asarray(priors / priors.sum()), report


def shrink(W: Array, shrinkage: Array, total: Array, sums: Sums) -> tuple[jax.Array, jax.Array]:
    """(1 - s) W + s c diag(T), where c is the mean of diag(W) / diag(T).

    Args:
        W: A covariance within classes.
        shrinkage: s.
        total: The total sum of squares of each column.
        sums: What they came from.

    Returns:
        That matrix, and one to invert. There, if s > 0, a column that is constant over all rows
        has variance 1, which leaves it without effect.
    """
    _, constant = column_scale(total / sums.counts.sum(), sums.grain)
    total = total * ~constant
    c = ratio(ratio(W.diagonal(), total).sum(), jnp.sum(~constant, dtype=W.dtype))
    shrunk = (1 - shrinkage) * W + shrinkage * jnp.diag(c * total)
    filler = jnp.where(constant & (shrinkage > 0), 1 + 1e6 * sums.grain**2, 0)
    return shrunk, shrunk + jnp.diag(filler)
