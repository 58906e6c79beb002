from functools import partial

import jax
import numpy as np
import pytest
from support import assert_close

import jmva

X, Y = jmva.datasets.iris()
PRIORS = [0.2, 0.1, 0.7]
W = np.resize([1, 2, 0, 0.5, 1, 1, 3], 150)
ROWS = [0, 1, 2, 3, 70, 83, 101, 133, 142]


def refitted(fit, weights, rows=ROWS):
    less = [np.maximum(weights - (np.arange(150) == i), 0) for i in rows]
    return np.array(
        [fit(X, Y, weights=w).predict_proba(X)[i] for i, w in zip(rows, less, strict=True)]
    )


@pytest.mark.parametrize(
    "fit",
    [
        partial(jmva.lda, priors=PRIORS),
        partial(jmva.lda, priors=PRIORS, rule="likelihood_ratio"),
        partial(jmva.lda, priors=PRIORS, shrinkage=0.3),
        partial(jmva.qda, priors=PRIORS),
        partial(jmva.qda, priors=PRIORS, shrinkage=0.3),
        partial(jmva.knn, n_neighbors=4),
    ],
)
def test_it_equals_a_refit_with_one_count_less(fit):
    assert_close(
        fit(X, Y, weights=W).leave_one_out(X, Y, weights=W)[ROWS], refitted(fit, W), atol=0
    )


@pytest.mark.parametrize("shrinkage", [0, 0.3])
def test_the_only_row_of_a_class_takes_the_class_with_it(shrinkage):
    w, fit = np.arange(150) >= 49, partial(jmva.lda, priors=PRIORS, shrinkage=shrinkage)
    got = fit(X, Y, weights=w).leave_one_out(X, Y, weights=w)[[49, 70]]
    assert got[0, 0] == 0
    assert_close(got, refitted(fit, w * 1.0, [49, 70]), atol=0)


def test_transformations(x64):
    def loss(shrinkage):
        return jmva.log_loss(Y, jmva.lda(X, Y, shrinkage=shrinkage).leave_one_out(X, Y))

    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(loss)))(np.array([0, 0.3]))
    assert_close(values, [loss(0), loss(0.3)])
    assert_close(slopes, [(loss(s + 1e-7) - loss(s)) / 1e-7 for s in (0, 0.3)], rtol=1e-4)


@pytest.mark.parametrize("fit", [jmva.lda, jmva.qda, jmva.knn])
def test_other_rows_are_refused(fit):
    for data, y, weights in [(X + 0.1, Y, None), (X, Y[::-1], None), (X, Y, W)]:
        with pytest.raises(jmva.FitError, match="not the rows that the fit was made from"):
            fit(X, Y).leave_one_out(data, y, weights=weights)
    with pytest.raises(jmva.FitError, match=r"missing .* row 131, column 0"):
        fit(X, Y).leave_one_out(np.where(X > 7.8, np.nan, X), Y)


def test_a_row_that_the_fit_cannot_spare():
    marked = np.c_[X[:, :3], np.arange(150) == 7]
    with pytest.raises(jmva.FitError, match=r"Without row 7, a covariance is singular.*shrinkage"):
        jmva.lda(marked, Y).leave_one_out(marked, Y)
    assert np.isfinite(jmva.lda(marked, Y, shrinkage=0.1).leave_one_out(marked, Y)).all()
    w = np.arange(150) < 105
    with pytest.raises(jmva.FitError, match=r"Without row 100 \(like 4 more\)"):
        jmva.qda(X, Y, weights=w).leave_one_out(X, Y, weights=w)
    w = np.arange(150) % 30 == 0
    with pytest.raises(jmva.FitError, match="needs at least 6, and there are 5"):
        jmva.knn(X, Y, weights=w).leave_one_out(X, Y, weights=w)
