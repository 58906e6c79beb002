import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import assert_close, assert_gradient

import jmva

IRIS = jmva.datasets.iris(as_frame=True)[0].set_axis(list("abcd"), axis=1)
A, B = IRIS[50:100].reset_index(drop=True), IRIS[100:].reset_index(drop=True)
C = [[2, -3, 0, 0], [0, 0, 1, -6]]


def figures(test):
    return test.statistic, *test.df, test.log_p_value, test.direction


def test_unequal_covariances_follow_krishnamoorthy_and_yu():
    test, sizes = jmva.hotelling(A, B[:-1], equal_covariance=False), np.array([50, 49])
    parts = np.array([A.cov() / 50, B[:-1].cov() / 49])
    d, shares = (A.mean() - B[:-1].mean()).to_numpy(), parts @ np.linalg.inv(parts.sum(axis=0))
    nu = 20 / sum(
        (np.trace(M @ M) + np.trace(M) ** 2) / (n - 1) for M, n in zip(shares, sizes, strict=True)
    )
    t2 = d @ np.linalg.solve(parts.sum(axis=0), d)
    want = t2, 4, nu - 3, stats.f.logsf(t2 * (nu - 3) / (4 * nu), 4, nu - 3)
    assert_close(figures(test)[:4], want)
    welch = stats.ttest_ind(A, B[:-1], equal_var=False).confidence_interval(1 - 0.1 / 4)
    assert_close(test.intervals(0.9, method="bonferroni"), tuple(welch))


def test_the_large_sample_form():
    test = jmva.hotelling(A, mu=A.mean() + 0.03, reference="chi2")
    assert_close((test.df, test.p_value), (4, stats.chi2.sf(test.statistic, 4)))
    assert_close(
        test.intervals()[1] - test.estimate, stats.chi2.ppf(0.95, 4) ** 0.5 * A.sem().values
    )
    assert "df2" not in str(test)


def test_the_direction_and_the_intervals():
    test = jmva.hotelling(A, B)
    along = stats.ttest_ind(A @ test.direction, B @ test.direction)
    assert_close(along.statistic**2, test.statistic)
    # At the level that just rejects, the interval along that direction just touches 0.
    near = jmva.hotelling(A, B, mu=test.estimate + 0.05)
    ends = near.intervals(1 - near.p_value, combinations=np.tile(near.direction, (4, 1)))
    assert_close(ends[0], near.direction @ near.mu)
    assert_close(
        test.intervals(method="individual"), tuple(stats.ttest_ind(A, B).confidence_interval())
    )
    region = test.ellipsoid(0.9)
    assert_close(
        jmva.hotelling(A, B, mu=region.center + region.axes[:, 2] * region.radii[2]).p_value, 0.1
    )


def test_pairs_are_one_sample_of_differences():
    w, after = np.arange(50) % 3, B.add_suffix("_after")
    want = figures(jmva.hotelling(A - B, mu=-0.5, weights=w))
    for first, second, weights in [(A, after, w), (A + 1e6, B[list("dcba")] + 1e6, (w, w))]:
        test = jmva.hotelling(first, second, mu=-0.5, paired=True, weights=weights)
        assert_close(figures(test), want, rtol=1e-7)
    assert "49 pairs" in str(test)


def test_every_form_of_two_samples_agrees():
    want, w = figures(jmva.hotelling(A, B)), np.arange(50) % 3
    summary = jmva.Moments.from_summary(B.mean()[::-1], B.cov(), 50)
    both = jmva.moments(pd.concat([A, B]), np.repeat(["u", "v"], 50))
    for samples in [(A, B[list("dcba")]), (A.astype("Float64"), summary), (both,)]:
        assert_close(figures(jmva.hotelling(*samples)), want)
    units = [1e-9, 1, 1e3, 1e9]
    assert_close(figures(jmva.hotelling(A * units, B * units))[:4], want[:4])
    repeated = jmva.hotelling(A, B.loc[B.index.repeat(w)])
    assert_close(figures(jmva.hotelling(A, B, weights=(None, w))), figures(repeated))


