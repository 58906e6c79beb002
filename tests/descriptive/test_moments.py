import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from support import assert_close, assert_gradient, blobs

import jmva


def figures(m):
    return m.count, m.mean, m.covariance


@given(st.integers(0, 99), st.integers(1, 31), st.sampled_from([0, 1e3, -1e6]))
def test_merged_moments_equal_those_of_all_rows(seed, cut, offset):
    X, y = blobs(32, 3, 2, seed)
    X, w = X + offset, default_rng(seed).integers(1, 4, 32)
    parts = [
        jmva.moments(X[rows], y[rows], weights=w[rows]) for rows in (slice(cut), slice(cut, 32))
    ]
    merged = sum(parts)
    for k in (0, 1):
        assert_close(merged.covariance[k], np.cov(X[y == k].T, fweights=w[y == k]))
        assert_close(merged.mean[k], np.average(X[y == k], axis=0, weights=w[y == k]))


def test_a_long_merge_far_from_the_origin_loses_nothing():
    X = default_rng(0).normal(size=(3000, 2)) + 1e12
    merged = jmva.moments(iter(np.split(X, 300)))
    assert_close(merged.covariance, np.cov((X - 1e12).T), rtol=1e-12)


def test_batches_may_reorder_columns_and_bring_new_classes():
    X, y = jmva.datasets.iris(as_frame=True)
    batches = [(X[100:], y[100:]), (X[:0], y[:0]), (X[:100].iloc[:, ::-1], y[:100], np.ones(100))]
    merged = jmva.moments(iter(batches))
    assert merged.classes.tolist() == ["setosa", "versicolor", "virginica"]
    assert_close(figures(merged), figures(jmva.moments(X, y)))


@pytest.mark.parametrize("held", [np.asarray, jnp.asarray])
def test_many_blocks_of_sorted_and_unequal_classes(held, x64):
    random = default_rng(0)
    y = np.repeat([0, 1, 2, 3], [9000, 3, 21_000, 10])
    X = random.normal(size=(len(y), 20)) + 1e4 * y[:, None]
    w = random.integers(1, 3, len(y))
    each = np.stack([np.cov(X[y == k].T, fweights=w[y == k]) for k in range(4)])
    df = np.bincount(y, w) - 1
    assert_close(jmva.moments(held(X), y, weights=w).covariance, each)
    assert_close(jmva.lda(held(X), y, weights=w).covariance, np.tensordot(df / df.sum(), each, 1))


@pytest.mark.parametrize("K", [1, 3])
def test_gradients_across_blocks(K, x64):
    X, y = blobs(20_001, 20, K)

    def outcome(both):
        m = jmva.moments(both[:, 1:], y, weights=both[:, 0])
        return m.covariance[:, 0, 1].sum() + m.mean[:, 2].sum()

    assert_gradient(outcome, np.c_[np.ones(len(X)), X], step=1e-4)


def test_what_is_undefined_is_nan():
    X = np.c_[[1.0, 2, 4, 8], [5.0, 5, 5, 5]]
    m = jmva.moments(X, list("aaab"))
    assert np.isnan(m.covariance[1]).all()
    assert np.isnan(m.correlation[0]).tolist() == [[False, True], [True, True]]
    assert_close(m.pooled_covariance, np.cov(X[:3].T))
    with pytest.raises(jmva.FitError, match="at least 2 rows"):
        _ = jmva.moments(X[:1]).covariance


def test_moments_that_cannot_be_merged(iris):
    X, y = iris
    with pytest.raises(jmva.FitError, match="Only one of these"):
        jmva.moments(X) + jmva.moments(X, y)
    with pytest.raises(jmva.FitError, match="4 columns cannot be merged with moments of 3"):
        jmva.moments(X) + jmva.moments(X[:, :3])
    with pytest.raises(jmva.FitError, match="'a', 'b' cannot be merged with moments of 'a', 'c'"):
        sum(jmva.moments(pd.DataFrame(X[:, :2], columns=list(c))) for c in ("ab", "ac"))
    with pytest.raises(jmva.FitError, match="no rows"):
        jmva.moments(iter([]))


def test_summaries_are_matched_by_name():
    X, y = jmva.datasets.iris(as_frame=True)
    backwards = X.columns[::-1]
    m = jmva.Moments.from_summary(X.mean(), X.cov().loc[X.columns[[1, 0, 3, 2]], backwards], 150)
    assert m.columns == tuple(X.columns)
    assert_close(jmva.pca(m).transform(X[backwards]), jmva.pca(X).transform(X))

    groups = X[:130].groupby(y[:130])
    covariances = [part.cov() for _, part in groups][::-1]
    m = jmva.Moments.from_summary(groups.mean()[::-1], covariances, groups.size())
    assert_close(jmva.qda(m).predict_proba(X), jmva.qda(X[:130], y[:130]).predict_proba(X))


def test_a_pooled_summary_serves_every_class():
    m = jmva.Moments.from_summary([[0, 0], [2, 0]], np.eye(2), 10, classes=["b", "a"], columns="uv")
    assert jmva.lda(m).predict(pd.DataFrame({"v": [0.0], "u": [1.1]})).tolist() == ["a"]
    assert_close(jmva.pca(m).explained_variance, [(18 + 20) / 19, 18 / 19])


def test_summaries_are_differentiable(x64):
    def outcome(S):
        return jmva.pca(jmva.Moments.from_summary([1, 2], S + S.T, 9)).components[0, 1]

    assert_gradient(outcome, np.array([[2.0, 0.3], [0.3, 1.0]]))
    assert_close(jax.jit(lambda n: jmva.Moments.from_summary(5.0, 2.0, n).covariance)(4), [[2]])


@pytest.mark.parametrize(
    ("mean", "covariance", "count", "message"),
    [
        ([0, 0], [[1, 0], [0.5, 1]], 9, r"not symmetric: entry \(0, 1\).*one triangle"),
        ([0, 0], [[1, 2], [2, 1]], 9, "negative eigenvalue"),
        ([0, 0], np.eye(3), 9, "mean has 2 columns"),
        ([0, np.nan], np.eye(2), 9, "Column 1 .*missing"),
        ([0, 0], np.eye(2), 0, "count must be"),
        ([[0], [1]], [[1]], [3, 4, 5], "count must be"),
    ],
)
def test_impossible_summaries(mean, covariance, count, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.Moments.from_summary(mean, covariance, count)


def test_batches_keep_a_categoricals_order_and_may_have_no_weight(iris):
    X, y = iris[0], pd.Categorical(iris[1], ["virginica", "setosa", "versicolor"])
    batches = [(X[:50], y[:50]), (X, y, np.zeros(150)), (X[50:], y[50:])]
    assert_close(figures(jmva.moments(iter(batches))), figures(jmva.moments(X, y)))


def test_an_outlier_in_the_first_row_spares_the_other_classes(iris):
    X, y = iris
    X[0, 0] = 1e7
    assert_close(jmva.qda(jnp.asarray(X), y).covariances[1], np.cov(X[50:100].T), rtol=1e-4)
