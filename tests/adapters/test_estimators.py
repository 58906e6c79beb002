"""The estimators give scikit-learn's answers, and work in its tools."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import decomposition, discriminant_analysis, linear_model, manifold, neighbors
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import assert_close, blobs
from test_contract import FOLDS, NAMES, NEW, W, X, Y

import jmva
from jmva import sklearn as adapters

FRAME, LABELS = pd.DataFrame(X, columns=NAMES), np.array(["low", "mid", "top"])[Y]
TINY = {"hidden_layer_sizes": (4,), "activation": "tanh", "max_iter": 20}
slow = pytest.mark.estimators


def assert_same(ours, theirs, attributes="", methods="", tolerance=1e-8):
    for name in attributes.split():
        assert_close(getattr(ours, name), getattr(theirs, name), tolerance, tolerance)
    for name in methods.split():
        assert_close(getattr(ours, name)(NEW), getattr(theirs, name)(NEW), tolerance, tolerance)


@pytest.mark.parametrize("k", [None, 0.8])
def test_pca(k):
    ours, theirs = (module.PCA(k).fit(X) for module in (adapters, decomposition))
    attributes = """components_ explained_variance_ explained_variance_ratio_ singular_values_ mean_
        n_components_ n_samples_ noise_variance_"""
    assert_same(ours, theirs, attributes, "transform score_samples score")
    assert_close(ours.get_precision(), theirs.get_precision())
    Z = theirs.transform(NEW)
    assert_close(ours.inverse_transform(Z), theirs.inverse_transform(Z))


def test_lda_differs_by_its_divisor_alone():
    ours = adapters.LinearDiscriminantAnalysis().fit(X, Y)
    theirs = discriminant_analysis.LinearDiscriminantAnalysis(solver="eigen").fit(X, Y)
    assert_same(ours, theirs, "means_ priors_ explained_variance_ratio_")
    assert_close(ours.covariance_ * 45 / 48, theirs.covariance_)
    assert_close(np.diff(ours.coef_, axis=0) * 48 / 45, np.diff(theirs.coef_, axis=0))
    assert_close(ours.decision_function(NEW), NEW @ ours.coef_.T + ours.intercept_)
    assert_close(ours.transform(NEW), (NEW - ours.xbar_) @ ours.scalings_)
    assert_close(ours.predict_proba(NEW), jmva.lda(X, Y).predict_proba(NEW))


def test_qda():
    ours = adapters.QuadraticDiscriminantAnalysis(priors=[0.2, 0.3, 0.5], shrinkage=0.1).fit(X, Y)
    fit = jmva.qda(X, Y, priors=[0.2, 0.3, 0.5], shrinkage=0.1)
    assert_close(
        (ours.predict_proba(NEW), ours.covariance_), (fit.predict_proba(NEW), fit.covariances)
    )


# scikit-learn 1.10 prefers alpha to C, which 1.9 alone has.
@pytest.mark.filterwarnings("ignore:.*alpha:FutureWarning")
@pytest.mark.parametrize(
    ("y", "weights", "options"),
    [
        (Y, None, {}),
        (Y, W / W.sum(), {"C": 30.0, "class_weight": "balanced"}),
        pytest.param(Y > 0, W, {"C": np.inf, "class_weight": {False: 2, True: 1}}, marks=slow),
    ],
)
def test_logistic(y, weights, options):
    ours = adapters.LogisticRegression(**options).fit(X, y, weights)
    exact = linear_model.LogisticRegression(**options, solver="newton-cg", tol=1e-12)
    assert_same(ours, exact.fit(X, y, weights), "coef_", "predict_proba", 1e-6)
    # Intercepts of three classes are determined only up to a constant.
    shift = exact.intercept_.mean() * (len(exact.classes_) > 2)
    assert_close(ours.intercept_, exact.intercept_ - shift, atol=1e-6)
    assert_close(ours.decision_function(NEW), exact.decision_function(NEW) - shift, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 4},
        {"weights": "distance"},
        pytest.param({"p": 3}, marks=slow),
        pytest.param({"metric": "manhattan"}, marks=slow),
    ],
)
def test_neighbours(options):
    ours, theirs = (m.KNeighborsClassifier(**options).fit(X, Y) for m in (adapters, neighbors))
    assert_same(ours, theirs, "n_samples_fit_", "kneighbors predict_proba predict")
    assert_close(ours.predict_proba(X[:7]), theirs.predict_proba(X[:7]))


def test_the_networks_weights_apply_to_the_raw_columns():
    fit = adapters.MLPClassifier(**TINY).fit(X + 5, Y)
    (A, B), (a, b) = fit.coefs_, fit.intercepts_
    odds = np.exp(np.tanh((NEW + 5) @ A + a) @ B + b)
    assert_close(fit.predict_proba(NEW + 5), odds / odds.sum(axis=1, keepdims=True))
    assert (fit.n_iter_, fit.n_layers_, fit.out_activation_) == (20, 3, "softmax")


@slow
def test_factors():
    random = np.random.default_rng(0)
    rows = random.normal(size=(48, 2)) @ random.normal(size=(2, 10)) + random.normal(size=(48, 10))
    theirs = decomposition.FactorAnalysis(2, tol=1e-12, svd_method="lapack").fit(rows)
    for rotation in (None, "promax"):
        ours = adapters.FactorAnalysis(2, rotation=rotation).fit(rows)
        assert_close(ours.get_covariance() * 47 / 48, theirs.get_covariance(), atol=1e-5)
        assert_close(ours.noise_variance_ * 47 / 48, theirs.noise_variance_, atol=1e-5)


@slow
def test_sources():
    random = np.random.default_rng(0)
    sources = random.laplace(size=(2000, 3))
    rows = sources @ random.normal(size=(3, 3)) + 5
    fit = adapters.FastICA().fit(rows)
    found = fit.transform(rows)
    assert abs(np.corrcoef(found.T, sources.T)[:3, 3:]).max(axis=1).min() > 0.99
    assert_close(found, (rows - fit.mean_) @ fit.components_.T)
    assert_close((fit.inverse_transform(found), found @ fit.mixing_.T + fit.mean_), (rows, rows))


@slow
def test_maps():
    ours, theirs = (m.ClassicalMDS(metric="manhattan").fit(X) for m in (adapters, manifold))
    assert_same(ours, theirs, "embedding_ eigenvalues_ dissimilarity_matrix_")
    D = theirs.dissimilarity_matrix_
    ours = adapters.MDS(metric="precomputed").fit(D)
    assert_close(ours.stress_, ((jmva.distances(ours.embedding_) - D) ** 2).sum() / 2)
    assert ours.stress_ <= manifold.MDS(metric="precomputed", init="classical_mds").fit(D).stress_
    ordinal = adapters.MDS(metric="precomputed", metric_mds=False).fit(D)
    assert_close(ordinal.stress_, ordinal.result_.stress)


CHANGES = {
    "PCA": ({"n_components": 1}, {"n_components": 0.5, "whiten": True, "svd_solver": "lagrangian"}),
    "LinearDiscriminantAnalysis": (
        {},
        {"shrinkage": 0.5, "priors": [0.1, 0.1, 0.8], "n_components": 1},
    ),
    "QuadraticDiscriminantAnalysis": ({}, {"shrinkage": 0.5, "priors": [0.1, 0.1, 0.8]}),
    "LogisticRegression": ({}, {"alpha": 3.0, "C": 3.0, "class_weight": {0: 5}}),
    "KNeighborsClassifier": (
        {},
        {"n_neighbors": 3, "weights": "distance", "metric": "cosine", "p": 1},
    ),
    "MLPClassifier": (
        TINY,
        {
            "hidden_layer_sizes": (3, 2),
            "activation": "logistic",
            "alpha": 0.1,
            "batch_size": 16,
            "learning_rate_init": 0.1,
            "max_iter": 30,
            "random_state": np.random.RandomState(0),
        },
    ),
    "FactorAnalysis": (
        {"n_components": 5},
        {"n_components": 2, "rotation": "promax", "random_state": 1},
    ),
    "FastICA": ({"n_init": 2}, {"n_components": 2, "n_init": 9, "random_state": 1}),
    "ClassicalMDS": ({}, {"n_components": 3, "metric": "manhattan"}),
    "MDS": (
        {"n_init": 3},
        {
            "n_components": 1,
            "metric_mds": False,
            "n_init": 50,
            "max_iter": 2,
            "eps": 1e-2,
            "random_state": 1,
            "metric": "manhattan",
            "normalized_stress": True,
        },
    ),
}


@slow
@pytest.mark.filterwarnings("ignore:The solver stopped", "ignore:This is a Heywood case")
@pytest.mark.parametrize("name", adapters.__all__)
def test_every_parameter_has_an_effect(name):
    def outcome(rows, **change):
        fit = getattr(adapters, name)(**base | change).fit(rows, Y)
        if name == "MDS":
            return fit.stress_, fit.embedding_.tolist(), fit.result_.n_starts
        methods = [method for method in ("predict_proba", "transform") if hasattr(fit, method)]
        return [getattr(fit, method)(NEW).tolist() for method in methods]

    base, changes = CHANGES[name]
    assert set(changes) == set(getattr(adapters, name)().get_params())
    # A random start shows only on data where it beats the first.
    samples = [blobs(48, 10, 3, seed=seed)[0] for seed in range(10)]
    for key, value in changes.items():
        assert any(outcome(rows, **{key: value}) != outcome(rows) for rows in samples), key


@slow
@pytest.mark.filterwarnings("ignore:This is a Heywood case")
@pytest.mark.parametrize("name", adapters.__all__)
def test_each_works_in_a_search_over_a_pipeline(name):
    base, changes = CHANGES[name]
    estimator, (option, value) = getattr(adapters, name)(**base), next(iter(changes.items()))
    if "shrinkage" in changes:
        estimator.set_params(shrinkage=0.1)
    last = [] if is_classifier(estimator) else [neighbors.KNeighborsClassifier()]
    model = make_pipeline(StandardScaler(), estimator, *last).set_output(transform="pandas")
    grid = {f"{name.lower()}__{option}": [estimator.get_params()[option], value]}
    search = GridSearchCV(
        model, grid, scoring="neg_brier_score", cv=PredefinedSplit(FOLDS), error_score="raise"
    ).fit(FRAME, LABELS)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    assert (copy.predict(FRAME) == clone(copy).fit(FRAME, LABELS).predict(FRAME)).all()


def test_set_output():
    rows = FRAME.set_axis(range(100, 148))
    scores = adapters.PCA().set_output(transform="pandas").fit_transform(rows)
    assert (scores.index.tolist(), scores.columns[1]) == (rows.index.tolist(), "pca1")
    lda = adapters.LinearDiscriminantAnalysis(n_components=1).set_output(transform="polars")
    assert lda.fit_transform(pl.from_pandas(FRAME), Y).columns == ["lineardiscriminantanalysis0"]


def test_errors_name_the_users_columns_and_options():
    with pytest.raises(jmva.FitError, match=r"Column 'c' is constant.*shrinkage=0\.1"):
        adapters.LinearDiscriminantAnalysis().fit(FRAME.assign(c=1.0), Y)
    with pytest.raises(jmva.FitError, match="shrinkage must be a number from 0 to 1, not 'auto'"):
        adapters.LinearDiscriminantAnalysis(shrinkage="auto").fit(X, Y)
    with pytest.raises(jmva.FitError, match=r"n_components is 3, but min\(K - 1, p\) is 2"):
        adapters.LinearDiscriminantAnalysis(n_components=3).fit(X, Y)
    with pytest.raises(jmva.FitError, match="only one of them"):
        adapters.LogisticRegression(alpha=2, C=2).fit(X, Y)
    with pytest.raises(jmva.FitError, match="svd_solver must be one of"):
        adapters.PCA(svd_solver="randomized").fit(X)


def test_another_number_of_neighbours_needs_no_new_fit():
    rows, labels = jmva.datasets.iris()
    five, two = (jmva.sklearn.KNeighborsClassifier(k).fit(rows, labels) for k in (5, 2))
    assert_close(five.kneighbors(rows + 0.01, 2)[0], two.kneighbors(rows + 0.01)[0])
