"""Time jmva beside its peers, and print a Markdown table.

    python benchmarks/run.py [PATTERN]

Each case runs in a process of its own, so that its first call includes all its compilation.
"""

import importlib
import multiprocessing
import os
import re
import statistics
import sys
import threading
import time
import warnings
from importlib.metadata import version

import jax
import psutil
from sklearn.exceptions import ConvergenceWarning

# On a GPU, the first process to start would otherwise take most of the memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
CASES, ABSENT = {}, []
for group in ("cases", "scaling", "inference", "research", "structure"):
    try:
        CASES |= importlib.import_module(group).CASES
    except ModuleNotFoundError as error:
        ABSENT.append(f"{group}.py is left out, since {error.name} is not installed.")
ROUNDS = 9  # fewer, down to two, once a case has taken five seconds
HEADINGS = "case|jmva, ms|peer, ms|ratio|floor|quality: jmva, peer|first call, s|extra MB|input MB"


def timed(call):
    start = time.perf_counter()
    result = jax.block_until_ready(call())
    return time.perf_counter() - start, result


def turn(call):
    """The median time of as many calls as fit in 50 ms, and at least one."""
    time.sleep(0.15)  # the other side's idle threads spin for a while
    times = []
    while sum(times) < 0.05:
        times.append(timed(call)[0])
    return statistics.median(times)


def extra_memory(call):
    """How far the resident size rises during a call."""
    process = psutil.Process()
    sizes = [process.memory_info().rss]
    worker = threading.Thread(target=timed, args=(call,))
    worker.start()
    while worker.is_alive():
        sizes.append(process.memory_info().rss)
        time.sleep(0.001)
    return max(sizes) - sizes[0]


def row(name):
    warnings.simplefilter("ignore", ConvergenceWarning)  # the peer's MLP, stopped at 20 epochs
    warnings.filterwarnings("ignore", "'C' was deprecated")  # its successor is not in 1.9
    floor, set_up = CASES[name]
    race = set_up()
    first, result = timed(race.ours)
    try:
        qualities = ", ".join(f"{race.quality(r):.6g}" for r in (result, race.peer()))
    except ModuleNotFoundError as error:
        return [name, *[""] * 4, f"{error.name} is not installed", *[""] * 3]
    turns = []
    while len(turns) < 2 or (len(turns) < ROUNDS and sum(map(sum, turns)) < 5):
        turns.append((turn(race.ours), turn(race.peer)))
    ours, peer = (1000 * statistics.median(side) for side in zip(*turns, strict=True))
    return [
        name,
        *(f"{ms:,.0f}" if ms >= 100 else f"{ms:#.3g}" for ms in (ours, peer)),
        f"{peer / ours:.1f}",
        f"{floor}" + " **missed**" * (peer / ours < floor),
        f"{race.measure} {qualities}",
        f"{first:.1f}",
        f"{extra_memory(race.ours) / 1e6:.0f}",
        f"{race.input_bytes / 1e6:.0f}",
    ]


def main(pattern=""):
    packages = ", ".join(f"{name} {version(name)}" for name in ("jax", "numpy", "scikit-learn"))
    print(f"{packages}; {jax.devices()[0].device_kind}, {psutil.cpu_count()} cores")
    print(*ABSENT, "", sep="\n")
    print(f"| {HEADINGS.replace('|', ' | ')} |\n|---|--:|--:|--:|--:|---|--:|--:|--:|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for cells in pool.imap(row, [name for name in CASES if re.search(pattern, name)]):
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
