import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.random import default_rng
from support import assert_close, assert_gradient, blobs

import jmva
from jmva import objectives

X, Y = jmva.datasets.iris()
S = np.cov(X.T)
VALUES, VECTORS = (part[..., ::-1] for part in np.linalg.eigh(S))


def component(S, earlier, start):
    """Rows of zeros in `earlier` constrain nothing, so that one program finds every component."""
    return jmva.maximize(
        lambda w, S, _: w @ S @ w,
        start,
        equal=lambda w, _, earlier: {"length": w @ w - 1, "angles": earlier @ w},
        args=(S, earlier),
    )


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_principal_components_one_at_a_time(unit):
    earlier = np.zeros((3, 4))
    for j in range(4):
        best = component(S * unit, earlier, [1, 1, 1, 1])
        assert_close(abs(best.x), abs(VECTORS[:, j]), atol=1e-12)
        assert_close((best.value, best.multipliers["length"]), (VALUES[j] * unit,) * 2, 1e-12, 0)
        assert_close(best.multipliers["angles"], 0, atol=1e-12 * unit)
        earlier[j % 3] = best.x


@pytest.mark.parametrize("start", [*VECTORS.T[1:], np.zeros(4), 1e4 * np.arange(4)])
def test_it_leaves_saddles_minima_and_far_starts(start):
    assert_close(component(S, np.zeros((3, 4)), start).value, VALUES[0], rtol=1e-12)


def test_fishers_discriminant_in_unequal_units(cancer):
    test = jmva.manova(*cancer)
    best = jmva.maximize(
        objectives.fisher_ratio,
        np.ones(30),
        equal=lambda a, _, within: objectives.variance(a, within) - (569 - 2),
        args=(test.between, test.within),
    )
    assert_close(abs(best.x), abs(jmva.lda(*cancer).scalings[:, 0]), rtol=1e-8)
    assert_close((best.value, best.multipliers), (test.eigenvalues[0], 0))


def test_the_best_linear_unbiased_estimator():
    estimates = np.array([3.0, 1, 4, 1])
    for covariance in (S, np.diag([1.0, 4, 9, 16])):
        best = jmva.minimize(
            lambda a, S: a @ S @ a, np.zeros(4), equal=lambda a, _: a.sum() - 1, args=covariance
        )
        solved = np.linalg.solve(covariance, np.ones(4))
        want = solved / solved.sum(), 1 / solved.sum(), 2 / solved.sum()
        blue = jmva.blue(estimates, covariance)
        assert_close((best.x, best.value, best.multipliers), want, rtol=1e-12)
        assert_close((blue.weights, blue.variance, blue.multiplier), want, rtol=1e-12)
        assert_close(blue.estimate, estimates @ want[0])
    assert_close(jmva.blue(estimates, [1, 4, 9, 16]).weights, want[0])


def test_blue_matches_labels_and_names_what_is_wrong():
    estimates = pd.Series([3.0, 1, 4, 1], list("abcd"))
    frame = pd.DataFrame(S, estimates.index, estimates.index).iloc[::-1, [1, 0, 3, 2]]
    assert_close(jmva.blue(estimates, frame).weights, jmva.blue(estimates, S).weights)
    variances = pd.Series([16, 9, 4, 1], list("dcba"))
    assert_close(jmva.blue(estimates, variances).weights[0], 144 / 205)
    assert "with standard error" in str(jmva.blue(estimates, S))
    with pytest.raises(jmva.FitError, match="estimate 'c' has no variance of its own"):
        jmva.blue(estimates, [1, 1, 0, 1])
    with pytest.raises(jmva.FitError, match=r"3 estimates, but covariance has shape \(4, 4\)"):
        jmva.blue([1, 2, 3], S)


def test_repeated_constraints_and_a_curve_of_maxima():
    best = jmva.maximize(
        objectives.variance, np.eye(4, 2), equal=lambda W, _: W.T @ W - np.eye(2), args=(S,)
    )
    assert_close(np.linalg.eigvalsh(best.multipliers)[::-1], VALUES[:2])
    assert_close(objectives.lagrangian(best.x, best.multipliers, S), VALUES[:2].sum())


def test_the_public_likelihoods_are_those_of_the_fits():
    rows, y = blobs(48, 10, 3, apart=0.2)
    fit = jmva.logistic(rows, y, alpha=0.5)

    def penalised(p):
        slopes = jnp.pad(p["coef"], ((1, 0), (0, 0)))
        ridge = jnp.sum((slopes - slopes.mean(axis=0, keepdims=True)) ** 2) / 4
        return objectives.logistic_log_likelihood(p["intercept"], p["coef"], rows, y) - ridge

    best = jmva.maximize(penalised, {"intercept": [0, 0], "coef": np.zeros((2, 10))})
    assert_close((best.x["intercept"], best.x["coef"]), (fit.intercept, fit.coef), rtol=1e-7)
    assert_close(
        objectives.logistic_log_likelihood(fit.intercept, fit.coef, rows, y), -fit.deviance / 2
    )
    assert "coef[1, 9]" in str(best)
    want = -75 * (4 * np.log(2 * np.pi) + np.log(VALUES).sum()) - 149 * 2
    assert_close(objectives.normal_log_likelihood(X.mean(axis=0), S, X), want)


