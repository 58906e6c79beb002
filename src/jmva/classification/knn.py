"""The k-nearest-neighbour classifier."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.classification.training import HeldOut, check_training, held_out
from jmva.core import boundary, buffers, options
from jmva.core.arrays import (
    Array,
    Data,
    cosmetic,
    is_traced,
    logarithm,
    pytree,
    static,
    with_derivative_of,
)
from jmva.core.classifier import Classifier, check_classes
from jmva.core.rows import Rows
from jmva.core.sample import read_classified
from jmva.core.staging import Closure
from jmva.core.status import Flags, Status, flag
from jmva.core.summary import table
from jmva.numerics.control import redo_if
from jmva.numerics.distances import (
    PAIRS,
    Metric,
    in_batches,
    mahalanobis,
    metric_closure,
    origin_for,
    read_metric,
    sphering,
)
from jmva.numerics.magnify import magnifier
from jmva.numerics.moments import class_counts
from jmva.numerics.neighbors import distances_to, nearest


@pytree
class KNN(Classifier):
    """The training rows, ready to vote.

    Attributes:
        points: The rows relative to `origin`, shape (n, p).
        weights: Their counts.
        labels: Their class indices.
        votes: k as an array, so that similar values of k share one compiled search.
        whitener: For Mahalanobis distance, the A that gives the rows XA' the covariance I.
        capacity: How many neighbours that search returns.
    """

    points: Array
    weights: Array
    labels: Array
    votes: Array
    whitener: Array | None
    metric: Metric = static()
    capacity: int = static()
    n_neighbors: int = cosmetic(0)

    def neighbors(self, X: Data) -> tuple[Array, Array]:
        """The distances and indices, each (m, k), of the nearest training rows that have weight.

        The distances are differentiable. If too few rows have weight, the rest are inf and -1.
        """
        distances, indices = self._apply(_neighbors, X)
        return distances[:, : self.n_neighbors], indices[:, : self.n_neighbors]

    def leave_one_out(self, X: Data, y: Data, *, weights: Data = None) -> Array:
        """The shares (n, K) of the votes for each training row among the others, in one search.

        A row of weight w is left with w - 1, or 0. Copies of a row still vote for it.

        Args:
            X: The rows that this was fitted to, in the same order.
            y: Their labels.
            weights: Their weights.
        """
        return held_out(_leave_one_out, self, X, y, weights, pad=False, closure=self._closure())

    def _apply(self, kernel: boundary.Kernel, X: Data, **options: Any) -> Any:
        """Few training rows are padded, so that similar numbers of them share one search."""
        points = self.points
        if isinstance(points, np.ndarray) and points.ndim == 2 and points.size < buffers.SMALL:
            self = self._resized(buffers.pad, buffers.padded_length(len(points)))
        return boundary.apply(kernel, self, X, **options)

    def _resized(self, resize: Any, n: int) -> "KNN":
        rows = {name: resize(getattr(self, name), n) for name in ("points", "weights", "labels")}
        return dataclasses.replace(self, **rows)

    def _closure(self) -> Closure | None:
        return metric_closure(self.metric, self.n_features)

    def _log_scores(self, Z: jax.Array) -> jax.Array:
        return self._assess(Z)[0]

    def _assess(self, Z: jax.Array, own: jax.Array | None = None) -> tuple[jax.Array, jax.Array]:
        """`own` gives, for each row, a training row that has one vote less."""
        self, Z = self._sphered(Z)
        reach = self.votes + (own is not None)
        index = nearest(self.points, self.weights, Z, self.metric, self.capacity, reach)
        votes, ranks = self._tally(index, own)
        # Traced weights may turn out so small that the search returned too few neighbours.
        short = (votes.sum(axis=1) < self.votes * (1 - 1e-5)).any()
        fixed, quick = lax.stop_gradient((self, (votes, ranks)))
        votes, ranks = redo_if(short, lambda: fixed._poll(Z, own), quick)
        return logarithm(with_derivative_of(votes, self._poll(Z, own)[0])).T, ranks.T

    def _sphered(self, Z: jax.Array) -> tuple["KNN", jax.Array]:
        """The fit and the rows in the coordinates in which distances are measured."""
        if self.whitener is None:
            factor = magnifier(self.points, self.metric)
            return dataclasses.replace(self, points=self.points * factor), Z * factor
        points, Z = (jnp.inner(rows, self.whitener) for rows in (self.points, Z))
        return dataclasses.replace(self, points=points, whitener=None), Z

    def _poll(self, Z: jax.Array, own: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        """The tally from sorting every training row."""
        points, weights, Z = lax.stop_gradient((self.points, self.weights, Z))

        def order(z: jax.Array) -> jax.Array:
            return jnp.argsort(distances_to(points, weights, z, self.metric)).astype(jnp.int32)

        def tally(rows: jax.Array) -> tuple[jax.Array, jax.Array]:
            i = rows[:, 0]
            return self._tally(jax.vmap(order)(Z[i]), None if own is None else own[i])

        return in_batches(tally, jnp.arange(len(Z))[:, None], PAIRS // points.size)

    def _tally(self, index: jax.Array, own: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        """Each class's votes, and the rank of its nearest member, from ordered neighbours."""
        w = jnp.asarray(self.weights).at[index].get(mode="fill", fill_value=0)
        if own is not None:
            w = jnp.where(index == own[:, None], jnp.maximum(w - 1, 0), w)
        left = self.votes - (jnp.cumsum(w, axis=1) - w)
        shares = jnp.where(left <= 0, 0, jnp.where(left <= w, left, w))
        member = self.labels[index][:, None, :] == jnp.arange(len(self.counts))[None, :, None]
        rank = jnp.arange(index.shape[1], dtype=w.dtype)[None, None, :]
        return (
            jnp.sum(member * shares[:, None, :], axis=2),
            jnp.min(jnp.where(member & (shares > 0)[:, None, :], rank, len(self.points)), axis=2),
        )

    def _shape(self) -> dict[str, Any]:
        return Classifier._shape(self) | {"n_neighbors": self.n_neighbors}

    def _summary(self) -> list[str]:
        name = getattr(self.metric, "__name__", "custom")
        return [
            self._title(f"{self.n_neighbors}-nearest neighbours by {name} distance"),
            table("Classes", self.counts[:, None], self._classes.labels, ["count"]),
        ]


