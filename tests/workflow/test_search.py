from functools import partial

import numpy as np
import pytest
from support import assert_close, blobs

import jmva

X, Y = blobs(90, 4, 2, apart=0.4)


def test_every_combination_is_validated_on_the_same_folds():
    model = jmva.pipeline(jmva.pca, jmva.knn)
    grid = {"n_components": [1, 3], "n_neighbors": np.array([1, 3, 5])}
    search = jmva.grid_search(model, X, Y, grid=grid, repeats=2)
    scores = [
        jmva.cross_validate(partial(model, **p), X, Y, repeats=2).accuracy.mean()
        for p in search.params
    ]
    assert_close(search.scores, scores)
    assert search.params[1] == {"n_components": 1, "n_neighbors": 3}
    assert search.best_params == search.params[np.argmax(scores)]
    assert_close(
        search.best_fit.predict_proba(X), model(X, Y, **search.best_params).predict_proba(X)
    )
    assert "best" in str(search).splitlines()[2 + search.best_index]


def test_log_loss_is_minimised_and_a_plain_function_gives_a_plain_fit():
    search = jmva.grid_search(jmva.logistic, X, Y, grid={"alpha": [1e5, 1.0]}, metric="log_loss")
    assert search.scores[1] == search.best_score < search.scores[0]
    assert search.best_fit.alpha == 1


@pytest.mark.parametrize("positive", [None, 1])
def test_a_rate_of_one_class_or_of_all(positive):
    search = jmva.grid_search(
        jmva.lda, X, Y, grid={"shrinkage": [0]}, metric="f1", positive=positive
    )
    assert_close(search.scores, [jmva.cross_validate(jmva.lda, X, Y, positive=positive).f1.mean()])


def test_a_candidate_that_fails_is_reported_and_never_chosen():
    collinear = np.c_[X, X[:, 0]]
    with pytest.warns(jmva.FitWarning, match=r"shrinkage=0 failed.*Column 4 is collinear"):
        search = jmva.grid_search(jmva.lda, collinear, Y, grid={"shrinkage": [0.0, 0.5]})
    assert np.isnan(search.scores[0])
    assert search.best_params == {"shrinkage": 0.5}
    with pytest.raises(jmva.FitError, match="Column 4 is collinear"):
        jmva.grid_search(jmva.lda, collinear, Y, grid={"shrinkage": [0.0]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {}}, "grid must give a list"),
        ({"grid": {"n_neighbors": 5}}, "has 5 for 'n_neighbors'"),
        ({"grid": {"k": [5]}}, "accepts 'k'.*'n_neighbors'"),
        ({"grid": {"n_neighbors": [5]}, "metric": "auc"}, "metric must be one of"),
    ],
)
def test_searches_that_make_no_sense(options, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.grid_search(jmva.knn, X, Y, **options)


def test_never_calling_a_class_earns_no_precision():
    def fit(X, y, weights, priors=None):
        return jmva.lda(X, y, weights=2 * weights, priors=priors)

    search = jmva.grid_search(fit, X, Y, grid={"priors": [(1, 0), (0.5, 0.5)]}, metric="precision")
    assert_close(search.scores[0], 0.25)
    assert search.best_fit.counts.sum() == 180
