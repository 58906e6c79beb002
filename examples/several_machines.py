"""PCA, LDA and logistic regression of rows that no one process has.

Run alone, it reads every part. To share them, start it once on each machine:

    COORDINATOR=127.0.0.1:8476 PROCESSES=2 PROCESS=0 python examples/several_machines.py &
    COORDINATOR=127.0.0.1:8476 PROCESSES=2 PROCESS=1 python examples/several_machines.py

COORDINATOR is an address of the machine that runs process 0.
"""

import os

import jax
import numpy as np

import jmva

if "COORDINATOR" in os.environ:
    jax.distributed.initialize(
        coordinator_address=os.environ["COORDINATOR"],
        coordinator_bind_address=os.environ["COORDINATOR"],
        num_processes=int(os.environ["PROCESSES"]),
        process_id=int(os.environ["PROCESS"]),
        cluster_detection_method="deactivate",
        heartbeat_timeout_seconds=10,  # after this much silence from one, the others stop too
    )

SIZES = [30_000, 5_001, 12_000]
GRADES = np.array(["low", "medium", "top"])


def read(part):
    """Stands for reading one file. Only the second has the top grade."""
    random = np.random.default_rng(part)
    grade = random.integers(3 if part == 1 else 2, size=SIZES[part])
    noise = random.normal(size=(SIZES[part], 4)) * [3, 2, 1, 1]
    return 1e6 + noise + grade[:, None] * [1, 0, 1, -1], GRADES[grade]


mine = [read(part) for part in range(jax.process_index(), len(SIZES), jax.process_count())]
rows, labels = (np.concatenate(column) for column in zip(*mine, strict=True))
print(f"Process {jax.process_index()} of {jax.process_count()} has read {len(rows):,} rows")

X, y = jmva.shard(rows, labels)
pca, lda, logistic = jmva.pca(X), jmva.lda(X, y), jmva.logistic(X, y)

with np.printoptions(precision=7):
    print("Classes:", *lda.classes, lda.counts)
    print("Variances:", pca.explained_variance)
    print("First discriminant:", lda.scalings[:, 0])
    print("Log odds of top against low:", logistic.coef[-1])
print(f"Accuracy on its own rows: {np.mean(logistic.predict(X) == labels):.1%}")
