"""MANOVA, Box's M and Mardia's tests."""

import numpy as np
import pytest
from support import assert_close, blobs

import jmva

X, Y = jmva.datasets.iris()
NAMES = ("wilks", "pillai", "hotelling_lawley", "roy")


def test_with_two_classes_every_manova_test_is_hotellings():
    fit, two = jmva.manova(X, Y, weights=Y != "setosa"), jmva.hotelling(X[50:100], X[100:])
    for test in (getattr(fit, name) for name in NAMES):
        assert_close((test.f, *test.df, test.log_p_value), (two.f, *two.df, two.log_p_value))
    assert "lower bound" not in str(fit)


def test_a_class_without_weight_is_not_in_box_m():
    test = jmva.box_m(X, Y, weights=Y != "setosa")
    first, second = np.cov(X[50:100].T), np.cov(X[100:].T)
    logs = np.linalg.slogdet([first, second, (first + second) / 2])[1]
    assert_close((test.statistic, test.df), (49 * logs @ [-1, -1, 2], 10))


def test_moments_offsets_and_units_change_nothing():
    moved = jmva.moments((X + 1e6) * [1e-9, 1, 1e3, 1e9], Y)
    assert_close(jmva.manova(moved).figures, jmva.manova(X, Y).figures, rtol=1e-7)
    assert_close(jmva.box_m(moved).chi2, jmva.box_m(X, Y).chi2, rtol=1e-7)


def test_an_f_without_degrees_of_freedom_gives_no_p_value():
    fit = jmva.manova(X, Y, weights=np.isin(np.arange(150), [0, 1, 5, 50, 53, 100, 101]))
    assert np.isnan(fit.hotelling_lawley.p_value)
    assert 0 < fit.pillai.p_value < 1
    assert "undefined" in str(fit)


@pytest.mark.parametrize(("n", "p"), [(1000, 30), (900, 32)])
def test_mardia_in_blocks_by_moments_and_by_pairs(n, p):
    data = blobs(n, p, 2)[0] ** 3
    Z = data - data.mean(axis=0)
    G = Z @ np.linalg.solve(Z.T @ Z / n, Z.T)
    fit = jmva.mardia(data)
    assert_close(
        (fit.skewness.statistic, fit.kurtosis.statistic),
        (np.mean(G**3), np.mean(G.diagonal() ** 2)),
    )


@pytest.mark.parametrize(
    ("test", "data", "weights", "message"),
    [
        (jmva.manova, X, np.arange(150) % 25 == 0, "4 variables: there are 6 rows.* 7 are needed"),
        (jmva.manova, X, Y == "setosa", "Only class 'setosa'"),
        (
            jmva.manova,
            np.c_[X[:, :3], X[:, 0] - X[:, 1]],
            None,
            r"Column 3 is collinear.*Drop it\.$",
        ),
        (jmva.manova, np.c_[X[:, :3], Y == "setosa"], None, r"Column 3 is constant.*Drop it\.$"),
        (jmva.box_m, X, np.arange(150) < 104, "'virginica' has too few rows for 4 variables"),
        (
            jmva.box_m,
            np.c_[X[:, :3], X[:, 3] * (Y != "setosa")],
            None,
            "3 is constant within class 'setosa'",
        ),
    ],
)
def test_bad_input(test, data, weights, message):
    with pytest.raises(jmva.FitError, match=message):
        test(data, Y, weights=weights)


def test_mardia_needs_rows_of_full_rank():
    with pytest.raises(jmva.FitError, match="Column 3 is constant or collinear"):
        jmva.mardia(X[:50, [0, 1, 2, 0]])
    with pytest.raises(jmva.FitError, match=r"there are 4 rows.* 5 are needed"):
        jmva.mardia(X[:50], weights=np.arange(50) < 4)
