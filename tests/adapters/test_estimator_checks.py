"""Every estimator passes scikit-learn's `check_estimator`, but for the checks that are excused."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import jmva.sklearn

pytestmark = pytest.mark.estimators

ESTIMATORS = [getattr(jmva.sklearn, name)() for name in jmva.sklearn.__all__]
UNCOUNTED = {"check_transformer_n_iter": "jmva keeps no count of steps, so there is no n_iter_."}
EXCUSED = {"MDS": UNCOUNTED}


@pytest.mark.filterwarnings("ignore::jmva.FitWarning")  # the checks' data is often degenerate
@parametrize_with_checks(
    ESTIMATORS,
    expected_failed_checks=lambda estimator: EXCUSED.get(type(estimator).__name__, {}),
    xfail_strict=True,
)
def test_check(estimator, check):
    check(estimator)
