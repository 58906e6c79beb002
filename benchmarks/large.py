"""Streams, files, maps of many rows and refusals, as the tables of docs/scale.md.

python benchmarks/large.py [streams | files | maps | refusals ...]

Each row is measured in a process of its own. Times include compilation, and not making the data.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from data import classes

import jmva

BATCH, P, K, OFFSET = 50_000, 100, 10, 1e6


class Batches:
    """Different batches of the same classes, and the time that it took to make them."""

    def __init__(self, count):
        self.count, self.seconds = count, 0.0
        self.X, self.y = classes(BATCH, P, K)

    def __iter__(self):
        random = np.random.default_rng(1)
        for _ in range(self.count):
            start = time.perf_counter()
            batch = self.X * random.uniform(0.9, 1.1, P)
            batch += OFFSET + random.normal(0, 0.1, P)
            self.seconds += time.perf_counter() - start
            yield batch, self.y


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def peak():
    size = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{size * (1 if sys.platform == 'darwin' else 1024) / 1e9:.2f} GB"


def both(*data):
    moments = jmva.moments(*data)
    return jmva.pca(moments), jmva.lda(moments)


def streamed():
    batches = Batches(400)
    seconds, (_, lda) = timed(lambda: both(batches))
    rows = f"{lda.counts.sum():,.0f} × {P}"
    return f"PCA and LDA, {rows}", f"{seconds - batches.seconds:.1f} s", peak(), ""


def agreement():
    fits = both(Batches(10))
    X, y = (np.concatenate(parts) for parts in zip(*Batches(10), strict=True))

    def figures(pca, lda):
        return pca.explained_variance, pca.components, lda.coef, lda.predict_proba(X[:BATCH])

    pairs = zip(figures(*fits), figures(jmva.pca(X), jmva.lda(X, y)), strict=True)
    gap = max(abs(a - b).max() / abs(b).max() for a, b in pairs)
    return f"the first {len(X):,} rows", "", "", f"{gap:.0e} from the fits in memory"


def beside_incremental():
    from sklearn.decomposition import IncrementalPCA

    ours, theirs, peer = Batches(80), Batches(80), IncrementalPCA(10)
    fast, fit = timed(lambda: jmva.pca(jmva.moments(X for X, _ in ours), n_components=10))
    slow, _ = timed(lambda: [peer.partial_fit(X, check_input=False) for X, _ in theirs])
    fast, slow = fast - ours.seconds, slow - theirs.seconds
    gap = abs(peer.explained_variance_ / fit.explained_variance - 1).max()
    note = f"`IncrementalPCA`: {slow:.1f} s, {slow / fast:.1f} times as long, and {gap:.0%} off"
    return f"PCA, {80 * BATCH:,} × {P}", f"{fast:.1f} s", "", note


def write(folder):
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", float, (40 * BATCH, P))
    batches = Batches(40)
    for i, (batch, _) in enumerate(batches):
        X[i * BATCH : (i + 1) * BATCH] = batch
    np.save(folder / "y.npy", np.tile(batches.y, 40))


def from_file(name, folder):
    X, y = (np.load(folder / f"{part}.npy", mmap_mode="r") for part in "Xy")
    calls = {
        "`moments`, `pca` and `lda`": lambda: both(X, y),
        "`predict`": lambda: jmva.lda(X[:1000], y[:1000]).predict(X),
    }
    return (
        f"{name}, from a file of {X.nbytes / 1e9:.1f} GB",
        f"{timed(calls[name])[0]:.1f} s",
        peak(),
        "",
    )


def mapped(kind):
    X = classes(100_000, 20, 5)[0]
    seconds, fit = timed(lambda: jmva.landmark_mds(X, kind=kind))
    return f"{kind}, {len(X):,} × 20", f"{seconds:.1f} s", peak(), f"stress about {fit.stress:.3f}"


def beside_exact(kind):
    X = classes(3000, 20, 5)[0]
    D, exact = jmva.distances(X), getattr(jmva, f"{kind}_mds")
    ours, best = (jmva.stress(fit.points, D) for fit in (jmva.landmark_mds(X, kind=kind), exact(D)))
    return f"{kind}, 3,000 × 20", "", "", f"stress {ours:.5f}, and of `{kind}_mds` {best:.5f}"


def refused(name):
    shapes = {"metric_mds": (10**6, 10**6), "distances": (10**6, 10), "moments": (10, 10**6)}
    data, start = np.broadcast_to(1.0, shapes[name]), time.perf_counter()
    try:
        getattr(jmva, name)(data)
    except jmva.FitError as error:
        size = " × ".join(f"{side:,}" for side in data.shape)
        return f"`{name}`, {size}", f"{time.perf_counter() - start:.3f} s", "", str(error)
    raise AssertionError("It was not refused.")


def main(*chosen):
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as name, spawn.Pool(1, maxtasksperchild=1) as pool:
        folder, kinds = Path(name), ("metric", "classical")
        tables = {
            "streams": [streamed, agreement, beside_incremental],
            "files": [
                partial(from_file, call, folder)
                for call in ("`moments`, `pca` and `lda`", "`predict`")
            ],
            "maps": [partial(case, kind) for case in (mapped, beside_exact) for kind in kinds],
            "refusals": [partial(refused, f) for f in ("metric_mds", "distances", "moments")],
        }
        for title in chosen or tables:
            if title == "files":
                pool.apply(write, (folder,))
            print(f"\n| {title} | time | peak memory | |\n|---|--:|--:|---|")
            for case in tables[title]:
                print(f"| {' | '.join(pool.apply(case))} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
