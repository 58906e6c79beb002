import numpy as np
import pytest
from support import assert_close

import jmva


@pytest.mark.parametrize("ddof", [0, 1])
def test_the_formula_and_its_inverse(ddof):
    X, _ = jmva.datasets.iris(as_frame=True)
    fit, want = jmva.standardize(X, ddof=ddof), (X - X.mean()) / X.std(ddof=ddof)
    assert_close(fit.transform(X), want.to_numpy())
    assert_close(fit.inverse_transform(want.iloc[:, ::-1]), X.to_numpy())


def test_a_constant_column_gets_scale_one():
    X = np.c_[[1, 2, 6], [0.3, 0.1 + 0.2, 0.3], [1e-30, 2e-30, 3e-30], [1e9] * 3]
    with pytest.warns(jmva.FitWarning, match=r"Column 1 \(like 1 more\) is constant"):
        fit = jmva.standardize(X)
    assert_close(fit.scale, [7**0.5, 1, 1e-30, 1], atol=0)
    assert_close(fit.transform(X)[:, [1, 3]], 0, atol=1e-16)


def test_a_row_without_weight_may_hold_anything():
    fit = jmva.standardize([1e30, 1, 2, 3], weights=[0, 1, 1, 1])
    assert_close((fit.mean, fit.scale), ([2], [1]))
