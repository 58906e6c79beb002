"""Moments, standardising and PCA: jmva's default call beside scikit-learn's fastest solver."""

from functools import partial

import numpy as np
from data import classes, low_rank
from race import ALL, Case, Race, on_arrays
from sklearn import decomposition
from sklearn.preprocessing import StandardScaler

import jmva
import jmva.sklearn


def pca(X, k=None, solvers=("auto",)):
    centred, count = X - X.mean(axis=0), min(k or 3, 10)
    if len(X) < X.shape[1]:
        exact = np.linalg.svd(centred, full_matrices=False)[2][:count]
    else:
        exact = np.linalg.eigh(centred.T @ centred)[1].T[::-1][:count]

    def error(fit):
        axes = np.asarray(fit.components if isinstance(fit, jmva.PCA) else fit.components_)
        return np.abs(np.abs(axes[:count]) - np.abs(exact)).max()

    return Race(
        (X,),
        partial(jmva.pca, n_components=k),
        [decomposition.PCA(k, svd_solver=solver, random_state=0).fit for solver in solvers],
        "error in the axes",
        error,
        jmva.sklearn.PCA(k).fit,
    )


def scores(fit, peer, X):
    """Both the fit and the transform are timed. Scores should have mean 0."""
    return Race(
        (X,),
        lambda X: fit(X).transform(X),
        lambda X: peer.fit(X).transform(X),
        "mean score",
        lambda Z: np.abs(Z.mean(axis=0)).max(),
    )


def applying(method, fit, peer, X, estimator=None):
    """A method of a fit that is made beforehand."""
    estimator = estimator and getattr(estimator, method)
    return Race((X,), getattr(fit, method), getattr(peer, method), "rms", rms, estimator)


def rms(Z):
    return np.sqrt(np.mean(np.square(Z)))


def of_pca(method, n, p, k):
    X = rows(n, p)
    fits = jmva.pca(X, n_components=k), decomposition.PCA(k).fit(X)
    data = X if method == "transform" else fits[1].transform(X)
    return applying(method, *fits, data, jmva.sklearn.PCA(k).fit(X))


def of_standardize(method, n, p):
    X = rows(n, p)
    return applying(method, jmva.standardize(X, ddof=0), StandardScaler().fit(X), X)


def moments(n, p):
    return Race(
        (rows(n, p),), lambda X: jmva.moments(X).covariance, on_arrays(lambda X: np.cov(X.T))
    )


def rows(n, p):
    return classes(n, p, 3, seed=n + p)[0]


EXACT = ("covariance_eigh", "arpack")
CASES = {
    "PCA, 200,000 × 100": Case(lambda: pca(classes(200_000, 100, 10)[0]), through=("float32",)),
    "PCA, 10 of 20,000 × 2,000": Case(
        lambda: pca(low_rank(20_000, 2000), 10, ["randomized"]), 2, 3
    ),
    "PCA, iris": Case(lambda: pca(jmva.datasets.iris()[0]), through=("float32",)),
    "PCA, 6,000 × 45": Case(lambda: pca(rows(6000, 45)), through=ALL),
    "PCA, 70,000 × 250": Case(lambda: pca(classes(70_000, 250, 3)[0])),
    "PCA, 500,000 × 30": Case(lambda: pca(classes(500_000, 30, 3)[0]), through=("float32",)),
    "PCA, 2,000,000 × 5": Case(lambda: pca(rows(2_000_000, 5))),
    "PCA, 900 × 700": Case(lambda: pca(rows(900, 700), None, ("full", "covariance_eigh"))),
    "PCA, 5 of 300 × 20,000": Case(lambda: pca(low_rank(300, 20_000, seed=1), 5)),
    "PCA, 8 of 8,000 × 1,500, slow decay": Case(lambda: pca(low_rank(8000, 1500, decay=0.98), 8)),
    "PCA, 1 of 5,000 × 900, steep": Case(
        lambda: pca(low_rank(5000, 900, decay=0.3), 1, (*EXACT, "randomized"))
    ),
    "PCA, 3 of 5,000 × 900, flat": Case(lambda: pca(low_rank(5000, 900, rank=0), 3, EXACT)),
    "PCA, 100 of 5,000 × 900": Case(lambda: pca(low_rank(5000, 900, rank=150), 100, EXACT)),
    "PCA and transform, 5 of 100,000 × 60": Case(
        lambda: scores(
            partial(jmva.pca, n_components=5), decomposition.PCA(5), classes(100_000, 60, 2)[0]
        )
    ),
    "PCA.transform, 150 × 4": Case(partial(of_pca, "transform", 150, 4, 2)),
    "PCA.transform, 8 of 30,000 × 50": Case(
        partial(of_pca, "transform", 30_000, 50, 8), through=ALL
    ),
    "PCA.inverse_transform, 8 to 30,000 × 50": Case(
        partial(of_pca, "inverse_transform", 30_000, 50, 8)
    ),
    "standardize and transform, 300,000 × 40": Case(
        lambda: scores(jmva.standardize, StandardScaler(), classes(300_000, 40, 2)[0])
    ),
    "standardize and transform, 8,000 × 25": Case(
        lambda: scores(jmva.standardize, StandardScaler(), rows(8000, 25)), through=ALL
    ),
    "Standardize.inverse_transform, 100,000 × 20": Case(
        partial(of_standardize, "inverse_transform", 100_000, 20)
    ),
    "moments, 12,000 × 35": Case(partial(moments, 12_000, 35), through=ALL),
    "moments, 3,000 × 1,200": Case(partial(moments, 3000, 1200)),
}
