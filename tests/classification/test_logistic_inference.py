import jax
import numpy as np
import pytest
from answers import case
from scipy import stats
from support import assert_close, slope

import jmva

X, Y = case("logistic", "birthwt").table()
COUNTS = np.arange(189) % 3
# A table of counts, as six rows: at each of two doses, the number in each of three classes.
DOSE, OUTCOME = np.repeat([0.0, 1], 3), np.tile([0, 1, 2], 2)


def test_odds_ratios_and_their_intervals():
    want = case("logistic", "birthwt").outputs
    wald = jmva.logistic(X, Y).wald(X[X.columns[::-1]].assign(note="text"), Y)
    ends = stats.norm.interval(0.9, want["coef"], want["se"])
    assert_close(wald.odds_ratio_intervals(0.9), tuple(np.exp([end]) for end in ends), rtol=1e-6)
    assert_close(
        (wald.odds_ratio[0], wald.covariance.diagonal() ** 0.5),
        (np.exp(want["coef"]), want["se"]),
        rtol=1e-6,
    )
    row = next(line for line in str(wald).splitlines() if line.startswith("smoke"))
    assert row.split() == [
        "smoke",
        "0.9388",
        "0.4022",
        "2.33",
        "0.01957",
        "2.557",
        "1.163",
        "5.624",
    ]


def test_weights_are_counts_and_a_class_may_have_none():
    w = np.array([7, 0, 3, 2, 0, 9])
    wald = jmva.logistic(DOSE, OUTCOME, weights=w).wald(DOSE, OUTCOME, weights=w)
    assert np.isnan(wald.p_value[0]).all()
    assert_close(
        (wald.odds_ratio[1, 1], wald.standard_error[1, 1] ** 2), (63 / 6, np.sum(1 / w[w > 0]))
    )


def test_what_wald_tests_cannot_be_trusted_for():
    with pytest.warns(jmva.FitWarning, match="not calibrated"):
        jmva.logistic(X, Y, alpha=1.0).wald(X, Y)
    with pytest.raises(jmva.FitError, match="not the rows that the fit was made from"):
        jmva.logistic(X, Y).wald(X, Y[::-1])
    w = np.array([4, 4, 4, 4, 0, 4])
    with pytest.warns(jmva.FitWarning, match="separation.*firth=True"):
        wald = jmva.logistic(DOSE, OUTCOME, weights=w).wald(DOSE, OUTCOME, weights=w)
    assert wald.p_value[0, 1] > 0.99


def test_the_likelihood_ratio_test():
    full, part = jmva.logistic(X, Y), jmva.logistic(X[["smoke"]], Y)
    want = case("logistic", "birthwt").outputs
    saved = want["null_deviance"] - want["deviance"]
    overall = jmva.likelihood_ratio_test(full)
    assert_close(
        (overall.statistic, overall.df, overall.p_value), (saved, 9, stats.chi2.sf(saved, 9))
    )
    smoking = stats.chi2_contingency(
        jmva.confusion(X.smoke, Y.codes).matrix, False, "log-likelihood"
    )
    for test in (jmva.likelihood_ratio_test(full, part), jmva.likelihood_ratio_test(part, full)):
        assert_close((test.statistic, test.df), (saved - smoking.statistic, 8))

    for other, message in [
        (full, "equally many columns"),
        (
            jmva.logistic(X[["smoke"]].add_suffix("r"), Y),
            "only the smaller has the column 'smoker'",
        ),
        (jmva.logistic(X[["smoke"]], Y, weights=COUNTS + 1), "not nested"),
        (jmva.logistic(X.smoke + 9 * Y.codes * (COUNTS > 0) + COUNTS / 9, Y), "not nested"),
        (jmva.logistic(X[["smoke"]], Y, alpha=1.0), "penalised"),
        (X, "results of logistic"),
    ]:
        with pytest.raises(jmva.FitError, match=message):
            jmva.likelihood_ratio_test(full, other)


@pytest.mark.parametrize("w", [[5, 0, 2, 0, 7, 0], [1, 0, 0, 0, 0, 1], [30, 9, 4, 1, 2, 50]])
def test_firth_adds_a_half_to_each_cell_of_a_table(w):
    cells = np.reshape(w, (2, 3))
    cells = (cells + 0.5) * cells.any(axis=0)
    fit = jmva.logistic(DOSE, OUTCOME, weights=w, firth=True)
    assert_close(fit.predict_proba([0, 1]), cells / cells.sum(axis=1, keepdims=True))


def test_firth_solves_its_score_equations_on_separated_data_in_any_units(cancer):
    data, y = cancer[0], cancer[1] == "M"
    P = jmva.logistic(data, y, firth=True).predict_proba(data)[:, 1]
    Z = np.c_[np.ones(len(y)), stats.zscore(data)]
    hat = np.sum(np.linalg.qr(Z * np.sqrt(P * (1 - P))[:, None])[0] ** 2, axis=1)
    assert_close(Z.T @ (y - P + hat * (0.5 - P)), 0, atol=1e-7)
    with pytest.raises(jmva.FitError, match="needs alpha=0"):
        jmva.logistic(data, y, firth=True, alpha=1.0)


def test_gradients_pass_through_firth_and_wald(x64):
    def p_value(w):
        fit = jmva.logistic(DOSE, OUTCOME, weights=w, firth=True)
        return fit.wald(DOSE, OUTCOME, weights=w).log_p_value.sum()

    w, direction = np.array([5, 0.5, 2, 1, 7, 3]), np.arange(6.0)
    assert_close(
        jax.jit(jax.grad(p_value))(w) @ direction, slope(p_value, w, direction, 1e-4), rtol=1e-5
    )
