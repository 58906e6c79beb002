"""Reading one sample, or two whose columns must be matched."""

import dataclasses

import numpy as np

from jmva.core.arrays import Data
from jmva.core.errors import FitError, listing
from jmva.core.names import Classes
from jmva.core.sample import Sample
from jmva.core.summary import plural
from jmva.core.tables import Table, require_aligned
from jmva.descriptive.moments import Moments, read_ungrouped, width_of

Part = Sample | Moments


def read_samples(X: Data, Y: Data, weights: Data, paired: bool) -> list[Part]:
    """One sample; two with the same columns; or moments that hold two classes."""
    if paired:
        return _read_pairs(X, Y, weights)
    if Y is not None:
        counts = _one_for_each(weights)
        if counts is None:
            raise FitError("With two samples, weights must be a pair: (those of X, those of Y).")
        first = read_ungrouped(X, counts[0])
        if width_of(first) > 1 and not isinstance(Y, Moments) and _is_vector(Y):
            raise FitError(
                f"X has {width_of(first)} columns but Y is a vector. If it holds two class "
                "labels, pass moments(X, y) alone; if a hypothesised mean, pass it as mu=."
            )
        return [first, _matched(read_ungrouped(Y, counts[1], "Y"), first)]
    if not (isinstance(X, Moments) and X.grouped and weights is None):
        return [read_ungrouped(X, weights)]
    if (K := len(X._classes)) != 2:
        remedy = "Use manova." if K > 2 else "For one sample, leave y out."
        raise FitError(f"These moments have {plural(K, 'class')}, not two. {remedy}")
    return [X]


def _read_pairs(X: Data, Y: Data, weights: Data) -> list[Part]:
    if Y is None:
        raise FitError("A paired test needs two samples. Pass Y, with a row for each row of X.")
    if isinstance(X, Moments) or isinstance(Y, Moments):
        raise FitError(
            "A paired test needs the covariances between the samples, which their moments lack. "
            "Pass the rows, or the moments of the differences as one sample."
        )
    counts = _one_for_each(weights) or (weights, weights)
    if counts[0] is not counts[1] and not np.array_equal(*counts):
        raise FitError("In a paired test a weight counts a pair of rows. Give one vector.")
    first, second = read_ungrouped(X, counts[0]), read_ungrouped(Y, None, "Y")
    assert isinstance(first, Sample)
    assert isinstance(second, Sample)
    if first.shape[0] != second.shape[0]:
        raise FitError(
            f"A paired test needs samples of equal length, but X has {first.shape[0]} rows and Y "
            f"has {second.shape[0]}. Give both rows of each pair, or set paired=False."
        )
    require_aligned(X, Y, first.shape[0], second.shape[0], name="Y")
    # Such as "before" and "after", which only their positions can match.
    if not set(first.names.columns or ()) & set(second.names.columns or ()):
        second = dataclasses.replace(second, table=Table(second.table.values))
    return [first, _matched(second, first)]


def _one_for_each(weights: Data) -> tuple[Data, Data] | None:
    """The weights of two samples, if they are a pair of vectors, of which either may be None."""
    if weights is None:
        return None, None
    listed = isinstance(weights, tuple | list) or getattr(weights, "ndim", 0) == 2
    if listed and len(weights) == 2 and all(w is None or _is_vector(w) for w in weights):
        return weights[0], weights[1]
    return None


def _is_vector(data: Data) -> bool:
    if isinstance(data, tuple | list):
        return bool(data) and not isinstance(data[0], tuple | list) and np.ndim(data[0]) == 0
    return len(getattr(data, "shape", ())) == 1


def _matched(second: Part, first: Part) -> Part:
    """The second sample with its columns in the order of the first."""
    ours, theirs = first.names.columns, second.names.columns
    if ours and theirs and set(ours) != set(theirs):
        raise FitError(
            f"X has the columns {listing(ours)} but Y has {listing(theirs)}. Select the same "
            "columns of both, or pass arrays to match them by position."
        )
    if width_of(first) != width_of(second):
        raise FitError(
            f"X has {plural(width_of(first), 'column')} but Y has {width_of(second)}. "
            "Pass the same variables for both samples."
        )
    if not ours or not theirs or ours == theirs:
        return second
    if isinstance(second, Moments):
        return second._arranged(ours, Classes.of(np.arange(1)))
    values = second.table.values[:, np.array([theirs.index(column) for column in ours])]
    return dataclasses.replace(second, table=Table(values, ours))
