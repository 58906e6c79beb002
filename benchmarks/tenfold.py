"""Time and memory at the usual size of each family of benchmarks, and at ten times that size.

python benchmarks/tenfold.py [PATTERN]

Times are of warm calls. Memory is the rise in resident size during one, its result included.
"""

import gc
import re
import sys
from functools import lru_cache, partial

import numpy as np
from data import classes, low_rank
from run import extra_memory, timed

import jmva

TALL = 200_000, 100, 10


@lru_cache(2)
def drawn(n, p, K, times):
    """Repeated rows are quick to make, and need as many steps of a solver."""
    return [np.concatenate([array] * times) for array in classes(n, p, K)]


def fitting(fit, n, p, K, labelled=True):
    return lambda t: partial(fit, *drawn(n, p, K, t)[: 1 + labelled])


def predicting(t):
    return partial(jmva.qda(*drawn(*TALL, 1)).predict_proba, drawn(*TALL, t)[0])


def nearest(t):
    X, y = classes(50_000 * t + 10_000, 32, 10)
    return lambda: jmva.knn(X[10_000:], y[10_000:]).predict(X[:10_000])


def scaling(fit, n):
    """Ten times the size is ten times the pairs, which are what the input holds."""
    return lambda t: partial(fit, jmva.distances(classes(round(n * t**0.5), 20, 5)[0]))


def validating(X, y):
    model = jmva.pipeline(jmva.standardize, partial(jmva.logistic, alpha=1.0))
    return jmva.cross_validate(model, X, y, repeats=5)


def rejects(key):
    return jmva.hotelling(jmva.Normal(np.zeros(2), np.eye(2)).sample(800, key=key), mu=0).p_value


def few_components(t):
    return partial(jmva.pca, np.tile(low_rank(20_000, 2000), (t, 1)), n_components=10)


# name: a function from the multiple of the size to the call
CASES = {
    "PCA, 10 of 20,000 × 2,000": few_components,
    "PCA, 200,000 × 100": fitting(jmva.pca, *TALL, labelled=False),
    "LDA, 200,000 × 100, 10 classes": fitting(jmva.lda, *TALL),
    "MANOVA, the same": fitting(jmva.manova, *TALL),
    "QDA, the same": fitting(jmva.qda, *TALL),
    "QDA predict_proba, the same": predicting,
    "logistic, the same in 2 classes": fitting(lambda X, y: jmva.logistic(X, y < 5), *TALL),
    "multinomial, 50,000 × 100, 10 classes": fitting(jmva.logistic, 50_000, 100, 10),
    "5-NN, 50,000 × 32, 10,000 queries": nearest,
    "MLP, 20,000 × 30, 20 epochs": fitting(partial(jmva.mlp, epochs=20), 20_000, 30, 2),
    "5 × 5 folds of logistic, 569 × 30": fitting(validating, 569, 30, 2),
    "Mardia, 100,000 × 30": fitting(jmva.mardia, 100_000, 30, 1, labelled=False),
    "classical MDS, pairs of 1,797": scaling(jmva.classical_mds, 1797),
    "metric MDS, pairs of 1,797": scaling(jmva.metric_mds, 1797),
    "ordinal MDS, pairs of 600": scaling(jmva.ordinal_mds, 600),
    "1,000 bootstrap refits of PCA, 500 × 10": fitting(
        partial(jmva.bootstrap, lambda X: jmva.pca(X).explained_variance), 500, 10, 2, False
    ),
    "10,000 simulated tests of 800 × 2": lambda t: partial(jmva.simulate, rejects, runs=10_000 * t),
}


def measure(name, multiple):
    call, seconds = CASES[name](multiple), []
    timed(call)
    gc.collect()  # JAX lets go of that call's buffers only now
    memory = extra_memory(lambda: seconds.append(timed(call)[0]))
    while sum(seconds) < 0.5:
        seconds.append(timed(call)[0])
    return min(seconds), memory / 1e6


def row(name):
    (quick, small), (slow, large) = measure(name, 1), measure(name, 10)
    cells = f"{quick:.3g}", f"{slow:.3g}", f"{slow / quick:.1f}", f"{small:.0f}", f"{large:.0f}"
    return f"| {name} | {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| case | s | s, tenfold | growth | extra MB | extra MB, tenfold |\n|---|" + "--:|" * 5)
    for name in CASES:
        if re.search("".join(sys.argv[1:2]), name):
            print(row(name), flush=True)
