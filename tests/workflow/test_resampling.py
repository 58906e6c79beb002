import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from answers import case
from numpy.random import default_rng
from scipy import stats
from support import assert_close, two

import jmva

SKEWED = default_rng(0).exponential(size=40)
X, Y = two(0)


def mean(X):
    return X.mean(axis=0)


def test_replicates_keep_float64_and_do_not_depend_on_batches_or_compilation():
    far = SKEWED + 1e9
    compiled = jmva.bootstrap(mean, far, n_resamples=60)
    assert isinstance(compiled.replicates, np.ndarray)
    assert_close(compiled.replicates - 1e9, jmva.bootstrap(mean, SKEWED).replicates[:60], atol=1e-6)
    assert (
        jmva.bootstrap(mean, far, n_resamples=60, batch_size=7).replicates == compiled.replicates
    ).all()
    looped = jmva.bootstrap(lambda x: float(np.asarray(x).mean()), far, n_resamples=60)
    assert_close(looped.replicates, compiled.replicates, rtol=1e-15)
    assert (
        jmva.bootstrap(mean, far, n_resamples=60, key=1).replicates != compiled.replicates
    ).all()


@pytest.mark.parametrize("method", ["percentile", "basic", "bca"])
def test_intervals_equal_scipys_on_the_same_replicates(method):
    ours = jmva.bootstrap(mean, SKEWED, method="bca")
    given = type("Earlier", (), {"bootstrap_distribution": ours.replicates})
    theirs = stats.bootstrap(
        (SKEWED,),
        np.mean,
        n_resamples=0,
        method=method,
        confidence_level=0.9,
        bootstrap_result=given,
    )
    assert_close(ours.interval(0.9, method=method), tuple(theirs.confidence_interval))
    assert_close(ours.standard_error, theirs.standard_error)
    assert_close(ours.bias, ours.replicates.mean() - SKEWED.mean())


def test_95_per_cent_intervals_cover_a_mean_and_a_correlation():
    population = jmva.Normal([1, 0], [[1, 0.5], [0.5, 1]])

    def both(X):
        return jnp.stack([X[:, 0].mean(), jnp.corrcoef(X.T)[0, 1]])

    def covers(key):
        data, resamples = jax.random.split(key)
        result = jmva.bootstrap(
            both, population.sample(200, key=data), n_resamples=399, key=resamples
        )
        low, high = result.interval()
        return (low < np.array([1, 0.5])) & (np.array([1, 0.5]) < high)

    coverage = jmva.simulate(covers, runs=1000).mean
    assert ((coverage >= 0.92) & (coverage <= 0.97)).all()


def test_axes_are_aligned_in_sign_and_order():
    # The two entries of each axis are equal in size, so the usual rule for signs is a coin toss.
    rows = default_rng(1).normal(size=(60, 3)) * [3, 1, 0.3] @ [[1, -1, 0], [1, 1, 0], [0, 0, 1]]
    frame = pd.DataFrame(rows, columns=list("abc"))
    fit = jmva.bootstrap(jmva.pca, frame, n_resamples=200)
    low, high = fit.interval()
    assert (low.loadings[:2, 0] * high.loadings[:2, 0] > 0).all()
    assert_close(fit.standard_error.loadings, fit.replicates.loadings.std(axis=0, ddof=1))
    assert fit.replicates.columns == ("a", "b", "c")
    assert "loadings[2, 2]" in str(pickle.loads(pickle.dumps(fit)))
    inner = jmva.bootstrap(lambda X: jmva.pca(X).loadings[:, 0], frame, n_resamples=200)
    assert_close(inner.replicates, fit.replicates.loadings[:, :, 0])

    white = np.linalg.qr(rows - rows.mean(axis=0))[0] * [9, 1.02, 1]
    with pytest.warns(jmva.FitWarning, match="Close eigenvalues make the axis 'PC2', 'PC3' unst"):
        close = jmva.bootstrap(jmva.pca, white, n_resamples=200)
    cosines = (close.replicates.components * close.estimate.components[None]).sum(axis=2)
    assert cosines.min() > 0.69
    assert (np.diff(close.replicates.explained_variance) > 0).any()


