"""What a first call costs in programs and imports, and that saving them changes no result."""

import subprocess
import sys
from functools import partial

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jmva


def drawn(n, p, K=3):
    random = np.random.default_rng(n)
    y = np.arange(n) % K
    return random.normal(size=(n, p)) + random.normal(size=(K, p))[y], y


def test_importing_loads_no_method_and_a_saved_fit_still_opens(tmp_path, iris):
    jmva.save(tmp_path / "fit", jmva.pipeline(jmva.standardize, jmva.qda)(*iris))
    script = (
        "import sys, jmva; print([name for name in sys.modules if name.startswith('jmva.')]);"
        "print(type(jmva.load(sys.argv[1]).steps[-1]).__name__)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "fit"], text=True)
    assert printed.split() == ["[]", "QDA"]


@pytest.mark.parametrize("fit", [jmva.knn, partial(jmva.mlp, hidden=3, epochs=30)])
def test_fifty_row_counts_share_their_programs(fit, compilations):
    X, y = drawn(250, 7)
    for n in range(170, 220):
        assert len(fit(X[:n], y[:n]).predict(X[220:])) == 30
    assert len(compilations) <= 4


def test_padding_changes_neither_neighbours_nor_batches(x64):
    X, y = drawn(70, 3)
    host, plain = (jmva.knn(rows, y) for rows in (X, jnp.asarray(X)))
    assert host.points.shape == X.shape
    assert_array_equal(host.neighbors(0 * X)[1], plain.neighbors(0 * X)[1])
    host, plain = (jmva.mlp(rows, y, batch_size=16, epochs=20) for rows in (X, jnp.asarray(X)))
    assert_allclose(host.loss_history, plain.loss_history, rtol=1e-9)


@pytest.mark.parametrize("n", [40, 6000, 120_000])
def test_a_linear_map_of_host_rows_compiles_nothing(n, compilations):
    X, y = drawn(n, 9)
    X += 5
    pca, lda = jmva.pca(X[:500], n_components=2), jmva.lda(X[:500], y[:500])
    compilations.clear()
    assert_allclose(pca.transform(X), (X - pca.mean) @ pca.components.T, atol=1e-13)
    odds = np.c_[np.zeros(n), X @ lda.coef.T + lda.intercept]
    assert_array_equal(lda.predict(X), odds.argmax(axis=1))
    assert_allclose(lda.predict_proba(X), np.exp(odds) / np.exp(odds).sum(1)[:, None], atol=1e-12)
    assert not compilations
    X[n - 2, 4] = np.inf
    with pytest.raises(jmva.FitError, match=f"infinite value in row {n - 2}, column 4"):
        lda.predict(X)


@pytest.mark.parametrize("n", [6000, 120_000, 175_000])
def test_rows_far_from_zero_are_centred_before_the_product(n):
    X = np.round(drawn(n, 9)[0] * 64) / 64
    near, far = (jmva.pca(rows[:500], n_components=2) for rows in (X, X + 2.0**40))
    assert_allclose(far.transform(X + 2.0**40), near.transform(X), atol=1e-11)


def test_a_flat_spectrum_that_ends_the_climb_early_still_gives_the_axes():
    X = np.random.default_rng(0).normal(size=(1500, 900))
    values, vectors = np.linalg.eigh(np.cov(X.T))
    fit = jmva.pca(X, n_components=3)
    assert_allclose(fit.explained_variance, values[:-4:-1], rtol=1e-12)
    assert_allclose(abs(fit.components), abs(vectors.T[:-4:-1]), atol=1e-10)


@pytest.mark.parametrize("labels", [[3, 0], [True, False], np.int8([5, 2]), [-1, 1], [9, 10**12]])
def test_whole_numbers_of_any_size_are_labels(labels):
    y = np.tile(labels, 10)
    classes = np.sort(labels)
    result = jmva.confusion(y, np.sort(y))
    assert_array_equal(result.classes, classes, strict=True)
    assert_array_equal(result.matrix, [[5, 5], [5, 5]])
