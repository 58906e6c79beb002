import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from scipy.spatial.distance import canberra, cdist
from support import assert_close, assert_gradient, blobs

import jmva
from jmva.numerics.distances import METRICS

KINDS = {
    "plain": lambda X: X,
    "integers with ties": np.round,
    "duplicates": lambda X: X[np.arange(len(X)) % 40],
    "clusters finer than float32": lambda X: X * 1e-7 + np.sign(X[:, :1]),
    "an outlier": lambda X: np.vstack([X[:1] * 1e12, X[1:]]),
    "a far query": lambda X: np.vstack([X[:-1], X[-1:] * 1e9]),
    "tiny": lambda X: X * 1e-140,
    "huge": lambda X: X * 1e140,
}


@pytest.mark.parametrize("n", [300, 5000])
@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_the_search_is_exact(kind, n):
    X, y = blobs(n + 700, 6, 3)
    X, queries = np.split(kind(X), [n])
    distances, indices = jmva.knn(X, y[:n]).neighbors(queries)
    exact = cdist(queries, X)
    assert_close(distances, np.sort(exact, axis=1)[:, :5], rtol=1e-12, atol=0)
    assert (indices == np.argsort(exact, axis=1, kind="stable")[:, :5]).all()


@pytest.mark.parametrize("name", METRICS)
def test_metrics_are_scipys(name):
    X, y = blobs(70, 9, 2)
    X = np.maximum(X + 1, 0)
    own = {"VI": np.linalg.inv(np.cov(X.T))} if name == "mahalanobis" else {}
    exact = cdist(*((X[:9] > 0, X > 0) if name == "jaccard" else (X[:9], X)), name, **own)
    distances, _ = jmva.knn(X, y, metric=name).neighbors(X[:9])
    assert_close(distances, np.sort(exact, axis=1)[:, :5])


def test_a_function_as_the_metric():
    X, y = blobs(3000, 4, 2)
    fit = jmva.knn(X, y, n_neighbors=3, metric=lambda a, b: jnp.sum(abs(a - b) ** 3) ** (1 / 3))
    exact = cdist(X[:600] + 0.1, X, "minkowski", p=3)
    assert (fit.neighbors(X[:600] + 0.1)[1] == np.argsort(exact, axis=1)[:, :3]).all()


@jax.jit
def traced(X, y, w):
    return jmva.knn(X, y, weights=w, n_classes=3).predict_proba(X[:9] + 0.1)


@given(st.integers(0, 999), st.sampled_from([0.25, 4.0]))
def test_neighbours_vote_until_their_weight_reaches_k(seed, heaviest):
    X, y = blobs(100, 2, 3, seed)
    w = default_rng(seed).integers(0, 3, 100) * heaviest / 2
    order = np.argsort(cdist(X[:9] + 0.1, X), axis=1)
    shares = np.diff(np.minimum(np.cumsum(w[order], axis=1), 5), axis=1, prepend=0)
    want = np.einsum("qn,qnk->qk", shares, np.eye(3)[y[order]]) / 5
    assert_close(jmva.knn(X, y, weights=w).predict_proba(X[:9] + 0.1), want)
    assert_close(traced(X, y, w), want, atol=1e-6)


def test_rows_without_weight_are_not_neighbours():
    distances, indices = jmva.knn(
        [0, 1, 2, 3], list("abab"), n_neighbors=3, weights=[2, 0, 0, 2]
    ).neighbors([1])
    assert (distances.tolist(), indices.tolist()) == ([[1, 2, np.inf]], [[0, 3, -1]])


def test_every_row_may_vote():
    assert_close(
        jmva.knn([0, 1, 2], list("abb"), n_neighbors=3).predict_proba([0]), [[1 / 3, 2 / 3]]
    )


def test_distances_are_differentiable_even_at_zero(x64):
    X, y = blobs(30, 3, 2)
    assert_gradient(lambda X: jmva.knn(X, y).neighbors(X)[0].sum(), X)


def test_memory_does_not_grow_with_the_number_of_pairs():
    X, y = jax.ShapeDtypeStruct((100_000, 8), "f4"), np.arange(100_000) % 2
    program = jax.jit(lambda X: jmva.knn(X, y).predict_index(X)).lower(X).compile()
    assert program.memory_analysis().temp_size_in_bytes < 100e6


def test_a_metric_may_read_a_variable_or_a_tracer(x64):
    X, y = blobs(30, 3, 2)
    scales = {}

    def metric(a, b):
        return jnp.sum(scales["now"] * (a - b) ** 2)

    def total(now):
        scales["now"] = now
        return jmva.knn(X, y, metric=metric).neighbors(X[:4])[0].sum()

    assert_gradient(total, [1, 2, 3])
    with pytest.raises(jmva.FitError, match="metric cannot be compiled"):
        jmva.knn(X, y, metric=canberra)


def test_zeros_survive_narrowing():
    X, y = blobs(70, 9, 2)
    X = np.maximum(X + 1, 0)
    distances, _ = jax.jit(lambda w: jmva.knn(X, y, metric="jaccard", weights=w).neighbors(X))(
        np.ones(70)
    )
    assert_close(distances, np.sort(cdist(X > 0, X > 0, "jaccard"))[:, :5], rtol=1e-6)
