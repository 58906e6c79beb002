import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import assert_close, assert_gradient

import jmva

NAMES = list("abcd")
MEAN = np.array([1.0, -2, 0.5, 3])
S = np.array([[4, 1, 0, -1], [1, 2, 0.5, 0], [0, 0.5, 1, 0.2], [-1, 0, 0.2, 3]])


@pytest.fixture
def P():
    return jmva.Normal(MEAN, S, columns=NAMES)


def test_densities_of_few_and_many_rows(P):
    X = P.sample(20_001, key=3)
    assert_close(P.log_density(X), stats.multivariate_normal(MEAN, S).logpdf(X))
    assert_close(
        P.log_density(pd.DataFrame(X[:5], columns=NAMES)[NAMES[::-1]]), P.log_density(X)[:5]
    )
    with pytest.raises(jmva.FitError, match=r"missing .* row 0, column 2"):
        P.log_density([[0, 0, np.nan, 0]])


def test_samples_are_normal_and_repeatable(P):
    X = P.sample(20_001, key=3)
    assert_close((X.mean(axis=0), np.cov(X.T)), (MEAN, S), atol=0.08)
    assert stats.kstest(P.squared_mahalanobis(X), "chi2", (4,)).pvalue > 0.01
    assert abs(np.corrcoef(X[:10_000, 0], X[10_001:, 0])[0, 1]) < 0.03
    assert_close(jax.jit(lambda key: P.sample(20_001, key=key))(jax.random.key(3)), X, atol=1e-3)
    assert (P.sample(20_001, key=4) != X).all()


def test_combinations_marginals_and_conditionals(P):
    A = pd.DataFrame([[1, -1, 0, 0], [1, 1, 1, 2]], ["gap", "sum"], NAMES)
    mixed = P.linear(A[NAMES[::-1]], {"sum": 10, "gap": 0})
    assert mixed.columns == ("gap", "sum")
    assert_close(
        (mixed.mean, mixed.covariance), (A.values @ MEAN + [0, 10], A.values @ S @ A.values.T)
    )

    # The joint density is the marginal times the conditional.
    x = np.array([[0.3, -1, 2, 2.5]])
    known, rest = P.marginal(["d", 1]), P.conditional({"d": 2.5, "b": -1})
    assert (known.columns, rest.columns) == (("d", "b"), ("a", "c"))
    assert_close(known.log_density(x[:, [3, 1]]) + rest.log_density(x[:, [0, 2]]), P.log_density(x))


def test_an_ellipsoid_is_at_the_chi2_quantile(P):
    region = P.ellipsoid(0.9)
    tips = region.center + (region.axes * region.radii).T
    assert_close(P.squared_mahalanobis(tips), stats.chi2.ppf(0.9, 4))
    assert_close(region.axes.T @ region.axes, np.eye(4))
    assert_close(
        region.volume, np.pi**2 / 2 * stats.chi2.ppf(0.9, 4) ** 2 * np.linalg.det(S) ** 0.5
    )
    assert "90% ellipsoid" in str(region)


def test_an_offset_survives_narrowing():
    far = jmva.Normal(MEAN + 1e8, S)
    row = np.array([[0.3, 2]])

    def density(scale):
        return far.conditional([1, 3], 1e8 + row[0]).log_density(1e8 + row) * scale

    near = jmva.Normal(MEAN, S).conditional([1, 3], row[0]).log_density(row)
    assert_close(density(1.0), near, rtol=1e-7)
    assert_close(
        jax.jit(lambda P: P.log_density(1e8 + MEAN[None] + 1))(far),
        far.log_density(1e8 + MEAN[None] + 1),
        rtol=1e-5,
    )


def test_gradients_in_the_parameters(x64):
    def outcome(t):
        P = jmva.Normal([t[0], t[1]], [[2 + t[2], t[3]], [t[3], 1]])
        return P.conditional([0], t[4]).log_density([0.5])[0] + P.ellipsoid(t[4]).radii[0]

    assert_gradient(outcome, [0.1, 0.2, 0.3, 0.4, 0.8])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda P: jmva.Normal(MEAN, np.triu(S)), "not symmetric"),
        (lambda P: jmva.Normal(MEAN, S - 2 * np.eye(4)), "negative eigenvalue"),
        (lambda P: jmva.Normal(MEAN, np.ones((4, 4))), "collinear.*not positive definite"),
        (lambda P: jmva.Normal(MEAN[:3], S), r"shape \(4, 4\), but mean has 3"),
        (lambda P: jmva.Normal(MEAN), r"use normal\(X\)"),
        (
            lambda P: jmva.normal(np.resize(S, (50, 4)), weights=np.arange(50) < 4),
            "4 rows.*least 5",
        ),
        (lambda P: P.linear([[1, 1, 0, 0], [2, 2, 0, 0]]), "2 rows but rank 1"),
        (lambda P: P.linear({"e": 1}), "labelled .*'e'"),
        (lambda P: P.marginal(["a", "z"]), "no column 'z'"),
        (lambda P: P.marginal([0, "a"]), "only once"),
        (lambda P: P.conditional(NAMES, MEAN), "Every variable is given"),
        (lambda P: P.conditional([0, 1], [1, 2, 3]), "must hold 2 numbers"),
        (lambda P: P.ellipsoid(95), "between 0 and 1"),
    ],
)
def test_bad_input(P, call, message):
    with pytest.raises(jmva.FitError, match=message):
        call(P)
