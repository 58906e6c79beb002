import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from support import assert_close, assert_gradient, blobs

import jmva

X, Y = blobs(80, 4, 3)


def shrunk(W, s):
    total = X.var(axis=0, ddof=1)
    return (1 - s) * W + s * np.mean(np.diag(W) / total) * np.diag(total)


def bayes(covariances, priors):
    densities = [multivariate_normal(X[k == Y].mean(0), covariances[k]).logpdf(X) for k in range(3)]
    return softmax(np.transpose(densities) + np.log(priors), axis=1)


def test_shrinkage_follows_its_formula():
    m, priors = jmva.moments(X, Y), [0.5, 0.2, 0.3]
    W, each = shrunk(m.pooled_covariance, 0.4), np.stack([shrunk(S, 0.4) for S in m.covariance])
    linear, quadratic = (f(X, Y, shrinkage=0.4, priors=priors) for f in (jmva.lda, jmva.qda))
    assert_close((linear.covariance, quadratic.covariances), (W, each))
    assert_close(linear.predict_proba(X), bayes([W] * 3, priors))
    assert_close(quadratic.predict_proba(X), bayes(each, priors))
    assert_close(linear.scalings.T @ W @ linear.scalings, np.eye(2))


def test_coefficients_are_log_odds_against_the_first_class():
    fit = jmva.lda(X, Y)
    log_proba = fit.predict_log_proba(X)
    assert_close(X @ fit.coef.T + fit.intercept, log_proba[:, 1:] - log_proba[:, :1])


def test_the_signs_of_the_axes_do_not_depend_on_units():
    other = X * [1e-4, 1, 1e4, 3]
    assert_close(jmva.lda(other, Y).transform(other), jmva.lda(X, Y).transform(X))


def test_collinear_means_leave_an_empty_axis():
    means = np.outer([0, 1, 3], [1, 2, 0])
    fit = jmva.lda(jmva.Moments.from_summary(means, np.eye(3), 10))
    assert_close(fit.scalings.T, [np.array([1, 2, 0]) / 5**0.5, [0, 0, 0]])
    assert_close(fit.explained_variance_ratio, [1, 0])


def test_more_classes_than_columns(x64):
    X, y = blobs(80, 2, 5)
    assert jmva.lda(X, y).transform(X).shape == (80, 2)
    assert_gradient(lambda data: (jmva.lda(data, y).transform(X) ** 3).sum(), X)


def test_a_prior_of_zero_rules_a_class_out():
    assert not jmva.lda(X, Y, priors=[0.5, 0, 0.5]).predict_proba(X)[:, 1].any()
    with pytest.raises(jmva.FitError, match="Every class with a prior above 0 has no rows"):
        jmva.lda(X, Y, priors=[0, 1, 0], weights=Y != 1)


def test_too_few_rows():
    wide, y = blobs(12, 20, 2)
    with pytest.raises(jmva.FitError, match=r"needs at least 22 and has 12.*shrinkage"):
        jmva.lda(wide, y)
    assert (jmva.lda(wide, y, shrinkage=0.5).predict(wide) == y).all()
    rare = np.where(np.arange(80) < 3, "rare", "common")
    with pytest.raises(jmva.FitError, match=r"Class 'rare' .*needs at least 5 and has 3"):
        jmva.qda(X, rare)
    assert jmva.qda(X, rare, shrinkage=0.2).status == 0


def test_qda_names_the_class_in_which_a_column_is_constant():
    with pytest.raises(jmva.FitError, match="Column 4 is constant within class 2"):
        jmva.qda(np.c_[X, X[:, 0] ** 2 * (Y < 2)], Y)


def test_moments_must_have_classes_and_stand_alone():
    for arguments in [(jmva.moments(X),), (jmva.moments(X, Y), Y)]:
        with pytest.raises(jmva.FitError, match=r"moments\(X, y"):
            jmva.lda(*arguments)
    with pytest.raises(jmva.FitError, match="needs the rows themselves"):
        jmva.knn(jmva.moments(X, Y), Y)
