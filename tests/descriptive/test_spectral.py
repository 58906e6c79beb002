import numpy as np
import pytest
import scipy.linalg
from support import assert_close, assert_gradient

import jmva


def test_the_decomposition_and_its_powers(iris):
    S = np.cov(iris[0].T)
    fit = jmva.spectral(S)
    assert_close(fit.values, np.linalg.eigvalsh(S)[::-1])
    assert_close(fit.vectors * fit.values @ fit.vectors.T, S)
    assert_close(fit.power(0.5), scipy.linalg.sqrtm(S))
    assert_close(fit.power(-1), np.linalg.inv(S))


def test_negative_and_zero_eigenvalues():
    indefinite, singular = jmva.spectral([[0, 2], [2, 0]]), jmva.spectral(np.ones((3, 3)) / 3)
    assert_close(indefinite.values, [2, -2])
    assert_close(indefinite.power(2), 4 * np.eye(2))
    assert singular.values[1:].tolist() == [0, 0]
    assert_close(singular.power(0.5), np.ones((3, 3)) / 3)
    with pytest.raises(jmva.FitError, match="negative eigenvalue -2"):
        indefinite.power(0.5)
    with pytest.raises(jmva.FitError, match="rank 1 of 3"):
        singular.power(-1)


def test_powers_have_the_right_gradient_where_eigenvalues_tie(x64):
    mix = np.arange(9.0).reshape(3, 3)
    assert_gradient(lambda S: (jmva.spectral(S + S.T).power(-0.5) * mix).sum(), np.diag([2, 2, 1]))


@pytest.mark.parametrize(
    ("S", "message"),
    [
        (np.ones((3, 2)), "square"),
        ([[1, 2], [3, 1]], "not symmetric"),
        ([[1, np.nan], [np.nan, 1]], "missing"),
    ],
)
def test_matrices_that_have_no_decomposition(S, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.spectral(S)
