from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from scipy.optimize import isotonic_regression, minimize
from scipy.spatial.distance import cdist, pdist, squareform
from support import assert_close

import jmva
from jmva.core import progress
from jmva.numerics import isotonic
from jmva.numerics.stress import Misfit

X = default_rng(0).normal(size=(20, 4)) * [3, 2, 1, 1]
D = cdist(X, X)
TIED = np.ceil(D)
W = squareform(default_rng(1).uniform(0.2, 3, 190))
GAPS = squareform(default_rng(2).random(190) < 0.3)
METHODS = {
    "metric": jmva.metric_mds,
    "sammon": jmva.sammon,
    "primary": jmva.ordinal_mds,
    "secondary": partial(jmva.ordinal_mds, ties="secondary"),
}
every = pytest.mark.parametrize("mds", METHODS.values(), ids=METHODS)


def stress_of(fit, points, D, W=None):
    return jmva.stress(points, D, kind=fit.kind, ties=fit.ties or "primary", pair_weights=W)


def test_each_kind_of_stress_follows_its_formula():
    known = ~squareform(GAPS)
    d, delta, w = pdist(X[:, :2])[known], squareform(D)[known], squareform(W)[known]
    order, raw = np.argsort(delta), w @ (d - delta) ** 2
    monotone = isotonic_regression(d[order], weights=w[order]).x
    want = {
        "raw": raw,
        "metric": np.sqrt(raw / (w @ delta**2)),
        "kruskal": np.sqrt(raw / (w @ d**2)),
        "ordinal": np.sqrt(w[order] @ (d[order] - monotone) ** 2 / (w @ d**2)),
        "sammon": w @ ((d - delta) ** 2 / delta) / (w @ delta),
    }
    holed = np.where(GAPS, np.nan, D)
    for kind, value in want.items():
        assert_close(jmva.stress(X[:, :2], holed, kind=kind, pair_weights=W), value)


@pytest.mark.parametrize("weights", [None, W])
def test_the_fused_gradient_is_that_of_the_plain_formula(weights, x64):
    @jax.jit
    def both(points):
        misfit, unit = Misfit.of(jnp.asarray(D), weights, jnp.ones(20), None)

        def plain(points):
            return 20 / 4 * jmva.stress(points.T * unit, D, pair_weights=weights) ** 2

        return misfit.value_and_grad(points), jax.value_and_grad(plain)(points)

    assert_close(*both(X[:, :2].T / 5))


@given(st.integers(0, 2**32 - 1), st.booleans(), st.sampled_from([3, 20, 10**6]))
def test_both_ways_of_pooling_agree(seed, primary, levels):
    random = default_rng(seed)
    ranks = np.unique(np.sort(random.integers(levels, size=50)), return_inverse=True)[1]
    ranks = np.r_[ranks, ranks[-1] + 1 + np.arange(10)]
    d, w = ranks / ranks[-1] + random.random(60), random.uniform(0.1, 2, 60)
    facts = d.astype("f4"), w.astype("f4"), ranks, 50, primary
    pools = isotonic.pool_in_turn(*facts), jax.jit(isotonic.pool_in_rounds)(*facts)
    assert_close(*(np.bincount(p, w * d)[p] / np.bincount(p, w)[p] for p in pools), rtol=1e-5)


@every
def test_the_result_describes_its_own_points(mds):
    holed = np.where(GAPS, np.nan, TIED)
    fit = mds(holed, pair_weights=W)
    assert_close(fit.stress, stress_of(fit, fit.points, holed, W))
    scatter = fit.points.T @ fit.points
    assert_close((fit.points.mean(axis=0), scatter[0, 1]), (0, 0), atol=1e-10)
    assert scatter[0, 0] > scatter[1, 1]
    assert (fit.points.max(axis=0) == abs(fit.points).max(axis=0)).all()
    assert (np.isnan(fit.disparities) == GAPS).all()
    w = W / (TIED + np.eye(20)) if fit.kind == "sammon" else W
    misfits = np.nansum(w * (cdist(fit.points, fit.points) - fit.disparities) ** 2, axis=1)
    assert_close(fit.point_stress, misfits / misfits.sum())
    assert_close(fit.transform(holed, pair_weights=W), fit.points, atol=1e-7)
    assert f"{GAPS.sum() // 2} pairs missing" in str(fit)


