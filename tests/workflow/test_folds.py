import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from support import blobs

import jmva

X, _ = blobs(103, 2, 2)
Y = default_rng(0).permutation(np.repeat([0, 1, 2], [60, 31, 12]))


@given(st.integers(0, 2**40), st.floats(0.1, 0.8))
def test_a_split_is_a_stratified_partition(key, share):
    train, test, y_train, y_test = jmva.split(np.arange(103), Y, test_size=share, key=key)
    assert sorted([*train, *test]) == list(range(103))
    assert (y_train.tolist(), y_test.tolist()) == (Y[train].tolist(), Y[test].tolist())
    assert 0 <= len(test) - 103 * share + 1e-6 < 1
    assert abs(np.bincount(y_test) - np.bincount(Y) * len(test) / 103).max() < 1


def test_a_split_keeps_containers_and_is_reproducible():
    rows = jmva.split(np.arange(103), Y, test_size=20)[1].tolist()
    frame = pd.DataFrame({"text": list(map(str, range(103)))}, index=np.arange(103) + 500)
    _, test, _, labels = jmva.split(frame, pd.Series(Y, frame.index), test_size=20)
    assert test.index.tolist() == labels.index.tolist() == [500 + i for i in rows]
    _, test, _, labels = jmva.split(pl.DataFrame({"i": range(103)}), Y.tolist(), test_size=20)
    assert (test["i"].to_list(), labels) == (rows, Y[rows].tolist())
    traced = jax.jit(
        lambda y, key: jmva.split(np.arange(103), y, test_size=20, n_classes=3, key=key)
    )
    assert traced(Y, 0)[1].tolist() == rows != traced(Y, 1)[1].tolist()


def test_splits_that_leave_something_out():
    with pytest.raises(jmva.FitError, match="holds out 103 of 103"):
        jmva.split(X, Y, test_size=1.0)
    with pytest.warns(jmva.FitWarning, match="class 'b' is in the test part"):
        jmva.split(X[:5], list("aabcc"))


def test_folds_are_stratified_and_differ_between_repeats():
    result = jmva.cross_validate(jmva.majority, X, Y, folds=4, repeats=3)
    counts = result.matrix.sum(axis=3)
    assert np.ptp(counts, axis=1).max() <= 1
    assert np.ptp(counts.sum(axis=2)) <= 1
    assert len({tuple(folds) for folds in result.folds}) == 3
    traced = jax.jit(
        lambda y: jmva.cross_validate(jmva.majority, X, y, folds=4, repeats=3, n_classes=3)
    )
    assert traced(Y).matrix.tolist() == result.matrix.tolist()


def test_groups_stay_together_and_classes_stay_even():
    groups = np.array([f"patient {g}" for g in default_rng(1).integers(30, size=103)])
    result = jmva.cross_validate(jmva.majority, X, Y, folds=3, repeats=2, groups=groups)
    for folds in result.folds:
        assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert (result.folds[0] != result.folds[1]).any()
    assert abs(result.matrix.sum(axis=3) - np.bincount(Y) / 3).max() <= 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds must be an integer that is 2 or more"),
        ({"folds": 104}, "only 103 rows"),
        ({"repeats": 0}, "repeats must be"),
        ({"folds": np.zeros(103)}, "at least 2"),
        ({"folds": np.zeros((103, 2))}, r"shape \(103, 2\)"),
        ({"folds": Y, "repeats": 2}, r"\(2, 103\)"),
        ({"folds": Y, "groups": Y}, "Leave groups out"),
        ({"folds": [(np.arange(90), np.arange(90, 103))]}, "scikit-learn's splits"),
        ({"groups": Y}, "only 3 groups"),
        ({"groups": Y[1:]}, "groups has 102"),
    ],
)
def test_folds_that_cannot_be_made(options, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.cross_validate(jmva.majority, X, Y, **options)