def test_strata_weights_and_numeric_y():
    counts = jmva.bootstrap(
        lambda X, y: (y == "b").sum(), X, np.array(["a", "b"])[Y], stratify=True
    )
    assert (counts.replicates == 30).all()
    weights = np.arange(40) % 3 + (np.arange(40) == 0)
    repeated = jmva.bootstrap(mean, np.repeat(SKEWED, weights))
    assert_close(jmva.bootstrap(mean, SKEWED, weights=weights).replicates, repeated.replicates)
    slope = jmva.bootstrap(lambda x, y: x @ y / (x @ x), SKEWED, 3 * SKEWED)
    assert_close(slope.interval(), (3, 3))


def test_a_frame_keeps_its_own_meaning():
    frame = pd.DataFrame(X)
    ours = jmva.bootstrap(lambda d: d.std(), frame, n_resamples=20)
    plain = jmva.bootstrap(lambda X: X.std(axis=0, ddof=1), X, n_resamples=20)
    assert_close(ours.replicates, plain.replicates)
    for_arrays = jmva.bootstrap(lambda X: X[:, 0].std(ddof=1), frame, n_resamples=20)
    assert_close(for_arrays.replicates, plain.replicates[:, 0])


def test_failures_are_counted_named_and_left_out():
    rare = np.c_[X[:, :2], np.arange(60) == 0]

    def accuracy(X, y):  # a failed fit calls every row -1, which would pass for an accuracy of 0
        return (jmva.lda(X, y).predict_index(X) == Y).mean()

    with pytest.warns(jmva.FitWarning, match=r"of 100 resamples failed.*Column 2 is constant"):
        result = jmva.bootstrap(accuracy, rare, Y, n_resamples=100, stratify=True)
    assert 25 < result.n_failed == np.isnan(result.replicates).sum() < 50
    assert_close(result.standard_error, np.nanstd(result.replicates, ddof=1))
    assert_close(result.interval(), tuple(np.nanquantile(result.replicates, [0.025, 0.975])))
    assert "failed and are left out" in str(result)


def test_warnings_inside_a_statistic_are_reported():
    rare = np.c_[X[:, :2], np.arange(60) == 0]
    with pytest.warns(jmva.FitWarning, match="gave a warning, and are kept.*Column 2 is constant"):
        assert jmva.bootstrap(lambda X: jmva.standardize(X).scale, rare).n_failed == 0


