import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text
from numpy.random import default_rng
from support import assert_close

import jmva

D, NAMES = jmva.datasets.eurodist(as_frame=True)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def overlaps(ax):
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    return sum(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_configuration():
    fit = jmva.metric_mds(D)
    ax = jmva.plot.configuration(fit, tree=True)
    links, marks = ax.collections
    assert_close(np.asarray(marks.get_offsets()), fit.points)
    assert_close(np.array(links.get_segments()), fit.points[jmva.minimum_spanning_tree(D).edges])
    assert sorted(text.get_text() for text in ax.texts) == list(NAMES)
    assert (ax.get_aspect(), overlaps(ax)) == (1, 0)


def test_in_a_crowd_some_names_are_left_out():
    X = default_rng(0).normal(size=(30, 2))
    X[0] = 60
    fit, names = jmva.classical_mds(jmva.distances(X)), [f"${i} object" for i in range(30)]
    ax = jmva.plot.configuration(fit, np.arange(30) % 2, labels=names)
    assert 3 < len(ax.texts) < 30
    assert (overlaps(ax), len(ax.get_legend().texts)) == (0, 2)


def test_shepard():
    fit = jmva.ordinal_mds(D)
    ax = jmva.plot.shepard(fit)
    (delta, d), curve = np.asarray(ax.collections[0].get_offsets()).T, ax.lines[0].get_ydata()
    assert (np.diff(curve) >= 0).all()
    assert_close(np.linalg.norm(d[np.lexsort((d, delta))] - curve) / np.linalg.norm(d), fit.stress)


def test_stress_by_dimension():
    ax = jmva.plot.stress_by_dimension(D, method=jmva.sammon, dimensions=np.arange(1, 3))
    line, plane = ax.lines[0].get_ydata()
    assert line > plane == jmva.sammon(D).stress
    assert len(jmva.plot.configuration(jmva.sammon(D, n_components=1)).texts) == 21


def test_the_wrong_result():
    with pytest.raises(jmva.FitError, match="shows a map"):
        jmva.plot.shepard(jmva.minimum_spanning_tree(D))


def test_classes_are_matched_by_name():
    fit, far = jmva.classical_mds(D), D["Athens"] > 3000
    ax = jmva.plot.configuration(fit, far[::-1], labels=np.False_)
    assert_close(np.asarray(ax.collections[1].get_offsets()), fit.points[far])
