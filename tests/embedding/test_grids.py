import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, logsumexp
from support import assert_close

import jmva

IRIS, SPECIES = jmva.datasets.iris()


@pytest.mark.parametrize(("topology", "touching"), [("rectangular", 8), ("hexagonal", 6)])
def test_a_som_is_a_fixed_point_and_measures_itself(topology, touching):
    fit = jmva.som(IRIS, grid=(4, 6), topology=topology, radius=0.7, epochs=200)
    apart, steps = cdist(IRIS, fit.prototypes), cdist(fit.nodes, fit.nodes)
    first, second = np.argsort(apart, axis=1).T[:2]
    h = np.exp(-(steps[first] ** 2) / (2 * 0.7**2))
    assert_close(fit.prototypes, h.T @ IRIS / h.sum(axis=0)[:, None])
    assert np.sum(steps[8] < 1.5) == 1 + touching
    errors = apart.min(axis=1).mean(), np.mean(steps[first, second] > 1.5)
    assert_close((fit.quantization_error, fit.topographic_error), errors)
    assert_close(fit.errors(IRIS), errors)
    assert_close((fit.nearest(IRIS), fit.transform(IRIS)), (first, fit.nodes[first]))
    assert_close(fit.counts, np.bincount(first, minlength=24))
    gaps = np.average(cdist(fit.prototypes, fit.prototypes), 1, weights=np.isclose(steps, 1))
    assert_close(fit.u_matrix, gaps.reshape(4, 6))


def test_a_som_of_many_rows_spreads_evenly_over_a_square():
    X = default_rng(0).uniform(size=(20_000, 2)) * [1.01, 1] + 1e9
    fit = jmva.som(X, grid=(5, 5))
    # 0.3826 is the mean distance from the centre of a unit square.
    assert fit.quantization_error < 1.03 * 0.3826 / 5
    assert fit.topographic_error < 0.01
    assert jmva.som(X, grid=(5, 5), weights=np.arange(20_000) < 30).counts.max() < 5


def test_a_narrow_som_leaves_few_nodes_idle_whatever_the_order_and_unit():
    fit = jmva.som(IRIS)
    assert np.sum(fit.counts == 0) < 10
    assert_close(jmva.som(10 * IRIS[::-1]).prototypes, 10 * fit.prototypes)
    assert np.isfinite(jmva.som(IRIS, radius=1e-200).prototypes).all()


def test_a_gtm_is_the_mixture_that_it_reports():
    fit = jmva.gtm(IRIS)
    new = np.r_[IRIS, IRIS[:1] + 1e3]
    scores = -cdist(new, fit.prototypes, "sqeuclidean") / (2 * fit.noise_variance)
    density = logsumexp(scores, axis=1) - np.log(100) - 2 * np.log(2 * np.pi * fit.noise_variance)
    assert_close((fit.log_density(new), fit.log_likelihood), (density, density[:-1].mean()))
    posterior = log_softmax(scores, axis=1)
    assert_close(fit.log_responsibilities(new), posterior, atol=1e-6)
    assert_close(fit.transform(new), np.exp(posterior) @ fit.nodes)
    assert_close(fit.modes(new), fit.nodes[posterior.argmax(axis=1)])
    assert_close(fit.inverse_transform(fit.nodes), fit.prototypes)
    J = (fit.inverse_transform(1e-6 * np.eye(2)) - fit.inverse_transform(-1e-6 * np.eye(2))) / 2e-6
    assert_close(fit.magnification([[0, 0]]), np.linalg.det(J @ J.T) ** 0.5, rtol=1e-6)


def test_em_climbs_to_a_stationary_point():
    fit = jmva.gtm(IRIS, alpha=0, width=0.5, tolerance=1e-9)
    gains = np.diff(fit.history)
    assert (gains[: fit.n_steps - 1] >= 1e-9).all()
    assert (gains >= 0).all()
    assert_close(fit.history[-1], fit.log_likelihood)
    shares = np.exp(fit.log_responsibilities(IRIS))
    misfit = np.sum(shares * cdist(IRIS, fit.prototypes, "sqeuclidean")) / IRIS.size
    assert_close(fit.noise_variance, misfit, rtol=1e-4)
    pull = shares.T @ IRIS - shares.sum(axis=0)[:, None] * fit.prototypes
    assert_close(fit.nodes.T @ pull / 150, 0, atol=1e-5)


def test_a_gtm_does_not_depend_on_a_common_unit_or_an_offset():
    want = jmva.gtm(IRIS).transform(IRIS)
    for X in (IRIS * 1e-100, IRIS + 1e7):
        assert_close(jmva.gtm(X).transform(X), want, atol=1e-5)


def test_a_gtm_through_every_row_warns():
    with pytest.warns(jmva.FitWarning, match="noise variance has fallen to nothing"):
        fit = jmva.gtm(np.repeat(IRIS[::50], 50, axis=0))
    assert np.isfinite(fit.log_likelihood)


@pytest.mark.parametrize("method", [jmva.som, jmva.gtm])
@pytest.mark.parametrize(
    ("X", "grid", "message"),
    [
        (IRIS, 10, "a pair of integers"),
        (IRIS, (0, 3), "Each side of grid must be an integer"),
        (IRIS, (1, 1), "at least 2 nodes"),
        (IRIS, (10**5, 10**5), "10,000,000,000 nodes.*GB.*smaller grid"),
        (IRIS * 0, (10, 10), "Every column is constant"),
    ],
)
def test_bad_input(method, X, grid, message):
    with pytest.raises(jmva.FitError, match=message):
        method(X, grid=grid)


def test_pictures():
    frame = pd.DataFrame(IRIS, columns=["$a", "b", "c", "d"])
    som, gtm = jmva.som(frame), jmva.gtm(frame)
    tiles, *marks = jmva.plot.u_matrix(som, frame, SPECIES).collections
    assert_close(tiles.get_array(), som.u_matrix.ravel())
    assert [len(mark.get_offsets()) for mark in marks] == [50] * 3
    planes = jmva.plot.component_planes(gtm, columns=["d", 0]).child_axes
    assert [plane.get_title() for plane in planes] == ["d", r"\$a"]
    assert_close(planes[0].collections[0].get_array(), gtm.prototypes[:, 3])
    ax = jmva.plot.gtm_map(gtm, frame, modes=True)
    assert_close(ax.collections[1].get_offsets(), gtm.transform(IRIS))
    assert len(ax.lines) == 150
    pca = jmva.pca(frame)
    ax = jmva.plot.loadings(pca, sort=True)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["c", r"\$a", "d", "b"]
    assert_close(ax.images[0].get_array(), pca.loadings[[2, 0, 3, 1]])
    with pytest.raises(jmva.FitError, match="shows a som"):
        jmva.plot.u_matrix(gtm)
    plt.close("all")