def test_a_gradient_through_resamples_and_runs():
    error = jax.grad(lambda a: jmva.bootstrap(lambda X: a * X.mean(), SKEWED).standard_error)(2.0)
    assert_close(error, jmva.bootstrap(mean, SKEWED).standard_error, rtol=1e-5)
    square = jax.grad(
        lambda s: jmva.simulate(lambda k: (s * jax.random.normal(k)) ** 2, runs=4000).mean
    )
    assert_close(square(3.0), 6, rtol=0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jmva.bootstrap(lambda _: SKEWED.mean(), SKEWED), "ignores the rows"),
        (lambda: jmva.bootstrap(lambda _: "a", SKEWED), "must return real numbers"),
        (lambda: jmva.bootstrap(mean, SKEWED).interval(method="bca"), "method='bca'"),
        (lambda: jmva.bootstrap(mean, SKEWED, stratify=True), "needs y"),
        (lambda: jmva.bootstrap(mean, SKEWED, weights=SKEWED), "whole numbers"),
        (lambda: jmva.bootstrap(mean, X, Y[:9]), "X has 60 rows but y has 9"),
        (lambda: jmva.permutation_test(lambda X, y: X, X, Y), "one number or one test"),
        (lambda: jmva.simulate(lambda k: jnp.log(-jax.random.uniform(k)), runs=4), "All 4 runs"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(jmva.FitError, match=message):
        call()


@pytest.mark.parametrize("alternative", ["greater", "less", "two-sided"])
def test_a_permutation_test_approaches_the_exact_one(alternative):
    x, group = np.array([0.1, 0.2, 0.3, 0.7, 0.4, 0.3, 0.6, 0.9]), np.arange(8) // 4
    exact = stats.permutation_test(
        (x[4:], x[:4]), lambda a, b: a.sum() - b.sum(), alternative=alternative
    )
    ours = jmva.permutation_test(lambda x, y: x @ (2 * y - 1), x, group, alternative=alternative)
    assert_close((ours.statistic, ours.p_value), (exact.statistic, exact.pvalue), atol=0.02)
    assert alternative in str(ours)


def test_a_test_as_the_statistic_is_ranked_by_its_p_value():
    result = jmva.permutation_test(
        lambda X, y: jmva.manova(X, y).wilks, X, Y, n_resamples=99, alternative="less"
    )
    assert_close(result.p_value, 0.01)
    assert result.statistic < result.replicates.min()


def test_each_run_gets_its_own_key_in_float64(x64):
    keys = jax.vmap(lambda i: jax.random.fold_in(jax.random.key(5), i))(jnp.arange(9))
    want = np.asarray(jax.vmap(jax.random.normal)(keys))
    with jax.enable_x64(False):
        compiled = jmva.simulate(lambda k: {"z": jax.random.normal(k)}, runs=9, key=5)
        looped = jmva.simulate(lambda k: float(jax.random.normal(k)), runs=9, key=5)
        unseeded = jmva.simulate(lambda _: default_rng().random(), runs=9)
    assert_close((compiled.values["z"], looped.values), (want, want), rtol=1e-14)
    assert_close((compiled.mean["z"], compiled.standard_error["z"]), (want.mean(), stats.sem(want)))
    assert len(set(unseeded.values)) == 9


@pytest.mark.parametrize("name", ["equal", "unequal"])
def test_lda_against_qda_agrees_with_r(name):
    answer = case("two_gaussians", f"monte_carlo_{name}_cov_large")
    first, second = (
        jmva.Normal([-3, 3], [[16, -2], [-2, 9]]),
        jmva.Normal([5, 5], answer.params["S2"]),
    )
    y = np.repeat([0, 1], [300, 500])

    def errors(key):
        keys = jax.random.split(key, (2, 2))
        train, test = (
            jnp.vstack([first.sample(300, key=a), second.sample(500, key=b)]) for a, b in keys
        )
        fits, rates = {"lda": jmva.lda(train, y), "qda": jmva.qda(train, y)}, {}
        for part, rows in {"train": train, "test": test}.items():
            rates |= {f"{part}_{m}": (f.predict_index(rows) != y).mean() for m, f in fits.items()}
            rates[f"{part}_difference"] = rates[f"{part}_lda"] - rates[f"{part}_qda"]
        return rates

    study = jmva.simulate(errors, runs=4000)
    for rate, ours in study.mean.items():
        theirs, error = answer.outputs[f"{rate}_mean_se"]
        assert abs(ours - theirs) < 3 * np.hypot(error, study.standard_error[rate])
        assert_close(study.standard_error[rate], error, rtol=0.1)


def test_a_permutation_test_under_vmap():
    def p_value(x):
        return jmva.permutation_test(lambda x, y: x @ (y == 1), x, Y, n_resamples=99).p_value

    assert_close(
        jax.vmap(p_value)(jnp.asarray(X.T - Y[None] * 0.7)),
        np.array([p_value(x) for x in X.T - Y * 0.7]),
        rtol=1e-6,
    )


def test_labelled_results_are_matched_by_label():
    frame = pd.DataFrame({"g": np.arange(60) % 3, "v": np.arange(60) % 3 + X[:, 0] / 100})
    result = jmva.bootstrap(lambda d: d.groupby("g", sort=False).v.mean(), frame, n_resamples=20)
    assert_close(result.interval(), (np.arange(3.0),) * 2, atol=0.02)


@pytest.mark.parametrize("plain", [float, lambda x: x], ids=["looped", "compiled"])
def test_a_resample_that_lacks_a_class_fails(plain):
    y = np.array(["a"] * 2 + ["b"] * 28 + ["c"] * 30)
    with pytest.warns(jmva.FitWarning, match="No row of class 'a' was drawn. Set stratify=True"):
        result = jmva.bootstrap(
            lambda X, y: plain(jmva.moments(X, y).mean[0, 0]),
            X + 99 * (y == "a")[:, None],
            y,
            n_resamples=60,
        )
    assert result.n_failed > 0
    assert result.standard_error < 2


def test_a_statistic_that_works_in_place():
    def median(x):
        x.sort()  # which JAX does not do in place
        return (x[19] + x[20]) / 2

    mine = SKEWED.copy()
    ours, plain = (jmva.bootstrap(f, mine, n_resamples=30).replicates for f in (median, jnp.median))
    assert_close((ours, mine), (plain, SKEWED))


def test_narrow_integers_are_averaged_in_float64():
    dates = 20200101 + np.arange(40) % 28
    assert_close(*(jmva.bootstrap(mean, x).replicates for x in (dates.astype("i4"), dates * 1.0)))


def test_a_result_of_scipy():
    result = jmva.bootstrap(stats.pearsonr, X[:, 0], X[:, 1], n_resamples=5)
    assert_close(result.estimate[0], np.corrcoef(X.T)[0, 1])
