import jax
import numpy as np
import pytest
from scipy import stats
from support import assert_close, assert_gradient

import jmva

X, Y = jmva.datasets.iris(as_frame=True)
S = np.array([[16.0, -2], [-2, 9]])
Phi = stats.norm.cdf


def counted(rule, populations, n=400_000):
    """The share of many rows from each population that gets each call."""
    Z = np.random.default_rng(0).normal(size=(n, rule.n_features))
    rows = [P.mean + Z @ np.linalg.cholesky(P.covariance).T for P in populations]
    return (
        np.array([np.bincount(rule.predict_index(x), minlength=len(rule.classes)) for x in rows])
        / n
    )


@pytest.mark.parametrize("scale", [1, 12])
def test_two_classes_with_one_covariance(scale):
    first, second = jmva.Normal([-3 * scale, 3], S), jmva.Normal([5 * scale, 5], S)
    delta = first.squared_mahalanobis([second.mean])[0] ** 0.5
    for prior in (0.5, 0.2):
        rule, t = (
            jmva.ml_rule([first, second], priors=[prior, 1 - prior]),
            np.log(1 / prior - 1) / delta,
        )
        result = rule.misclassification()
        assert_close(
            (result.rates[0, 1], result.rates[1, 0]),
            (Phi(t - delta / 2), Phi(-t - delta / 2)),
            atol=0,
        )
        assert "(exact)" in str(result)


def test_one_variable_with_unequal_variances():
    rule = jmva.ml_rule({"wide": jmva.Normal(2, 4), "narrow": jmva.Normal(5, 1)})
    x = np.linspace(-10, 20, 31)
    assert ((rule.predict(x) == "wide") == (stats.norm.pdf(x, 2, 2) > stats.norm.pdf(x, 5))).all()
    cuts = rule.cut_points()
    assert_close(stats.norm.pdf(cuts, 2, 2), stats.norm.pdf(cuts, 5))
    assert_close(rule.error_rates()[:, 1], np.diff([Phi(cuts, 2, 2), Phi(cuts, 5)])[:, 0])
    assert "Call wide if 0.375 x0² - 4.5 x0 >= -11.30685, and otherwise narrow." in str(rule)


def test_many_populations_of_one_variable_with_ties_and_a_prior_of_zero():
    parameters = [(0, 1), (0, 1), (1, 9), (3, 0.25), (-1, 1), (2, 1)]
    populations = [jmva.Normal(*pair) for pair in parameters]
    rule = jmva.ml_rule(populations, priors=[0.2, 0.2, 0.2, 0.2, 0.2, 0])
    ends = np.r_[-50, rule.cut_points(), 50]
    calls = np.eye(6)[rule.predict_index((ends[1:] + ends[:-1]) / 2)]
    want = np.diff([Phi(ends, mean, variance**0.5) for mean, variance in parameters]) @ calls
    assert_close(rule.error_rates(), want)
    assert not want[:, [1, 5]].any()


def test_one_mean_with_proportional_covariances_is_exact():
    result = jmva.ml_rule([jmva.Normal([1, 2], S), jmva.Normal([1, 2], 4 * S)]).misclassification()
    bound = 2 * np.log(4) / (1 - 1 / 4)
    assert_close(
        (result.rates[:, 0], result.standard_error), (stats.chi2.cdf([bound, bound / 4], 2), 0)
    )


def test_three_linear_classes_equal_the_bivariate_normal_integral():
    fit = jmva.lda(X, Y, priors=[0.2, 0.1, 0.7])
    result, slopes = fit.misclassification(), np.vstack([np.zeros(4), fit.coef])
    for j in range(3):
        A, b = (
            np.delete(slopes - slopes[j], j, 0),
            np.delete(np.r_[0, fit.intercept] - np.r_[0, fit.intercept][j], j),
        )
        want = stats.multivariate_normal(cov=A @ fit.covariance @ A.T).cdf(-(fit.means @ A.T + b))
        assert_close(result.rates[:, j], want, atol=1e-6)
    assert "simulated, with standard errors up to" in str(result)


def test_collinear_means_are_exact():
    rates = jmva.lda(
        np.tile(X[:50], (3, 1)) + np.repeat([0, 0.1, 0.3], 50)[:, None], Y
    ).misclassification()
    step = 0.1 * np.linalg.inv(X[:50].cov()).sum() ** 0.5
    assert_close(rates.rates[1], [Phi(-step / 2), Phi(step) - Phi(-step / 2), Phi(-step)])
    assert "(exact)" in str(rates)


