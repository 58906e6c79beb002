import numpy as np
import pytest
from numpy.random import default_rng
from scipy.spatial.distance import cdist
from support import assert_close, assert_gradient

import jmva


def spectrum(D):
    H = np.eye(len(D)) - 1 / len(D)
    values, vectors = np.linalg.eigh(-H @ D**2 @ H / 2)
    return values[::-1], vectors[:, ::-1]


@pytest.mark.parametrize("n", [25, 300])
def test_on_euclidean_distances_it_is_pca(n):
    X, new = np.split(default_rng(0).normal(size=(n + 5, 6)) * [6, 5, 4, 3, 2, 1], [n])
    fit, pca = jmva.classical_mds(cdist(X, X)), jmva.pca(X, n_components=2)
    signs = np.sign(np.sum(fit.points * pca.transform(X), axis=0))
    assert_close(fit.points * signs, pca.transform(X), atol=1e-9)
    assert_close(fit.transform(cdist(new, X)) * signs, pca.transform(new), atol=1e-9)
    assert_close(fit.eigenvalues, (n - 1) * pca.explained_variance)
    assert "are Euclidean" in str(fit)


@pytest.mark.parametrize("n", [25, 300])
def test_the_largest_eigenvalues_are_not_the_largest_in_size(n):
    x = default_rng(1).normal(size=(n, 2)) * [1, 0.2]
    D = cdist(x, x) ** 2
    values, vectors = spectrum(D)
    assert -values[-1] > values[1] > 0
    fit = jmva.classical_mds(D)
    assert_close(fit.eigenvalues, values[:2])
    assert_close(abs(fit.points), abs(vectors[:, :2]) * values[:2] ** 0.5, atol=1e-8)


def test_gradient_through_the_climbing_solver(x64):
    X, mix = np.split(default_rng(2).normal(size=(600, 4)) * [4, 3, 2, 1], 2)

    def outcome(X):
        D = jmva.distances(X, metric="cityblock")
        return (jmva.classical_mds(D).points * mix[:, :2]).sum()

    assert_gradient(outcome, X, step=1e-8, rtol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_cailliez_constant_is_the_eigenvalue_of_his_matrix(seed):
    D = np.tril(default_rng(seed).exponential(size=(12, 12)) ** seed, -1)
    D += D.T
    H = np.eye(12) - 1 / 12
    matrix = np.block([[0 * H, -H @ D**2 @ H], [-np.eye(12), 2 * H @ D @ H]])
    fit = jmva.classical_mds(D, add_constant=True)
    assert_close(fit.additive_constant, np.linalg.eigvals(matrix).real.max(), atol=1e-7)
    assert_close(fit.transform(D), fit.points, atol=1e-9)
    assert fit.spectrum().min() == 0


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units(unit):
    D, _ = jmva.datasets.eurodist()
    assert_close(jmva.classical_mds(D * unit).points / unit, jmva.classical_mds(D).points)


@pytest.mark.parametrize("unit", [1e-155, 1e150])
def test_objects_are_placed_in_any_unit(unit):
    D = jmva.datasets.eurodist()[0]
    D = D / D.max() * unit
    assert_close(jmva.classical_mds(D).transform(D) / unit, jmva.classical_mds(D / unit).points)