def test_many_unknowns_from_a_saddle_with_a_gradient(x64):
    spectrum = np.r_[4, 3, default_rng(0).uniform(0, 2, 308)]

    def top(spectrum):
        def objective(w):
            return spectrum @ w**2 + 1e-3 * spectrum[2] * w[2] * w[0]

        return jmva.maximize(objective, np.eye(310)[1], equal=lambda w: w @ w - 1)

    tilt = 5e-4 * spectrum[2]
    assert_close(top(spectrum).value, np.linalg.eigvalsh([[4, tilt], [tilt, spectrum[2]]])[1])
    assert_gradient(lambda spectrum: top(spectrum).x[2] ** 2 * 1e6, spectrum)


def test_a_batch_reports_each_kind_of_failure():
    def solve(a):
        return jmva.minimize(
            lambda x: a[0] * x[0] ** 2 + x[0] ** 3 * a[1] + jnp.sqrt(a[3]) * x[1],
            jnp.zeros(2),
            equal=lambda x: x[1] ** 2 - a[2],
        )

    cases = jnp.array([[1, 0, 4, 1], [1, 0, -4, 1], [-1, 0, 4, 1], [0, 1, 4, 1], [1, 0, 4, -1.0]])
    batch, Status = jax.vmap(solve)(cases), jmva.Status
    wanted = [Status.OK, Status.INFEASIBLE, Status.UNBOUNDED, Status.UNBOUNDED, Status.BAD_OPTION]
    assert (batch.status & -batch.status).tolist() == wanted
    assert_close(batch.x[0], np.array([0, -2]), atol=1e-6)
    assert batch.x.dtype == np.float32
    assert np.isnan(batch.x[1:]).all()
    with pytest.raises(jmva.FitError, match=r"4 of 5 fits.*infeasible"):
        batch.check()


def test_any_optimiser_and_too_few_steps():
    def rosenbrock(x):
        return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2

    lbfgs = optax.lbfgs()
    assert_close(jmva.minimize(rosenbrock, [-1.2, 1], optimizer=lbfgs).x, 1)
    with pytest.warns(jmva.FitWarning, match="stopped short"):
        assert jmva.minimize(rosenbrock, [-1.2, 1], optimizer=lbfgs, max_steps=3).n_steps == 3


@pytest.mark.parametrize(
    ("objective", "options", "message"),
    [
        (lambda x: x, {}, r"one number, not shape \(2,\)"),
        (lambda x: np.exp(x).sum(), {}, "written with jax.numpy"),
        (jnp.sum, {"equal": lambda x: x.sum() == 1}, "write a - b"),
        (3.0, {}, "objective must be a function"),
    ],
)
def test_bad_problems(objective, options, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.minimize(objective, [1, 2], **options)


@pytest.mark.parametrize(("start", "target"), [(1e-6, 10), (1e-8, 1), (0, 1e7)])
def test_the_size_of_the_start_says_nothing(start, target):
    best = jmva.minimize(lambda x, c: (x - c) ** 2, jnp.float32(start), args=float(target))
    assert_close(best.x, target, rtol=1e-6)


def test_far_from_the_origin():
    data = 1e8 + default_rng(0).normal(size=100)
    best = jmva.minimize(
        lambda p: (((data - p[0]) / jnp.exp(p[1])) ** 2).sum() / 2 + 100 * p[1], [0, 0]
    )
    assert_close((best.x[0], np.exp(best.x[1])), (data.mean(), data.std()), rtol=0, atol=1e-6)
    best = jmva.minimize(
        lambda x: (x - 1e8).sum(), [1e8 + 1, 1e8], equal=lambda x: (x - 1e8) @ (x - 1e8) - 1
    )
    assert_close(best.x - 1e8, -(0.5**0.5), atol=1e-6)
    with pytest.raises(jmva.FitError, match="infeasible"):
        jmva.minimize(lambda x: x @ x, jnp.zeros(2), equal=lambda x: [x[1] - 1000, x[1] - 1001])


def test_a_float32_program_that_reads_the_same_array_does_not_round_it(monkeypatch):
    target = np.arange(3) + 1 / 3
    rounded = jax.jit(lambda a: a * target)
    rounded(1.0)
    # Only this program's cache, so that the other tests keep theirs.
    monkeypatch.setattr(jax, "clear_caches", rounded.clear_cache)
    best = jmva.minimize(lambda x: jnp.sum((x - target) ** 2), np.zeros(3))
    assert_close(best.x, target, rtol=1e-12)
