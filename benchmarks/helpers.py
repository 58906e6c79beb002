"""The small functions, each beside its usual peer."""

import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from data import classes
from race import TRACED, Case, Race, on_arrays
from scipy import linalg
from sklearn import metrics, model_selection, neighbors

import jmva


def confusion(n, K):
    y, called = np.random.default_rng(0).integers(K, size=(2, n))
    return Race(
        (), lambda: jmva.confusion(y, called).matrix, lambda: metrics.confusion_matrix(y, called)
    )


def log_loss(n, K):
    random = np.random.default_rng(0)
    y, P = random.integers(K, size=n), random.dirichlet(np.ones(K), n)
    return Race((P,), partial(jmva.log_loss, y), partial(metrics.log_loss, y), "log loss")


def split(n, p):
    X, y = classes(n, p, 3)
    return Race(
        (X,),
        lambda X: jmva.split(X, y),
        lambda X: model_selection.train_test_split(X, y, test_size=0.2, stratify=y),
        "test rows",
        lambda parts: len(parts[1]),
    )


def covariance(p):
    return np.cov(classes(5 * p, p, 1)[0].T)


def matrix_root(p):
    def peer(S):
        values, V = linalg.eigh(S, driver="evd")
        return V * values**0.5 @ V.T

    return Race((covariance(p),), lambda S: jmva.spectral(S).power(0.5), on_arrays(peer))


def blue(p):
    estimates = np.random.default_rng(0).normal(size=p)

    def peer(S):
        weights = linalg.solve(S, np.ones(p), assume_a="pos")
        return weights @ estimates / weights.sum()

    return Race((covariance(p),), lambda S: jmva.blue(estimates, S).estimate, on_arrays(peer))


def stored(n, p):
    """The peer is joblib, with scikit-learn's fit to the same rows."""
    X, y = classes(n, p, 3)
    ours, theirs = jmva.knn(X, y), neighbors.KNeighborsClassifier().fit(X, y)

    def round_trip(save, load):
        with tempfile.TemporaryDirectory() as folder:
            save(Path(folder, "fit"))
            return load(Path(folder, "fit"))

    return Race(
        (),
        lambda: round_trip(partial(jmva.save, fit=ours), jmva.load),
        lambda: round_trip(partial(joblib.dump, theirs), joblib.load),
        "mean call",
        lambda fit: fit.predict(X[:50]).mean(),
    )


CASES = {
    "confusion, 150 rows": Case(partial(confusion, 150, 3)),
    "confusion, 1,000,000 rows, 100 classes": Case(partial(confusion, 1_000_000, 100)),
    "log_loss, 200,000 rows, 5 classes": Case(partial(log_loss, 200_000, 5), through=TRACED),
    "split, 500 × 30": Case(partial(split, 500, 30)),
    "split, 200,000 × 30": Case(partial(split, 200_000, 30)),
    "spectral and a square root, 300 × 300": Case(partial(matrix_root, 300), through=TRACED),
    "blue, 300 estimates": Case(partial(blue, 300), through=TRACED),
    "save and load, 5-NN of 50,000 × 30": Case(partial(stored, 50_000, 30)),
}