@every
def test_no_nearby_configuration_is_better(mds):
    fit = mds(TIED, pair_weights=W)
    for step in default_rng(3).normal(size=(10, 20, 2)) * 1e-5:
        assert min(stress_of(fit, fit.points + s, TIED, W) for s in (step, -step)) > fit.stress


@every
def test_row_order_and_units_do_not_matter(mds):
    order, grid = default_rng(4).permutation(20), np.round(X)
    fit = mds(cdist(grid, grid, "cityblock"), n_starts=5)
    other = mds(cdist(*[1e-7 * (grid[order] + 0.1)] * 2, "cityblock"), n_starts=5)
    assert_close((other.points * 1e7, other.stress), (fit.points[order], fit.stress), atol=1e-7)
    assert other.n_best == fit.n_best


@every
def test_a_missing_pair_is_a_pair_of_weight_zero(mds):
    weighted = mds(np.where(GAPS, 99, D), pair_weights=~GAPS)
    assert_close(mds(np.where(GAPS, np.nan, D)).points, weighted.points, atol=1e-7)


@every
def test_duplicates_share_a_point(mds):
    rows = np.r_[np.arange(20), 3, 3, 7]
    fit = mds(D[np.ix_(rows, rows)])
    assert_close(fit.points[20:], fit.points[[3, 3, 7]], atol=1e-7)
    assert_close(fit.stress, stress_of(fit, fit.points, D[np.ix_(rows, rows)]))


@every
def test_a_flat_configuration_is_recovered_at_once(mds):
    fit = mds(cdist(X[:, :2], X[:, :2]))
    assert jmva.procrustes(X[:, :2], fit, scale=False).residual < 1e-18
    assert (fit.stress < 1e-10, fit.n_starts) == (True, 1)


def test_a_grid_is_recovered_from_local_distances_alone():
    grid = np.mgrid[:6, :5].reshape(2, -1).T + default_rng(5).normal(0, 0.05, (30, 2))
    local = np.where(cdist(grid, grid) < 2.1, cdist(grid, grid), np.nan)
    assert jmva.procrustes(grid, jmva.metric_mds(local, n_starts=1)).residual < 1e-12


def test_ordinal_scaling_undoes_a_monotone_distortion():
    fit = jmva.ordinal_mds(np.expm1(cdist(X[:, :2], X[:, :2]) / 2))
    assert fit.stress < 1e-5
    assert jmva.procrustes(X[:, :2], fit).disparity < 1e-3


def test_ties():
    primary, secondary = METHODS["primary"](TIED), METHODS["secondary"](TIED)
    assert primary.stress < secondary.stress
    assert np.ptp(secondary.disparities[TIED == 4]) == 0 < np.ptp(primary.disparities[TIED == 4])
    assert primary.disparities[TIED == 4].max() <= primary.disparities[TIED == 5].min()


@pytest.mark.parametrize("mds", [jmva.metric_mds, jmva.sammon])
def test_new_objects_get_their_best_place(mds):
    fit, new = mds(D), cdist(default_rng(6).normal(size=(12, 4)) * [6, 4, 1, 1], X)
    new[:, ::5] = np.nan
    for point, delta in zip(fit.transform(new), new, strict=True):

        def misfit(x, delta=delta):
            squares = (np.linalg.norm(fit.points - x, axis=1) - delta) ** 2
            return np.nansum(squares / delta if mds is jmva.sammon else squares)

        assert misfit(point) <= min(minimize(misfit, x).fun for x in 2 * fit.points[::3]) + 1e-9


def test_a_given_start_stays_in_its_basin():
    best = jmva.metric_mds(D)
    others = [jmva.metric_mds(D, init=start) for start in default_rng(7).normal(size=(8, 20, 2))]
    worst = max(others, key=lambda fit: fit.stress)
    assert worst.stress > 1.05 * best.stress
    assert_close(jmva.metric_mds(D, init=worst).points, worst.points, atol=1e-8)
    assert_close(jmva.metric_mds(D, init=worst, n_starts=20).points, best.points, atol=1e-8)


