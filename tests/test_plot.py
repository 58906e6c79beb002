import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text
from support import assert_close

import jmva

X, Y = jmva.datasets.breast_cancer(as_frame=True)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def pca():
    return jmva.pca(X, n_components=3, scale=True)


def test_scree(pca):
    _, given = plt.subplots()
    ax = jmva.plot.scree(pca, ax=given)
    assert ax is given
    assert_close([bar.get_height() for bar in ax.patches], pca.explained_variance_ratio)
    assert_close(ax.lines[0].get_ydata()[-1], 0.726363709089)


def test_scores(pca):
    ax = jmva.plot.scores(pca, X, Y, components=(2, 0))
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_aspect()) == ("PC3 (9.4%)", "PC1 (44.3%)", 1)
    assert [text.get_text() for text in ax.get_legend().texts] == ["B", "M"]
    assert_close(
        np.asarray(ax.collections[1].get_offsets()),
        pca.transform(X[Y == "M"])[["PC3", "PC1"]].to_numpy(),
    )


def test_scores_of_a_pipeline_that_ends_in_lda(iris):
    fit = jmva.pipeline(jmva.standardize, jmva.lda)(*iris)
    assert jmva.plot.scores(fit, iris[0]).get_xlabel() == "LD1 (99.1%)"


def test_a_biplot_has_the_loadings_and_labels_that_do_not_overlap(pca):
    ax = jmva.plot.biplot(pca, X, Y)
    ax.figure.canvas.draw()
    assert {text.get_text() for text in ax.texts} == set(X.columns)
    stretch = [text.xy / pca.loadings[X.columns.get_loc(text.get_text()), :2] for text in ax.texts]
    assert_close(np.array(stretch), stretch[0][0])
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_a_legend_of_many_classes_is_below_the_axes_and_inside_the_figure(pca):
    ax = jmva.plot.scores(pca, X, [f"a class with a long name {i % 10}" for i in range(len(X))])
    ax.figure.canvas.draw()
    box, page = ax.get_legend().get_window_extent(), ax.figure.bbox
    assert box.y1 < ax.xaxis.label.get_window_extent().y0
    assert page.contains(*box.min)
    assert page.contains(*box.max)


def test_correlation_is_white_at_zero():
    ax = jmva.plot.correlation(X)
    image = ax.images[0]
    assert_close(np.asarray(image.get_array()), X.corr().to_numpy())
    assert_close(image.to_rgba(0.0), (1, 1, 1, 1))
    assert [label.get_text() for label in ax.get_yticklabels()] == list(X.columns)


def test_confusion_has_the_truth_in_rows_and_names_as_plain_text():
    ax = jmva.plot.confusion(jmva.confusion(["$a_$", "$a_$", "b"], ["$a_$", "b", "b"]))
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.texts] == ["1", "1", "0", "1"]
    assert ax.get_ylabel() == "True class"
    averaged = jmva.plot.confusion(jmva.cross_validate(jmva.majority, X, Y, repeats=2))
    assert [text.get_text() for text in averaged.texts] == ["357", "0", "212", "0"]


def test_results_that_a_picture_cannot_show(pca):
    with pytest.raises(jmva.FitError, match="shows a pca"):
        jmva.plot.scree(jmva.standardize(X))
    with pytest.raises(jmva.FitError, match="two of the fit's 3 axes"):
        jmva.plot.scores(pca, X, components=(0, 3))
