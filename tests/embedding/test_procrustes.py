import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from support import assert_close, assert_gradient

import jmva

X = default_rng(0).normal(size=(12, 2))
MIRROR = np.array([[0.6, 0.8], [0.8, -0.6]])


def test_a_known_motion_is_recovered_far_from_the_origin():
    fit = jmva.procrustes(3 * X @ MIRROR + [1e8, 5], X - 1e6)
    assert_close((fit.rotation, fit.dilation), (MIRROR, 3), rtol=1e-7)
    assert_close(fit.transform(X - 1e6), fit.aligned, rtol=1e-15, atol=1e-9)
    assert fit.residual < 1e-14
    assert "and reflection" in str(fit)


def test_fewer_columns_are_zeros():
    solid = default_rng(1).normal(size=(12, 3))
    flat = np.c_[X, np.zeros(12)]
    assert_close(jmva.procrustes(solid, X).aligned, jmva.procrustes(solid, flat).aligned)
    assert_close(jmva.procrustes(X, solid).residual, jmva.procrustes(flat, solid).residual)


def test_rows_are_matched_by_name():
    frame = pd.DataFrame(X, list("abcdefghijkl"))
    assert_close(jmva.procrustes(frame, 2 * frame[::-1]).aligned, X)


def test_gradient_where_singular_values_tie(x64):
    white = np.linalg.qr(X - X.mean(axis=0))[0]
    assert_gradient(lambda P: (jmva.procrustes(white, P).aligned * X).sum(), white @ MIRROR)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (X[:5], "target has 12 rows but points has 5"),
        (X * np.nan, "points has a missing"),
        (np.ones((12, 2)), "all coincide"),
    ],
)
def test_bad_input(points, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.procrustes(X, points)


def test_gradient_with_two_columns_to_spare(x64):
    solid = default_rng(2).normal(size=(12, 4))
    assert_gradient(lambda target: jmva.procrustes(target, solid).residual, X)


def test_a_default_index_and_weights_are_matched_too():
    frame, weights = pd.DataFrame(X, columns=["points", "b"]), pd.Series(np.arange(1, 13))
    assert_close(jmva.procrustes(frame, frame[::-1]).transform(frame), X)
    want = jmva.procrustes(X, X**2, weights=weights).residual
    assert_close(jmva.procrustes(frame, X**2, weights=weights[::-1]).residual, want)
