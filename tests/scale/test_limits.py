"""What is refused, and what an accelerator would be given."""

from functools import partial

import jax
import numpy as np
import pytest
from scipy.spatial import KDTree
from support import assert_close, blobs

import jmva

MILLION = 1_000_000
WIDE, TALL = np.broadcast_to(0.0, (6, MILLION)), np.broadcast_to(0.0, (MILLION, 3))
SQUARE = np.broadcast_to(0.0, (MILLION, MILLION))
Y = np.arange(6) % 2

COVARIANCES = {
    "moments": partial(jmva.moments, WIDE),
    "batches": partial(jmva.moments, [WIDE]),
    "normal": partial(jmva.normal, WIDE),
    "lda": partial(jmva.lda, WIDE, Y),
    "qda": partial(jmva.qda, WIDE, Y),
    "hotelling": partial(jmva.hotelling, WIDE, mu=0),
    "manova": partial(jmva.manova, WIDE, Y),
    "box_m": partial(jmva.box_m, WIDE, Y),
    "mardia": partial(jmva.mardia, WIDE),
    "mahalanobis": partial(jmva.knn, WIDE, Y, metric="mahalanobis"),
}
MAPS = {
    "distances": partial(jmva.distances, TALL),
    "classical": partial(jmva.classical_mds, SQUARE),
    "metric": partial(jmva.metric_mds, SQUARE),
    "condensed": partial(jmva.ordinal_mds, np.broadcast_to(0.0, MILLION * (MILLION - 1) // 2)),
}


@pytest.mark.parametrize("name", COVARIANCES)
def test_the_covariance_of_a_million_columns_is_refused(name, compilations):
    with pytest.raises(jmva.FitError, match=r"1,000,000 columns would need about [\d,]+ GB.*pca"):
        COVARIANCES[name]()
    assert not compilations


@pytest.mark.parametrize("name", MAPS)
def test_all_the_pairs_of_a_million_objects_are_refused(name, compilations):
    with pytest.raises(jmva.FitError, match=r"1,000,000 .* about [\d,]+ GB.*landmark_mds"):
        MAPS[name]()
    assert not compilations


def test_results_that_cannot_fit_are_refused(iris):
    rows = np.broadcast_to(iris[0][0], (MILLION**2, 4))
    with pytest.raises(jmva.FitError, match=r"results for 1,000,000,000,000 rows .* 32,000 GB"):
        jmva.pca(iris[0]).transform(rows)


X, LABELS = blobs(300, 4, 2)
SOLVERS = {
    "ordinal_mds": lambda X: jmva.ordinal_mds(jmva.distances(X)),
    "landmark_mds": jmva.landmark_mds,
    "pca": partial(jmva.pca, n_components=1, solver="lagrangian"),
    "logistic": partial(jmva.logistic, y=LABELS),
    "mlp": partial(jmva.mlp, y=LABELS),
    "knn": lambda X: jmva.knn(X, LABELS).predict_proba(X),
    "progress": lambda X: jmva.core.progress.tick(X[0].astype(np.uint32)),
}


@pytest.mark.devices
@pytest.mark.parametrize("name", SOLVERS)
def test_no_solver_calls_the_host_from_a_gpu(name):
    """Only the program's text is made, which needs no GPU."""
    traced = jax.jit(SOLVERS[name]).trace(X.astype(np.float32))
    assert "callback" not in traced.lower(lowering_platforms=("cuda",)).as_text()
    if name in ("ordinal_mds", "progress"):
        assert "callback" in traced.lower(lowering_platforms=("cpu",)).as_text()


@pytest.mark.devices
def test_neighbours_among_several_tiles_of_points():
    X, y = blobs(140_011, 3, 2)
    w, queries = np.arange(len(X)) % 7 > 0, np.r_[X[:20], X[-20:], X[46_660:46_680]] + 1e-3
    distances, index = jmva.knn(X, y, weights=w).neighbors(queries)
    want, place = KDTree(X[w]).query(queries, 5)
    assert_close(distances, want)
    assert (index == np.flatnonzero(w)[place]).all()


def test_shard_on_one_device(iris):
    X, y = iris
    w = np.arange(150) % 3
    rows, labels = jmva.shard(X + 1e8, y, weights=w)
    assert_close(jmva.moments(rows, labels).covariance[0], np.cov(X[:50].T, fweights=w[:50]), 1e-6)
    with pytest.raises(jmva.FitError, match="y and weights must be too"):
        jmva.lda(rows, y)
    with pytest.raises(jmva.FitError, match="cannot meet JAX arrays or tracers"):
        jax.grad(lambda s: jmva.lda(rows, labels, shrinkage=s).coef.sum())(0.5)
    with pytest.raises(TypeError, match="needs all the rows in one place"):
        jmva.bootstrap(jmva.pca, rows)
    with pytest.raises(TypeError, match="needs all the rows in one place"):
        jmva.distances(rows)
    with pytest.raises(jmva.FitError, match="needs all the rows in one place"):
        jmva.pipeline(jmva.standardize, jmva.pca)(rows)


def test_a_mesh_must_be_one_and_needs_a_function_that_compiles():
    with pytest.raises(jmva.FitError, match=r"mesh must come from jax\.make_mesh"):
        jmva.simulate(jax.random.normal, runs=2, mesh=jax.devices())
    with pytest.warns(jmva.FitWarning, match="the mesh is not used"):
        jmva.simulate(lambda key: 1.0, runs=2, mesh=jax.make_mesh((1,), ("runs",)))
