"""Fits to sharded rows. test_processes.py runs this on four virtual devices."""

import math
import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from numpy.random import default_rng
from support import assert_close, blobs

import jmva

# Enough rows that classes are sorted, samples are thinned and each device scans several blocks.
N, P = 140_000, 8
X, Y = blobs(N, P, 3)
X += 1e6
W = default_rng(1).integers(3, size=N).astype(float)
KINDS = pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit], ids=str)


def probabilities(fit):
    return lambda X, y, w: fit(X, y, weights=w, n_classes=3).predict_proba(X)


FITS = {
    "pca": lambda X, y, w: jmva.pca(X, weights=w).transform(X),
    "lda": probabilities(jmva.lda),
    "qda of moments": probabilities(lambda *data, **more: jmva.qda(jmva.moments(*data, **more))),
    "logistic": probabilities(jmva.logistic),
    "mlp": probabilities(partial(jmva.mlp, hidden=(8,), epochs=1, batch_size=2001)),
}


def by_rows(kind):
    return NamedSharding(jax.make_mesh((4,), ("rows",), (kind,)), PartitionSpec("rows"))


def crossing(compiled):
    """The sizes of the arrays that a program sends between devices."""
    sent = r"= (.*?) (?:all-\w+|all-to-all|collective-\w+|reduce-scatter)(?:-start)?\("
    shapes = re.findall(r"\[([\d,]*)\]", "".join(re.findall(sent, compiled.as_text())))
    return [math.prod(map(int, filter(None, shape.split(",")))) for shape in shapes]


@pytest.mark.parametrize("name", FITS)
def test_the_answer_is_that_of_one_device_and_only_small_arrays_cross(name, x64):
    want = FITS[name](X, Y, W)
    for kind in (AxisType.Auto, AxisType.Explicit):
        data = jax.device_put((X, Y, W), by_rows(kind))
        compiled = jax.jit(FITS[name]).lower(*data).compile()
        got = compiled(*data)
        assert_close(got, want, rtol=0, atol=1e-8)
        assert got.sharding.is_equivalent_to(by_rows(kind), 2)
        # The largest are a Hessian of logistic regression and the covariances of the classes.
        assert 0 < max(crossing(compiled)) <= (2 * (P + 1)) ** 2


def test_the_check_sees_a_gather(x64):
    rows = jax.device_put(X, by_rows(AxisType.Auto))
    assert max(crossing(jax.jit(lambda X: jnp.sort(X, axis=0)).lower(rows).compile())) >= N / 4


@KINDS
def test_ordinary_calls(kind, x64):
    rows, labels, weights = jax.device_put((X, 10 * Y + 5, W), by_rows(kind))
    want = jmva.lda(X, 10 * Y + 5, weights=W)
    fit = jmva.lda(rows, labels, weights=weights)
    assert fit.coef.sharding.is_fully_replicated
    assert_close(fit.coef, want.coef)
    assert (fit.predict(rows) == want.predict(X)).all()
    assert str(fit) == str(want)
    losses = (jmva.log_loss(Y, f.predict_proba(data)) for f, data in ((fit, rows), (want, X)))
    assert_close(*losses)
    assert_close(jmva.lda(rows, np.array(list("abc"))[Y], weights=W).coef, want.coef)

    with pytest.raises(jmva.FitError, match="weight of row 139999 is negative"):
        jmva.lda(rows, labels, weights=jax.device_put(np.r_[W[1:], -1], by_rows(kind)))
    broken = X.copy()
    broken[100_000, 2] = np.nan
    with pytest.raises(jmva.FitError, match="row 100000, column 2"):
        jmva.lda(jax.device_put(broken, by_rows(kind)), labels, weights=weights)


def test_a_mesh_of_two_axes(x64):
    mesh = jax.make_mesh((2, 2), ("rows", "columns"))
    want = jmva.moments(X[:96]).covariance
    for spec in (("rows",), (("rows", "columns"),), ("rows", "columns"), ()):
        rows = jax.device_put(X[:96], NamedSharding(mesh, PartitionSpec(*spec)))
        assert_close(jmva.moments(rows).covariance, want)


@KINDS
def test_gradients_stay_sharded(kind, x64):
    def loss(X):
        return jmva.pca(X, n_components=1).components.sum()

    want, sharding = jax.jit(jax.grad(loss))(X - 1e6), by_rows(kind)
    with jax.set_mesh(sharding.mesh):
        rows = jax.device_put(X - 1e6, sharding)
        compiled = jax.jit(jax.grad(loss)).lower(rows).compile()
        assert_close(compiled(rows), want, atol=1e-16)
    assert max(crossing(compiled)) <= P * P


def test_shard_keeps_names_precision_and_any_number_of_rows():
    frame, labels = (
        pd.DataFrame(X[:1001], columns=list("abcdefgh")),
        np.array(list("uvw"))[Y[:1001]],
    )
    rows, y = jmva.shard(frame, labels, weights=W[:1001])
    assert repr(rows) == "Shards(n_rows=1001, n_features=8, n_devices=4)"
    fit, want = jmva.qda(rows, y), jmva.qda(frame, labels, weights=W[:1001])
    assert isinstance(fit.covariances, np.ndarray)
    assert str(fit) == str(want)
    assert_close(fit.predict_proba(rows), want.predict_proba(frame))
    assert not jax.config.jax_enable_x64


def test_landmarks_of_sharded_rows():
    fit = partial(jmva.landmark_mds, kind="classical", n_landmarks=50)
    assert_close(fit(jmva.shard(X[:1001])).points, fit(X[:1001]).points, atol=1e-8)
