"""One of the two processes that test_processes.py starts."""

import os
import sys

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.testing import assert_allclose

import jmva

ME = int(os.environ["PROCESS"])
X, y = jmva.datasets.iris(as_frame=True)
OWN = slice(37) if ME == 0 else slice(37, None)


def go_on():
    rows = jmva.shard(X[OWN])
    jmva.moments(rows)
    print("fitted", flush=True)
    while True:
        jmva.moments(rows)


def agree():
    w = np.arange(150) % 3 / 2
    whole = jmva.lda(X, y, weights=w)

    # Columns in another order, and classes that only one process has.
    rows, labels = jmva.shard(X[OWN].iloc[:, :: 1 - 2 * ME], y[OWN], weights=w[OWN])
    fit = jmva.lda(rows, labels)
    assert fit.columns == whole.columns
    assert_allclose(fit.predict_proba(rows), whole.predict_proba(X[OWN]), atol=1e-10)
    assert_allclose(fit.predict_proba(X[: 5 + ME]), whole.predict_proba(X[: 5 + ME]), atol=1e-10)
    held_out = whole.leave_one_out(X, y, weights=w)[OWN]
    assert_allclose(fit.leave_one_out(rows, labels), held_out, atol=1e-10)

    nothing_here = jmva.shard(X[: 150 * ME], y[: 150 * ME])
    assert_allclose(jmva.moments(*nothing_here).count, [50, 50, 50])

    # Whichever process is at fault, both raise.
    with pytest.raises(jmva.FitError, match=r"In process 1: X has a missing .* row 0"):
        jmva.shard(X * (np.nan if ME else 1))
    with pytest.raises(jmva.FitError, match="In process 1: X has 3 columns, but in process 0 4"):
        jmva.shard(X.to_numpy()[:, ME:])
    with pytest.raises(jmva.FitError, match="y is given in some processes"):
        jmva.shard(X, y if ME else None)

    # Arrays that the caller has sharded, in which each process lacks a species.
    mesh = Mesh(jax.devices(), ("rows",))
    arrays = X.to_numpy(np.float32), np.repeat([3, 5, 8], 50), w.astype(np.float32)
    arrays = [np.repeat(array, 2, axis=0) for array in arrays]
    sharding = NamedSharding(mesh, PartitionSpec("rows"))
    A, b, c = (jax.make_array_from_callback(x.shape, sharding, x.__getitem__) for x in arrays)
    fit = jmva.lda(A, b, weights=c / 2)
    assert fit.classes.tolist() == [3, 5, 8]
    assert_allclose(fit.covariance, whole.covariance, rtol=1e-4)

    draws = [jmva.simulate(jax.random.normal, runs=10, mesh=m).values for m in (mesh, None)]
    assert_allclose(*draws, rtol=1e-14)
    print("all agreed")


if __name__ == "__main__":
    jax.distributed.initialize(
        coordinator_address=os.environ["COORDINATOR"],
        coordinator_bind_address=os.environ["COORDINATOR"],
        num_processes=2,
        process_id=ME,
        cluster_detection_method="deactivate",
        heartbeat_timeout_seconds=10,
    )
    {"agree": agree, "go_on": go_on}[sys.argv[1]]()
