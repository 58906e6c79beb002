"""Means and covariances, from rows, batches or published summaries."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe
from numpy.typing import NDArray

from jmva.core import boundary
from jmva.core.arrays import Array, Data, is_traced, namespace, pytree, ratio, root, static
from jmva.core.errors import FitError, listing
from jmva.core.labels import union
from jmva.core.names import Classes, Names
from jmva.core.result import Result, classes_of
from jmva.core.rows import Rows
from jmva.core.sample import Sample, read_classified, read_sample, require_finite
from jmva.core.status import Flags
from jmva.core.summary import plural, table
from jmva.descriptive import batches
from jmva.descriptive.summaries import read_summary, summary_sums
from jmva.numerics.moments import Form, Sums, accumulate, class_means, diagonal, require_covariances

R = TypeVar("R", bound=Result)


@pytree
class Moments(Result):
    """Counts, means and covariances, which the normal-theory methods take in place of data.

    `a + b` gives the moments of both sets of rows, matching columns and classes by name.
    With classes, `count`, `mean`, `covariance` and `correlation` have a leading axis of length K.
    """

    sums: Sums
    grouped: bool = static()

    @classmethod
    def from_summary(
        cls,
        mean: Data,
        covariance: Data,
        count: Data,
        *,
        columns: Sequence[Hashable] | None = None,
        classes: Sequence[Hashable] | None = None,
    ) -> "Moments":
        """Make moments from published figures.

        Args:
            mean: Shape (p,), or (K, p) for K classes.
            covariance: With divisor n - 1: shape (p, p) or (K, p, p). One matrix for several
                classes is their pooled covariance.
            count: The number of rows, in each class if there are classes.
            columns: Names for the columns. Those of pandas arguments are used, and matched.
            classes: A label for each row of `mean`.

        Example:
            >>> jmva.Moments.from_summary([1, 2], [[4, 1], [1, 1]], 30).correlation.tolist()
            [[1.0, 0.5], [0.5, 1.0]]
        """
        figures, names = read_summary(mean, covariance, count, columns, classes)
        return boundary.derive(_from_summary, figures, names, grouped=names.classes is not None)

    @property
    def n_features(self) -> int:
        return self.sums.means.shape[-1]

    @property
    def classes(self) -> NDArray[Any] | None:
        return self._classes.array() if self.grouped else None

    @property
    def count(self) -> Array:
        """The total weight."""
        return self.sums.counts if self.grouped else self.sums.counts[..., 0]

    @property
    def mean(self) -> Array:
        """The means, NaN for a class with no weight."""
        means = class_means(self.sums.origin, self.sums.means, self.sums.counts)
        return means if self.grouped else means[..., 0, :]

    @property
    def covariance(self) -> Array:
        """The covariance with divisor n - 1, NaN for a class with one row or none."""
        counts = self.sums.counts
        if not is_traced(counts) and (counts <= 1).all():
            raise FitError("A covariance needs at least 2 rows. Merge these moments with more.")
        divisor = namespace(counts).maximum(counts - 1, 0)
        covariances = ratio(self.sums.scatter, divisor[..., None, None], np.nan)
        return covariances if self.grouped else covariances[..., 0, :, :]

    @property
    def correlation(self) -> Array:
        """The correlations, NaN for a column that is constant."""
        S, grains = self.covariance, self.sums.grains
        deviations = root(diagonal(S))
        deviations *= deviations > (grains if self.grouped else grains[..., 0, :])
        R = ratio(ratio(S, deviations[..., None], np.nan), deviations[..., None, :], np.nan)
        return namespace(R).clip(R, -1, 1)

    @property
    def pooled_covariance(self) -> Array:
        """The covariance within classes, with divisor n - K."""
        counts = self.sums.counts
        divisor = namespace(counts).maximum(counts.sum(-1) - (counts > 0).sum(-1), 0)
        return ratio(self.sums.scatter.sum(-3), divisor[..., None, None], np.nan)

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        if self.grouped != other.grouped:
            raise FitError("Only one of these moments has classes. Pass y for both or neither.")
        columns = self.columns or other.columns
        if self.n_features != other.n_features or set(columns or ()) != set(
            other.columns or columns or ()
        ):
            raise FitError(
                f"Moments of {_describe_columns(self)} cannot be merged with moments of "
                f"{_describe_columns(other)}. Select the same columns for both."
            )
        classes = union(self._classes, other._classes)
        names = Names(columns, classes if self.grouped else None)
        parts = [part._arranged(columns, classes) for part in (self, other)]
        return boundary.derive(_merge, parts, names)

    def __radd__(self, other: Any) -> "Moments":
        """Let `sum` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    @property
    def _classes(self) -> Classes:
        return classes_of(self, self.sums.counts.shape[-1])

    def _arranged(self, columns: tuple[Hashable, ...] | None, classes: Classes) -> "Moments":
        """The same moments with columns in another order, and among more classes."""
        sums, own = self.sums, self._classes.labels
        if (self.columns or columns) == columns and own == classes.labels:
            return self
        j = np.arange(self.n_features)
        if self.columns and columns:
            j = np.array([self.columns.index(column) for column in columns])
        k = np.array([own.index(label) if label in own else 0 for label in classes.labels])
        present = np.array([label in own for label in classes.labels])
        sums = Sums(
            origin=jax.tree.map(lambda part: part[j], sums.origin),
            counts=sums.counts[k] * present,
            means=sums.means[np.ix_(k, j)] * present[:, None],
            scatter=sums.scatter[np.ix_(k, j, j)] * present[:, None, None],
            grains=sums.grains[np.ix_(k, j)] * present[:, None],
        )
        return dataclasses.replace(self, sums=sums)

    def _shape(self) -> dict[str, Any]:
        classes = {"n_classes": len(self._classes)} if self.grouped else {}
        return {"n_features": self.n_features} | classes

    def _summary(self) -> list[str]:
        headings = self.names.headings(self.n_features)
        title = f"Moments: {plural(self.count.sum(), 'row')}, {plural(self.n_features, 'column')}"
        labels = self._classes.labels if self.grouped else ("mean",)
        counts = [table("Classes", self.count[:, None], labels, ["count"])] if self.grouped else []
        covariance = "Pooled covariance" if self.grouped else "Covariance"
        return [
            title,
            *counts,
            table("Means", np.atleast_2d(self.mean).T, headings, labels),
            table(covariance, self.pooled_covariance, headings, headings),
        ]


