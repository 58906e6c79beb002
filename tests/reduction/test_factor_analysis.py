import contextlib

import jax
import numpy as np
import pytest
from answers import case, cases, read
from scipy.linalg import block_diag
from support import assert_close, assert_gradient

import jmva

CARS, SWISS = (case("factanal", name).table()[0] for name in ("mtcars_3", "swiss_2_heywood"))


def published(R, count=100):
    return jmva.Moments.from_summary(np.zeros(len(R)), R, count)


@pytest.mark.parametrize("case", cases("factanal", "factanal"))
def test_against_r(case):
    raw, k = case.data["kind"] == "table", case.params["factors"]
    X = case.table()[0] if raw else published(read("ability_cov").set_index("name"), 112)
    heywood = pytest.warns(jmva.FitWarning, match="Heywood case.*column 'Education' fell")
    with heywood if case.outputs["n_at_lower_bound"] else contextlib.nullcontext():
        data = jmva.moments(X) if case.id.startswith("swiss") else X
        fit, plain = (jmva.factor_analysis(data, k, rotation=r) for r in ("varimax", None))
    case.check(
        {
            "uniquenesses": fit.uniquenesses,
            "loadings_unrotated": plain.loadings,
            "loadings_varimax": fit.loadings,
            "objective": fit.discrepancy,
            "chisq": fit.chi2,
            "df": fit.df,
            "p_value": fit.p_value,
            "scores_regression": fit.transform(X) if raw else None,
        }
    )


def test_promax_against_r():
    """promax(factanal(mtcars, 3)$loadings), with the tolerances of make_reference.R."""
    fit = jmva.factor_analysis(CARS, 3, rotation="promax")
    want = [[0.53942, 0.15501, -0.43165], [-0.35713, 1.06588, 0.01794]]
    assert_close(fit.loadings[[0, 6]], want, rtol=0, atol=2e-5)
    assert_close(fit.communalities + fit.uniquenesses, 1)
    assert_close(fit.factor_correlation.diagonal(), 1)
    assert "Correlations of the factors" in str(fit)


def test_both_kinds_of_score():
    fit = jmva.factor_analysis(CARS, 3, rotation="promax")
    Z, L, root = (CARS - CARS.mean()) / CARS.std(), fit.loadings, fit.uniquenesses[:, None] ** 0.5
    thomson = Z @ np.linalg.solve(CARS.corr(), L @ fit.factor_correlation)
    assert_close(fit.transform(CARS), thomson)
    bartlett = np.linalg.lstsq(L / root, Z.T / root)[0].T
    assert_close(fit.transform(CARS, scores="bartlett"), bartlett)


def two_equal_blocks():
    block = np.outer([0.9, 0.8, 0.7], [0.9, 0.8, 0.7])
    return np.maximum(block_diag(block, block), np.eye(6))


def test_symmetric_structure_is_found_and_differentiable(x64):
    """The eigenvalues tie, so the unrotated loadings are arbitrary but the rotated ones are not."""
    fit = jmva.factor_analysis(published(two_equal_blocks()), 2)
    assert_close(np.sort(fit.loadings), np.c_[np.zeros(6), [0.9, 0.8, 0.7] * 2], atol=1e-9)

    def outcome(A):
        loadings = jmva.factor_analysis(published(two_equal_blocks() + A + A.T), 2).loadings
        return jax.numpy.sin(loadings).sum(axis=1) @ np.arange(6.0)

    assert_gradient(outcome, np.zeros((6, 6)))


def test_a_factor_to_spare_does_no_harm():
    R = np.maximum(np.outer(*[np.linspace(0.4, 0.9, 6)] * 2), np.eye(6))
    fit = jmva.factor_analysis(published(R), 2)
    model = fit.loadings @ fit.loadings.T + np.diag(fit.uniquenesses)
    assert_close(model, R, rtol=0, atol=1e-5)
    assert fit.p_value > 0.999999


def test_every_heywood_column_is_named_and_more_starts_find_a_higher_maximum():
    R = np.corrcoef(np.random.default_rng(40).normal(size=(12, 6)).T)
    with pytest.warns(jmva.FitWarning, match=r"columns \d, \d fell to"):
        one, many = (jmva.factor_analysis(published(R), 2, n_starts=n) for n in (1, 8))
    assert many.discrepancy < one.discrepancy - 0.01
    assert_close(many.uniquenesses[many.heywood], [0.005, 0.005])


def test_a_model_without_degrees_of_freedom_has_no_test():
    fit = jmva.factor_analysis(published(two_equal_blocks()[:3, :3]), 1)
    assert_close(fit.loadings.ravel(), [0.9, 0.8, 0.7])
    assert (fit.df, np.isnan(fit.p_value)) == (0, True)
    assert "has no test" in str(fit)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (SWISS, {"n_factors": 4}, "6 columns have degrees of freedom for at most 3"),
        (SWISS.iloc[:, :2], {"n_factors": 1}, "One factor needs 3 columns"),
        (CARS[:9], {"n_factors": 3}, "there are 9 rows.*at least 12"),
        (CARS.assign(carb=CARS.mpg - CARS.hp), {"n_factors": 3}, "'carb' is constant or collinear"),
        (CARS, {"n_factors": 3, "rotation": "oblimin"}, "'varimax', 'promax', None"),
    ],
)
def test_bad_input(X, options, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.factor_analysis(X, **options)
