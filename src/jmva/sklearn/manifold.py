"""Estimators for multidimensional scaling."""

from typing import Any, Self

import numpy as np

from jmva.core import options
from jmva.core.arrays import Data
from jmva.embedding.classical import classical_mds
from jmva.embedding.distances import distances
from jmva.embedding.scaling import metric_mds, ordinal_mds
from jmva.embedding.stress import stress
from jmva.sklearn.base import Transformer, key_of
from jmva.sklearn.neighbors import read_metric


class _Map(Transformer):
    """A map of rows, or of objects whose dissimilarities are given."""

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def fit_transform(self, X: Data, y: Data = None, **start: Any) -> np.ndarray:
        """Fit the map, and return its points."""
        return self.fit(X, y, **start).embedding_.copy()

    def transform(self, X: Data) -> np.ndarray:
        """Place new rows on the map; if precomputed, from their dissimilarities to its objects."""
        X = self._new(X, ensure_all_finite=True)
        if self.metric != "precomputed":
            X = distances(X, self._rows, metric=read_metric(self.metric))
        return self.result_.transform(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def _dissimilarities(self, X: Data) -> Any:
        table = self._training(X, ensure_all_finite=True)  # jmva would take NaN for a missing pair
        if self.metric == "precomputed":
            return table.values
        self._rows = np.array(table.values)
        return distances(table, metric=read_metric(self.metric))

    def _keep(self, fit: Any) -> Self:
        self.result_, self.embedding_ = fit, fit.points
        self.dissimilarity_matrix_ = fit.dissimilarities
        return self


class ClassicalMDS(_Map):
    """Principal coordinates by `jmva.classical_mds`. Unlike scikit-learn's, it has `transform`.

    Args:
        n_components: The number of dimensions.
        metric: "precomputed", or any that `jmva.distances` takes.

    Attributes:
        embedding_: The points. There are also `eigenvalues_` and `dissimilarity_matrix_`.
    """

    def __init__(self, n_components: int = 2, *, metric: Any = "euclidean") -> None:
        self.n_components = n_components
        self.metric = metric

    def fit(self, X: Data, y: Data = None) -> Self:
        """Find the map. `y` is ignored."""
        fit = classical_mds(self._dissimilarities(X), n_components=self.n_components)
        self.eigenvalues_ = fit.eigenvalues
        return self._keep(fit)


class MDS(_Map):
    """Scaling by `jmva.metric_mds` or `ordinal_mds`. Unlike scikit-learn's, it has `transform`.

    Args:
        n_components: The number of dimensions.
        metric_mds: Whether to fit the dissimilarities, or only their order.
        n_init: The number of starts, of which the first is classical and the others random. By
            default, up to 128, and fewer for more objects.
        max_iter: The most steps from each start.
        eps: Stop when a step would gain less than this share of the raw stress. By default it is
            next to rounding for up to 128 objects, and otherwise 1e-6.
        random_state: Seeds the random starts.
        metric: "precomputed", or any that `jmva.distances` takes.
        normalized_stress: Whether `stress_` is Kruskal's stress-1 rather than Σ (d - d̂)². With
            "auto" it is, for ordinal scaling.

    Attributes:
        embedding_: The points. There are also `stress_` and `dissimilarity_matrix_`.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric_mds: bool = True,
        n_init: int | None = None,
        max_iter: int = 5000,
        eps: float | None = None,
        random_state: Any = 0,
        metric: Any = "euclidean",
        normalized_stress: bool | str = "auto",
    ) -> None:
        self.n_components = n_components
        self.metric_mds = metric_mds
        self.n_init = n_init
        self.max_iter = max_iter
        self.eps = eps
        self.random_state = random_state
        self.metric = metric
        self.normalized_stress = normalized_stress

    def fit(self, X: Data, y: Data = None, init: Data = None) -> Self:
        """Find the map, from the points `init` if they are given. `y` is ignored."""
        metric = options.switch("metric_mds", self.metric_mds)
        relative = options.choice(
            "normalized_stress", self.normalized_stress, ("auto", True, False)
        )
        fit = (metric_mds if metric else ordinal_mds)(
            self._dissimilarities(X),
            n_components=self.n_components,
            init=init,
            n_starts=self.n_init,
            max_steps=self.max_iter,
            tolerance=self.eps,
            key=key_of(self.random_state),
        )
        normalized = not metric if relative == "auto" else relative
        kind = "kruskal" if normalized else "raw"
        self.stress_ = float(stress(fit.points, fit.disparities, kind=kind))
        return self._keep(fit)
