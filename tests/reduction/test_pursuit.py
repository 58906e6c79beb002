import jax.numpy as jnp
import numpy as np
import pytest
from numpy.random import default_rng
from support import assert_close

import jmva


def hidden_clusters(n=300, seed=0):
    """Two clusters, apart in the direction of least variance, which is no column."""
    random = default_rng(seed)
    side = np.arange(n) % 2
    X = random.normal(size=(n, 5)) * [9, 7, 5, 3, 0.1] + np.outer(side, [0, 0, 0, 0, 1])
    return X @ np.linalg.qr(random.normal(size=(5, 5)))[0], side


def log_cosh(z):
    return np.log(np.cosh(z))


NODES, MASSES = np.polynomial.hermite_e.hermegauss(200)
FORMULAS = {
    "negentropy": lambda Z: np.sum(
        (log_cosh(Z).mean(0) - np.average(log_cosh(NODES), weights=MASSES)) ** 2
    ),
    "kurtosis": lambda Z: np.sum(((Z**4).mean(0) - 3) ** 2),
    "holes": lambda Z: (1 - np.exp(-(Z**2).sum(1) / 2).mean()) / (1 - np.exp(-1)),
    "central_mass": lambda Z: (np.exp(-(Z**2).sum(1) / 2).mean() - np.exp(-1)) / (1 - np.exp(-1)),
}


@pytest.mark.parametrize("index", FORMULAS)
def test_each_index_reaches_a_maximum_of_its_formula(index):
    X, side = hidden_clusters()
    fit = jmva.projection_pursuit(X, index=index)
    Z = fit.transform(X)
    assert_close(np.cov(Z.T), np.eye(2))
    assert_close(fit.index_value, FORMULAS[index](Z), rtol=1e-8)
    assert_close(fit.loadings, np.corrcoef(X.T, Z.T)[:5, 5:])
    for nudge in default_rng(1).normal(size=(20, 5, 2)):
        near = Z + 1e-3 * (X - X.mean(axis=0)) @ nudge
        assert FORMULAS[index](np.linalg.qr(near)[0] * 299**0.5) < fit.index_value
    if index != "central_mass":
        assert abs(np.corrcoef(Z[:, 0], side)[0, 1]) > 0.95


@pytest.mark.parametrize("seed", range(1, 6))
def test_hidden_clusters_are_found_whatever_the_units_and_order(seed):
    X, side = hidden_clusters(seed=seed)
    Z = jmva.projection_pursuit(X).transform(X)
    assert abs(np.corrcoef(Z[:, 0], side)[0, 1]) > 0.95
    other = X[:, ::-1] * [1e-6, 1, 1e3, 5, 1e6]
    assert_close(jmva.projection_pursuit(other).transform(other), Z, atol=1e-7)


def test_many_rows_are_searched_in_part_and_polished_whole():
    X, side = hidden_clusters(20_000)
    fit = jmva.projection_pursuit(X, n_components=1, index="holes")
    z = fit.transform(X)[:, 0]
    assert abs(np.corrcoef(z, side)[0, 1]) > 0.97
    slopes = (z * np.exp(-(z**2) / 2)) @ (X - X.mean(axis=0))
    along = z @ (X - X.mean(axis=0))
    assert_close(slopes / slopes[0], along / along[0], rtol=1e-7)


def test_an_index_of_ones_own_keeps_its_sign():
    X = default_rng(0).normal(size=(300, 5))
    X[:, 1] = -(X[:, 1] ** 2)
    fit = jmva.projection_pursuit(X, n_components=1, index=lambda Z: 1e-9 * jnp.mean(Z**3))
    assert fit.loadings[1, 0] < -0.95
    assert_close(fit.index_value, 1e-9 * np.mean(fit.transform(X) ** 3), atol=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"index": lambda Z: Z.var(axis=0)}, r"one real number.*returned float64 of shape \(2,\)"),
        ({"index": lambda Z: None}, "one real number.*returned None"),
        ({"index": lambda Z: np.asarray(Z).sum()}, "index cannot be compiled"),
        ({"index": lambda Z: Z.sum(), "weights": np.ones(300)}, "index would ignore them"),
        ({"index": "entropy"}, "one of 'negentropy', 'holes'"),
        ({"n_components": 6}, "rank 5 at most"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.projection_pursuit(hidden_clusters()[0], **options)


def test_collinear_columns():
    X = hidden_clusters()[0]
    X[:, 3] = X[:, 0] + X[:, 1]
    with pytest.raises(jmva.FitError, match=r"Column 3 .*less than full rank"):
        jmva.projection_pursuit(X)


def test_among_many_rows_it_finds_a_few_outliers_and_heeds_weights():
    X = default_rng(0).normal(size=(20_000, 5))
    X[:, 0] = np.sign(X[:, 0]) + X[:, 0] / 5
    for row in range(4):
        odd = X.copy()
        odd[row, 4] = 25
        fit = jmva.projection_pursuit(odd, n_components=1, index="kurtosis")
        assert fit.loadings[4, 0] > 0.99
    kept = np.arange(20_000) < 150
    fit = jmva.projection_pursuit(odd, n_components=1, index="holes", weights=kept)
    assert fit.loadings[0, 0] > 0.99
