import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support import assert_close, assert_gradient, blobs

import jmva

either_array = pytest.mark.parametrize("held", [np.asarray, jnp.asarray])
# The first is solved by Newton's method, and the second by L-BFGS.
either_size = pytest.mark.parametrize(("n", "p"), [(200, 4), (30_000, 45)])


def score(fit, X, y, alpha=0.0):
    """The gradient of the penalised log likelihood, with a slope for every class."""
    residuals = np.eye(len(fit.classes))[y] - fit.predict_proba(X)
    slopes = np.vstack([0 * fit.coef[:1], fit.coef])
    penalty = alpha * (slopes - slopes.mean(axis=0)) * (2 if len(slopes) == 2 else 1)
    return np.c_[residuals.sum(axis=0), residuals.T @ (X - X.mean(axis=0)) - penalty]


@pytest.mark.filterwarnings("ignore:'C' was deprecated")
@pytest.mark.parametrize("K", [2, 4])
@pytest.mark.parametrize("alpha", [1e-3, 3.0, 1e4])
def test_ridge_gives_the_probabilities_of_scikit_learn(K, alpha):
    X, y = blobs(120, 5, K)
    X = X * [0.1, 1, 1, 5, 30]
    peer = LogisticRegression(C=1 / alpha, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_close(
        jmva.logistic(X, y, alpha=alpha).predict_proba(X), peer.predict_proba(X), atol=1e-8
    )


@pytest.mark.parametrize(
    ("n", "p", "K", "alpha"),
    [(30_000, 45, 2, 0), (30_000, 45, 2, 50), (4000, 30, 5, 0), (40, 300, 3, 1), (50, 4000, 2, 1)],
)
def test_large_and_wide_fits_reach_the_maximum(n, p, K, alpha):
    X, y = blobs(n, p, K, apart=0.2)
    assert_close(score(jmva.logistic(X, y, alpha=alpha), X, y, alpha) / n, 0, atol=5e-8)


def test_ridge_on_unscaled_separable_data(cancer):
    X, y = cancer
    y = (y == "M").astype(int)
    assert_close(score(jmva.logistic(X, y, alpha=1e-4), X, y, 1e-4), 0, atol=1e-7)


@either_array
@either_size
@pytest.mark.parametrize("marked", [1, 20])
def test_an_indicator_that_marks_one_class_is_separation(held, n, p, marked):
    X, y = blobs(n, p, 2, apart=0.2)
    X[:, 0] = 0
    X[np.flatnonzero(y == 1)[:marked], 0] = 1
    with pytest.warns(jmva.FitWarning, match="separation"):
        jmva.logistic(held(X), y)
    X[np.flatnonzero(y == 0)[0], 0] = 1
    assert jmva.logistic(held(X), y).status == 0


@either_array
@either_size
def test_complete_separation_along_a_combination(held, n, p):
    X, _ = blobs(n, p, 2)
    y = X[:, 0] > X[:, 1]
    with pytest.warns(jmva.FitWarning, match="separation"):
        fit = jmva.logistic(held(X), y)
    assert np.mean(fit.predict(X) == y) > 0.999
    assert jmva.logistic(held(X), y, alpha=0.1).status == 0


@either_array
def test_separation_that_is_not_complete(held, iris):
    with pytest.warns(jmva.FitWarning, match="separation"):
        jmva.logistic(held([1.0, 2, 3, 3, 4, 5]), [0, 0, 0, 1, 1, 1])
    X, y = iris
    with pytest.warns(jmva.FitWarning, match="separation"):
        jmva.logistic(held(X), y)
    assert jmva.logistic(held(X[50:]), y[50:]).status == 0


def test_two_groups_of_classes_that_are_separated_from_each_other():
    X, y = blobs(200, 4, 4)
    X[:, 0] += 20 * (y >= 2)
    with pytest.warns(jmva.FitWarning, match="separation"):
        jmva.logistic(X, y)


@pytest.mark.parametrize(
    ("held", "far", "rtol"),
    [(np.asarray, 1e4, 1e-9), (np.asarray, 1e9, 1e-9), (jnp.asarray, 1e6, 1e-3)],
)
def test_an_outlier_that_is_fitted_perfectly_is_no_separation(held, far, rtol):
    X, y = blobs(200, 4, 2, apart=0.2)
    clean = jmva.logistic(X[1:], y[1:])
    X[0, 0] = far * np.sign(clean.coef[0, 0]) * (2 * y[0] - 1)
    assert_close(jmva.logistic(held(X), y).coef, clean.coef, rtol=rtol)


def test_more_columns_than_rows_need_a_penalty():
    with pytest.raises(jmva.FitError, match=r"needs at least 301 and has 40.*alpha"):
        jmva.logistic(*blobs(40, 300, 3))


def test_the_gradient_in_the_penalty_after_lbfgs(x64):
    X, y = blobs(4000, 30, 5, apart=0.2)
    assert_gradient(lambda a: jmva.logistic(X, y, alpha=a).coef[0, 0], 2.0, step=1e-2, rtol=1e-4)
