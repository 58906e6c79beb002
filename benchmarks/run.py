"""Time jmva beside its peers, through every interface.

    python benchmarks/run.py [PATTERN]

Each case runs in a process of its own, so that its first call includes all its compilation. The
figures are printed, and kept in build/benchmark for report.py.
"""

import gc
import importlib
import json
import multiprocessing
import os
import re
import statistics
import sys
import threading
import time
import warnings
from functools import partial
from pathlib import Path

import jax
import psutil
from race import entries

# On a GPU, the first process to start would otherwise take most of the memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
RESULTS = Path("build/benchmark")
GROUPS = ("reduction", "classifiers", "structure", "scaling", "inference", "research", "helpers")
CASES, ABSENT = {}, []
for group in GROUPS:
    try:
        CASES |= importlib.import_module(group).CASES
    except ModuleNotFoundError as error:
        ABSENT.append(f"{group}.py is left out, since {error.name} is not installed.")
ROUNDS = 5  # fewer, down to three, once a case has taken two seconds
SLOW = 0.3  # seconds; such a peer is timed on NumPy input alone, and one ten times slower once


def timed(call):
    start = time.perf_counter()
    result = jax.block_until_ready(call())
    return time.perf_counter() - start, result


def turn(call):
    """The median time of as many calls as fit in 20 ms, and at least one."""
    times = []
    while sum(times) < 0.02:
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


def first_call(call):
    """Its time and result, and the number of programs that it compiled."""
    events = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: events.append(event)
    )
    return *timed(call), sum(event.endswith("backend_compile_duration") for event in events)


def fastest(peers, data):
    """The quickest of the peers, with its time and its result."""
    peers = peers if isinstance(peers, list) else [peers]
    trials = [(peer, *timed(partial(peer, *data))) for peer in peers]
    if len(peers) > 1:
        trials = [(p, turn(partial(p, *data)) if t < SLOW else t, r) for p, t, r in trials]
    return min(trials, key=lambda trial: trial[1])


def alternate(calls, peer_time):
    """For each interface, the median seconds of our side and of the peer's."""
    ours, theirs = ({name: [] for name in calls} for _ in range(2))
    own = [name for name, call in calls.items() if call[1]] if peer_time < SLOW else ["NumPy"]
    start = time.perf_counter()
    for done in range(ROUNDS):
        if done >= 3 and time.perf_counter() - start > 2:
            break
        time.sleep(0.12)  # the peer's idle threads spin for a while
        if min(ours["NumPy"], default=0) < 0.02:  # and the first calls after a pause are slow
            turn(calls["NumPy"][0])
        for name, (call, _, _) in calls.items():
            ours[name].append(turn(call))
        if peer_time < 0.02:
            turn(calls["NumPy"][1])
        for name in own:
            once = name == "NumPy" and peer_time > 10 * SLOW
            theirs[name].append(peer_time if once else turn(calls[name][1]))
    median, theirs["grad"] = statistics.median, ours.get("jit")
    return {
        name: (median(ours[name]) / count, median(theirs[name] or theirs["NumPy"]))
        for name, (_, _, count) in calls.items()
    }


def measure(name):
    warnings.simplefilter("ignore")  # the peers' own, of convergence and of column names
    case = CASES[name]
    try:
        race = case.set_up()
        first, result, programs = first_call(partial(race.ours, *race.data))
        peer, peer_time, peer_result = fastest(race.peer, race.data)
    except ModuleNotFoundError as error:
        return f"{error.name} is not installed"
    qualities = [float(race.quality(r)) for r in (result, peer_result)]
    calls = dict(entries(race, peer, case.through))
    for call, _, _ in list(calls.values())[1:]:
        timed(call)
    gc.freeze()  # or a collection would search all that the imports and the tracing have made
    return {
        "seconds": alternate(calls, peer_time),
        "floor": case.floor,
        "goal": case.goal,
        "quality": [race.measure, *qualities],
        "first": [first, programs],
        "megabytes": extra_memory(calls["NumPy"][0]) / 1e6,
    }


def line(row):
    ratios = (f"{name} {peer / ours:.2f}" for name, (ours, peer) in row["seconds"].items())
    return "{:.3g} ms; {}; {} {:.6g}, {:.6g}; first call {:.1f} s, {} programs".format(
        1000 * row["seconds"]["NumPy"][0], ", ".join(ratios), *row["quality"], *row["first"]
    )


def main(pattern=""):
    print(*ABSENT, sep="\n")
    RESULTS.mkdir(parents=True, exist_ok=True)
    path = RESULTS / f"jax-{jax.__version__}.json"
    rows = json.loads(path.read_text()) if path.exists() else {}
    names = [name for name in CASES if re.search(pattern, name)]
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", *GROUPS])
    with context.Pool(1, maxtasksperchild=1) as pool:
        for name, row in zip(names, pool.imap(measure, names), strict=True):
            print(f"{name}: {row if isinstance(row, str) else line(row)}", flush=True)
            if not isinstance(row, str):
                rows[name] = row
                path.write_text(json.dumps({name: rows[name] for name in CASES if name in rows}))


if __name__ == "__main__":
    main(*sys.argv[1:])
