"""Multidimensional scaling beside scikit-learn, SciPy and s_gd2."""

from functools import partial

import numpy as np
from data import classes
from race import ALL, TRACED, Case, Race, on_arrays
from reduction import rms
from scipy import spatial
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import datasets, manifold, metrics

import jmva
import jmva.sklearn


def digits(n=None, metric="euclidean"):
    return squareform(pdist(datasets.load_digits().data[:n], metric))


def drawn(n, metric="euclidean", p=20):
    return squareform(pdist(classes(n, p, 5, seed=n)[0], metric))


def points_of(result):
    return np.asarray(getattr(result, "points", result), float)


def classical(D):
    peer = manifold.ClassicalMDS(metric="precomputed")
    exact = peer.fit_transform(D)
    return Race(
        (D,),
        jmva.classical_mds,
        peer.fit_transform,
        "error in the points",
        lambda result: abs(abs(points_of(result)) - abs(exact)).max(),
        jmva.sklearn.ClassicalMDS(metric="precomputed").fit_transform,
    )


def scaling(D, kind="metric", fit=None, peer=None):
    """By default both sides make one start, from the classical solution."""
    settings = {"metric": "precomputed", "metric_mds": kind != "ordinal"}
    estimator = None if fit else jmva.sklearn.MDS(n_init=1, **settings).fit_transform
    return Race(
        (D,),
        fit or partial({"metric": jmva.metric_mds, "ordinal": jmva.ordinal_mds}[kind], n_starts=1),
        on_arrays(peer or manifold.MDS(init="classical_mds", **settings).fit_transform),
        f"{kind} stress",
        lambda result: jmva.stress(points_of(result), D, kind=kind),
        estimator,
    )


def condensed(D):
    race = scaling(D)
    race.ours, race.peer = partial(race.ours, squareform(D)), partial(race.peer, D)
    race.data, race.estimator = (), None
    return race


def landmarks(n, p):
    """The peer needs the whole matrix."""
    X = classes(n, p, 5)[0]
    D = squareform(pdist(X))
    return Race(
        (X,),
        jmva.landmark_mds,
        on_arrays(lambda X: stochastic(squareform(pdist(X)))),
        "metric stress",
        lambda result: jmva.stress(points_of(result), D),
    )


def placing(n, m):
    """The peer is Gower's formula."""
    X = classes(n + m, 20, 5)[0]
    D = cdist(X, X[:n])
    fit, means = jmva.classical_mds(D[:n]), np.mean(D[:n] ** 2, axis=0)
    basis = fit.points / np.sum(fit.points**2, axis=0) / 2
    return Race((D[n:],), fit.transform, on_arrays(lambda D: (means - D**2) @ basis), "rms", rms)


def stress(n):
    D, points = drawn(n), classes(n, 2, 1)[0]

    def peer(D):
        d = squareform(D, checks=False)
        return np.linalg.norm(pdist(points) - d) / np.linalg.norm(d)

    return Race((D,), partial(jmva.stress, points), on_arrays(peer), "stress")


def stochastic(D, weighted=False):
    import s_gd2

    d = squareform(D)
    return s_gd2.mds_direct(len(D), d, 1 / d if weighted else np.ones_like(d), random_seed=0)


def distances(n, p, metric="euclidean"):
    X = classes(n, p, 3)[0]
    exact = squareform(pdist(X, metric))
    return Race(
        (X,),
        partial(jmva.distances, metric=metric),
        [
            on_arrays(lambda X: squareform(pdist(X, metric))),
            partial(metrics.pairwise_distances, metric=metric),
        ],
        "error",
        lambda D: abs(D - exact).max(),
    )


def tree(n):
    return Race(
        (drawn(n),),
        lambda D: jmva.minimum_spanning_tree(D).lengths,
        on_arrays(lambda D: csgraph.minimum_spanning_tree(D).data),
        "length",
        np.sum,
    )


def procrustes(n, k):
    return Race(
        tuple(map(np.ascontiguousarray, np.hsplit(classes(n, 2 * k, 3)[0], 2))),
        lambda A, B: jmva.procrustes(A, B).disparity,
        on_arrays(lambda A, B: spatial.procrustes(A, B)[2]),
        "disparity",
    )


EURODIST = jmva.datasets.eurodist()[0]
CASES = {
    "classical MDS, digits": Case(lambda: classical(digits()), 8, 25),
    "classical MDS, 3,000, city-block": Case(lambda: classical(drawn(3000, "cityblock")), 8, 25),
    "classical MDS, 1,200, cosine": Case(lambda: classical(digits(1200, "cosine")), 8, 25),
    "classical MDS, 350": Case(lambda: classical(drawn(350)), through=ALL),
    "classical MDS, eurodist": Case(lambda: classical(EURODIST)),
    "ClassicalMDS.transform, 3,000 on 500": Case(partial(placing, 500, 3000)),
    "metric MDS, digits": Case(lambda: scaling(digits()), 15, 50),
    "metric MDS, digits, beside s_gd2": Case(lambda: scaling(digits(), peer=stochastic)),
    "metric MDS, 900, city-block": Case(lambda: scaling(drawn(900, "cityblock")), 15, 50),
    "metric MDS, 1,200, cosine, condensed": Case(lambda: condensed(digits(1200, "cosine")), 15, 50),
    "metric MDS, 1,200 digits": Case(lambda: scaling(digits(1200)), through=ALL),
    "metric MDS, eurodist, one start": Case(lambda: scaling(EURODIST)),
    "Sammon, digits, beside s_gd2": Case(
        lambda: scaling(digits(), "sammon", jmva.sammon, partial(stochastic, weighted=True))
    ),
    "ordinal MDS, 600 digits": Case(lambda: scaling(digits(600), "ordinal"), 4, 12),
    "ordinal MDS, 1,100, city-block": Case(
        lambda: scaling(drawn(1100, "cityblock"), "ordinal"), 4, 12
    ),
    "ordinal MDS, 200, Bray-Curtis": Case(
        lambda: scaling(digits(200, "braycurtis"), "ordinal"), 4, 12, ("float32",)
    ),
    "landmark MDS, 2,500 × 20, beside s_gd2": Case(partial(landmarks, 2500, 20)),
    "stress, 1,500": Case(partial(stress, 1500), through=ALL),
    "distances, 4,000 × 10": Case(partial(distances, 4000, 10)),
    "distances, 800 × 20": Case(partial(distances, 800, 20), through=ALL),
    "distances, 1,800 × 60, city-block": Case(partial(distances, 1800, 60, "cityblock")),
    "distances, 1,000 × 500": Case(partial(distances, 1000, 500)),
    "distances, 1,500 × 200, cosine": Case(partial(distances, 1500, 200, "cosine")),
    "spanning tree, 2,000": Case(partial(tree, 2000), through=TRACED),
    "Procrustes, 200,000 × 3": Case(partial(procrustes, 200_000, 3), through=ALL),
}