def test_a_gradient_step_of_length_one_is_smacof():
    start, d = X[:, 2:], cdist(X[:, 2:], X[:, 2:]) + np.eye(20)
    guttman = (np.diag((D / d).sum(axis=1)) - D / d) @ start / 20
    with pytest.warns(jmva.FitWarning, match="before it converged"):
        fit = jmva.metric_mds(D, init=start, optimizer=optax.sgd(1.0), max_steps=1)
    assert_close(pdist(fit.points), pdist(guttman))


@pytest.mark.parametrize("optimizer", [optax.adam(0.02), optax.lbfgs()], ids=["adam", "lbfgs"])
def test_any_optax_optimiser(optimizer):
    assert_close(
        jmva.sammon(D, optimizer=optimizer, n_starts=4).stress, jmva.sammon(D).stress, 1e-6
    )


def test_an_optimiser_that_diverges_leaves_the_best_point_seen():
    with pytest.warns(jmva.FitWarning, match="before it converged"):
        fit = jmva.metric_mds(D, init=X[:, 2:], optimizer=optax.sgd(50.0))
    assert jmva.procrustes(X[:, 2:], fit).disparity < 1e-20


def test_many_objects_with_progress(monkeypatch):
    """Strips, float32 annealing and the climbing start, against plain SMACOF from the result."""
    steps = []
    show = progress.progress
    monkeypatch.setattr("jmva.embedding.scaling._LONG", 0)
    monkeypatch.setattr(progress, "progress", lambda *a: steps.append(show(*a)) or steps[-1])
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    rows = default_rng(8).normal(size=(1001, 5)) * [3, 2, 1, 1, 1]
    big = cdist(rows, rows, "cityblock")
    fit = jmva.metric_mds(big)
    points = fit.points
    for _ in range(10):
        B = big / (cdist(points, points) + np.eye(1001))
        points = (B.sum(axis=1)[:, None] * points - B @ points) / 1001
    before, after = (
        np.linalg.norm(cdist(P, P) - big) / np.linalg.norm(big) for P in (fit.points, points)
    )
    assert_close(fit.stress, before)
    assert 0 <= before - after < 1e-5 * before
    assert steps[0].n > 50


def test_annealing_does_not_fold_a_long_strip_of_local_distances():
    strip = default_rng(0).uniform(size=(370, 2)) * [6, 1]
    whole = cdist(strip, strip)
    near = whole <= np.sort(whole, axis=1)[:, 9:10]
    assert jmva.metric_mds(np.where(near | near.T, whole, np.nan)).stress < 1e-4


@every
def test_the_value_of_a_pair_with_no_weight_reaches_nothing(mds):
    weights = 1 - squareform(np.arange(190) == 0) - np.eye(20)
    ignored = mds(np.where(weights + np.eye(20), D, 1e12), pair_weights=weights)
    missing = mds(np.where(weights + np.eye(20), D, np.nan))
    assert_close(ignored.transform(1.5 * D[3:6]), missing.transform(1.5 * D[3:6]), atol=1e-6)


@pytest.mark.parametrize("mds", [jmva.sammon, jmva.ordinal_mds])
def test_objects_stay_in_place_when_some_pairs_are_zero(mds):
    coarse = (jmva.datasets.eurodist()[0] / 700).round()
    assert_close(mds(coarse).transform(coarse), mds(coarse).points, atol=1e-6)


def test_ordinal_scaling_in_extreme_units():
    assert_close(jmva.ordinal_mds(D * 1e170).stress, jmva.ordinal_mds(D).stress)


def test_float32_tells_small_stresses_apart_and_a_traced_start_is_checked():
    outlying = np.r_[X[:1] + 1000, X[1:]]
    starts = jnp.stack([X[:, :2], np.ones((20, 2))])
    fits = jax.vmap(lambda x: jmva.metric_mds(cdist(outlying, outlying), init=x, n_starts=64))(
        starts
    )
    assert_close(fits.stress[0], jmva.metric_mds(cdist(outlying, outlying)).stress, rtol=2e-3)
    assert fits.status[1] & jmva.Status.BAD_OPTION
