"""jmva against R."""

from functools import partial

import numpy as np
import pytest
from answers import case, cases, read

import jmva


@pytest.mark.parametrize("solver", ["eigh", "lagrangian"])
@pytest.mark.parametrize("case", cases("pca", "pca", "wdbc", "worked_examples"))
def test_pca(case, solver):
    X, _ = case.table()
    ddof = {"n": 0, "n-1": 1}[case.params["divisor"]]
    fit = partial(jmva.pca, X, scale=case.params["scale"], ddof=ddof, solver=solver)
    full, few = fit(), fit(n_components=case.params["k"])
    sdev = np.sqrt(full.explained_variance)
    rounding = np.array(case.outputs["variance"]) < 1e-20
    case.check(
        {
            "center": few.mean,
            "column_scale": few.scale,
            "sdev": np.where(rounding, case.outputs["sdev"], sdev),
            "variance": full.explained_variance,
            "proportion": full.explained_variance_ratio,
            "loadings": few.components.T,
            "scores": few.transform(X),
        }
    )


def test_projection_on_the_first_component():
    example = case("worked_examples", "five_points_projection")
    X, _ = example.table()
    fit = jmva.pca(X, n_components=1)
    example.check(
        {
            "total_variance": fit.column_variances.sum(),
            "centred_points_projected_on_pc1": fit.inverse_transform(fit.transform(X)) - fit.mean,
        }
    )


@pytest.mark.parametrize("case", cases("mvn", "worked_examples", "mvn"))
def test_moments_and_the_normal_density(case):
    X, _ = case.table()
    m, fit = jmva.moments(X), jmva.normal(X)
    got = {"mean": m.mean, "cov": m.covariance, "cor": m.correlation}
    got["mahalanobis_sq"], got["log_density"] = fit.squared_mahalanobis(X), fit.log_density(X)
    case.check(got | {"log_likelihood": got["log_density"].sum()})


def predictions(fit, X, y):
    labels = fit.predict(X)
    return {
        "posterior": fit.predict_proba(X),
        "labels": labels,
        "confusion": jmva.confusion(y, labels).matrix,
    }


@pytest.mark.parametrize("from_moments", [False, True])
@pytest.mark.parametrize(
    "case", cases("lda", "lda", "two_gaussians") + cases("qda", "qda", "two_gaussians")
)
def test_discriminant_analysis(case, from_moments):
    X, y = case.table()
    data = (jmva.moments(X, y),) if from_moments else (X, y)
    fit = getattr(jmva, case.method)(*data, priors=case.params["prior"])
    got = predictions(fit, X, y) | {"prior": fit.priors, "counts": fit.counts, "means": fit.means}
    if case.method == "qda":
        got["log_det"] = np.linalg.slogdet(fit.covariances)[1]
    else:
        got["scaling"], got["scores"] = fit.scalings, fit.transform(X)
        got["svd"], got["proportion_of_trace"] = fit.eigenvalues**0.5, fit.explained_variance_ratio
    got["loo_posterior"] = fit.leave_one_out(X, y)
    got["loo_labels"] = fit.classes[got["loo_posterior"].argmax(axis=1)]
    case.check(got | {"loo_confusion": jmva.confusion(y, got["loo_labels"]).matrix})


def test_fishers_rule_for_two_species():
    example = case("worked_examples", "iris_two_species_rule")
    X, y = example.table()
    fit = jmva.lda(X, y)
    wrong = np.flatnonzero(fit.predict(X) != y)
    coef, intercept = -fit.coef[0], -fit.intercept[0]  # R's rule favours the first class
    got = {
        "means": fit.means,
        "pooled_cov": fit.covariance,
        "coef": coef,
        "intercept": intercept,
        "training_error": len(wrong) / len(y),
        "misclassified_rows": wrong,
        "score_of_misclassified": X.iloc[wrong] @ coef + intercept,
        "D2": fit.squared_distances[0, 1],
        "plug_in_error": fit.error_rates()[0, 1],
    }
    example.check(got | predictions(fit, X, y))


@pytest.mark.parametrize(
    "case", cases("logistic", "logistic") + cases("multinomial", "multinomial")
)
def test_logistic(case):
    X, y = case.table()
    fit = jmva.logistic(X, y)
    got = predictions(fit, X, y) | {
        "coef": np.c_[fit.intercept, fit.coef].squeeze(),
        "deviance": fit.deviance,
        "null_deviance": fit.null_deviance,
        "aic": fit.aic,
        "df_residual": fit.df_residual,
        "probability": fit.predict_proba(X)[:, 1],
    }
    wald = fit.wald(X, y)
    tests = {"se": wald.standard_error, "z": wald.z, "p_value": wald.p_value}
    case.check(got | {name: figures.squeeze() for name, figures in tests.items()})


def test_breast_cancer_headlines(cancer):
    X, y = cancer
    first_three = jmva.pca(X, n_components=3, scale=True).explained_variance_ratio.sum()
    got = {"class_counts": jmva.moments(X, y).count, "first_three_proportion": first_three}
    case("wdbc", "headline_numbers").check(got)


@pytest.mark.parametrize("name", ["knn5_scaled_before_split", "knn5_scaled_on_train"])
def test_breast_cancer_split(cancer, name):
    X, y = cancer
    train = read("wdbc_train_rows")["row_1based"].to_numpy() - 1
    test = np.setdiff1d(np.arange(len(X)), train)
    Z = jmva.standardize(X if "before" in name else X[train]).transform(X)
    labels = jmva.knn(Z[train], y[train]).predict(Z[test])
    result = jmva.confusion(y[test], labels, positive="M")
    rates = {rate: getattr(result, rate) for rate in ("accuracy", "precision", "recall", "f1")}
    case("wdbc", name).check(rates | {"labels": labels, "confusion": result.matrix})


@pytest.mark.parametrize("case", cases("wdbc_cv", "wdbc"))
def test_breast_cancer_validation(cancer, case):
    X, y = cancer
    methods = {"lda": jmva.lda, "qda": jmva.qda, "glm": jmva.logistic, "knn5": jmva.knn}
    prepare = (
        partial(jmva.pca, n_components=3, scale=True) if case.params["pcs"] else jmva.standardize
    )
    steps = [prepare, methods[case.id.split("_")[1]]]
    if case.params["leak"]:
        X = steps.pop(0)(X).transform(X)
    validate = partial(jmva.cross_validate, folds=read("wdbc_folds").to_numpy().T, positive="M")
    if case.id == "cv_glm_30_features":
        with pytest.warns(jmva.FitWarning, match="In 25 of 25 folds.*separation"):
            validate(jmva.pipeline(*steps), X, y)
        return
    result = validate(jmva.pipeline(*steps), X, y)
    case.check(
        {
            "recall": result.recall.mean(),
            "accuracy": result.accuracy.mean(),
            "recall_sd_over_folds": result.recall.std(ddof=1),
            "accuracy_sd_over_folds": result.accuracy.std(ddof=1),
            "recall_by_repeat": result.recall.mean(axis=1),
            "fold_counts_tn_fp_fn_tp": result.matrix.reshape(25, 4),
        }
    )


def test_default_network_on_the_stored_folds(cancer):
    result = jmva.cross_validate(jmva.mlp, *cancer, folds=read("wdbc_folds"), positive="M")
    assert result.recall.mean() >= 0.95
    assert result.accuracy.mean() >= 0.97
