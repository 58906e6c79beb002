import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from support import assert_close

import jmva

X, Y = jmva.datasets.iris(as_frame=True)
SEPALS = X.iloc[:100, :2]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_chi2_qq():
    ax, distances = jmva.plot.chi2_qq(X[:50]), jmva.normal(X[:50]).squared_mahalanobis(X[:50])
    want = np.c_[stats.chi2.ppf((np.arange(50) + 0.5) / 50, 4), np.sort(distances)]
    assert_close(np.asarray(ax.collections[0].get_offsets()), want)
    assert ax.texts[0].get_text() == str(distances.argmax())


def test_ellipses_hold_their_share_of_the_marginal():
    fit = jmva.qda(X, Y)
    ax = jmva.plot.ellipses(fit, X, Y, levels=0.8, columns=["Petal.Width", 0])
    pair = fit.populations["virginica"].marginal([3, 0])
    assert_close(pair.squared_mahalanobis(ax.lines[-1].get_xydata()), stats.chi2.ppf(0.8, 2))
    assert ax.get_xlabel() == "Petal.Width"


def test_a_boxplot_holds_half_the_rows_and_is_not_masked_by_outliers():
    Z = np.random.default_rng(0).normal(size=(100, 2)) @ [[1, 0.9], [0, 0.3]]
    Z[:12] = Z[:12] / 10 + [3, -3]
    ax = jmva.plot.bivariate_boxplot(Z)
    assert abs(ax.lines[0].get_path().contains_points(Z).sum() - 50) <= 1
    assert set(range(12)) <= {int(text.get_text()) for text in ax.texts}
    assert len(ax.texts) < 15


def test_discriminants_show_new_rows_and_the_threshold():
    fit = jmva.lda(X, Y)
    ax = jmva.plot.discriminants(fit, X, Y, new=X[60:62])
    assert_close(np.asarray(ax.collections[-1].get_offsets()), fit.transform(X[60:62]))
    two = jmva.lda(SEPALS, Y[:100], priors=[0.02, 0.98])
    threshold = jmva.plot.discriminants(two, SEPALS, Y[:100]).lines[0].get_xdata()[0]
    assert ((two.transform(SEPALS)["LD1"] > threshold) == two.predict_index(SEPALS)).all()


def test_regions_are_those_of_predict():
    fit = jmva.lda(SEPALS, Y[:100])
    ax = jmva.plot.regions(fit, SEPALS[SEPALS.columns[::-1]], Y[:100])
    setosa = ax.collections[0].get_paths()[0].contains_points(SEPALS)
    assert (setosa == (fit.predict(SEPALS) == "setosa")).all()
    assert jmva.plot.regions(fit).get_ylabel() == "Sepal.Width"


def test_roc():
    curve = jmva.roc(Y[50:], X.iloc[50:, 0])
    ax = jmva.plot.roc({"length": curve})
    assert_close(ax.lines[0].get_xydata(), np.c_[curve.fpr, curve.tpr])
    assert ax.get_legend().texts[0].get_text() == "length: AUC 0.790 (0.702 to 0.877)"


def test_what_a_picture_cannot_show():
    with pytest.raises(jmva.FitError, match="two axes, not 4"):
        jmva.plot.bivariate_boxplot(X)
    with pytest.raises(jmva.FitError, match="two columns, not 4"):
        jmva.plot.regions(jmva.lda(X, Y), X, Y)
    with pytest.raises(jmva.FitError, match="shows Normals"):
        jmva.plot.ellipses(X)
