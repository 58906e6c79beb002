from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from scipy.spatial.distance import pdist, squareform
from support import assert_close, assert_gradient, blobs

import jmva

X = blobs(384, 6, 4, apart=1.5)[0]
X[:3] *= 8  # a few remote rows, which a plain sample would miss
D = squareform(pdist(X))
metric = partial(jmva.landmark_mds, n_landmarks=128)
classical = partial(jmva.landmark_mds, kind="classical", n_landmarks=32)


def stress(points, d):
    return np.sqrt(np.sum((pdist(points) - d) ** 2) / np.sum(d**2))


def test_stress_is_within_two_percent_of_the_exact_fit():
    exact = jmva.metric_mds(D).stress
    for key in range(3):
        fit = metric(X + 1e6, key=key)
        assert stress(fit.points, pdist(X)) < 1.02 * exact
        assert_close(fit.stress, stress(fit.points, pdist(X)), rtol=0.1)


def test_each_row_lies_where_it_adds_the_least_stress():
    fit = metric(pd.DataFrame(X, columns=list("abcdef")))
    new = np.asarray(fit.transform(pd.DataFrame(X[:, ::-1] + 0.1, columns=list("fedcba"))))
    targets = np.linalg.norm((X + 0.1 - fit.origin.value)[:, None] - fit.landmarks[None], axis=2)
    gaps = new[:, None] - fit.landmark_points[None]
    pulls = fit.shares * (1 - targets / np.linalg.norm(gaps, axis=2))
    assert_close(np.einsum("nm,nmk->nk", pulls, gaps), 0, atol=1e-6)
    assert_close(fit.transform(X), fit.points, atol=1e-6)
    assert "Approximate metric scaling: 384 rows in 2 dimensions, from 128 landmarks" in str(fit)
    assert "approximate=True" in repr(fit)


def test_with_few_rows_nothing_is_approximated():
    counts = (np.arange(384) < 250) * (np.arange(384) % 5 == 0) * (1 + np.arange(384) % 2)
    repeated = np.repeat(X, counts, axis=0)
    fit = metric(X, weights=counts)
    assert fit.n_landmarks == 50
    exact = jmva.metric_mds(squareform(pdist(repeated))).stress
    assert_close(stress(np.repeat(fit.points, counts, axis=0), pdist(repeated)), exact, rtol=1e-6)
    assert_close(fit.stress, exact, rtol=1e-6)


def test_classical_scaling_of_few_columns_is_their_pca():
    w = default_rng(0).integers(3, size=384)
    centred = X - np.average(X, axis=0, weights=w)
    scores = centred @ np.linalg.eigh(np.cov(X.T, fweights=w))[1][:, :-3:-1]
    assert_close(abs(classical(X + 1e6, weights=w).points), abs(scores), atol=1e-7)


def test_classical_scaling_by_another_metric():
    d = pdist(X, "cityblock")
    H = np.eye(384) - 1 / 384
    values, V = np.linalg.eigh(-H @ squareform(d) ** 2 @ H / 2)
    exact = stress(V[:, -2:] * np.sqrt(values[-2:]), d)
    fit = classical(X, metric="cityblock", n_landmarks=128)
    assert_close(stress(fit.points, d), exact, rtol=0.02)


@pytest.mark.devices
@pytest.mark.parametrize("kind", ["classical", "metric"])
def test_gradients(kind, x64):
    mix = default_rng(1).normal(size=(48, 2))

    def outcome(both):
        fit = jmva.landmark_mds(both[:, 1:], kind=kind, n_landmarks=24, weights=both[:, 0])
        return (fit.points * mix).sum() + fit.stress

    assert_gradient(outcome, np.c_[np.full(48, 2.0), X[3:51]], step=1e-4)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (X, {"n_landmarks": 2}, "2 dimensions need at least 3"),
        (X, {"kind": "ordinal"}, "kind must be one of 'metric', 'classical'"),
        (X * 0 + 5, {}, "no variance"),
        (np.where(np.arange(384)[:, None] == 300, np.nan, X), {}, "missing .* row 300"),
        (X, {"weights": np.arange(384) < 2}, "Only 2 rows have weight"),
    ],
)
def test_bad_input(data, options, message):
    for fit in (metric, classical):
        with pytest.raises(jmva.FitError, match=message):
            fit(data, **options)
