"""The estimator for nearest neighbours."""

import dataclasses
import math
from typing import Any, Self

import jax
import numpy as np

from jmva.classification.knn import knn
from jmva.core import options
from jmva.core.arrays import Data, logarithm
from jmva.sklearn.base import Classifier

_ALIASES = {"l1": "cityblock", "manhattan": "cityblock", "l2": "euclidean"}
_BY_POWER = {1: "cityblock", 2: "euclidean", math.inf: "chebyshev"}


class KNeighborsClassifier(Classifier):
    """Votes among the neighbours that `jmva.knn` finds.

    As in scikit-learn, a tied vote goes to the first class. In `result_`, it goes to the nearer.

    Args:
        n_neighbors: k.
        weights: "uniform", or "distance" to give each neighbour the inverse of its distance.
        metric: "minkowski", "manhattan", or any that `jmva.knn` takes.
        p: The power of the Minkowski metric.

    Attributes:
        n_samples_fit_: The number of training rows.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        metric: Any = "minkowski",
        p: float = 2,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.p = p

    def fit(self, X: Data, y: Data) -> Self:
        """Keep the rows."""
        options.choice("weights", self.weights, ("uniform", "distance"))
        table, y = self._classified(X, y)
        metric = read_metric(self.metric, self.p)
        self.result_ = knn(table, y, n_neighbors=self.n_neighbors, metric=metric)
        self.n_samples_fit_ = len(y)
        return self

    def kneighbors(
        self, X: Data, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and indices of each row's nearest training rows, or the indices alone."""
        X, fit, n = self._new(X), self.result_, self.n_samples_fit_
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if k != fit.n_neighbors:
            rows = (fit.points[:n] + fit.origin.low[None, :]) + fit.origin.high[None, :]
            fit = knn(rows, fit.labels[:n], n_neighbors=k, metric=fit.metric)
        distances, indices = fit.neighbors(X)
        return (distances, indices) if return_distance else indices

    def predict(self, X: Data) -> np.ndarray:
        """The class with the most votes."""
        index = self.predict_proba(X).argmax(axis=1)
        return self.classes_[index]

    def predict_proba(self, X: Data) -> np.ndarray:
        """Each class's share of the votes."""
        distances, indices = self.kneighbors(X)
        votes = np.ones_like(distances)
        if self.weights == "distance":  # rows at distance 0 take all the votes
            np.divide(distances[:, :1], distances, out=votes, where=distances > 0)
        shares = np.zeros((len(votes), len(self.classes_)))
        np.add.at(shares, (np.arange(len(votes))[:, None], self.result_.labels[indices]), votes)
        return shares / shares.sum(axis=1, keepdims=True)

    def predict_log_proba(self, X: Data) -> np.ndarray:
        """The logarithms of `predict_proba`."""
        return logarithm(self.predict_proba(X))


def read_metric(metric: Any, p: float = 2) -> Any:
    """jmva's form of one of scikit-learn's metrics."""
    if metric != "minkowski":
        return _ALIASES.get(metric, metric)
    return _BY_POWER.get(p) or _Minkowski(float(options.number("p", p, positive=True)))


@dataclasses.dataclass(frozen=True)
class _Minkowski:
    """Equal powers compare equal, and so share a program."""

    p: float

    def __call__(self, a: jax.Array, b: jax.Array) -> jax.Array:
        return (abs(a - b) ** self.p).sum() ** (1 / self.p)
