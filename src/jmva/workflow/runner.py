"""Running one compiled job many times: in batches that fit in memory, on every core."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import numpy as np

from jmva.core import options
from jmva.core.errors import FitWarning
from jmva.core.precision import Precision
from jmva.core.progress import progress

T = TypeVar("T")

_BATCH = 250_000  # numbers of data in one call; more would gain no speed
_MOST_JOBS = 128  # in one call, so that all large counts share a program
_MEMORY = 50_000_000  # numbers of data in all the jobs under way; each makes a few copies


def run_jobs(
    program: Callable[[np.ndarray], T],
    count: int,
    precision: Precision,
    numbers: int,
    unit: str,
    batch_size: int | None = None,
) -> T:
    """Stack the results of jobs 0 to `count` - 1.

    Args:
        program: Gives the results of some jobs, one after another, so that the batches do not
            change them.
        count: How many jobs there are.
        precision: That of the program.
        numbers: How many numbers one job holds.
        unit: What progress counts.
        batch_size: The jobs in one call, if the caller has chosen.
    """

    def run(jobs: np.ndarray) -> T:
        with precision.scope():
            return precision.deliver(program(jobs))

    if not precision.on_host:
        return run(np.arange(count, dtype=np.int32))
    # Small fits keep only one core busy, so as many batches run at once as memory allows.
    workers = max(1, min(os.cpu_count() or 1, _MEMORY // numbers))
    size = min(-(-count // workers), max(1, _BATCH // numbers), _MOST_JOBS)
    size = size if batch_size is None else min(count, options.integer("batch_size", batch_size))
    jobs = np.resize(np.arange(count, dtype=np.int32), (-(-count // size), size))
    pool = ThreadPoolExecutor(workers)
    try:
        batches = [pool.submit(run, batch) for batch in jobs]
        parts = [batch.result() for batch in progress(batches, unit, each=size)]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return jax.tree.map(lambda *part: np.concatenate(part)[:count], *parts)


@contextlib.contextmanager
def cautions() -> Iterator[list[str]]:
    """Hold back jmva's warnings, whose texts are in the list afterwards, and pass on any others."""
    messages: list[str] = []
    caught: Any
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FitWarning)
        yield messages
    for warning in caught:
        if warning.category is FitWarning:
            messages.append(str(warning.message))
        else:
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )
