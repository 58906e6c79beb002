"""Tests, rules and curves against R."""

import numpy as np
import pytest
from answers import case, cases, read

import jmva


def t2_figures(test):
    return {
        "D2": test.squared_distance,
        "T2": test.statistic,
        "F": test.f,
        "df": test.df,
        "p_value": test.p_value,
    }


@pytest.mark.parametrize(
    "case", cases("hotelling_one", "hotelling") + cases("hotelling_contrast", "hotelling")
)
def test_hotelling_on_one_sample(case):
    mu, C = case.params.get("mu"), case.params.get("C")
    case.check(t2_figures(jmva.hotelling(case.table()[0], mu=mu, contrast=C)))


@pytest.mark.parametrize("case", cases("hotelling_two", "hotelling"))
def test_hotelling_on_two_samples(case):
    X, y = case.table()
    case.check(t2_figures(jmva.hotelling(X[y.codes == 0], X[y.codes == 1])))


def test_the_beta_blocker_trial():
    groups = [
        jmva.Moments.from_summary([g.mean1, g.mean2], [[g.s11, g.s12], [g.s12, g.s22]], g.n)
        for g in read("beta_blocker").itertuples()
    ]
    test = jmva.hotelling(*groups)
    got = {
        "mean_difference": test.estimate,
        "pooled_cov": test.covariance,
        "most_separating_direction": test.direction,
    }
    case("worked_examples", "beta_blocker").check(got | t2_figures(test))


@pytest.mark.parametrize("case", cases("manova", "manova"))
def test_manova(case):
    fit = jmva.manova(*case.table())
    got = {"H": fit.between, "E": fit.within, "eigenvalues": fit.eigenvalues}
    for name in ("wilks", "pillai", "hotelling_lawley", "roy"):
        test = getattr(fit, name)
        got[name], got[f"{name}_F"] = test.statistic, test.f
        got[f"{name}_df"], got[f"{name}_p_value"] = test.df, test.p_value
    case.check(got)


@pytest.mark.parametrize("case", cases("box_m", "box_m"))
def test_box_m(case):
    test = jmva.box_m(*case.table())
    case.check({"M": test.statistic, "chisq": test.chi2, "df": test.df, "p_value": test.p_value})


@pytest.mark.parametrize("case", cases("mardia", "mardia"))
def test_mardia(case):
    fit = jmva.mardia(case.table()[0], ddof={"n": 0, "n-1": 1}[case.params["divisor"]])
    skewness, kurtosis = fit.skewness, fit.kurtosis
    case.check(
        {
            "b1p": skewness.statistic,
            "skew_chisq": skewness.chi2,
            "skew_df": skewness.df,
            "skew_p_value": skewness.p_value,
            "b2p": kurtosis.statistic,
            "kurtosis_z": kurtosis.z,
            "kurtosis_p_value": kurtosis.p_value,
        }
    )


@pytest.mark.parametrize("case", cases("roc", "roc"))
def test_roc(case):
    X, y = case.table()
    curve = jmva.roc(y, X, positive=y.categories[1])
    delong = {"delong_variance": curve.auc_variance, "delong_ci95": curve.auc_interval(0.95)}
    case.check(delong | {"auc": curve.auc, "tpr": curve.tpr, "fpr": curve.fpr})


@pytest.mark.parametrize("case", cases("knn_loo", "knn"))
def test_neighbours_that_leave_one_out(case):
    X, y = case.table()
    X = (X - X.mean()) / X.std() if case.params["standardize"] else X
    fit = jmva.knn(X, y, n_neighbors=case.params["k"])
    shares = fit.leave_one_out(X, y)
    case.check({"labels": fit.classes[shares.argmax(axis=1)], "winning_share": shares.max(axis=1)})


def test_leaving_one_iris_out():
    example = case("worked_examples", "iris_lda_loo")
    X, y = example.table()
    fit = jmva.lda(X, y)
    called = fit.classes[fit.leave_one_out(X, y).argmax(axis=1)]
    result, wrong = jmva.confusion(y, called), np.flatnonzero(called != y)
    example.check(
        {"confusion": result.matrix, "error": 1 - result.accuracy, "misclassified_rows": wrong}
    )


def test_two_gaussians():
    training = case("two_gaussians", "training_errors")
    X, y = training.table()
    training.check({f.__name__: np.mean(f(X, y).predict(X) != y) for f in (jmva.lda, jmva.qda)})

    first, second = (jmva.Normal(mean, [[16, -2], [-2, 9]]) for mean in ([-3, 3], [5, 5]))
    rule = jmva.ml_rule([first, second], priors=[3 / 8, 5 / 8])
    got = {
        "distance": first.squared_mahalanobis([second.mean])[0] ** 0.5,
        "bayes_error": rule.misclassification().total,
    }
    case("two_gaussians", "bayes_error_equal_cov").check(got)
