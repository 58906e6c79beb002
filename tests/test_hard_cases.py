"""Inputs on which other libraries, or a direct implementation in JAX, go wrong."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import subjaxprs
from numpy.random import default_rng as R
from support import assert_close, two

import jmva

close = partial(assert_close, rtol=1e-4, atol=0)
either_array = pytest.mark.parametrize("held", [np.asarray, jnp.asarray])
CLASSIFIERS = [jmva.lda, jmva.qda, jmva.logistic, jmva.knn, jmva.mlp, jmva.majority]


@either_array
def test_p1_float32_far_from_the_origin(held):
    X = (R(1).normal(size=(500, 3)) * [3, 2, 1] + 1e4).astype("f4")
    close(jmva.pca(held(X)).explained_variance, [9.09791, 3.91370, 1.04887])


def test_p1_float64_is_not_rounded():
    X = R(2).normal(size=(500, 3)) * [3, 2, 1] + 1e9
    close(jmva.pca(X).explained_variance, [9.97216, 4.09659, 0.93248])


def test_p2_neighbours_far_from_the_origin():
    X, y = R(8).normal(size=(60, 20)) + 1e8, np.arange(60) % 3
    fit = jmva.knn(X, y, n_neighbors=1)
    distances, indices = fit.neighbors(X)
    assert (fit.predict(X) == y).all()
    assert indices[:, 0].tolist() == list(range(60))
    assert abs(distances).max() <= 1e-6


@either_array
def test_p3_round_trip(held):
    X = held((R(39).normal(size=(512, 64)) * np.linspace(1, 3, 64)).astype("f4"))
    fit = jmva.pca(X)
    close(fit.explained_variance[:2], [11.0838, 10.5934])
    assert abs(fit.inverse_transform(fit.transform(X)) - X).max() < 1e-4


def precisions(jaxpr):
    own = [e.params["precision"] for e in jaxpr.eqns if e.primitive.name == "dot_general"]
    return own + [precision for inner in subjaxprs(jaxpr) for precision in precisions(inner)]


@pytest.mark.parametrize("transform", [lambda f: f, jax.grad])
def test_p3_products_ask_for_the_highest_precision(transform):
    def analysis(X):
        total = 0
        for k in (None, 2):
            fit = jmva.pca(X, n_components=k, solver="lagrangian")
            total += fit.inverse_transform(fit.transform(X)).sum()
        return total + sum(f(X, np.arange(512) % 2).predict_proba(X)[0, 0] for f in CLASSIFIERS)

    found = precisions(jax.make_jaxpr(transform(analysis))(jnp.ones((512, 64))).jaxpr)
    assert set(found) == {(jax.lax.Precision.HIGHEST,) * 2}


def test_p4_transformations_and_a_cached_float32_copy():
    X = R(40).normal(size=(20, 3)) * [3, 2, 1]
    Y = X + 1e8

    def f(data):
        return jmva.pca(data, n_components=1).explained_variance[0]

    close(jax.jit(f)(X), 11.375)
    close(jax.vmap(jax.jit(f))(np.stack([X, X])), 11.375)
    for gradient in (jax.grad(f), jax.grad(jax.jit(f))):
        assert_close(gradient(X)[0], [-0.364235, -0.020646, 0.018889], rtol=0, atol=1e-5)
    g = jax.jit(lambda a: a * Y)
    g(1.0)
    close(f(Y), 11.375)
    close(jax.jit(lambda a: a * f(Y))(1.0), 11.375)
    assert not jax.config.jax_enable_x64


def test_s1_qda_of_small_units():
    X, y = two(10)
    close(jmva.qda(X * 1e-3, y).predict_proba(X[:2] * 1e-3)[:, 1], [0.054004, 0.224585])


def test_s2_logistic_of_mixed_units():
    X, y = two(16)
    X = X * [1e-5, 1, 1e5]
    fit = jmva.logistic(X, y)
    close(fit.intercept, [-1.23849])
    close(fit.coef[0], [75280.3, 0.605040, 9.24387e-6])
    close(jmva.log_loss(y, fit.predict_proba(X)), 0.503093)


@either_array
def test_r1_whitening_does_not_scale_up_rounding(held):
    A = R(3).normal(size=(200, 2))
    fit = jmva.pca(held(np.c_[A, A.sum(1)]), n_components=3, whiten=True)
    close(fit.explained_variance, [3.00025, 1.03886, 0])
    assert fit.transform([[0, 0, 1e-3]])[0, 2] == 0


def test_r2_a_column_that_is_the_class():
    X, y = two(13)
    X[:, 2] = y
    with pytest.raises(jmva.FitError, match=r"Column 2 is constant within.*shrinkage"):
        jmva.lda(X, y)
    assert (jmva.lda(X, y, shrinkage=0.1).predict(X) == y).all()


@either_array
def test_c1_separation(held):
    X = held(np.array([[1.0], [2], [3], [6], [7], [8]]))
    with pytest.warns(jmva.FitWarning, match="separation.*penalty"):
        fit = jmva.logistic(X, [0, 0, 0, 1, 1, 1])
    assert np.isfinite(fit.coef).all()
    assert fit.predict(X).tolist() == [0, 0, 0, 1, 1, 1]


def test_c2_divergence():
    with pytest.raises(jmva.FitError, match=r"diverged.*learning rate"):
        jmva.mlp(*two(18), hidden=(8,), learning_rate=1e4)


@pytest.mark.parametrize("fit", CLASSIFIERS)
def test_l1_large_integer_labels(fit):
    X, y = two(20)
    result = fit(X, np.array([7, 7 + 2**32])[y])
    assert result.classes.tolist() == [7, 4294967303]
    assert result.predict(X).tolist() == [[7, 4294967303][k] for k in fit(X, y).predict(X)]


@pytest.mark.parametrize(("labels", "nearer"), [("baab", "b"), ("abba", "a")])
def test_l2_the_nearer_neighbour_settles_a_tie(labels, nearer):
    fit = jmva.knn(np.array([[-1.0], [2], [9], [-9]]), list(labels), n_neighbors=2)
    assert fit.predict_proba([[0]]).tolist() == [[0.5, 0.5]]
    assert fit.predict([[0]]).tolist() == [nearer]
    assert fit.predict([[0]], costs=[[0, 1], [1, 0]]).tolist() == [nearer]


def test_l3_log_loss_follows_the_given_order():
    P = [[0.9, 0.1], [0.2, 0.8], [0.7, 0.3]]
    close(jmva.log_loss(["yes", "no", "yes"], P, classes=["yes", "no"]), 0.228393)


def test_l4_a_class_that_a_fold_never_sees():
    X, y = two(19)
    y = np.array(["b", "c"])[y]
    y[0] = "a"
    with pytest.warns(jmva.FitWarning, match="class 'a'"):
        P = jmva.cross_validate(jmva.lda, X, y, folds=5).probabilities[0]
    assert P.shape == (60, 3)
    assert_close(P.sum(axis=1), 1)
    assert P[0, 0] == 0


def test_l5_priors_leave_the_pooled_covariance_alone():
    X, y = np.array([[0.0], [2], [3], [5], [7], [9]]), [0, 0, 1, 1, 1, 1]
    lda = partial(jmva.lda, priors=[0.5, 0.5])
    summary = jmva.Moments.from_summary([[1], [6]], [[[2]], [[20 / 3]]], [2, 4])
    fits = [lda(X, y), lda(jnp.asarray(X), y), lda(jmva.moments(X, y)), lda(summary)]
    for fit in [*fits, jax.jit(lambda X: lda(X, y))(X)]:
        close(fit.predict_proba([[3]])[0, 1], 0.388281)


def test_r3_more_variables_than_rows():
    with pytest.raises(jmva.FitError, match=r"12 variables.* 11 rows.* 14 are needed"):
        jmva.hotelling(R(28).normal(size=(5, 12)), R(29).normal(size=(6, 12)))


def test_t1_a_p_value_far_in_the_tail():
    A, B = R(31).normal(size=(200, 3)), R(32).normal(size=(200, 3)) + 3
    test, narrow = jmva.hotelling(A, B), jax.jit(jmva.hotelling)(A, B)
    close((test.statistic, *test.df, test.p_value), (2368.355, 3, 396, 2.79985e-166))
    close((test.log_p_value, narrow.log_p_value), (-381.200, -381.200))
    assert narrow.log_p_value.dtype == np.float32


def test_t2_a_p_value_that_underflows():
    test = jmva.hotelling(R(33).normal(size=(2000, 3)), R(34).normal(size=(2000, 3)) + 2)
    close((test.statistic, *test.df, test.log_p_value), (11768.13, 3, 3996, -2737.621))
    assert "e-1189" in str(test)


@pytest.mark.parametrize("xp", [np, jnp])
def test_w1_held_out_rows_never_reach_a_step(xp):
    class Keep:
        def __init__(self, X, y, weights=None):
            means = [(y == k) @ X / xp.sum(y == k) for k in (0, 1)]
            self.columns = xp.argsort(-abs(means[0] - means[1]))[:20]

        def transform(self, X):
            return xp.asarray(X)[:, self.columns]

    X, y = R(41).normal(size=(100, 2000)), np.arange(100) % 2
    result = jmva.cross_validate(jmva.pipeline(Keep, jmva.lda), X, y, folds=np.arange(100) // 20)
    assert_close(result.accuracy.mean(), 0.5)


@pytest.mark.parametrize("solver", ["eigh", "lagrangian"])
@pytest.mark.parametrize("mode", [jax.grad, jax.jacfwd])
def test_g1_discarded_eigenvalues_tie(mode, solver):
    X = np.c_[R(37).normal(size=(20, 2)) * [3, 1], np.zeros((20, 2))]
    gradient = mode(lambda X: jmva.pca(X, n_components=1, solver=solver).components.sum() ** 2)
    for unit in (1, 1e4):
        want = [-0.008947, 0.041543, 0.039643, 0.039643]
        assert_close(gradient(X * unit)[0] * unit, want, rtol=0, atol=1e-5)


def test_m1_a_negative_eigenvalue_is_visible():
    fit = jmva.classical_mds(
        [[0, 1, 1, 1], [1, 0, 2, 2], [1, 2, 0, 2], [1, 2, 2, 0]], n_components=3
    )
    assert_close(fit.spectrum(), np.array([2, 2, 0, -0.25]))
    assert_close(fit.points[:, 2], 0, atol=0)
    assert "not Euclidean: 1 of the 4 eigenvalues is negative" in str(fit)
    assert "only 2 positive eigenvalues" in str(fit)


@pytest.mark.parametrize(
    "mds", [jmva.classical_mds, jmva.metric_mds, jmva.ordinal_mds, jmva.sammon]
)
def test_m2_similarities_and_negative_entries(mds):
    D = jmva.distances(R(24).normal(size=(6, 2)))
    with pytest.raises(jmva.FitError, match=r"non-zero diagonal.*looks like similarities"):
        mds(np.exp(-D))
    D[0, 1] = D[1, 0] = -1
    with pytest.raises(jmva.FitError, match=r"negative entry -1 at \(0, 1\)"):
        mds(D)


def test_m3_two_far_clusters_collapse():
    P = R(27).normal(size=(12, 5))
    P[6:] += 50
    with pytest.warns(jmva.FitWarning, match="may be degenerate"):
        fit = jmva.ordinal_mds(jmva.distances(P))
    assert fit.stress < 1e-4
    assert np.isfinite(fit.points).all()


def test_g2_stress_where_points_coincide():
    Z, D = jnp.array([[0, 0], [0, 0], [3, 4.0]]), np.array([[0, 0, 4], [0, 0, 4], [4, 4, 0.0]])
    value, gradient = jax.value_and_grad(partial(jmva.stress, D=D, kind="raw"))(Z)
    close((value, gradient), (2, np.array([[-1.2, -1.6], [-1.2, -1.6], [2.4, 3.2]])))
