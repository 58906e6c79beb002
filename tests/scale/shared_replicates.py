"""Replicates on a mesh, and arrays on a chosen device. test_processes.py runs this on four."""

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from support import assert_close, blobs

import jmva

X, Y = blobs(48, 3, 2)
KINDS = pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit], ids=str)


def variance(X):
    return jmva.pca(X).explained_variance[0]


def gap(X, y):
    return (X[:, 0] * (y == 1)).sum()


def covariance(key):
    return jmva.moments(jax.random.normal(key, (9, 2))).covariance


@KINDS
def test_a_mesh_does_not_change_the_replicates(kind, compilations):
    def study(**options):
        return (
            jmva.bootstrap(variance, X, n_resamples=50, method="bca", **options).interval(),
            jmva.permutation_test(gap, X, Y, n_resamples=49, **options).replicates,
            jmva.simulate(covariance, runs=30, batch_size=3, **options).values,
        )

    mesh = jax.make_mesh((2, 2), ("a", "b"), (kind, kind))
    assert_close(study(mesh=mesh), study())
    compilations.clear()
    study(mesh=mesh, key=1)
    assert not compilations


def test_no_run_is_made_on_two_devices():
    made = []

    def experiment(key):
        jax.debug.callback(lambda x: made.append(float(x)), value := jax.random.uniform(key))
        return value

    mesh = jax.make_mesh((4,), ("runs",))
    study = jmva.simulate(experiment, runs=40, mesh=mesh)
    jax.effects_barrier()
    assert_close(sorted(made), np.sort(study.values), rtol=1e-6)


@KINDS
def test_sharded_rows_bring_their_mesh(kind, x64):
    sharding = NamedSharding(jax.make_mesh((4,), ("rows",), (kind,)), PartitionSpec("rows"))
    got = jmva.bootstrap(variance, jax.device_put(X, sharding), n_resamples=50)
    assert_close(got.replicates, jmva.bootstrap(variance, X, n_resamples=50).replicates)
    assert got.replicates.sharding.num_devices == 4


def test_a_mesh_in_force_does_not_touch_host_data():
    with jax.set_mesh(jax.make_mesh((4,), ("rows",))):
        inside = variance(X + 1e8)
    assert_close(inside, variance(X), rtol=1e-7)


def test_arrays_stay_on_their_device():
    device = jax.devices()[2]
    rows = jax.device_put(X, device)
    D = jmva.distances(rows)
    results = (
        jmva.pca(rows).transform(rows),
        jmva.lda(jmva.moments([(rows[:24], Y[:24]), (rows[24:], Y[24:])])).predict_proba(rows),
        jmva.knn(rows, Y).predict_index(rows),
        jmva.classical_mds(D).transform(D),
        jmva.bootstrap(variance, rows, n_resamples=5).replicates,
    )
    assert [result.devices() for result in results] == [{device}] * len(results)


@KINDS
def test_validation_refuses_sharded_rows(kind):
    mesh = jax.make_mesh((4,), ("rows",), (kind,))
    with pytest.raises(jmva.FitError, match="must be in one place"):
        jmva.cross_validate(jmva.lda, jax.device_put(X, NamedSharding(mesh, jax.P("rows"))), Y)
