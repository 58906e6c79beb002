"""PCA, classifiers and validation: jmva's default call beside scikit-learn's fastest solver."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
from data import classes, low_rank
from sklearn import decomposition, linear_model, metrics, model_selection, neighbors, neural_network
from sklearn import discriminant_analysis as discriminant
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jmva


@dataclass
class Race:
    """Two calls, and a quality of their results that is better when lower."""

    ours: Callable
    peer: Callable
    measure: str
    quality: Callable
    input_bytes: int


def same(X):
    return X


# How each side receives a matrix.
FORMS = {
    "NumPy": (same, same),
    "Fortran order": (np.asfortranarray, np.asfortranarray),
    "pandas": (pd.DataFrame, pd.DataFrame),
    "polars": (pl.DataFrame, pl.DataFrame),
    "JAX float32": (jnp.asarray, np.float32),
}


def held(X, form):
    return [convert(X) for convert in FORMS[form]]


def pca(X, k=None, form="NumPy", solver="auto"):
    (ours, theirs), centred = held(X, form), X - X.mean(axis=0)
    count = k or 3
    if len(X) < X.shape[1]:
        exact = np.linalg.svd(centred, full_matrices=False)[2][:count]
    else:
        exact = np.linalg.eigh(centred.T @ centred)[1].T[::-1][:count]

    def error(fit):
        axes = np.asarray(fit.components if isinstance(fit, jmva.PCA) else fit.components_)
        return np.abs(np.abs(axes[:count]) - np.abs(exact)).max()

    peer = decomposition.PCA(k, svd_solver=solver, random_state=0)
    return Race(
        lambda: jmva.pca(ours, n_components=k),
        lambda: peer.fit(theirs),
        "error in the axes",
        error,
        X.nbytes,
    )


def fitting(fit, peer, X, y, form="NumPy", fresh=0):
    """The quality is on the training rows, or on the last `fresh` rows, which are then held out."""
    n = len(X) - fresh
    (ours, theirs), assessed = held(X[:n], form), slice(-(fresh or n), None)
    rows, labels = held(X[assessed], form)[1], y[:n]

    def loss(result):
        P = np.asarray(result.predict_proba(rows), float)
        return metrics.log_loss(y[assessed], P / P.sum(axis=1, keepdims=True))

    measure = "held-out log loss" if fresh else "log loss"
    return Race(
        lambda: fit(ours, labels), lambda: peer.fit(theirs, labels), measure, loss, X[:n].nbytes
    )


def predicting(fit, peer, X, y, form="NumPy"):
    ours, theirs = held(X, form)
    fit, peer = fit(ours, y), peer.fit(theirs, y)
    return Race(
        lambda: fit.predict_proba(ours),
        lambda: peer.predict_proba(theirs),
        "log loss",
        lambda P: -np.log(np.asarray(P, float)[np.arange(len(y)), y]).mean(),
        X.nbytes,
    )


def transforming(fit, peer, X):
    """Both the fit and the transform are timed. Scores should have mean 0."""
    return Race(
        lambda: fit(X).transform(X),
        lambda: peer.fit(X).transform(X),
        "mean score",
        lambda Z: np.abs(Z.mean(axis=0)).max(),
        X.nbytes,
    )


def nearest(X, y, queries, k=5):
    train, labels, test = X[:-queries], y[:-queries], X[-queries:]
    peer = neighbors.KNeighborsClassifier(k, algorithm="brute")
    return Race(
        lambda: jmva.knn(train, labels, n_neighbors=k).predict(test),
        lambda: peer.fit(train, labels).predict(test),
        "error rate",
        lambda called: np.mean(called != y[-queries:]),
        X.nbytes,
    )


def validating(fit, peer):
    X, y = jmva.datasets.breast_cancer()
    splits = list(model_selection.RepeatedStratifiedKFold(n_repeats=5, random_state=0).split(X, y))
    folds = np.empty((5, len(y)), int)
    for j, (_, test) in enumerate(splits):
        folds[j // 5, test] = j % 5
    ours, theirs = jmva.pipeline(jmva.standardize, fit), make_pipeline(StandardScaler(), peer)
    malignant = y == "M"
    return Race(
        lambda: jmva.cross_validate(ours, X, malignant, folds=folds).accuracy,
        lambda: model_selection.cross_val_score(theirs, X, malignant, cv=splits),
        "error rate",
        lambda accuracy: 1 - accuracy.mean(),
        X.nbytes,
    )


def batched(fit, peer, count=200):
    """Many small fits under `jit` and `vmap`, beside a loop."""
    X, y = classes(count * 300, 8, 3, seed=7)
    X, y = X.astype(np.float32).reshape(count, 300, 8), y.reshape(count, 300)
    mapped = jax.jit(jax.vmap(lambda X, y: fit(X, y, n_classes=3).predict_proba(X)))
    return Race(
        partial(mapped, jnp.asarray(X), jnp.asarray(y)),
        lambda: np.stack([peer.fit(a, b).predict_proba(a) for a, b in zip(X, y, strict=True)]),
        "log loss",
        lambda P: -np.log(np.take_along_axis(np.asarray(P, float), y[..., None], 2)).mean(),
        X.nbytes,
    )


def logit(solver, C=np.inf):
    return linear_model.LogisticRegression(C=C, solver=solver)


def network(**options):
    return neural_network.MLPClassifier((32,), random_state=0, **options)


def tall(K=10):
    return classes(200_000, 100, K)


LDA = discriminant.LinearDiscriminantAnalysis(solver="lsqr")
QDA = discriminant.QuadraticDiscriminantAnalysis(solver="eigen")
CHOLESKY, NEWTON_CG = logit("newton-cholesky"), logit("newton-cg")
RIDGE, PEER_RIDGE = partial(jmva.logistic, alpha=1.0), logit("newton-cholesky", C=1.0)
IRIS = jmva.datasets.iris()

# name: (the least acceptable ratio, how to set the race up)
CASES = {
    "PCA, 200,000 × 100": (1, lambda: pca(tall()[0])),
    "PCA, 10 of 20,000 × 2,000": (2, lambda: pca(low_rank(20_000, 2000), 10, solver="randomized")),
    "LDA, 200,000 × 100, 10 classes": (2.5, lambda: fitting(jmva.lda, LDA, *tall())),
    "QDA, the same": (2.5, lambda: fitting(jmva.qda, QDA, *tall())),
    "QDA predict_proba, the same": (2, lambda: predicting(jmva.qda, QDA, *tall())),
    "logistic, 200,000 × 100": (2, lambda: fitting(jmva.logistic, CHOLESKY, *tall(2))),
    "multinomial, 50,000 × 100, 10 classes": (
        2.5,
        lambda: fitting(jmva.logistic, NEWTON_CG, *classes(50_000, 100, 10)),
    ),
    "multinomial, ill-conditioned": (
        10,
        lambda: fitting(jmva.logistic, CHOLESKY, *classes(50_000, 100, 10, mixing=1)),
    ),
    "5-NN, 50,000 × 32, 10,000 queries": (1.5, lambda: nearest(*classes(60_000, 32, 10), 10_000)),
    "MLP, 20,000 × 30, 20 epochs": (
        4,
        lambda: fitting(
            partial(jmva.mlp, epochs=20),
            network(max_iter=20),
            *classes(40_000, 30, 2),
            fresh=20_000,
        ),
    ),
    "5 × 5 folds of WDBC, LDA": (4, lambda: validating(jmva.lda, LDA)),
    "5 × 5 folds of WDBC, logistic": (4, lambda: validating(RIDGE, PEER_RIDGE)),
    "5 × 5 folds of WDBC, 5-NN": (
        4,
        lambda: validating(jmva.knn, neighbors.KNeighborsClassifier()),
    ),
    "5 × 5 folds of WDBC, MLP": (4, lambda: validating(jmva.mlp, network())),
    "iris, LDA": (2, lambda: fitting(jmva.lda, LDA, *IRIS)),
    "iris, QDA": (2, lambda: fitting(jmva.qda, QDA, *IRIS)),
    "iris, ridge logistic": (2, lambda: fitting(RIDGE, PEER_RIDGE, *IRIS)),
    # Other shapes and interfaces, where the floor is the peer's own speed.
    "iris, PCA": (1, lambda: pca(IRIS[0])),
    "iris, LDA, pandas": (1, lambda: fitting(jmva.lda, LDA, *IRIS, "pandas")),
    "iris, 5-NN": (1, lambda: nearest(*IRIS, 30)),
    "standardize and transform, 300,000 × 40": (
        1,
        lambda: transforming(jmva.standardize, StandardScaler(), classes(300_000, 40, 2)[0]),
    ),
    "PCA and transform, 5 of 100,000 × 60": (
        1,
        lambda: transforming(
            partial(jmva.pca, n_components=5), decomposition.PCA(5), classes(100_000, 60, 2)[0]
        ),
    ),
    "PCA, 70,000 × 250, pandas": (1, lambda: pca(classes(70_000, 250, 3)[0], form="pandas")),
    "PCA, 500,000 × 30, JAX float32": (
        1,
        lambda: pca(classes(500_000, 30, 3)[0], form="JAX float32"),
    ),
    "PCA, 5 of 300 × 20,000": (1, lambda: pca(low_rank(300, 20_000, seed=1), 5)),
    "PCA, 8 of 8,000 × 1,500, slow decay": (1, lambda: pca(low_rank(8000, 1500, decay=0.98), 8)),
    "LDA, 150,000 × 40, 100 classes, polars": (
        1,
        lambda: fitting(jmva.lda, LDA, *classes(150_000, 40, 100), "polars"),
    ),
    "LDA predict_proba, 200,000 × 100": (1, lambda: predicting(jmva.lda, LDA, *tall())),
    "QDA, 120,000 × 60, Fortran order": (
        1,
        lambda: fitting(jmva.qda, QDA, *classes(120_000, 60, 5, seed=2), "Fortran order"),
    ),
    "logistic, 400,000 × 20, pandas": (
        1,
        lambda: fitting(jmva.logistic, CHOLESKY, *classes(400_000, 20, 2, seed=3), "pandas"),
    ),
    "logistic, 5,000 × 40": (1, lambda: fitting(jmva.logistic, CHOLESKY, *classes(5000, 40, 2))),
    "multinomial, 80,000 × 50, JAX float32": (
        1,
        lambda: fitting(jmva.logistic, logit("newton-cg"), *classes(80_000, 50, 4), "JAX float32"),
    ),
    "25-NN, 20,000 × 100, 3,000 queries": (1, lambda: nearest(*classes(23_000, 100, 3), 3000, 25)),
    "5-NN, 20,000 × 12, many ties": (
        1,
        lambda: nearest((classes(24_000, 12, 3)[0] > 0) / 3, classes(24_000, 12, 3)[1], 4000),
    ),
    "200 LDA fits under vmap": (1, lambda: batched(jmva.lda, LDA)),
    "200 ridge logistic fits under vmap": (1, lambda: batched(RIDGE, PEER_RIDGE)),
}
