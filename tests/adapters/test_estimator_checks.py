"""Every estimator passes scikit-learn's `check_estimator`, but for the checks that are excused."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import jmva.sklearn

pytestmark = pytest.mark.estimators

ESTIMATORS = [getattr(jmva.sklearn, name)() for name in jmva.sklearn.__all__]
UNCOUNTED = {"check_transformer_n_iter": "jmva keeps no count of steps, so there is no n_iter_."}
TWO_COLUMNS = {
    f"check_{name}": "Its data has two columns, whose one correlation determines no factor."
    for name in (
        "estimators_fit_returns_self",
        "estimators_overwrite_params",
        "fit_check_is_fitted",
        "fit_idempotent",
        "n_features_in",
        "readonly_memmap_input",
    )
}
EXCUSED = {"MDS": UNCOUNTED, "FactorAnalysis": TWO_COLUMNS}


@pytest.mark.filterwarnings("ignore::jmva.FitWarning")  # the checks' data is often degenerate
@parametrize_with_checks(
    ESTIMATORS,
    expected_failed_checks=lambda estimator: EXCUSED.get(type(estimator).__name__, {}),
    xfail_strict=True,
)
def test_check(estimator, check):
    check(estimator)
