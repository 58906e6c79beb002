from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from numpy.random import default_rng
from support import assert_close, assert_gradient, blobs

import jmva
from jmva.objectives import lagrangian

either_solver = pytest.mark.parametrize("solver", ["eigh", "lagrangian"])


def with_variances(variances, n=200, seed=0):
    """Rows whose covariance has exactly these eigenvalues, and its eigenvectors in rows."""
    random, p = default_rng(seed), len(variances)
    scores = random.normal(size=(n, p))
    scores = np.linalg.qr(scores - scores.mean(axis=0))[0] * np.sqrt((n - 1) * np.array(variances))
    axes = np.linalg.qr(random.normal(size=(p, p)))[0]
    return scores @ axes, axes


def by_svd(X):
    """QR iteration on columns sorted by size is accurate whatever their scales."""
    order = np.argsort(-X.std(axis=0))
    centred = (X - X.mean(axis=0))[:, order]
    U, s, _ = scipy.linalg.svd(centred.T, full_matrices=False, lapack_driver="gesvd")
    return s**2 / (len(X) - 1), U[np.argsort(order)].T


def assert_same_axes(fit, variances, axes, atol=1e-8):
    k = fit.n_components
    assert_close(fit.explained_variance, variances[:k], atol=0)
    signs = np.sign((fit.components * axes[:k]).sum(axis=1, keepdims=True))
    assert_close(fit.components, axes[:k] * signs, atol=atol)


@pytest.mark.parametrize("k", range(1, 8))
def test_the_solvers_agree_for_every_k_signs_included(k):
    X, _ = blobs(60, 7, 2)
    climbed, direct = jmva.pca(X, n_components=k, solver="lagrangian"), jmva.pca(X, solver="eigh")
    assert_close(climbed.components, direct.components[:k], atol=1e-9)
    assert_close(climbed.multipliers, np.diag(direct.explained_variance[:k]))


SPECTRA = {
    "steep": 0.5 ** np.arange(40),
    "flat": np.linspace(1.2, 1, 40),
    "close within": [5, 4 + 1e-5, 4, 3, *np.linspace(2, 1, 36)],
    "close across": [5, 4, 3 + 1e-4, 3, 3 - 1e-4, 3 - 2e-4, 3 - 3e-4, *np.linspace(2, 1, 33)],
    "discarded tie": [5, 4, 3, *[1] * 37],
    "rank three": [5, 4, 3, *[0] * 37],
    "huge": 1e200 * 0.8 ** np.arange(40),
    "tiny": 1e-200 * 0.8 ** np.arange(40),
}


@either_solver
@pytest.mark.parametrize("variances", SPECTRA.values(), ids=SPECTRA)
def test_known_spectra(variances, solver):
    X, axes = with_variances(variances)
    assert_same_axes(jmva.pca(X, n_components=3, solver=solver), variances, axes)


@either_solver
@pytest.mark.parametrize(("top", "span"), [([4, 4, 4], 3), ([5, 4, 4, 4], 4), ([1] * 40, 40)])
def test_tied_eigenvalues_give_the_right_subspace(top, span, solver):
    X, axes = with_variances([*top, *np.linspace(0.9, 0.1, 40 - len(top))])
    fit = jmva.pca(X, n_components=3, solver=solver)
    W = fit.components
    assert_close(fit.explained_variance, top[:3])
    assert_close(W @ W.T, np.eye(3))
    assert_close(W @ axes[:span].T @ axes[:span], W, atol=1e-9)


@either_solver
@pytest.mark.parametrize(("n", "k"), [(200, 3), (200, 40), (25, 3)])
@pytest.mark.parametrize(
    "scales",
    [np.logspace(-3, 3, 40), np.logspace(-20, 20, 40), [1e8, *[1] * 39], [1e12, 1e6, *[1] * 38]],
    ids=["six orders", "forty orders", "one giant", "two giants"],
)
def test_columns_of_very_different_scales(scales, n, k, solver):
    X = blobs(n, 40, 2)[0] * default_rng(1).permutation(scales)
    assert_same_axes(jmva.pca(X, n_components=k, solver=solver), *by_svd(X))


@pytest.mark.parametrize("shape", [(60, 3000), (2000, 1400), (1500, 500)])
@pytest.mark.parametrize("signal", [0, 30])
def test_auto_on_large_flat_and_decaying_spectra(shape, signal):
    X = default_rng(0).normal(size=shape) * (1 + signal * 0.7 ** np.arange(shape[1]))
    _, s, axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    assert_same_axes(jmva.pca(X, n_components=2), s**2 / (len(X) - 1), axes)


