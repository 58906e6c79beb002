"""A caller's statistic, evaluated on rows that are drawn again and again."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.tree_util import Partial

from jmva.core.arrays import Array, Data, is_traced
from jmva.core.errors import FitError, listing
from jmva.core.labels import Labels, read_labels
from jmva.core.precision import Precision
from jmva.core.result import Result
from jmva.core.staging import Staged, stage_in
from jmva.core.status import Report, Status
from jmva.core.watch import watching
from jmva.workflow import observations
from jmva.workflow import steps as calling
from jmva.workflow.figures import as_arrays, figures
from jmva.workflow.observations import Observations
from jmva.workflow.replicates import Replicates, one_at_a_time, settle, watched
from jmva.workflow.runner import run_jobs

Draw = Callable[[Any, jax.Array], tuple[Any, Any]]
"""`draw(plan, i)` gives the rows of X and of y in replicate i. None stands for all, in order."""


@dataclasses.dataclass
class Statistic:
    """A function, the data that it is of, and its value there.

    Attributes:
        returned: That value as the function gave it, and `estimate`, as arrays.
        fits: Those that it made on the way.
        mesh: The devices that share the replicates, or None.
        compiles: False once its trace has turned out to mean something else.
    """

    function: Callable[..., Any]
    data: Observations
    precision: Precision
    returned: Any
    estimate: Any
    fits: list[Result]
    mesh: Any
    compiles: bool = True

    @classmethod
    def of(cls, function: Any, X: Data, y: Data, mesh: Any = None) -> "Statistic":
        def evaluate(data: Observations, precision: Precision) -> "Statistic":
            with precision.scope(), watching() as fits:
                returned = function(*map(observations.own_copy, data))
                estimate = precision.deliver(as_arrays(returned, "statistic"))
            return cls(function, data, precision, returned, estimate, fits, mesh)

        def attempt(data: Observations) -> "Statistic":
            try:
                return evaluate(data, Precision.of(data))
            except jax.errors.UnexpectedTracerError:  # host data, but the function hides a tracer
                return evaluate(data, Precision(np.dtype(jnp.result_type(float)), on_host=False))

        calling.require_callable(function)
        return observations.on_frames_or_arrays(attempt, observations.read_observations(X, y))

    def __len__(self) -> int:
        return len(self.data[0])

    def over(
        self, draw: Draw, plan: Any, count: int, unit: str, batch_size: int | None
    ) -> tuple[Any, Array, Report]:
        """The values on `count` draws, which of them failed, and a report of that."""

        def alone(i: int) -> Any:
            with self.precision.scope():
                rows = jax.tree.map(np.asarray, _drawn(draw, plan, i))
                parts = list(map(observations.take, self.data, rows))
                return self.precision.deliver(self._replicate(*parts).values)

        replicates = self._compiled(draw, plan, count, unit, batch_size)
        if replicates is None:
            if is_traced(plan):
                raise FitError("This statistic cannot be compiled, so its key cannot be traced.")
            replicates = one_at_a_time(alone, count, unit, self.mesh)
        if not self._is_shaped_like(replicates.values):
            raise FitError(
                f"statistic has another shape in a {unit} than on all the rows. Return figures "
                "whose shape does not depend on the rows."
            )
        return settle(
            replicates._replace(values=self._named(replicates.values)), alone, unit, self.estimate
        )

    def _replicate(self, *data: Data) -> Replicates:
        """A fit that lacks a class would renumber the others, so that is a failure."""

        def labelled(*data: Data) -> Any:
            return observations.labelled_like(self.function(*data), self.returned)

        lacking: Any = False
        if (classes := self._classes) and isinstance(y := data[1], Labels) and is_traced(y):
            lacking = (jnp.bincount(y.indices, length=len(classes)) == 0).any()
        elif classes and not is_traced(y) and (lost := classes - {*np.asarray(y).tolist()}):
            raise FitError(f"No row of class {listing(list(lost))} was drawn. Set stratify=True.")
        value, code = watched(labelled, "statistic", self.fits)(*data)
        return Replicates(value, code | lacking * np.int32(Status.TOO_FEW_IN_CLASS))

    @functools.cached_property
    def _classes(self) -> set[Any]:
        """The classes of y, if a fit takes them for such."""
        fitted = [set(fit.names.classes.labels) for fit in self.fits if fit.names.classes]
        if not fitted or len(self.data) < 2 or is_traced(self.data[1]) or np.ndim(self.data[1]) > 1:
            return set()
        own = set(read_labels(self.data[1]).classes.labels)
        return own if own in fitted else set()

    def _compiled(
        self, draw: Draw, plan: Any, count: int, unit: str, batch_size: int | None
    ) -> Replicates | None:
        for data in observations.traceable_forms(self.data) * self.compiles:
            precision = Precision.of(data, plan)
            with precision.scope():
                like = jax.eval_shape(functools.partial(_gather, draw), data, plan, np.int32(0))
            try:
                precision, staged = stage_in(precision, self._replicate, *like)
            except Exception:  # NumPy's or pandas' own; if merely wrong, it has failed already
                continue
            if not staged.reads_its_arguments:
                raise FitError("statistic ignores the rows that it is given. Compute it from them.")
            with precision.scope():
                data = jax.device_put(precision.cast(data))
            numbers = sum(leaf.size for leaf in jax.tree.leaves(data))
            program = Partial(_resampled, staged, Partial(draw), data, plan)
            both = run_jobs(program, 1 + count, precision, numbers, unit, batch_size, self.mesh)
            if len(like[0]) < len(self) or self._starts_with_estimate(both.values):
                return jax.tree.map(lambda part: part[1:], both)
        self.compiles = False
        return None

    def _starts_with_estimate(self, values: Any) -> bool:
        """`x.sort()`, or a frame's `X.std()`, can be traced but then means something else."""
        if not self._is_shaped_like(values):
            return False
        if is_traced(values) or calling.is_builtin(self.function):
            return True
        again = self._named(jax.tree.map(lambda part: part[0], values))
        pairs = zip(*(jax.tree.leaves(figures(x)) for x in (again, self.estimate)), strict=True)
        close = max(1e-6, 1e4 * np.finfo(self.precision.dtype).eps)
        return all(
            np.allclose(a, b, 0, close * np.nan_to_num(abs(b), posinf=0).max(initial=0), True)
            for a, b in pairs
        )

    def _is_shaped_like(self, values: Any) -> bool:
        shapes = [leaf.shape for leaf in jax.tree.leaves(self.estimate)]
        return [leaf.shape[1:] for leaf in jax.tree.leaves(values)] == shapes

    def _named(self, values: Any) -> Any:
        """The same arrays under the estimate's names, which a trace does not have."""
        return jax.tree.unflatten(jax.tree.structure(self.estimate), jax.tree.leaves(values))


def _gather(draw: Draw, data: Any, plan: Any, i: jax.Array) -> Observations:
    """The rows of replicate i. Replicate -1 has them as they stand."""

    def taken(part: Any, rows: jax.Array | None) -> Any:
        return part if rows is None else part[jnp.where(i < 0, jnp.arange(len(rows)), rows)]

    return tuple(map(taken, data, draw(plan, jnp.maximum(i, 0))))


@jax.jit(static_argnums=0)
def _drawn(draw: Draw, plan: Any, i: jax.Array) -> tuple[Any, Any]:
    return draw(plan, i)


def _resampled(staged: Staged, draw: Draw, data: Any, plan: Any, jobs: jax.Array) -> Replicates:
    return lax.map(lambda i: staged(*_gather(draw, data, plan, i)), jobs - 1)
