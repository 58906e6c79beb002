import itertools

import jax
import numpy as np
import pytest
from scipy import stats
from support import assert_close, slope

from jmva.numerics import tails

# F from 30 standard deviations of log F below its mode to 30 above, exact in float32.
GRID = itertools.product([-30, -3, -0.3, 0, 1, 5, 30], [1, 2.5, 7, 100, 1e6], [1, 19, 1e4, np.inf])
Z, DF1, DF2 = np.array(list(GRID)).T
F = np.exp(np.clip(Z * np.sqrt(2 / DF1 + 2 / DF2), -20, 20)).astype("f4").astype(float)
log_f_tail = jax.jit(tails.log_f_tail)


def scipy_tail(f, df1=DF1):
    with np.errstate(all="ignore"):
        finite = stats.f.logsf(f, df1, np.minimum(DF2, 1e4))
        return np.where(np.isinf(DF2), stats.chi2.logsf(f * df1, df1), finite)


KNOWN = scipy_tail(F) > -600


@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-10), ("f4", 1e-5)])
def test_tails_equal_scipys_and_stay_finite_beyond_them(dtype, tolerance, x64):
    got = log_f_tail(*(part.astype(dtype) for part in (F, DF1, DF2)))
    assert got.dtype == dtype
    assert np.isfinite(got).all()
    assert_close(got[KNOWN], scipy_tail(F)[KNOWN], rtol=tolerance, atol=tolerance)


def test_far_tails_equal_their_closed_form(x64):
    f, df2 = np.geomspace(1e-3, 1e200, len(F)), np.minimum(DF2, 1e9)
    assert_close(log_f_tail(f, 0 * f + 2, df2), -df2 / 2 * np.log1p(2 * f / df2), 1e-12, 0)
    chi2 = np.geomspace(1e-3, 1e30, len(F))
    assert_close(log_f_tail(chi2 / 2, 0 * f + 2, f + np.inf), -chi2 / 2, 1e-12, 0)


def test_the_ends(x64):
    got = log_f_tail(np.resize([0, -1e-20, np.inf, np.nan], len(F)), DF1, DF2)
    np.testing.assert_array_equal(got[:4], [0, 0, -np.inf, np.nan])


def test_derivatives_and_quantiles(x64):
    used = KNOWN & (abs(Z) < 30) & (scipy_tail(F) < -1e-9)
    by_f, by_df1 = jax.jit(jax.vmap(jax.grad(tails.log_f_tail, (0, 1))))(F, DF1, DF2)
    with np.errstate(invalid="ignore"):
        want = slope(scipy_tail, F, F, 1e-7), slope(lambda df: scipy_tail(F, df), DF1, DF1, 1e-4)
    assert_close(((by_f * F)[used], (by_df1 * DF1)[used]), tuple(w[used] for w in want), 1e-4, 1e-7)
    assert_close(jax.jit(tails.f_quantile)(scipy_tail(F)[used], DF1[used], DF2[used]), F[used])
