import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from support import assert_close, blobs

import jmva

X, Y = blobs(400, 3, 2)


def test_it_predicts_leave_one_out_refits():
    slopes, fit = jmva.influence(jmva.lda, X, Y), jmva.lda(X, Y)
    refits = [jmva.lda(np.delete(X, i, 0), np.delete(Y, i)) for i in range(400)]
    for name in ("coef", "intercept", "scalings", "means"):
        changes = getattr(fit, name) - np.array([getattr(refit, name) for refit in refits])
        assert np.linalg.norm(getattr(slopes, name) - changes) < 0.03 * np.linalg.norm(changes)
    jackknife = np.array([refit.coef for refit in refits]).std(axis=0) * 399**0.5
    assert_close(jmva.standard_error(slopes).coef, jackknife, rtol=0.03)


@pytest.mark.parametrize("p", [2, 9], ids=["reverse", "forward"])
def test_a_mean_in_either_mode_at_given_weights(p):
    rows, w = default_rng(0).normal(size=(5, p)) + 1e6, np.array([1.0, 2, 0, 3, 1])
    slopes = jmva.influence(
        lambda X, weights: weights @ X / weights.sum(), pd.DataFrame(rows), weights=w
    )
    assert_close(slopes, (rows - w @ rows / 7) / 7, atol=1e-9)
    repeated = np.repeat(rows, w.astype(int), axis=0)
    assert_close(jmva.standard_error(slopes, weights=w), repeated.std(axis=0) / 7**0.5, rtol=1e-7)


@pytest.mark.parametrize(
    ("statistic", "message"),
    [
        (lambda X: X.mean(), "takes no weights"),
        (lambda X, weights: X.mean(), "ignores the weights"),
        (lambda X, weights: X.mean() + 0 * weights.sum(), "ignores the weights"),
        (lambda X, weights: np.average(X, 0, weights), "jax.numpy"),
        (lambda X, weights: jmva.standardize(X * np.nan, weights=weights).scale, "missing"),
    ],
)
def test_bad_statistics(statistic, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.influence(statistic, X)
