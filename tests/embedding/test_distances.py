import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from scipy.spatial.distance import cdist, pdist, squareform
from support import assert_close, assert_gradient

import jmva
from jmva.numerics.distances import METRICS

X = default_rng(0).poisson(1.5, (30, 18)) * default_rng(1).uniform(1, 2, (30, 18))
Y = X[:7] + default_rng(2).poisson(0.5, (7, 18))


@pytest.mark.parametrize("metric", METRICS)
def test_every_metric_equals_scipy(metric):
    read = (lambda A: A != 0) if metric == "jaccard" else np.asarray
    D = jmva.distances(X, metric=metric)
    assert_close(squareform(D), pdist(read(X), metric), rtol=1e-12)  # which insists on symmetry
    assert_close(jmva.distances(Y, X[7:], metric=metric), cdist(read(Y), read(X[7:]), metric))
    assert D.flags.writeable


def test_tiles_join_up():
    A = default_rng(3).normal(size=(700, 18))
    assert_close(squareform(jmva.distances(A)), pdist(A), rtol=1e-14)
    assert_close(jmva.distances(A, A[:650]), cdist(A, A[:650]), rtol=1e-14)


def test_rows_far_from_the_origin():
    far = X + 1e9
    assert_close(squareform(jmva.distances(far)), pdist(far - 1e9), rtol=1e-14)
    angle = jmva.distances([[1e9, 0] * 9, [1e9, 1] * 9], metric="cosine")[0, 1]
    assert_close(angle, 0.5e-18, atol=0)


def test_a_function_may_be_asymmetric_and_hide_a_tracer():
    def total(scale):
        return jmva.distances(X + 0, metric=lambda a, b: scale * jnp.maximum(a - b, 0).sum())

    want = np.maximum(X[:, None] - X[None], 0).sum(axis=2)
    assert_close(total(2.0), 2 * want)
    assert_close(jax.jacfwd(total)(2.0), want, rtol=1e-5, atol=1e-5)


def test_gradients_where_rows_coincide(x64):
    A = np.r_[X[:5, :3], X[:1, :3]] + 1
    mix = default_rng(4).normal(size=(6, 6))
    metrics = ("euclidean", "cityblock", "cosine", "mahalanobis")
    assert_gradient(lambda A: sum((jmva.distances(A, metric=m) * mix).sum() for m in metrics), A)


def test_vmap_spares_the_neighbours_of_a_failure():
    batch = jnp.stack([X, X]).at[1, 2, 3].set(np.nan)
    D = jax.vmap(lambda X: jmva.distances(X, metric="jaccard"))(batch)
    assert_close(D[0], squareform(pdist(X != 0, "jaccard")), rtol=1e-6)
    assert np.isnan(D[1]).all()


def test_frames_are_matched_by_name():
    A, B = pd.DataFrame(Y).add_prefix("c"), pd.DataFrame(X[7:]).add_prefix("c")
    assert_close(jmva.distances(A, B.iloc[:, ::-1]), cdist(Y, X[7:]))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ((X, X[:, :3]), {}, r"X has 18 columns, but Y has shape \(30, 3\)"),
        ((X, Y * np.nan), {}, r"Y has a missing \(NaN\) value in row 0"),
        ((X,), {"metric": "manhattan"}, "metric must be one of .*'cityblock'"),
        ((X,), {"metric": jnp.subtract}, "one number for two rows"),
        ((np.c_[X[:, :17], X[:, 0]],), {"metric": "mahalanobis"}, "Column 17 is constant or coll"),
        ((np.zeros((3_000_000, 1)),), {}, "would need about .* GB"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.distances(*data, **options)


def test_knn_shares_the_mahalanobis_metric():
    fit = jmva.knn(X, np.arange(30) % 2, metric="mahalanobis")
    want = cdist(Y, X, "mahalanobis", VI=np.linalg.inv(np.cov(X.T)))
    assert_close(fit.neighbors(Y), (np.sort(want)[:, :5], np.argsort(want)[:, :5]))
    assert_close(fit.predict_proba(Y)[:, 1], (np.argsort(want)[:, :5] % 2).mean(axis=1))
