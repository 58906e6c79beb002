"""A result of every type, and the answers that it must still give when a later release opens it.

`python tests/saved/write.py` saves those that have no file yet.
"""

from functools import partial
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from test_contract import FOLDS, METHODS, NAMES, NEW, W, X, Y

import jmva
from jmva.workflow.figures import figures

FOLDER = Path(__file__).parent
FRAME, LABELS = pd.DataFrame(X, columns=NAMES), np.array(["low", "mid", "top"])[Y]
CLASSIFIED = FRAME, LABELS
LOGISTIC = partial(jmva.logistic, FRAME.iloc[:, :2], LABELS)

CASES = {
    name.replace(" ", "_"): partial(method.fit, *CLASSIFIED, weights=W)
    for name, method in METHODS.items()
} | {
    "bootstrap": lambda: jmva.bootstrap(jmva.standardize, X, n_resamples=20, method="bca"),
    "chi2_test": lambda: jmva.mardia(FRAME).skewness,
    "confusion": lambda: jmva.confusion(LABELS, LABELS[::-1], positive="top"),
    "ellipsoid": lambda: jmva.normal(FRAME).ellipsoid(),
    "f_test": lambda: jmva.manova(*CLASSIFIED).wilks,
    "grid_search": lambda: jmva.grid_search(
        jmva.lda, *CLASSIFIED, grid={"shrinkage": [0.1, 0.9]}, folds=FOLDS
    ),
    "landmark_mds": lambda: jmva.landmark_mds(FRAME, kind="classical", n_landmarks=12),
    "likelihood_ratio": lambda: jmva.likelihood_ratio_test(LOGISTIC()),
    "linear_rule": lambda: jmva.linear_rule(FRAME.iloc[0], 0.5, classes=[False, True]),
    "misclassification": lambda: jmva.lda(*CLASSIFIED).misclassification(),
    "optimum": lambda: jmva.minimize(
        lambda x: x["a"] @ x["a"], {"a": [0, 1]}, equal=lambda x: x["a"].sum() - 1
    ),
    "permutation_test": lambda: jmva.permutation_test(jmva.box_m, *CLASSIFIED, n_resamples=19),
    "roc": lambda: jmva.roc(LABELS, X[:, 0], positive="top"),
    "simulation": lambda: jmva.simulate(lambda key: {"u": jax.random.uniform(key, (2,))}, runs=9),
    "tuning": lambda: jmva.tune(jmva.lda, *CLASSIFIED, start={"shrinkage": 0.5}, folds=FOLDS),
    "wald": lambda: LOGISTIC().wald(FRAME.iloc[:, :2], LABELS),
    "z_test": lambda: jmva.mardia(FRAME).kurtosis,
}


def answers(fit):
    """The names, the numeric attributes and what the fit says of new rows, as plain lists."""
    found = {
        jax.tree_util.keystr(path, simple=True, separator="."): np.asarray(leaf).tolist()
        for path, leaf in jax.tree.leaves_with_path(figures(fit))
    }
    for name in ("columns", "classes"):
        if (labels := getattr(fit, name, None)) is not None:
            found[name] = list(map(str, labels))
    new = abs(NEW[:, : getattr(fit, "n_x", None)])  # rows, or dissimilarities, or CCA's first set
    for name in ("predict_proba", "transform", "log_density"):
        if hasattr(fit, name):
            found[f"{name}()"] = getattr(fit, name)(new).tolist()
    return found
