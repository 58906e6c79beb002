from functools import partial

import numpy as np
import pytest
from numpy.random import default_rng
from scipy.optimize import minimize_scalar
from support import assert_close, blobs

import jmva

X, Y = blobs(48, 10, 3, apart=0.5)


def loss(fit, **options):
    return jmva.cross_validate(partial(fit, **options), X, Y, folds=3).log_loss.mean()


def test_it_finds_the_minimum_of_the_cross_validated_loss():
    tuned = jmva.tune(jmva.lda, X, Y, start={"shrinkage": 0.01}, folds=3)
    best = minimize_scalar(lambda s: loss(jmva.lda, shrinkage=np.array(s)), bounds=(0, 1))
    assert_close(tuned.best_params["shrinkage"], best.x, atol=1e-3)
    assert_close((tuned.best_score, tuned.history[-1]), (best.fun, best.fun), rtol=1e-6)
    assert_close(tuned.history[0], loss(jmva.lda, shrinkage=np.array(0.01)))
    assert (np.diff(tuned.history) < 0).all()
    assert_close(tuned.best_fit.coef, jmva.lda(X, Y, **tuned.best_params).coef)
    assert "optimistic" in str(tuned)
    from_a_plateau = jmva.tune(jmva.lda, X, Y, start={"shrinkage": 1e-9}, folds=3)
    assert_close(from_a_plateau.best_score, best.fun, rtol=1e-6)


def test_a_penalty_for_each_column_through_a_pipeline_within_bounds():
    rows = default_rng(0).normal(size=(200, 3))
    y = rows[:, 0] + default_rng(1).normal(0, 0.5, 200) > 0
    model, start = jmva.pipeline(jmva.standardize, jmva.logistic), {"alpha": np.ones(3)}
    tuned = jmva.tune(model, rows, y, start=start, bounds={"alpha": (0.01, 1000)})
    alpha = tuned.best_params["alpha"]
    assert 0.01 < alpha[0] < 1 < 10 < alpha[1:].max() < 1000
    # Stretching a column by s is dividing its penalty by s².
    stretched = model(rows, y, stretch=alpha**-0.5, alpha=1.0)
    assert_close(stretched.predict_proba(rows), tuned.best_fit.predict_proba(rows), rtol=1e-7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": {}}, "start must give a value"),
        ({"start": {"shrinkage": 0.0}}, "strictly between 0 and 1"),
        ({"start": {"shrink": 0.5}}, "No step of 'lda' accepts 'shrink'"),
        ({"start": {"shrinkage": 0.5}, "bounds": {"alpha": (0, 1)}}, "bounds names 'alpha'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.tune(jmva.lda, X, Y, **options)


def test_options_without_a_gradient():
    with pytest.raises(jmva.FitError, match="n_neighbors fixes a shape"):
        jmva.tune(jmva.knn, X, Y, start={"n_neighbors": 3})
    with pytest.raises(jmva.FitError, match="no gradient in 'unused'"):
        jmva.tune(
            lambda X, y, weights, unused: jmva.majority(X, y, weights=weights),
            X,
            Y,
            start={"unused": 1.0},
        )
