import io
import sys
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest
import tqdm
from sklearn.naive_bayes import GaussianNB
from support import assert_close, assert_gradient, blobs

import jmva
from jmva.workflow import runner

X, Y = blobs(71, 4, 3)
NAMED = np.array(["z", "m", "a"])[Y]
FOLDS = np.array(list("uuuuvvw"))[np.arange(71) % 7]  # unequal, so that all but one are padded
MODEL = jmva.pipeline(jmva.standardize, jmva.lda)


def by_hand(fit, y=NAMED):
    P = np.empty((71, 3))
    for fold in "uvw":
        held = fold == FOLDS
        P[held] = fit(X[~held], y[~held]).predict_proba(X[held])
    return P


def in_numpy(X, y, weights=None):
    return GaussianNB().fit(X, y, sample_weight=weights)


def by_label(X, y, weights=None):
    return jmva.lda(X, y, weights=(1 if weights is None else weights) * (1 + (y == "m")))


@pytest.mark.parametrize("fit", [MODEL, jmva.knn, jmva.mlp, in_numpy, by_label])
def test_it_equals_a_loop_over_the_folds(fit):
    result, P = jmva.cross_validate(fit, X, NAMED, folds=FOLDS, positive="m"), by_hand(fit)
    assert_close(result.probabilities[0], P, rtol=1e-7)
    for j, fold in enumerate("uvw"):
        held = fold == FOLDS
        alone = jmva.confusion(
            NAMED[held], result.classes[result.predicted_index[0, held]], positive="m"
        )
        assert_close((result.matrix[0, j], result.f1[0, j]), (alone.matrix, alone.f1))
        assert_close(result.log_loss[0, j], jmva.log_loss(NAMED[held], P[held]), rtol=1e-7)


@pytest.mark.parametrize("fit", [MODEL, in_numpy])
def test_costs_and_a_categoricals_order(fit):
    y, costs = pd.Categorical(NAMED, list("zma")), np.array([[0, 9, 9], [1, 0, 1], [1, 2, 0]])
    result = jmva.cross_validate(fit, X, y, folds=FOLDS, costs=costs)
    assert_close(result.probabilities[0], by_hand(fit)[:, ::-1])
    assert (result.predicted_index == (result.probabilities @ costs).argmin(axis=2)).all()


def test_all_folds_and_equal_models_share_one_program(compilations):
    def model(alpha):
        return jmva.pipeline(partial(jmva.pca, n_components=3), partial(jmva.logistic, alpha=alpha))

    def own(alpha):
        return lambda X, y, weights: jmva.lda(X, y, weights=weights, shrinkage=alpha)

    for make in (model, own):
        compilations.clear()
        for alpha in (0.1, 0.2):
            jmva.cross_validate(make(alpha), X[:70], Y[:70], folds=FOLDS[:70])
        assert len(compilations) == 1


def test_a_variable_that_a_function_reads_is_never_stale():
    settings = {}

    def fit(X, y, weights=None):
        return jmva.lda(X, y, weights=weights, shrinkage=settings["shrinkage"])

    for settings["shrinkage"] in (0.0, 0.9):
        assert_close(jmva.cross_validate(fit, X, NAMED, folds=FOLDS).probabilities[0], by_hand(fit))


def test_gradients_in_a_hidden_option(x64):
    def loss(s):
        return jmva.cross_validate(partial(jmva.qda, shrinkage=s), X, Y).log_loss.mean()

    assert_gradient(loss, 0.3)


def test_a_hidden_tracer_with_data_far_from_the_origin():
    def loss(s, X):
        return jmva.cross_validate(partial(jmva.lda, shrinkage=s), X, Y).log_loss

    assert_close(jax.jit(partial(loss, X=X + 1e8))(0.2), loss(0.2, X), rtol=1e-4)


def test_results_do_not_depend_on_the_batches_and_long_work_shows_progress(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    want = jmva.cross_validate(MODEL, X, Y, repeats=3).probabilities
    monkeypatch.setattr(runner, "_BATCH", 2 * X.size)
    monkeypatch.setattr(sys, "stderr", Terminal())
    bar = tqdm.tqdm
    monkeypatch.setattr(tqdm, "tqdm", lambda *args, **options: bar(*args, **options | {"delay": 0}))
    assert_close(jmva.cross_validate(MODEL, X, Y, repeats=3).probabilities, want)
    assert "fold/s" in sys.stderr.getvalue()


def test_trouble_in_a_fold_names_the_fold_and_the_column():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(d=X[:, 3] * (FOLDS == "v"))
    with pytest.raises(jmva.FitError, match="In fold 1: Column 'd' is constant within"):
        jmva.cross_validate(MODEL, frame, Y, folds=FOLDS)
    with pytest.warns(jmva.FitWarning, match="In fold 1: Column 'd' is constant, up to"):
        jmva.cross_validate(jmva.pipeline(jmva.standardize, jmva.knn), frame, Y, folds=FOLDS)
    with pytest.raises(jmva.FitError, match="End the model with a classifier"):
        jmva.cross_validate(jmva.pca, X, Y)
    frame.iloc[9, 0] = np.nan
    with pytest.raises(jmva.FitError, match="row 9, column 'a'"):
        jmva.cross_validate(MODEL, frame, Y)


def test_a_fault_in_a_users_function_is_raised_as_it_is():
    with pytest.raises(ZeroDivisionError):
        jmva.cross_validate(lambda X, y, weights: 1 / 0, X, Y)


def test_the_summary(cancer):
    text = str(jmva.cross_validate(jmva.majority, *cancer, repeats=2, positive="M"))
    assert "5-fold cross-validation, 2 repeats: 569 rows" in text
    assert "precision of M    undefined  undefined" in text
    assert "M  212.0  0.0" in text


def test_folds_that_run_alone_keep_a_categoricals_order():
    y, fit = pd.Categorical(NAMED, list("zma")), partial(jmva.lda, priors=[0.8, 0.1, 0.1])
    alone = jmva.cross_validate(lambda X, y: fit(X, y), X, y, folds=FOLDS)
    assert_close(alone.probabilities[0], by_hand(fit, y))


def test_wrapped_functions_are_the_users_own():
    want = by_hand(jmva.lda)
    for fit in (jax.jit(jmva.lda), lambda *args, **options: jmva.lda(*args, **options)):
        assert_close(jmva.cross_validate(fit, X, NAMED, folds=FOLDS).probabilities[0], want)


def test_labels_compare_row_by_row():
    def check(X, y, weights):
        assert (y == np.zeros(len(X))).shape == (len(X),)
        return jmva.lda(X, y, weights=weights)

    assert_close(
        jmva.cross_validate(check, X, Y, folds=FOLDS).probabilities[0], by_hand(jmva.lda, Y)
    )


def test_probabilities_that_are_nan_are_an_error():
    def broken(X, y):
        return SimpleNamespace(predict_proba=lambda X: np.full((len(X), 3), np.nan))

    with pytest.raises(jmva.FitError, match=r"fold 0.*NaN"):
        jmva.cross_validate(broken, X, Y)


def test_a_warning_inside_a_users_own_step_is_seen():
    def hidden(X, y, weights):
        jmva.standardize(0 * X, weights=weights)
        return SimpleNamespace(predict_proba=jmva.majority(X, y, weights=weights).predict_proba)

    with pytest.warns(jmva.FitWarning, match="In 5 of 5 folds.*Column 0.*is constant"):
        jmva.cross_validate(hidden, X, Y)
