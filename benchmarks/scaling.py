"""Multidimensional scaling beside scikit-learn, SciPy and s_gd2."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from cases import Race
from data import classes
from scipy import spatial
from scipy.sparse import csgraph
from scipy.spatial.distance import pdist, squareform
from sklearn import datasets, manifold, metrics

import jmva


def digits(n=None, metric="euclidean"):
    return squareform(pdist(datasets.load_digits().data[:n], metric))


def drawn(n, metric="euclidean", p=20):
    return squareform(pdist(classes(n, p, 5, seed=n)[0], metric))


def points_of(result):
    return np.asarray(getattr(result, "points", result), float)


def classical(D, form=np.asarray):
    peer, held = manifold.ClassicalMDS(metric="precomputed"), form(D)
    exact = peer.fit_transform(D)
    return Race(
        lambda: jmva.classical_mds(held),
        lambda: peer.fit_transform(D),
        "error in the points",
        lambda result: abs(abs(points_of(result)) - abs(exact)).max(),
        D.nbytes,
    )


def scaling(D, kind="metric", fit=None, peer=None, form=np.asarray):
    """By default both sides make one start, from the classical solution."""
    fit = fit or partial({"metric": jmva.metric_mds, "ordinal": jmva.ordinal_mds}[kind], n_starts=1)
    smacof = manifold.MDS(metric="precomputed", metric_mds=kind != "ordinal", init="classical_mds")
    peer, held = peer or smacof.fit_transform, form(D)
    return Race(
        lambda: fit(held),
        lambda: peer(D),
        f"{kind} stress",
        lambda result: jmva.stress(points_of(result), D, kind=kind),
        D.nbytes,
    )


def stochastic(D, weighted=False):
    import s_gd2

    d = squareform(D)
    return s_gd2.mds_direct(len(D), d, 1 / d if weighted else np.ones_like(d), random_seed=0)


def distances(X, metric, peer):
    exact = squareform(pdist(X, metric))
    return Race(
        lambda: jmva.distances(X, metric=metric),
        lambda: peer(X, metric=metric),
        "error",
        lambda D: abs(D - exact).max(),
        X.nbytes,
    )


def tree(D):
    return Race(
        lambda: jmva.minimum_spanning_tree(D).lengths,
        lambda: csgraph.minimum_spanning_tree(D).data,
        "length",
        np.sum,
        D.nbytes,
    )


def procrustes(n, k):
    A, B = np.split(classes(n, 2 * k, 3)[0], 2, axis=1)
    return Race(
        lambda: jmva.procrustes(A, B).disparity,
        lambda: spatial.procrustes(A, B)[2],
        "disparity",
        float,
        2 * A.nbytes,
    )


def scipy_matrix(X, metric):
    return squareform(pdist(X, metric))


EURODIST = jmva.datasets.eurodist()[0]
CASES = {
    "classical MDS, digits": (8, lambda: classical(digits())),
    "classical MDS, 3,000, city-block": (8, lambda: classical(drawn(3000, "cityblock"))),
    "classical MDS, 1,200, cosine, pandas": (
        8,
        lambda: classical(digits(1200, "cosine"), pd.DataFrame),
    ),
    "classical MDS, eurodist": (1, lambda: classical(EURODIST)),
    "metric MDS, digits": (15, lambda: scaling(digits())),
    "metric MDS, digits, beside s_gd2": (1, lambda: scaling(digits(), peer=stochastic)),
    "metric MDS, 900, city-block": (15, lambda: scaling(drawn(900, "cityblock"))),
    "metric MDS, 1,200, cosine, condensed": (
        15,
        lambda: scaling(digits(1200, "cosine"), form=squareform),
    ),
    "metric MDS, 1,200, JAX float32 under jit": (
        1,
        lambda: scaling(digits(1200), fit=jax.jit(jmva.metric_mds), form=jnp.asarray),
    ),
    "metric MDS, eurodist, one start": (1, lambda: scaling(EURODIST)),
    "Sammon, digits, beside s_gd2": (
        1,
        lambda: scaling(digits(), "sammon", jmva.sammon, partial(stochastic, weighted=True)),
    ),
    "ordinal MDS, 600 digits": (4, lambda: scaling(digits(600), "ordinal")),
    "ordinal MDS, 1,100, city-block": (4, lambda: scaling(drawn(1100, "cityblock"), "ordinal")),
    "ordinal MDS, 200, Bray-Curtis": (4, lambda: scaling(digits(200, "braycurtis"), "ordinal")),
    "distances, 4,000 × 10": (
        1,
        lambda: distances(classes(4000, 10, 3)[0], "euclidean", scipy_matrix),
    ),
    "distances, 1,800 × 60, city-block": (
        1,
        lambda: distances(classes(1800, 60, 3)[0], "cityblock", scipy_matrix),
    ),
    "distances, 1,000 × 500": (
        1,
        lambda: distances(classes(1000, 500, 3)[0], "euclidean", metrics.pairwise_distances),
    ),
    "spanning tree, 2,000": (1, lambda: tree(drawn(2000))),
    "Procrustes, 200,000 × 3": (1, lambda: procrustes(200_000, 3)),
}
