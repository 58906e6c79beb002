"""Monte Carlo studies."""

from collections.abc import Callable
from typing import Any

import jax
from jax import lax
from jax.sharding import Mesh

from jmva.core import options
from jmva.core.arrays import is_traced, pytree
from jmva.core.errors import FitError
from jmva.core.precision import Precision
from jmva.core.staging import Staged, stage_in
from jmva.workflow.figures import figures, masked_moments, note_on, table_of
from jmva.workflow.replicates import Replicated, Replicates, one_at_a_time, settle, watched
from jmva.workflow.runner import read_mesh, run_jobs


@pytree
class Simulation(Replicated):
    """The outcomes of an experiment that was run many times.

    Attributes:
        values: Shaped like one outcome, with a leading axis. Floating ones are NaN where it failed.
    """

    values: Any

    @property
    def mean(self) -> Any:
        return jax.tree.map(lambda x: masked_moments(x, self.failed)[0], figures(self.values))

    @property
    def standard_error(self) -> Any:
        """The Monte Carlo error of `mean`."""
        return jax.tree.map(lambda x: masked_moments(x, self.failed)[2], figures(self.values))

    def _shape(self) -> dict[str, Any]:
        return {"runs": self.failed.shape[-1]}

    def _summary(self) -> list[str]:
        columns = {"mean": (mean := self.mean), "std. error": self.standard_error}
        return [table_of(f"Simulation: {self._count('run')}", "value", columns), *note_on(mean)]


def simulate(
    experiment: Callable[[jax.Array], Any],
    *,
    runs: int,
    batch_size: int | None = None,
    mesh: Mesh | None = None,
    key: Any = 0,
) -> Simulation:
    """Run `experiment(key)` with many keys, in one compiled program.

    It runs in float64, unless it is itself under a transformation. The results are differentiable
    in whatever the experiment closes over. One that cannot be traced runs one key at a time.

    Args:
        experiment: A function that draws all its randomness from the JAX key that it is given, and
            returns an array, a pytree or a fit.
        runs: How many times. Run i gets `jax.random.fold_in(key, i)`.
        batch_size: How many runs one call makes. It does not change them.
        mesh: A JAX mesh, whose devices share the runs between them. It does not change them.
        key: Seeds the study.

    Example:
        >>> def rejects(key):
        ...     return jmva.hotelling(jmva.Normal(0, 1).sample(20, key=key), mu=0).p_value < 0.05
        >>> round(float(jmva.simulate(rejects, runs=20_000).mean), 2)
        0.05
    """
    if not callable(experiment):
        raise FitError(f"experiment must be a function of a key, not {experiment!r:.60}.")
    runs, words, mesh = options.integer("runs", runs, least=2), options.key(key), read_mesh(mesh)
    checked, precision = watched(experiment, "experiment"), Precision.of((), words)

    def alone(i: int) -> Any:
        with precision.scope():
            return precision.deliver(checked(_key_of(words, i)).values)

    example = jax.eval_shape(options.as_key, words)
    try:
        precision, staged = stage_in(precision, checked, example)
    except Exception:  # it uses NumPy, or is wrong and fails again below with a plainer key
        if is_traced(words):
            raise
        staged = None
    if staged is not None and staged.reads_its_arguments:
        program = jax.tree_util.Partial(_run, staged, words)
        replicates = run_jobs(program, runs, precision, staged.footprint, "run", batch_size, mesh)
    else:  # any randomness is not JAX's, and one trace would have frozen it
        replicates = one_at_a_time(alone, runs, "run", mesh)
    values, failed, report = settle(replicates, alone, "run")
    return Simulation(values=values, failed=failed, report=report)


def _key_of(words: Any, i: Any) -> jax.Array:
    return jax.random.fold_in(options.as_key(words), i)


def _run(staged: Staged, words: jax.Array, jobs: jax.Array) -> Replicates:
    return lax.map(lambda i: staged(_key_of(words, i)), jobs)