def knn(
    X: Data,
    y: Data,
    *,
    n_neighbors: int = 5,
    metric: str | Metric = "euclidean",
    weights: Data = None,
    n_classes: int | None = None,
) -> KNN:
    """Classify by the votes of the k nearest rows, found exactly and in bounded memory.

    A tied vote goes to the class with the nearer neighbour, and equal distances to the earlier
    row. Neighbours vote with their weight until it reaches k, the last with what is left. The
    probabilities are differentiable in `weights`, and piecewise constant in `X`.

    Args:
        X: Observations, shape (n, p). Distances depend on units, so standardise first.
        y: A class label for each row.
        n_neighbors: k.
        metric: "euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation",
            "braycurtis", "jaccard", "mahalanobis" (by the covariance of X), or a JAX function of
            two rows.
        weights: How many times each row was seen.
        n_classes: K, if `y` holds class indices; a traced `y` must.

    Example:
        >>> jmva.knn([-1, 2, 9, -9], list("baab"), n_neighbors=2).predict([0]).tolist()
        ['b']
    """
    sample = read_classified(X, y, weights=weights, n_classes=n_classes)
    k = needed = options.integer("n_neighbors", n_neighbors)
    if sample.weights is not None and not is_traced(sample.weights):
        counts = np.asarray(sample.weights)
        lightest = np.sort(counts[counts > 0])
        needed = max(k, 1 + int(np.searchsorted(np.cumsum(lightest), k)))
    metric = read_metric(metric)
    fit = boundary.fit(
        _knn,
        sample,
        closure=metric_closure(metric, sample.shape[1]),
        k=np.asarray(float(k)),
        metric=metric,
        # A few spare neighbours let the search prove that it missed none.
        capacity=min(sample.shape[0], (needed + 10) // 8 * 8),
    )
    if len(fit.points) > (n := sample.shape[0]):
        fit = fit._resized(lambda rows, n: rows[:n], n)
    return dataclasses.replace(fit, n_neighbors=k)


def _knn(rows: Rows, k: jax.Array, metric: Metric, capacity: int) -> KNN:
    origin = origin_for(rows, metric)
    whitener, flags = sphering(rows) if metric is mahalanobis else (None, Flags())
    X, w, y = (rows - origin).whole()
    counts = class_counts(rows)
    return KNN(
        origin=origin,
        counts=counts,
        points=X,
        weights=w,
        labels=y,
        votes=k,
        whitener=whitener,
        metric=metric,
        capacity=capacity,
        report=(
            flags
            | flag(Status.NOT_FINITE, ~jnp.isfinite(jnp.sum(X**2, axis=0)))
            | check_classes(counts)
            | flag(Status.TOO_FEW_ROWS, w.sum() < k * (1 - 1e-6), count=w.sum(), needed=k)
        ).report(),
    )


def _leave_one_out(parts: list[Any]) -> HeldOut:
    fit, rows = parts
    X, w, y = (rows - fit.origin).whole()
    differs = X.shape != fit.points.shape or (
        (abs(X - fit.points) > 1e-5 * abs(fit.points).max(axis=0, keepdims=True)).any()
        | (y != fit.labels).any()
    )
    left = fit.weights.sum() - jnp.minimum(fit.weights.max(), 1)
    flags = (
        flag(Status.NOT_FINITE, ~jnp.isfinite(X).all(axis=0))
        | check_training(fit, class_counts(rows), differs)
        | flag(
            Status.TOO_FEW_ROWS, left < fit.votes * (1 - 1e-6), count=w.sum(), needed=fit.votes + 1
        )
    )
    return HeldOut.of(fit._assess(fit.points, jnp.arange(len(fit.points)))[0].T, flags)


def _neighbors(fit: KNN, Z: jax.Array) -> tuple[jax.Array, jax.Array]:
    factor = magnifier(fit.points, fit.metric)
    fit, Z = fit._sphered(Z)
    used = (fit.weights > 0).astype(Z.dtype)
    index = nearest(fit.points, used, Z, fit.metric, fit.capacity, fit.votes)

    def measure(pair: tuple[jax.Array, jax.Array]) -> jax.Array:
        return jax.vmap(fit.metric, (None, 0))(pair[0], fit.points[pair[1]])

    distances = lax.map(
        measure, (Z, index), batch_size=max(1, PAIRS // (fit.capacity * Z.shape[1]))
    )
    found = index < len(fit.points)
    return jnp.where(found, distances / factor, jnp.inf), jnp.where(found, index, -1)
