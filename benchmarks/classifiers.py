"""Classifiers and their validation: jmva's default call beside scikit-learn's fastest solver."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from data import classes
from race import ALL, TRACED, Case, Race
from reduction import applying
from sklearn import discriminant_analysis as discriminant
from sklearn import dummy, linear_model, metrics, model_selection, neighbors, neural_network
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jmva
import jmva.sklearn


def logit(solver, C=np.inf):
    return linear_model.LogisticRegression(C=C, solver=solver)


def network(**options):
    return neural_network.MLPClassifier((32,), random_state=0, **options)


LDA = discriminant.LinearDiscriminantAnalysis(solver="lsqr")
QDA = discriminant.QuadraticDiscriminantAnalysis(solver="eigen")
CHOLESKY, NEWTON_CG = logit("newton-cholesky"), logit("newton-cg")

# Our function, our estimator, and the peers.
METHODS = {
    "LDA": (jmva.lda, jmva.sklearn.LinearDiscriminantAnalysis(), LDA),
    "QDA": (jmva.qda, jmva.sklearn.QuadraticDiscriminantAnalysis(), QDA),
    "logistic": (jmva.logistic, jmva.sklearn.LogisticRegression(alpha=0), CHOLESKY),
    "multinomial": (jmva.logistic, jmva.sklearn.LogisticRegression(alpha=0), NEWTON_CG),
    "ridge": (
        partial(jmva.logistic, alpha=1.0),
        jmva.sklearn.LogisticRegression(),
        logit("newton-cholesky", C=1.0),
    ),
    "wide ridge": (
        partial(jmva.logistic, alpha=1.0),
        jmva.sklearn.LogisticRegression(),
        logit("newton-cg", C=1.0),
        logit("lbfgs", C=1.0),
    ),
    "MLP": (
        partial(jmva.mlp, epochs=20),
        jmva.sklearn.MLPClassifier(max_iter=20),
        network(max_iter=20),
    ),
    "majority": (jmva.majority, None, dummy.DummyClassifier()),
}


def fitting(method, X, y, fresh=0):
    """The quality is on the training rows, or on the last `fresh` rows, which are then held out."""
    (fit, estimator, *peers), n = METHODS[method], len(X) - fresh
    assessed, labels = slice(-(fresh or n), None), y[:n]

    def loss(result):
        P = np.asarray(result.predict_proba(X[assessed]), float)
        return metrics.log_loss(y[assessed], P / P.sum(axis=1, keepdims=True))

    return Race(
        (X[:n],),
        partial(fit, y=labels),
        [partial(peer.fit, y=labels) for peer in peers],
        "held-out log loss" if fresh else "log loss",
        loss,
        estimator and partial(estimator.fit, y=labels),
    )


def predicting(method, X, y):
    fit, estimator, peer = METHODS[method]
    race = applying("predict_proba", fit(X, y), peer.fit(X, y), X, estimator.fit(X, y))
    race.measure, race.quality = "log loss", partial(metrics.log_loss, y)
    return race


def calling(method, X, y):
    fit, estimator, peer = METHODS[method]
    fit, peer, estimator = fit(X, y), peer.fit(X, y), estimator.fit(X, y)
    return Race((X,), fit.predict, peer.predict, "error rate", wrong(y), estimator.predict)


def wrong(y):
    return lambda called: np.mean(called != y)


def discriminant_scores(X, y):
    peer, estimator = clone(LDA).set_params(solver="svd").fit(X, y), METHODS["LDA"][1]
    return applying("transform", jmva.lda(X, y), peer, X, estimator.fit(X, y))


def nearest(X, y, queries, k=5, metric="euclidean", searches=("brute",)):
    labels = y[:-queries]

    def by(estimator):
        return lambda train, test: estimator.fit(train, labels).predict(test)

    fit = partial(jmva.knn, y=labels, n_neighbors=k, metric=metric)
    return Race(
        (X[:-queries], X[-queries:]),
        lambda train, test: fit(train).predict(test),
        [by(neighbors.KNeighborsClassifier(k, algorithm=a, metric=metric)) for a in searches],
        "error rate",
        wrong(y[-queries:]),
        by(jmva.sklearn.KNeighborsClassifier(k, metric=metric)),
        lambda train, test: fit(train).predict_index(test),
    )


def neighbours(X, y, queries):
    train, labels = X[:-queries], y[:-queries]
    ours, peer = jmva.knn(train, labels), neighbors.KNeighborsClassifier().fit(train, labels)
    estimator = jmva.sklearn.KNeighborsClassifier().fit(train, labels)
    return Race(
        (X[-queries:],),
        ours.neighbors,
        peer.kneighbors,
        "distance",
        lambda found: found[0].mean(),
        estimator.kneighbors,
    )


def tied(n, p):
    X, y = classes(n, p, 3)
    return (X > 0) / 3, y


def validating(fit, peer, data=None, repeats=5):
    X, y = data or jmva.datasets.breast_cancer()
    splitter = model_selection.RepeatedStratifiedKFold(n_repeats=repeats, random_state=0)
    splits, folds = list(splitter.split(X, y)), np.empty((repeats, len(y)), int)
    for j, (_, test) in enumerate(splits):
        folds[j // 5, test] = j % 5
    ours, theirs = jmva.pipeline(jmva.standardize, fit), make_pipeline(StandardScaler(), peer)
    y = np.unique(y, return_inverse=True)[1]
    return Race(
        (X,),
        lambda X: jmva.cross_validate(ours, X, y, folds=folds).accuracy,
        lambda X: model_selection.cross_val_score(theirs, X, y, cv=splits),
        "error rate",
        lambda accuracy: 1 - accuracy.mean(),
    )


def searching():
    X, y = jmva.datasets.breast_cancer()
    grid, folds = {"n_neighbors": range(1, 22, 2)}, np.arange(len(y)) % 5
    peer = model_selection.GridSearchCV(
        neighbors.KNeighborsClassifier(), grid, cv=model_selection.PredefinedSplit(folds)
    )
    return Race(
        (X,),
        lambda X: jmva.grid_search(jmva.knn, X, y, grid=grid, folds=folds).best_score,
        lambda X: peer.fit(X, y).best_score_,
        "accuracy",
    )


def batched(method, count=200):
    """Many small fits under `jit` and `vmap`, beside a loop."""
    (fit, _, peer), (X, y) = METHODS[method], classes(count * 300, 8, 3, seed=7)
    X, y = X.astype(np.float32).reshape(count, 300, 8), y.reshape(count, 300)
    mapped = jax.jit(jax.vmap(lambda X, y: fit(X, y, n_classes=3).predict_proba(X)))
    return Race(
        (),
        partial(mapped, jnp.asarray(X), jnp.asarray(y)),
        lambda: np.stack([peer.fit(a, b).predict_proba(a) for a, b in zip(X, y, strict=True)]),
        "log loss",
        lambda P: -np.log(np.take_along_axis(np.asarray(P, float), y[..., None], 2)).mean(),
    )


def drawn(race, method, *size, floor=1, goal=2, through=(), **options):
    return Case(lambda: race(method, *classes(*size, **options)), floor, goal, through)


def in_fortran_order(method, X, y):
    return fitting(method, np.asfortranarray(X), y)


def ill_conditioned():
    race = fitting("multinomial", *classes(50_000, 100, 10, mixing=1))
    race.peer = [partial(CHOLESKY.fit, y=race.ours.keywords["y"])]
    return race


TALL, IRIS, TREES = (200_000, 100, 10), jmva.datasets.iris(), ("brute", "kd_tree")
CASES = {
    "LDA, 200,000 × 100, 10 classes": drawn(fitting, "LDA", *TALL, floor=2.5, goal=4),
    "LDA, iris": Case(partial(fitting, "LDA", *IRIS), 2, 5, ("float32",)),
    "LDA, 7,000 × 30, 4 classes": drawn(fitting, "LDA", 7000, 30, 4, through=ALL),
    "LDA, 150,000 × 40, 100 classes": drawn(fitting, "LDA", 150_000, 40, 100),
    "LDA, 3,000 × 800, 2 classes": drawn(fitting, "LDA", 3000, 800, 2),
    "LDA.predict_proba, 200,000 × 100": drawn(predicting, "LDA", *TALL),
    "LDA.predict_proba, 20,000 × 30, 100 classes": drawn(predicting, "LDA", 20_000, 30, 100),
    "LDA.predict, iris": Case(partial(calling, "LDA", *IRIS)),
    "LDA.transform, 60,000 × 40": Case(lambda: discriminant_scores(*classes(60_000, 40, 5))),
    "200 LDA fits under vmap": Case(partial(batched, "LDA")),
    "QDA, 200,000 × 100, 10 classes": drawn(fitting, "QDA", *TALL, floor=2.5, goal=4),
    "QDA, iris": Case(partial(fitting, "QDA", *IRIS), 2, 5),
    "QDA, 7,000 × 30, 4 classes": drawn(fitting, "QDA", 7000, 30, 4, through=ALL),
    "QDA, 120,000 × 60, Fortran order": drawn(in_fortran_order, "QDA", 120_000, 60, 5, seed=2),
    "QDA, 50,000 × 20, 100 classes": drawn(fitting, "QDA", 50_000, 20, 100),
    "QDA.predict_proba, 200,000 × 100": drawn(predicting, "QDA", *TALL, floor=2, goal=3),
    "QDA.predict_proba, 7,000 × 30": drawn(predicting, "QDA", 7000, 30, 4, through=ALL),
    "logistic, 200,000 × 100": drawn(fitting, "logistic", 200_000, 100, 2, floor=2, goal=5),
    "logistic, iris, ridge": Case(partial(fitting, "ridge", *IRIS), 2, 5),
    "logistic, 5,000 × 40": drawn(fitting, "logistic", 5000, 40, 2, through=ALL),
    "logistic, 400,000 × 20": drawn(fitting, "logistic", 400_000, 20, 2, seed=3),
    "logistic, 400 × 3,000, ridge": drawn(fitting, "wide ridge", 400, 3000, 2),
    "logistic.predict, 300,000 × 20": drawn(calling, "logistic", 300_000, 20, 2),
    "multinomial, 50,000 × 100, 10 classes": drawn(
        fitting, "multinomial", 50_000, 100, 10, floor=2.5, goal=6
    ),
    "multinomial, the same, ill-conditioned": Case(ill_conditioned, 10, 30),
    "multinomial, 80,000 × 50, 4 classes": drawn(
        fitting, "multinomial", 80_000, 50, 4, through=("float32",)
    ),
    "multinomial, 10,000 × 20, 100 classes, ridge": drawn(fitting, "wide ridge", 10_000, 20, 100),
    "200 ridge logistic fits under vmap": Case(partial(batched, "ridge")),
    "5-NN, 50,000 × 32, 10,000 queries": Case(
        lambda: nearest(*classes(60_000, 32, 10), 10_000), 1.5, 2.5
    ),
    "5-NN, iris": Case(lambda: nearest(*IRIS, 30)),
    "1-NN, 4,000 × 20, 1,000 queries": Case(
        lambda: nearest(*classes(5000, 20, 3), 1000, 1), through=TRACED
    ),
    "25-NN, 20,000 × 100, 3,000 queries": Case(lambda: nearest(*classes(23_000, 100, 3), 3000, 25)),
    "100-NN, 10,000 × 20, 2,000 queries": Case(lambda: nearest(*classes(12_000, 20, 3), 2000, 100)),
    "5-NN, 20,000 × 12, many ties": Case(lambda: nearest(*tied(24_000, 12), 4000)),
    "5-NN, 30,000 × 3, 5,000 queries": Case(
        lambda: nearest(*classes(35_000, 3, 3), 5000, searches=TREES)
    ),
    "5-NN, 8,000 × 25, city-block": Case(
        lambda: nearest(*classes(9000, 25, 3), 1000, 5, "cityblock")
    ),
    "KNN.neighbors, 10,000 × 40": Case(lambda: neighbours(*classes(12_000, 40, 3), 2000)),
    "MLP, 20,000 × 30, 20 epochs": Case(
        lambda: fitting("MLP", *classes(40_000, 30, 2), fresh=20_000), 4, 10
    ),
    "MLP, 2,000 × 15, 20 epochs": Case(
        lambda: fitting("MLP", *classes(4000, 15, 3), fresh=2000), through=ALL
    ),
    "MLP.predict_proba, 20,000 × 30": drawn(predicting, "MLP", 20_000, 30, 3),
    "majority, 100,000 × 10": drawn(fitting, "majority", 100_000, 10, 5),
    "5 × 5 folds of WDBC, LDA": Case(partial(validating, jmva.lda, LDA), 4, 10, ("float32",)),
    "5 × 5 folds of WDBC, logistic": Case(partial(validating, *METHODS["ridge"][::2]), 4, 10),
    "5 × 5 folds of WDBC, 5-NN": Case(
        partial(validating, jmva.knn, neighbors.KNeighborsClassifier()), 4, 10
    ),
    "5 × 5 folds of WDBC, MLP": Case(partial(validating, jmva.mlp, network()), 4, 10),
    "5 folds of 60,000 × 30, LDA": Case(
        lambda: validating(jmva.lda, LDA, classes(60_000, 30, 4), 1)
    ),
    "grid_search over 11 values of k, WDBC": Case(searching),
}