def test_wide_data_never_forms_its_covariance():
    X = default_rng(0).normal(size=(6, 300_000))
    fit = jmva.pca(X, whiten=True)
    assert fit.explained_variance[5] == 0
    assert_close(fit.components @ fit.components.T, np.eye(6))
    assert_close(np.cov(fit.transform(X).T), np.diag([1, 1, 1, 1, 1, 0]))
    assert_close(fit.inverse_transform(fit.transform(X)), X)


def test_the_solution_is_a_stationary_point_of_the_lagrangian(cancer, x64):
    fit = jmva.pca(cancer[0], n_components=3, scale=True, solver="lagrangian")
    S, W = np.corrcoef(cancer[0].T), fit.components.T

    def plain(W, multipliers):
        return jnp.trace(W.T @ S @ W) - jnp.trace(multipliers @ (W.T @ W - jnp.eye(3)))

    assert_close(jax.grad(plain, (0, 1))(W, fit.multipliers), (0, 0), atol=1e-9)
    away = jax.value_and_grad(lagrangian)(W + 0.1, np.eye(3), S)
    assert_close(away, jax.value_and_grad(plain)(W + 0.1, np.eye(3)))


@either_solver
@pytest.mark.parametrize("n", [8, 60])
def test_gradients_when_discarded_eigenvalues_tie(n, solver, x64):
    X = with_variances([5, 3, *[1] * 18], n=60)[0][:n]
    mix = default_rng(0).normal(size=(20, 2))

    def outcome(both):
        fit = jmva.pca(both[:, 1:], n_components=2, solver=solver, weights=both[:, 0])
        return (fit.loadings * mix).sum() + fit.explained_variance_ratio[1]

    assert_gradient(outcome, np.c_[np.ones(n), X])


def test_gradients_with_every_component_of_wide_data(x64):
    X, _ = blobs(6, 9, 2)
    assert_gradient(lambda X: (jmva.pca(X, whiten=True).transform(np.eye(9)) ** 3).sum(), X)


def test_the_gradient_of_a_subspace_whose_eigenvalues_tie(x64):
    def projector(X):
        W = jmva.pca(X, n_components=2).components
        return (W.T @ W)[0, 1]

    assert_gradient(projector, with_variances([4, 4, 1, 1], n=20)[0])


def test_a_share_of_the_variance(cancer):
    X, y = cancer
    shared = partial(jmva.pca, n_components=0.72, scale=True)
    assert_close(shared(X).transform(X), jmva.pca(X, scale=True).transform(X)[:, :3])
    assert jmva.pca(with_variances([3, 1])[0], n_components=0.75).n_components == 1
    with pytest.raises(jmva.FitError, match=r"decides a shape.*jit"):
        jax.jit(shared)(X)
    folds = np.arange(len(X)) % 3
    model = jmva.pipeline(partial(shared, n_components=0.9), jmva.lda)
    result = jmva.cross_validate(model, X, y, folds=folds)
    want = model(X[folds > 0], y[folds > 0]).predict_proba(X[folds == 0])
    assert_close(result.probabilities[0, folds == 0], want)


def test_constant_columns(iris):
    X = np.c_[iris[0], np.full(150, 0.1)]
    assert jmva.pca(X).explained_variance[4] == 0
    with pytest.warns(jmva.FitWarning, match="Column 4 is constant"):
        fit = jmva.pca(X, n_components=4, scale=True)
    assert_close(fit.transform(X), jmva.pca(X[:, :4], scale=True).transform(X[:, :4]))
    with pytest.raises(jmva.FitError, match="Every column is constant"):
        jmva.pca(np.ones((150, 5)))


def test_the_summary_suggests_scaling_above_a_ratio_of_four(iris):
    Z = jmva.standardize(iris[0]).transform(iris[0])
    assert "scale=True" not in str(jmva.pca(Z * [1, 1, 1, 1.99]))
    assert "scale=True" not in str(jmva.pca(Z * [1, 1, 1, 9], scale=True))
    advice = str(jmva.pca(Z * [1, 1, 1, 2.01]))
    assert "over four times the smallest: 4.04 for x3" in advice
    assert "scale=True" in advice


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 5e6), ("f2", 1000)])
def test_variation_in_the_last_few_bits_is_real(dtype, offset):
    X = (default_rng(0).normal(size=(150, 4)) * [2, 1, 1, 1] + [offset, 0, 0, 0]).astype(dtype)
    assert_close(jmva.pca(X).explained_variance, jmva.pca(X.astype(float)).explained_variance)
