"""Running one compiled job many times: in batches that fit in memory, on every core."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jmva.core import options
from jmva.core.arrays import Data, is_traced, namespace
from jmva.core.devices import Layout, placed
from jmva.core.errors import FitError, FitWarning
from jmva.core.precision import Precision
from jmva.core.programs import compiled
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
    mesh: Mesh | None = None,
) -> T:
    """Stack the results of jobs 0 to `count` - 1.

    Args:
        program: A pytree that gives the results of some jobs, one after another, so that the
            batches do not change them.
        count: How many jobs there are.
        precision: That of the program.
        numbers: How many numbers one job holds.
        unit: What progress counts.
        batch_size: The jobs in one call, if the caller has chosen.
        mesh: The devices that are to share the jobs.
    """
    if mesh is not None:
        return _over_mesh(program, count, precision, numbers, unit, batch_size, mesh)

    def run(jobs: np.ndarray) -> T:
        with precision.scope():
            return precision.deliver(compiled(_jobs, precision, numbers)(program, jobs))

    if not precision.on_host:
        return run(np.arange(count, dtype=np.int32))
    # Small fits keep only one core busy, so as many batches run at once as memory allows.
    workers = max(1, min(os.cpu_count() or 1, _MEMORY // numbers))
    size = _batch_length(count, workers, numbers, batch_size)
    jobs = _batches(count, size)
    pool = ThreadPoolExecutor(workers)
    try:
        batches = [pool.submit(run, batch) for batch in jobs]
        parts = [batch.result() for batch in progress(batches, unit, each=size)]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return jax.tree.map(lambda *part: np.concatenate(part)[:count], *parts)


def _jobs(program: Callable[[jax.Array], T], jobs: jax.Array) -> T:
    return program(jobs)


def read_mesh(mesh: Any) -> Mesh | None:
    if mesh is not None and not isinstance(mesh, Mesh):
        raise FitError(f"mesh must come from jax.make_mesh, not {mesh!r:.60}.")
    return mesh


def on_mesh(X: Data, y: Data, mesh: Any) -> tuple[Data, Data, Mesh | None]:
    """A resample may hold any row, so sharded rows go to every device, and set the mesh."""
    if is_traced(X) or Layout.of(X) is None:
        return X, y, read_mesh(mesh)
    mesh = read_mesh(mesh) or X.sharding.mesh
    everywhere = NamedSharding(mesh, PartitionSpec())
    X, y = (jax.device_put(x, everywhere) if isinstance(x, jax.Array) else x for x in (X, y))
    return X, y, mesh


def _batch_length(count: int, workers: int, numbers: int, batch_size: int | None) -> int:
    if batch_size is not None:
        return min(count, options.integer("batch_size", batch_size))
    return min(-(-count // workers), max(1, _BATCH // numbers), _MOST_JOBS)


def _batches(count: int, size: int) -> np.ndarray:
    """The jobs in rows, of which the last is filled up with repeats."""
    return np.resize(np.arange(count, dtype=np.int32), (-(-count // size), size))


def _over_mesh(
    program: Any,
    count: int,
    precision: Precision,
    numbers: int,
    unit: str,
    batch_size: int | None,
    mesh: Mesh,
) -> Any:
    """Each device gets a copy of the data, and its share of each batch."""
    each = -(-count // mesh.size)
    if precision.on_host:
        each = _batch_length(each, 1, numbers, batch_size)
    jobs, parts = _batches(count, each * mesh.size), []
    with precision.scope():
        program = jax.device_put(program, NamedSharding(mesh, PartitionSpec()))
    for batch in progress(jobs, unit, each=jobs.shape[1]):
        with precision.scope():
            parts.append(precision.deliver(_shared_out(program, batch, Layout.over(mesh))))
    return jax.tree.map(lambda *part: namespace(*part).concatenate(part)[:count], *parts)


@jax.jit(static_argnums=2)
def _shared_out(program: Any, jobs: jax.Array, layout: Layout) -> Any:
    def run(inputs: Any) -> Any:
        return layout.run(lambda jobs, program: program(jobs), *inputs)

    return placed(run, (jobs, program), PartitionSpec())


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
