"""A caller's statistic, evaluated on rows that are drawn again and again."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import lax
from narwhals.stable.v2.dependencies import is_into_dataframe, is_into_series

from jmva.core.arrays import Array, Data, is_traced
from jmva.core.errors import FitError
from jmva.core.labels import Labels, read_labels
from jmva.core.precision import Precision
from jmva.core.result import Result
from jmva.core.staging import Staged, stage_in
from jmva.core.status import Report
from jmva.core.tables import read_numbers, read_table, require_aligned, take_rows
from jmva.core.watch import watching
from jmva.workflow import steps as calling
from jmva.workflow.figures import as_arrays, figures
from jmva.workflow.replicates import Replicates, one_at_a_time, settle, watched
from jmva.workflow.runner import cautions, run_jobs

Draw = Callable[[Any, jax.Array], tuple[Any, Any]]
"""`draw(plan, i)` gives the rows of X and of y in replicate i. None stands for all, in order."""


@dataclasses.dataclass(frozen=True)
class Statistic:
    """A function, the data that it is of, and its value there.

    Attributes:
        data: `(X,)` or `(X, y)`, as the function gets them in an ordinary call.
        fits: Those that it made for the estimate.
        needs_frames: Whether it means something else, or nothing, on arrays.
    """

    function: Callable[..., Any]
    data: tuple[Data, ...]
    precision: Precision
    estimate: Any
    fits: list[Result]
    needs_frames: bool = False

    @classmethod
    def of(cls, function: Any, X: Data, y: Data) -> "Statistic":
        calling.require_callable(function)
        data = read_rows(X, y)
        if not any(map(_is_frame, data)) or calling.is_builtin(function):
            return cls._on(function, data)
        arrays = tuple(map(_plain, data))
        try:
            framed = cls._on(function, data)
        except FitError:
            raise
        except Exception as error:  # it may be written for arrays, as X[:, 0] is
            try:
                return cls._on(function, arrays)
            except Exception:
                raise error from None
        # `X.mean()`, `X.std()` and `X[0]` run on both a frame and an array, but differ.
        with contextlib.suppress(Exception), cautions():
            if _agree(cls._on(function, arrays).estimate, framed.estimate):
                return framed
        return dataclasses.replace(framed, needs_frames=True)

    @classmethod
    def _on(cls, function: Any, data: tuple[Data, ...]) -> "Statistic":
        def evaluate(precision: Precision) -> "Statistic":
            with precision.scope(), watching() as fits:
                estimate = precision.deliver(as_arrays(function(*data), "statistic"))
            return cls(function, data, precision, estimate, fits)

        try:
            return evaluate(Precision.of([part for part in data if not _is_frame(part)]))
        except jax.errors.UnexpectedTracerError:  # host data, but the function hides a tracer
            return evaluate(Precision(np.dtype(jax.numpy.result_type(float)), on_host=False))

    def __len__(self) -> int:
        return len(self.data[0])

    def over(
        self, draw: Draw, plan: Any, count: int, unit: str, batch_size: int | None
    ) -> tuple[Any, Array, Report]:
        """The values on `count` draws, which of them failed, and a report of that."""
        checked = watched(self.function, "statistic", self.fits)

        def alone(i: int) -> Any:
            with self.precision.scope():
                rows = jax.tree.map(np.asarray, _drawn(draw, plan, i))
                parts = [_take(part, at) for part, at in zip(self.data, rows, strict=False)]
                return self.precision.deliver(checked(*parts).values)

        replicates = self._compiled(checked, draw, plan, count, unit, batch_size)
        if replicates is None:
            if is_traced(plan):
                raise FitError("This statistic cannot be compiled, so its key cannot be traced.")
            replicates = one_at_a_time(alone, count, unit)
        leaves, like = jax.tree.leaves(replicates.values), jax.tree.leaves(self.estimate)
        if [leaf.shape[1:] for leaf in leaves] != [leaf.shape for leaf in like]:
            raise FitError(
                f"statistic has another shape in a {unit} than on all the rows. Return figures "
                "whose shape does not depend on the rows."
            )
        named = jax.tree.unflatten(jax.tree.structure(self.estimate), leaves)
        return settle(replicates._replace(values=named), alone, unit, self.estimate)

    def _compiled(
        self, checked: Any, draw: Draw, plan: Any, count: int, unit: str, batch_size: int | None
    ) -> Replicates | None:
        for data in self._traceable_forms():
            precision = Precision.of(data, plan)
            with precision.scope():
                like = jax.eval_shape(functools.partial(_gather, draw), data, plan, np.int32(0))
            try:
                precision, staged = stage_in(precision, checked, *like)
            except Exception:  # NumPy's or pandas' own; if merely wrong, it has failed already
                continue
            if not staged.reads_its_arguments:
                raise FitError("statistic ignores the rows that it is given. Compute it from them.")
            with precision.scope():
                data = jax.device_put(precision.cast(data))
            numbers = sum(leaf.size for leaf in jax.tree.leaves(data))
            program = functools.partial(_resampled, staged, draw, data, plan)
            return run_jobs(program, count, precision, numbers, unit, batch_size)
        return None

    def _traceable_forms(self) -> list[tuple[Any, ...]]:
        """The data as arrays: with y as labels, which any fit accepts, or else as numbers."""
        X, *rest = map(_plain, self.data)
        if self.needs_frames or X.dtype.kind not in "fiubV":
            return []
        if not rest:
            return [(X,)]
        y, forms = rest[0], []
        if isinstance(y, Labels):
            return [(X, y)]
        if y.ndim == 1 and not is_traced(y) and not (y.dtype.kind == "f" and (y % 1).any()):
            with contextlib.suppress(FitError):
                forms.append((X, read_labels(self.data[1])))
        return forms + [(X, y)] * (y.dtype.kind in "fiub")


def read_rows(X: Data, y: Data) -> tuple[Data, ...]:
    """`(X,)` or `(X, y)`, with frames as they are and anything else as an array."""
    data = tuple(
        part if _is_frame(part) else _plain(part) for part in ((X,) if y is None else (X, y))
    )
    if not np.ndim(data[0]) or len(data[0]) < 2:
        raise FitError(
            "X must have at least 2 rows. Pass the data, with a row for each observation."
        )
    if y is not None:
        require_aligned(X, y, len(data[0]), len(data[1]))
    return data


def _is_frame(data: Data) -> bool:
    return not isinstance(data, np.ndarray | jax.Array) and (
        is_into_dataframe(data) or is_into_series(data)
    )


def _plain(data: Data) -> Any:
    """An array of numbers, in float64 if they are floating and on the host, or else of labels."""
    if isinstance(data, jax.Array | Labels):
        return data
    try:
        array = read_table(data).values if is_into_dataframe(data) else read_numbers(data, "X")
    except FitError:
        return np.asarray(data)
    return array.astype(float, copy=False).view() if array.dtype.kind == "f" else array


def _take(data: Data, rows: np.ndarray | None) -> Data:
    """A repeated or shuffled pandas index would match X to y again, so it is dropped."""
    taken = data if rows is None else take_rows(data, rows)
    return taken.reset_index(drop=True) if hasattr(taken, "reset_index") else taken


def _agree(first: Any, second: Any) -> bool:
    pairs = zip(*(jax.tree.leaves(figures(value)) for value in (first, second)), strict=True)
    return all(
        a.shape == b.shape
        and (
            is_traced(a)
            or np.allclose(a, b, 0, 1e-9 * np.nan_to_num(abs(b), posinf=0).max(initial=0), True)
        )
        for a, b in pairs
    )


def _gather(draw: Draw, data: Any, plan: Any, i: jax.Array) -> tuple[Any, ...]:
    pairs = zip(data, draw(plan, i), strict=False)
    return tuple(part if rows is None else part[rows] for part, rows in pairs)


@jax.jit(static_argnums=0)
def _drawn(draw: Draw, plan: Any, i: jax.Array) -> tuple[Any, Any]:
    return draw(plan, i)


@jax.jit(static_argnums=1)
def _resampled(staged: Staged, draw: Draw, data: Any, plan: Any, jobs: jax.Array) -> Replicates:
    return lax.map(lambda i: staged(*_gather(draw, data, plan, i)), jobs)
