"""Precision, status and compilation."""

import mmap
import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.random import default_rng
from support import assert_close, blobs, two

import jmva


def test_importing_loads_no_optional_library_and_changes_no_setting():
    script = """
import sys, jax
before = dict(jax.config.values)
import jmva
jmva.pca([[0, 1], [2, 0], [4, 4]]).transform([[1, 1]])
assert not {"matplotlib", "pandas", "polars", "sklearn"} & set(sys.modules)
assert before.items() <= jax.config.values.items()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_data_decides_the_precision():
    X, y = two(0)
    host, device = jmva.lda(X, jnp.asarray(y), priors=jnp.full(2, 0.5)), jmva.lda(jnp.asarray(X), y)
    for fit in (host, device):
        on_host, on_device = fit.predict_proba(X.astype("f4")), fit.predict_proba(jnp.asarray(X))
        assert (type(on_host), on_host.dtype, on_host.flags.writeable) == (np.ndarray, "f8", True)
        assert (isinstance(on_device, jax.Array), on_device.dtype) == (True, "f4")
    assert (host.coef.dtype, device.coef.dtype) == ("f8", "f4")


@pytest.mark.parametrize("dtype", [jnp.int32, jnp.bfloat16, jnp.float16])
def test_narrow_jax_arrays_are_computed_in_float32(dtype):
    X = np.round(two(0)[0] * 9)
    assert_close(jmva.pca(jnp.asarray(X, dtype)).components, jmva.pca(X).components, atol=1e-5)


@pytest.mark.parametrize("fit", [jmva.lda, jmva.qda, jmva.logistic, jmva.knn, jmva.mlp])
def test_float32_stays_float32_when_x64_is_on(fit, x64):
    X, y = two(0)
    X = jnp.asarray(X, "f4")
    result = jax.eval_shape(lambda X: (f := fit(X, y), f.predict_proba(X)), X)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(result)} == {"float32", "int32"}


@pytest.mark.parametrize("fit", [jmva.qda, jmva.knn, jmva.pipeline(jmva.pca, jmva.logistic)])
def test_an_offset_survives_narrowing(fit):
    X, y = two(1)
    far, want = X + 1e8, fit(X, y).predict_proba(X)
    traced_weights = jax.jit(lambda w: fit(far, y, weights=w).predict_proba(far))(np.ones(60))
    traced_fit = jax.jit(lambda result: result.predict_proba(far))(fit(far, y))
    assert_close((traced_weights, traced_fit), (want, want), atol=1e-5)


def test_the_gradient_in_the_weights_is_right_at_weight_zero(x64):
    X, y = blobs(40, 3, 2)
    w = np.r_[0, np.ones(39)]

    def outcome(w):
        return jmva.qda(X, y, weights=w).predict_proba(X[1:2])[0, 0]

    difference = (outcome(w + 1e-7 * (w == 0)) - outcome(w)) / 1e-7
    assert_close(jax.grad(outcome)(w)[0], difference, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "bad", "status"),
    [
        ("shrinkage", 2.0, "BAD_OPTION"),
        ("priors", np.array([0.7, 0.7]), "BAD_OPTION"),
        ("weights", np.r_[-1.0, np.ones(59)], "BAD_WEIGHT"),
        ("weights", np.full(60, 1 / 60), "WEIGHTS_NOT_COUNTS"),
        ("y", np.arange(60) % 3, "BAD_LABEL"),
        ("y", np.zeros(60, int), "ONE_CLASS"),
        ("X", np.ones((60, 3)), "CONSTANT_WITHIN_CLASSES"),
    ],
)
def test_a_traced_failure_never_looks_plausible(name, bad, status):
    X, y = two(2)
    good = {"X": X, "y": y, "weights": np.ones(60), "shrinkage": 0.0, "priors": np.full(2, 0.5)}
    fit, gradient, index = failure(good | {name: bad}, X)
    code = int(fit.status)
    assert jmva.Status(code & -code).name == status
    assert np.isnan(fit.coef).all()
    assert np.isnan(gradient).all()
    assert (index == -1).all()
    assert status in str(fit)
    for call in (fit.check, partial(fit.predict, X)):
        with pytest.raises(jmva.FitError):
            call()


@jax.jit
def failure(arguments, new):
    def lda(X):
        return jmva.lda(**arguments | {"X": X}, n_classes=2)

    fit = lda(arguments["X"])
    return fit, jax.grad(lambda X: lda(X).means.sum())(arguments["X"]), fit.predict_index(new)


def test_a_traced_warning_keeps_the_estimates():
    X = np.c_[two(0)[0], np.ones(60)]
    fit = jax.jit(jmva.standardize)(X)
    assert fit.status == jmva.Status.CONSTANT_COLUMN
    assert fit.scale[3] == 1
    with pytest.warns(jmva.FitWarning, match="Column 3 is constant") as caught:
        fit.check()
    assert caught[0].filename == __file__


def test_a_traced_missing_value_spoils_only_its_row():
    X, y = two(0)
    fit = jmva.knn(X, y)
    X[1, 0] = np.nan
    index, log_proba = jax.jit(fit.classify)(X)
    assert np.flatnonzero(index < 0).tolist() == [1]
    assert np.flatnonzero(np.isnan(log_proba).any(axis=1)).tolist() == [1]


def test_what_cannot_be_traced_says_what_to_use():
    X, y = two(0)
    with pytest.raises(jmva.FitError, match="n_classes=K"):
        jax.jit(jmva.lda)(X, y)
    with pytest.raises(jmva.FitError, match="use predict_index"):
        jax.jit(jmva.lda(X, y).predict)(X)
    with pytest.raises(jmva.FitError, match=r"batch of fits.*vmap"):
        jax.vmap(jmva.standardize)(np.stack([X, X])).transform(X)


def test_similar_row_counts_and_new_options_share_a_program(compilations):
    X, y = blobs(128, 5, 2)
    jmva.lda(X, y).predict(X)
    compilations.clear()
    for n in range(97, 128):
        jmva.lda(X[:n], y[:n], shrinkage=1 / n).predict(X[:n])
    assert not compilations


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_large_arrays_are_read_in_place_at_any_address(order, dtype, compilations):
    n, p = 30_011, 19
    X, y = blobs(n, p, 4)
    # Mapped memory starts on a page, so the matrix does not end by chance at the edge of one.
    store = np.frombuffer(mmap.mmap(-1, 8 * (n * p + 16)), dtype)
    for skip in range(9):
        held = store[skip : skip + n * p].reshape((n, p), order=order)
        held[:] = X
        want = [np.cov(held[y == k].T, dtype=float) for k in range(4)]
        assert_close(jmva.moments(held, y).covariance, np.stack(want))
    assert len(compilations) == 1
    fit = jmva.standardize(held)
    assert_close(fit.transform(held), (held - fit.mean) / fit.scale)


def test_a_missing_value_in_a_late_chunk_is_found():
    X = default_rng(0).normal(size=(70_000, 16))
    fit = jmva.standardize(X[:40])
    X[69_990, 5] = np.inf
    with pytest.raises(jmva.FitError, match="row 69990, column 5"):
        fit.transform(X)


def test_work_that_cannot_fit_in_memory_is_refused():
    with pytest.raises(jmva.FitError, match=r"1,000,000 columns would need about 32,000 GB.*pca"):
        jmva.moments(np.zeros((2, 10**6)))