def moments(
    X: Data, y: Data = None, *, weights: Data = None, n_classes: int | None = None
) -> Moments:
    """Gather counts, means and covariances in one pass, for each class if `y` is given.

    The moments are differentiable in `X` and `weights`.

    Args:
        X: Observations, shape (n, p), which may be memory-mapped; or any iterable of batches, each
            `X`, `(X, y)` or `(X, y, weights)`. A class may first appear in any batch.
        y: A class label for each row. With frames, it may be the name of that column.
        weights: How many times each row was seen, or likewise the name of that column.
        n_classes: K, if `y` holds class indices; a traced `y` must.

    Example:
        >>> both = jmva.moments([[0.0], [2.0]]) + jmva.moments([[4.0]])
        >>> both.mean.tolist(), both.covariance.tolist()
        ([2.0], [[4.0]])
    """
    if batches.is_file(X, y, weights):
        return _streamed(batches.slices(X, y, weights, n_classes), n_classes)
    if isinstance(y, str) and is_into_dataframe(X):
        X = [X]
    if batches.is_stream(X):
        return _streamed(batches.unpacked(X, y, weights), n_classes)
    return _of_sample(read_sample(X, y, weights=weights, n_classes=n_classes))


def _of_sample(sample: Sample) -> Moments:
    labels = sample.labels
    require_covariances(sample.shape[1], 1 if labels is None else labels.n_classes)
    return boundary.fit(_moments, sample, grouped=labels is not None)


def _streamed(source: Iterable[tuple[Any, ...]], n_classes: int | None) -> Moments:
    stream, total = batches.Stream(n_classes), None
    for piece, start in stream.pieces(source):
        try:
            part = _of_sample(piece)
        except FitError:
            require_finite(piece.table, "X", start)
            raise
        total = part if total is None else total + part
    assert total is not None
    total = total._arranged(None, Classes.of(np.array(stream.order)))
    return dataclasses.replace(total, names=Names(stream.columns, stream.classes))


def read_ungrouped(X: Data, weights: Data, name: str = "X") -> Sample | Moments:
    """Read the input of a method that needs only the moments of one sample."""
    if not isinstance(X, Moments):
        return read_sample(X, weights=weights, name=name)
    if weights is not None:
        raise FitError("Give the weights to moments(X, weights=...), and pass that alone.")
    if X.grouped:
        raise FitError(f"{name} has moments for each class. Pass those of one sample, without y.")
    return X


def width_of(data: Sample | Moments) -> int:
    return data.n_features if isinstance(data, Moments) else data.shape[1]


def read_grouped(X: Data, y: Data, weights: Data, n_classes: int | None) -> Sample | Moments:
    """Read the input of a method that needs only the moments of each class."""
    if not isinstance(X, Moments):
        return read_classified(X, y, weights=weights, n_classes=n_classes)
    if y is not None or weights is not None or not X.grouped:
        raise FitError("Give y and weights to moments(X, y, weights=...), and pass that alone.")
    return X


def fit_to(kernel: Callable[..., R], data: Sample | Moments, pad: bool = True, **options: Any) -> R:
    """Run a kernel that gets its `sums_of` either rows or moments."""
    if isinstance(data, Moments):
        return boundary.derive(kernel, data, data.names, **options)
    return boundary.fit(kernel, data, pad=pad, **options)


def sums_of(data: Rows | Moments, form: Form) -> tuple[Sums, Flags]:
    """The pooled or class-wise sums of rows or moments, and what is wrong with them."""
    if isinstance(data, Rows):
        sums = accumulate(data, form)
        return sums, sums.check()
    scatter = data.sums.scatter
    scatter = scatter if form == "by_class" else scatter.sum(axis=0)
    return dataclasses.replace(data.sums, scatter=scatter), Flags(inherited=(data.report,))


def _moments(rows: Rows, grouped: bool) -> Moments:
    sums, flags = sums_of(rows, "by_class")
    return Moments(sums=sums, grouped=grouped, report=flags.report())


def _from_summary(figures: tuple[Array, Array, Array], grouped: bool) -> Moments:
    sums, flags = summary_sums(*figures)
    return Moments(sums=sums, grouped=grouped, report=flags.report())


def _merge(parts: list[Moments]) -> Moments:
    a, b = parts
    return Moments(sums=a.sums + b.sums, grouped=a.grouped, report=a.report | b.report)


def _describe_columns(moments: Moments) -> str:
    return listing(moments.columns) if moments.columns else plural(moments.n_features, "column")
