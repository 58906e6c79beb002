"""What every classifier does alike."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from support import assert_close, blobs

import jmva

X, Y = blobs(90, 3, 3)
RIDGE = partial(jmva.logistic, alpha=2.0)
every = pytest.mark.parametrize(
    "fit", [jmva.lda, jmva.qda, RIDGE, jmva.knn, jmva.mlp, jmva.majority]
)


@every
def test_costs_choose_the_least_expected_loss(fit):
    result, costs = fit(X, Y), np.array([[0, 1.1, 7.3], [0.7, 0, 1.9], [2.3, 5.9, 0]])
    P = result.predict_proba(X)
    assert result.predict(X, costs=costs).tolist() == (P @ costs).argmin(axis=1).tolist()
    assert_close(np.exp(result.predict_log_proba(X)), P)
    assert_close(P[np.arange(90), result.predict_index(X)], P.max(axis=1))


def test_labelled_costs_and_priors_are_matched_by_label():
    y = np.array(list("abc"))[Y]
    costs = pd.DataFrame([[0, 1, 9], [1, 0, 1], [3, 1, 0]], list("abc"), list("abc"))
    fit = jmva.lda(X, y, priors={"c": 0.5, "a": 0.2, "b": 0.3})
    assert_close(fit.priors, [0.2, 0.3, 0.5])
    assert_close(
        jmva.lda(X, y, priors=pd.Series(y[:80]).value_counts(normalize=True)).priors,
        np.bincount(Y[:80]) / 80,
    )
    assert (
        fit.predict(X, costs=costs.iloc[::-1, [1, 0, 2]]) == fit.predict(X, costs=costs.values)
    ).all()
    with pytest.raises(jmva.FitError, match="costs must be a 3 by 3 matrix"):
        fit.predict(X, costs=[1, 2, 3])


@every
@pytest.mark.parametrize("absent", [0, 2])
def test_a_class_without_weight_is_as_if_it_were_not_there(fit, absent):
    kept = absent != Y
    result = fit(X, Y, weights=kept)
    P = result.predict_proba(X)
    assert not P[:, absent].any()
    assert_close(P.sum(axis=1), 1)
    assert "class" in str(result)
    if fit is not jmva.mlp:  # two classes would have a different network
        assert_close(np.delete(P, absent, axis=1), fit(X[kept], Y[kept]).predict_proba(X))


@pytest.mark.parametrize(
    "fit",
    [RIDGE, jmva.knn, jmva.mlp, partial(jmva.lda, shrinkage=0.1), partial(jmva.qda, shrinkage=0.1)],
)
def test_constant_and_collinear_columns_where_nothing_singular_is_inverted(fit):
    redundant = np.c_[X, X[:, 0] - X[:, 1], np.full(90, 7.7)]
    assert np.mean(fit(redundant, Y).predict(redundant) == Y) > 0.55


@pytest.mark.parametrize(
    "fit",
    [partial(jmva.lda, shrinkage=0.3), partial(jmva.qda, shrinkage=0.3), jmva.logistic, jmva.mlp],
)
def test_units_do_not_matter(fit):
    other = (X + np.array([3, -40, 0])) * [1e-100, 7, 1e100]
    assert_close(fit(other, Y).predict_proba(other), fit(X, Y).predict_proba(X), rtol=1e-7)


@pytest.mark.parametrize("fit", [jmva.lda, jmva.qda, jmva.logistic])
@pytest.mark.parametrize(
    ("column", "problem"), [(np.full(90, 0.1), "constant"), (X[:, 0] / 3 - X[:, 2], "collinear")]
)
@pytest.mark.parametrize(("dtype", "offset"), [("f8", 0), ("f8", 1e9), ("f4", 0)])
def test_a_singular_covariance_names_its_column(fit, column, problem, dtype, offset):
    frame = pd.DataFrame(
        (np.c_[X, column, X[:, 0] ** 2] + offset).astype(dtype), columns=list("abcde")
    )
    with pytest.raises(jmva.FitError, match=f"Column 'd' is .*{problem}.*Drop it or"):
        fit(frame, Y)


def test_far_rows_have_finite_log_probabilities():
    assert np.isfinite(jmva.qda(X, Y).predict_log_proba(X * 1e4)).all()


def test_majority_gives_the_class_shares():
    assert_close(jmva.majority(X[:4], list("abbb")).predict_proba(X[:1]), [[0.25, 0.75]])