def test_labels_of_mu_and_contrasts_are_matched():
    mu = [6, 2.8, 4.3, 1.3]
    assert_close(
        figures(jmva.hotelling(A, mu=pd.Series(mu, list("abcd"))[::-1])),
        figures(jmva.hotelling(A, mu=mu)),
    )
    labelled = pd.DataFrame(C, ["sepal", "petal"], list("abcd"))[list("dcba")]
    test = jmva.hotelling(A, contrast=labelled, mu={"petal": -3.5, "sepal": 3.5})
    plain = jmva.hotelling(A, contrast=C, mu=[3.5, -3.5])
    assert_close(figures(test), figures(plain))
    assert (test.columns, plain.columns) == (("sepal", "petal"), ("2 a - 3 b", "c - 6 d"))


def test_an_offset_survives_narrowing():
    mu = (A.mean() - B.mean()).to_numpy() + 0.05
    narrow = jax.jit(lambda w: jmva.hotelling(A + 1e8, B, mu=mu + 1e8, weights=(w, w)).statistic)
    assert_close(narrow(np.ones(50)), jmva.hotelling(A, B, mu=mu).statistic, rtol=1e-3)


def test_gradients_of_an_interval(x64):
    def end(t):
        test = jmva.hotelling(
            A.values * t[0], B, equal_covariance=False, weights=(np.ones(50) * t[1], None)
        )
        return test.intervals(t[2])[0][0]

    assert_gradient(end, [1.1, 1.5, 0.9])


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ([A.assign(d=A.a - A.b), B.assign(d=B.a - B.b)], {}, "Column 'd' is constant or collinear"),
        (
            [A + 1e3, B.assign(b=A.b + 1e3 + 0.1)],
            {"paired": True},
            "difference in column 'b' is constant",
        ),
        ([A.assign(d=A.c / 6 + 1)], {"contrast": C}, "Contrast 'c - 6 d' is constant"),
        ([A], {"contrast": [[1, -1, 0]]}, r"shape \(1, 3\), but must have 4 columns"),
        ([A], {"contrast": [[1, -1, 0, 0], [0, 1, -1, 0], [1, 0, -1, 0]]}, "3 rows but rank 2"),
        ([A], {"contrast": C, "mu": [0, 0, 0, 0]}, "must hold 2 numbers"),
        ([A], {"contrast": C, "mu": A.mean()}, "mu is the value of each of its 2 rows"),
        ([A], {"mu": A.mean().rename({"a": "z"})}, "mu is labelled 'z'"),
        ([A], {"mu": [1, 2, 3, np.nan]}, "mu has a missing"),
        ([A, B[:40]], {"paired": True}, "X has 50 rows and Y has 40"),
        ([A, B[::-1]], {"paired": True}, "same index in a different order"),
        ([A], {"paired": True}, "needs two samples"),
        ([A, B.rename(columns={"a": "z"})], {}, "Y has 'z'"),
        ([A, B.values[:, :3]], {}, "X has 4 columns but Y has 3"),
        ([A, B.where(B < 7.8)], {}, r"Y has a missing .* row 31, column 'a'"),
        ([A, np.arange(50) % 2], {}, r"pass moments\(X, y\)"),
        ([A, B], {"weights": np.ones(50)}, "must be a pair"),
        (
            [A, B],
            {"weights": (None, np.arange(50) < 4), "equal_covariance": False},
            "has 4 and needs at least 5",
        ),
        ([A], {"reference": "t"}, "one of 'f', 'chi2'"),
    ],
)
def test_bad_input(samples, options, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.hotelling(*samples, **options)


def test_summaries_that_allow_no_test():
    def summary(S, n):
        return jmva.Moments.from_summary([1, 2], S, n)

    with pytest.raises(jmva.FitError, match="not positive definite"):
        jmva.hotelling(summary(np.ones((2, 2)), 9), summary(np.ones((2, 2)), 9))
    with pytest.raises(jmva.FitError, match=r"there are 3 rows.* 4 are needed"):
        jmva.hotelling(summary(np.eye(2), 2), summary(np.eye(2), 1))
    with pytest.raises(jmva.FitError, match="covariances between the samples"):
        jmva.hotelling(summary(np.eye(2), 9), summary(np.eye(2), 9), paired=True)
