import jax
import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from sklearn import metrics
from support import assert_close, assert_gradient

import jmva

TRUTH, CALLS, W = default_rng(0).integers(0, 3, (3, 50))
P = default_rng(1).dirichlet([1, 1, 1], 50)


@pytest.mark.parametrize("weights", [None, W])
def test_rates_are_scikit_learns(weights):
    result = jmva.confusion(TRUTH, CALLS, weights=weights)
    rates = metrics.precision_recall_fscore_support(
        TRUTH, CALLS, average=None, sample_weight=weights
    )
    assert_close((result.precision, result.sensitivity, result.f1), rates[:3])
    assert_close(result.matrix, metrics.confusion_matrix(TRUTH, CALLS, sample_weight=weights))
    assert_close(result.accuracy, metrics.accuracy_score(TRUTH, CALLS, sample_weight=weights))
    assert_close(
        jmva.log_loss(TRUTH, P, weights=weights), metrics.log_loss(TRUTH, P, sample_weight=weights)
    )


def test_a_positive_class_and_an_undefined_rate():
    result = jmva.confusion(list("BBBM"), list("BBBB"), positive="M")
    assert (result.recall, result.specificity, result.f1, result.null_accuracy) == (0, 1, 0, 0.75)
    assert np.isnan(result.precision)
    assert "M  undefined   0.00%      100.00%  0.00%" in str(result)
    with pytest.raises(jmva.FitError, match=r"positive names 'm'.*'B', 'M'"):
        jmva.confusion(list("BM"), list("BM"), positive="m")


def test_classes_are_those_of_either_side_in_a_categoricals_order():
    assert jmva.confusion(list("ac"), list("ab")).classes.tolist() == list("abc")
    ordered = jmva.confusion(pd.Categorical(list("aab"), list("ba")), list("abb"))
    assert ordered.matrix.tolist() == [[1, 0], [1, 1]]
    with pytest.raises(jmva.FitError, match="only text, or only numbers"):
        jmva.confusion(list("ab"), [0, 1])
    with pytest.raises(jmva.FitError, match="y has 2 rows but predicted has 3"):
        jmva.confusion([0, 1], [0, 1, 1])


def test_under_transformations(x64):
    batch = jax.vmap(lambda calls: jmva.confusion(TRUTH, calls, n_classes=3))(
        np.stack([CALLS, CALLS - 1])
    )
    assert_close(batch.f1[0], jmva.confusion(TRUTH, CALLS).f1)
    assert np.isnan(batch.accuracy[1])
    assert_close(jax.jit(jmva.log_loss)(TRUTH, P), jmva.log_loss(TRUTH, P))
    assert_gradient(lambda w: jmva.confusion(TRUTH, CALLS, weights=w, positive=1).f1, W + 1)
    assert_gradient(lambda A: jmva.log_loss(TRUTH, A / A.sum(axis=1, keepdims=True)), P + 1)


def test_log_loss_is_not_clipped():
    assert jmva.log_loss([0, 1], [[1, 0], [1, 0]]) == np.inf
    assert jmva.log_loss([0, 1], [[1, 0], [1, 0]], weights=[2, 0]) == 0


def test_log_loss_reads_a_labelled_frame_and_a_vector():
    want = -np.log([0.9, 0.8]).mean()
    assert_close(jmva.log_loss(["y", "n"], pd.DataFrame({"y": [0.9, 0.2], "n": [0.1, 0.8]})), want)
    assert_close(jmva.log_loss(["y", "n"], [0.9, 0.2]), want)


@pytest.mark.parametrize(
    ("y", "probabilities", "classes", "message"),
    [
        ([0, 1], P[:2], None, "3 columns.*classes=fit.classes"),
        ([0, 5], P[:2], [0, 1, 2], "y names 5"),
        ([0, 1], [[0.5, 0.5], [2.0, 1.0]], None, "Row 1 .*sum to 1"),
        ([0, 1], [[0.5, np.nan], [0.5, 0.5]], None, "Row 0"),
    ],
)
def test_log_loss_refuses(y, probabilities, classes, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.log_loss(y, probabilities, classes=classes)


def test_traced_labels_mean_what_concrete_ones_do():
    loss = jax.jit(lambda y: jmva.log_loss(y, P, classes=[2, 0, 1]))(TRUTH)
    assert_close(loss, jmva.log_loss(TRUTH, P, classes=[2, 0, 1]), rtol=1e-6)
    named = jax.jit(lambda calls: jmva.confusion(np.array(list("abc"))[TRUTH], calls))(CALLS)
    assert_close(named.matrix, jmva.confusion(TRUTH, CALLS).matrix)
