"""How the time and memory of scaling grow with the number of objects.

python benchmarks/growth.py [METHOD ...]
"""

import multiprocessing
import resource
import sys

from run import timed
from scaling import drawn

import jmva

SIZES = {
    "classical_mds": (500, 1000, 2000, 5000, 10_000),
    "metric_mds": (500, 1000, 2000, 5000, 10_000),
    "sammon": (500, 1000, 2000, 5000),
    "ordinal_mds": (500, 1000, 2000, 5000),
}


def cell(name, n):
    """A warm call, and the peak size of the whole process, which holds the caller's matrix too."""
    D, fit = drawn(n), getattr(jmva, name)
    seconds = [timed(lambda: fit(D))[0] for _ in range(2 if n > 2000 else 4)]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return f"{min(seconds):.2g} s, {peak / 1e9:.1f} GB"


if __name__ == "__main__":
    sizes = SIZES["metric_mds"]
    print(f"| objects | {' | '.join(f'{n:,}' for n in sizes)} |\n|---|" + "--:|" * len(sizes))
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in sys.argv[1:] or SIZES:
            ns = SIZES[name]
            cells = pool.starmap(cell, [(name, n) for n in ns], chunksize=1)
            print(f"| `{name}` | {' | '.join(cells)} |" + " |" * (len(sizes) - len(ns)), flush=True)
