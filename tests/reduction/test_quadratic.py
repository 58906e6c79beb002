import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from support import assert_close

import jmva


def expanded(X):
    i, j = np.triu_indices(X.shape[1], 1)
    return np.c_[X, X**2, X[:, i] * X[:, j]]


def circle(centre, radius, noise):
    random = default_rng(0)
    angles = random.uniform(0, 2 * np.pi, 200)
    points = centre + radius * np.c_[np.cos(angles), np.sin(angles)]
    return pd.DataFrame(points + noise * random.normal(size=(200, 2)), columns=["x", "y"])


def test_the_last_component_of_a_noisy_circle_is_its_equation():
    fit = jmva.quadratic_pca(circle([1, -2], 3, noise=0.02))
    assert fit.terms == ["x", "y", "x²", "y²", "x·y"]
    last = fit.components[-1] / fit.components[-1, 2]
    assert_close(np.r_[last, last @ fit.mean], [-2, 4, 1, 1, 0, 9 - 5], rtol=0, atol=0.03)


def test_the_equation_is_printed():
    fit = jmva.quadratic_pca(circle([0, 0], 2, noise=0))
    assert fit.equation() == "0.7071 x² + 0.7071 y² = 2.828"
    assert f"Nearest surface\n{fit.equation()}" in str(fit)
    assert "x²" in jmva.quadratic_pca(circle([1, 1], 2, noise=0) * [1e6, 1]).equation()


@pytest.mark.parametrize("shape", [(200, 2), (8, 4)], ids=["tall", "wide"])
def test_it_is_pca_of_the_terms(shape):
    X = default_rng(1).normal(3, 2, shape)
    fit, T = jmva.quadratic_pca(X), expanded(X)
    _, values, axes = np.linalg.svd(T - T.mean(axis=0), full_matrices=False)
    assert_close((fit.mean, fit.explained_variance), (T.mean(axis=0), values**2 / (len(X) - 1)))
    assert_close(abs(fit.components[:5]), abs(axes[:5]))
    assert_close(fit.transform(X), (T - T.mean(axis=0)) @ fit.components.T)
    assert_close(fit.inverse_transform(fit.transform(X)), X)


def test_bad_input():
    with pytest.raises(jmva.FitError, match=r"'x' lies so far from 0.*standardize"):
        jmva.quadratic_pca(circle([1e7, 1e7], 2, 0.1))
    with pytest.raises(jmva.FitError, match=r"5,000,150,000 terms of 100,000 columns.*GB.*Reduce"):
        jmva.quadratic_pca(np.zeros((3, 100_000)))
    with pytest.raises(jmva.FitError, match="n_components is 6, but 200 rows of 5 terms"):
        jmva.quadratic_pca(circle([0, 0], 1, 0), n_components=6)
    with pytest.raises(jmva.FitError, match="too large to raise to the fourth power"):
        jmva.quadratic_pca(1e100 * circle([0, 0], 1, 0))