def test_quadratic_rules_agree_with_counting_and_state_their_error():
    fit = jmva.qda(X * [1, 1, 0, 0] + np.random.default_rng(0).normal(size=X.shape), Y)
    results = [fit.misclassification(key=key) for key in range(4)]
    assert_close(results[0].rates, counted(fit, fit.populations.values()), atol=3e-3)
    spread = np.var([result.rates for result in results], axis=0, ddof=1).mean() ** 0.5
    assert 0.3 < spread / np.mean(results[0].standard_error ** 2) ** 0.5 < 3


def test_the_likelihood_ratio_rule_refits_with_the_row_in_each_class():
    w = np.arange(150) % 50 < np.repeat([3, 9, 5], 50)
    data = X.to_numpy() * [1, 1, 0, 0] + np.random.default_rng(0).normal(size=X.shape)
    fit = jmva.lda(data, Y, rule="likelihood_ratio", weights=w, priors=[0.2, 0.3, 0.5])
    groups = [data[w & (label == Y)] for label in fit.classes]

    def likelihood(x, k):
        joined = [np.vstack([rows, x]) if j == k else rows for j, rows in enumerate(groups)]
        return np.linalg.det(sum(np.cov(rows.T, ddof=0) * len(rows) for rows in joined)) ** -9

    want = np.array([[likelihood(x, k) for k in range(3)] for x in data]) * fit.priors
    assert_close(fit.predict_proba(data), want / want.sum(axis=1, keepdims=True))
    assert_close(fit.error_rates(), counted(fit, fit.populations.values()), atol=3e-3)
    assert_close(jmva.lda(data, Y, rule="likelihood_ratio", weights=w).priors, 1 / 3)


def test_any_linear_rule_under_any_population():
    P, Q = (jmva.Normal(mean, C, columns=["u", "v"]) for mean, C in [([1, 2], S), ([0, 9], S / 4)])
    rule = jmva.linear_rule({"v": 2, "u": -1}, -10, classes=["well", "ill"])
    rates = rule.error_rates({"ill": Q, "well": P})
    assert_close(rates[:, 1], Phi([-7 / 60**0.5, 8 / 15**0.5]))
    assert_close(rule.error_rates(Q), rates[1])
    assert "Call well if -2 v + u >= -10, and otherwise ill." in str(rule)


def test_a_rule_restricted_to_one_variable():
    fit = jmva.lda(X, Y, weights=Y != "setosa")
    gap = (fit.means[2, 3] - fit.means[1, 3]) / fit.covariance[3, 3] ** 0.5
    rule = fit.restricted("Petal.Width")
    assert rule.classes.tolist() == ["versicolor", "virginica"]
    assert_close(rule.error_rates()[0, 1], Phi(-gap / 2))
    whole = fit.misclassification()
    assert np.isnan(whole.rates[0]).all()
    assert_close(whole.total, Phi(-(fit.squared_distances[1, 2] ** 0.5) / 2))


def test_gradients(x64):
    def linear(t):
        return jmva.linear_rule(t[:2], t[2]).error_rates(jmva.Normal([1, 2], S))[0]

    assert_gradient(linear, [1.0, -2, 0.5])

    def rates(t):
        return jmva.ml_rule([jmva.Normal([0, 0], S), jmva.Normal([t, 2], S * t)]).error_rates()[
            0, 1
        ]

    assert_close(jax.jit(jax.jacfwd(rates))(3.0), (rates(3.01) - rates(2.99)) / 0.02, rtol=2e-3)


def test_a_pipeline_points_to_its_last_step():
    with pytest.raises(AttributeError, match=r"fit.steps\[-1\].error_rates"):
        jmva.pipeline(jmva.lda)(X, Y).error_rates()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda P: jmva.ml_rule([P]), "at least two"),
        (lambda P: jmva.ml_rule([P, ([0, 0], S)]), "list of Normals"),
        (lambda P: jmva.ml_rule([P, jmva.Normal(0, 1)]), "has 1 variable, but the rule has 2"),
        (lambda P: jmva.ml_rule([P, P], priors=[0.9, 0.2]), "sum to 1"),
        (lambda P: jmva.ml_rule([P, P]).cut_points(), "one variable"),
        (lambda P: jmva.ml_rule([P, P]).error_rates([P]), "one Normal for each of 0, 1"),
        (lambda P: jmva.linear_rule([1, 2]).error_rates(), "assumes no distribution"),
        (lambda P: jmva.linear_rule([1, 2], classes="abc"), "2 different labels"),
        (lambda P: jmva.lda(X, Y).equation(), "3 classes"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(jmva.FitError, match=message):
        call(jmva.Normal([0, 0], S))
