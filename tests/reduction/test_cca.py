import jax
import jax.numpy as jnp
import numpy as np
import pytest
from answers import cases, read
from numpy.random import default_rng
from scipy.linalg import eigh
from support import assert_close, slope

import jmva

CARS = read("mtcars")
X, Y = CARS[["disp", "hp", "drat", "wt"]], CARS[["mpg", "qsec"]]


@pytest.mark.parametrize("case", cases("cancor", "cancor"))
def test_against_r(case):
    fit = jmva.cca(case.table()[0], read(case.id)[case.data["x2"]])
    tests = {"bartlett_chisq": fit.chi2, "bartlett_df": fit.df, "bartlett_p_value": fit.p_value}
    case.check(
        {"cor": fit.correlations, "xcoef": fit.x_coef, "ycoef": fit.y_coef, "wilks": fit.wilks}
        | tests
    )


def test_the_variates_have_the_correlations():
    fit = jmva.cca(X, Y)
    U, V = map(np.asarray, fit.transform(CARS, CARS))
    rho = np.diag(fit.correlations)
    assert_close(np.cov(U.T, V.T), np.block([[np.eye(2), rho], [rho, np.eye(2)]]))
    assert_close((fit.transform(X), fit.transform(Y=Y)), (U, V))
    assert_close(fit.loadings[4:], np.corrcoef(Y.T, V.T)[:2, 2:])
    assert "Coefficients of Y" in str(fit)


def test_a_ridge_solves_the_penalised_problem_and_gives_no_tests():
    twice = X.assign(wt=2 * X.hp)
    fit, R = jmva.cca(twice, Y, ridge=[0.3, 0.1]), np.corrcoef(twice.T, Y.T)
    through = R[:4, 4:] @ np.linalg.solve(R[4:, 4:] + 0.1 * np.eye(2), R[4:, :4])
    want = eigh(through, R[:4, :4] + 0.3 * np.eye(4))[1][:, -1]
    got = fit.x_coef[:, 0] * twice.std().to_numpy()
    assert_close(got / got[0], want / want[0])
    U, V = map(np.asarray, fit.transform(twice, Y))
    assert_close(fit.correlations, np.corrcoef(U.T, V.T).diagonal(2))
    assert np.isnan(fit.p_value).all()
    assert "p-value" not in str(fit)


def test_neither_set_loses_digits_to_the_other():
    want = jmva.cca(X, Y).correlations
    assert_close(jmva.cca(X + 1e9, Y.astype("f4")).correlations, want, rtol=1e-6)
    assert_close(jmva.cca(X + 1e9, jnp.asarray(Y)).correlations, want, rtol=1e-4)


def test_the_gradient_of_a_test_where_correlations_tie(x64):
    Q = np.linalg.qr(np.c_[np.ones(32), default_rng(0).normal(size=(32, 6))])[0][:, 1:]
    direction = default_rng(1).normal(size=(32, 2))

    def statistic(Y):
        return jmva.cca(Q[:, :4], Y).chi2[0]

    tied = Q[:, :2] + Q[:, 4:]
    got = jnp.vdot(jax.jit(jax.grad(statistic))(tied), direction)
    assert_close(got, slope(statistic, tied, direction), rtol=1e-6)


@pytest.mark.parametrize(
    ("X", "Y", "options", "message"),
    [
        (X, Y[:5], {}, "X has 32 rows but Y has 5"),
        (X, Y, {"n_components": 3}, "at most rank 2"),
        (X[:6], Y[:6], {}, "fewer than 7.*there are 6.*ridge"),
        (X, Y.assign(qsec=Y.mpg * 2), {}, "'qsec' is collinear.*ridge"),
        (X, np.c_[Y.mpg, np.ones(32)], {}, "'y1' is constant"),
        (X, Y.assign(qsec=Y.qsec.where(Y.index != 3)), {}, "Y has a missing.*row 3, column 'qsec'"),
        (X, Y.assign(qsec=Y.mpg * 2), {"ridge": 0.1}, "has rank 1.*n_components=1"),
        (X, Y, {"ridge": -1}, "ridge must be"),
        (X, Y, {"ridge": [1, 2, 3]}, "one for X and for Y"),
    ],
)
def test_bad_input(X, Y, options, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.cca(X, Y, **options)
