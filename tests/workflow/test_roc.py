import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from support import assert_close, assert_gradient

import jmva

RANDOM = np.random.default_rng(0)
Y, W = np.arange(40) % 2, RANDOM.integers(0, 4, 40)
SCORE = (RANDOM.normal(size=40) + Y).round(1)


def parts(curve):
    return curve.fpr, curve.tpr, curve.thresholds, curve.auc, curve.auc_variance


@given(st.lists(st.integers(-3, 3), min_size=4, max_size=30))
def test_the_curve_is_scikit_learns_and_the_variance_is_delongs(scores):
    score, y = np.array(scores), np.arange(len(scores)) % 2
    wins = np.sign(score[y == 1][:, None] - score[y == 0][None, :]) / 2 + 0.5
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    want = *metrics.roc_curve(y, score, drop_intermediate=False), wins.mean(), variance
    assert_close(parts(jmva.roc(y, score)), want)


def test_weights_equal_repeated_rows():
    assert_close(
        parts(jmva.roc(Y, SCORE, weights=W)), parts(jmva.roc(Y.repeat(W), SCORE.repeat(W)))
    )


def test_one_class_against_the_rest():
    labels = pd.Series(np.array(["u", "v", "w"])[np.arange(40) % 3], dtype="category")
    curve = jmva.roc(labels, pd.Series(SCORE, dtype="Float64"), positive="v")
    assert_close(curve.auc, metrics.roc_auc_score(labels == "v", SCORE))
    assert "13 rows of class v, against 27 others" in str(curve)


def test_intervals_stay_within_0_and_1_or_are_undefined():
    assert jmva.roc([0, 0, 1, 0, 1, 1], range(6)).auc_interval()[1] == 1
    assert np.isnan(jmva.roc([0, 0, 1], [1, 2, np.inf]).auc_interval()).all()


def test_a_batch_has_padded_curves_and_failures_of_its_own():
    scores = np.stack([SCORE, np.where(Y, np.nan, SCORE)])
    curves = jax.jit(jax.vmap(lambda y, s: jmva.roc(y, s, weights=W)))(np.stack([Y, Y]), scores)
    want = jmva.roc(Y, SCORE, weights=W)
    padded = tuple(np.pad(x, (0, 41 - len(x)), "edge") for x in parts(want)[:3])
    assert_close(tuple(x[0] for x in parts(curves)), padded + parts(want)[3:], 1e-5)
    assert np.isnan(curves.auc[1])
    with pytest.raises(jmva.FitError, match=r"1 of 2 fits.*missing"):
        curves.check()


def test_the_gradient_in_the_weights_at_a_large_offset(x64):
    assert_gradient(lambda w: jmva.roc(Y, SCORE + 1e8, weights=w).auc_interval()[0], W + 0.5)


@pytest.mark.parametrize(
    ("y", "score", "options", "message"),
    [
        (Y, SCORE[:30], {}, "score has 30 rows but y has 40"),
        (Y, np.c_[SCORE, SCORE], {}, "column of the positive class"),
        (Y, np.where(Y, np.nan, 0), {}, "missing .* row 1"),
        (Y * 0, SCORE, {}, "only one class"),
        (Y, SCORE, {"weights": Y}, "only one class"),
        (Y, SCORE, {"weights": W / W.sum()}, "weights are counts"),
        (Y, SCORE, {"positive": "M"}, "not a class"),
        (W, SCORE, {}, "which class is positive"),
    ],
)
def test_bad_input(y, score, options, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.roc(y, score, **options)
