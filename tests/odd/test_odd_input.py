"""On odd but plausible input, every public function gives the right answer or a clear error."""

import copy
import warnings

import jax
import numpy as np
import pytest
from odd.answers import ANSWERS
from odd.inputs import SHAPES, odd_data

import jmva
from jmva.workflow.figures import figures

SLOW_TO_COMPILE = {"tune", "ordinal_mds", "mlp", "minimize", "maximize", "bootstrap"}
# Figures that are documented to be NaN where they are undefined.
UNDEFINED = {
    "moments": ("correlation", "pooled_covariance"),
    "shard": ("correlation", "pooled_covariance"),
    "confusion": ("precision", "recall", "sensitivity", "specificity", "f1"),
    "cross_validate": ("precision", "recall", "sensitivity", "specificity", "f1"),
    "factor_analysis": ("p_value", "log_p_value"),
    "roc": ("auc_variance",),
    "manova": ("hotelling_lawley", "figures"),
}


def test_every_function_has_an_answer():
    functions = {name for name in jmva.__all__ if name.islower()}
    assert functions - set(ANSWERS) == {"datasets", "load"}  # one takes no input; `save` loads


def in_range(name, data):
    """Quadratic PCA needs fourth powers, and a search needs small changes in squares."""
    return abs(np.log10(data.units)).max() < {"quadratic_pca": 70, "minimize": 140}.get(name, 200)


def check(name, data):
    """Raises `FitError` or `FitWarning` where jmva does."""
    steps = ANSWERS[name](data)
    result = next(steps)
    for path, leaf in jax.tree.leaves_with_path(figures(result)):
        where = jax.tree_util.keystr(path)
        assert not np.isnan(leaf).any() or where[1:].startswith(UNDEFINED.get(name, ())), where
    assert "nan" not in str(result).split()
    for got, want in steps:
        got, want = np.asarray(got, float), np.asarray(want, float)
        assert np.isfinite(got).all()
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-6 * abs(want).max() + 1e-14)


@pytest.mark.odd_input
@pytest.mark.parametrize("name", ANSWERS)
def test_the_right_answer_or_a_clear_error(name):
    answered = 0
    for seed in range(300):
        data = odd_data(SHAPES[:2] if name in SLOW_TO_COMPILE else SHAPES, seed)
        before = copy.deepcopy(data.X)
        try:
            with warnings.catch_warnings(action="error"):
                check(name, data)
            answered += 1
        except Exception as error:
            clear = isinstance(error, jmva.FitError | jmva.FitWarning)
            if not clear or (data.regular and in_range(name, data)):
                error.add_note(repr(data))
                raise
        assert np.array_equal(data.X, before)
    assert answered >= 60
