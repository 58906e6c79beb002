"""Chains of fits."""

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe

from jmva.core.arrays import Data, pytree
from jmva.core.errors import FitError
from jmva.core.frames import in_output_order, like
from jmva.core.labels import read_labels
from jmva.core.markup import as_html
from jmva.core.result import Result
from jmva.core.shards import IN_ONE_PLACE, Shards
from jmva.core.tables import Table, require_same_order
from jmva.workflow import steps as calling
from jmva.workflow.steps import FitFunction


@pytree
class PipelineFit:
    """Fitted steps. Each method of the last step is applied to rows that the others transformed.

    Attributes:
        steps: The result of each step.
    """

    steps: tuple[Any, ...]

    @property
    def classes(self) -> Any:
        return self.steps[-1].classes

    @property
    def status(self) -> Any:
        """The union of the steps' bit masks."""
        return functools.reduce(operator.or_, (step.status for step in results_in(self)), 0)

    def check(self) -> Self:
        """Raise or warn as an ordinary call would have, for a result of `jit` or `vmap`."""
        for step in results_in(self):
            step.check()
        return self

    def inverse_transform(self, Z: Data) -> Data:
        """Undo every step, the last first."""
        X = in_output_order(self.steps[-1], Z)
        for step in self.steps[::-1]:
            X = _unframed(step, "inverse_transform", X)
        return like(Z, X, self.steps, inverse=True) if isinstance(self.steps[0], Result) else X

    def to_frame(self, title: str | None = None, *, library: str = "pandas") -> Any:
        """A table of the last step. Each of the other `steps` has its own."""
        return self.steps[-1].to_frame(title, library=library)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") or name == "steps":
            raise AttributeError(name)
        method = getattr(self.steps[-1], name)
        if not callable(method) or not _takes_rows(self.steps[-1], name):
            raise AttributeError(f"{name} describes the last step alone: use fit.steps[-1].{name}.")

        @functools.wraps(method)
        def through(X: Data, *args: Any, **options: Any) -> Any:
            Z = X
            for step in self.steps[:-1]:
                Z = _unframed(step, "transform", Z)
            answer = method(Z, *args, **options)
            ours = name == "transform" and isinstance(self.steps[-1], Result)
            return like(X, answer, self.steps) if ours else answer

        return through

    def __dir__(self) -> list[str]:
        last = type(self.steps[-1])
        methods = [name for name in dir(last) if name[0] != "_" and callable(getattr(last, name))]
        return [*object.__dir__(self), *methods]

    def __repr__(self) -> str:
        return f"PipelineFit({', '.join(map(repr, self.steps))})"

    def __str__(self) -> str:
        return "\n\n".join(f"Step {j + 1}. {step}" for j, step in enumerate(self.steps))

    def _repr_html_(self) -> str:
        paragraphs: list[str] = []
        for j, step in enumerate(self.steps):
            own = step._paragraphs() if isinstance(step, Result) else [str(step)]
            paragraphs += [f"Step {j + 1}", *own]
        return as_html(paragraphs)


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """A fit function that fits its steps in turn."""

    steps: tuple[FitFunction, ...]

    def __call__(
        self,
        X: Data,
        y: Data = None,
        *,
        weights: Data = None,
        n_classes: int | None = None,
        **options: Any,
    ) -> PipelineFit:
        """Fit the steps. Each option goes to the step that accepts it, as in `grid_search`."""
        if isinstance(X, Shards) and len(self.steps) > 1:
            raise FitError(f"A pipeline hands rows from step to step. {IN_ONE_PLACE}")
        # Later steps get rows that have lost their index.
        require_same_order(X, y)
        require_same_order(X, weights, name="weights")
        y = y if n_classes is None else read_labels(y, n_classes)
        fitted: list[Any] = []
        for step in calling.with_options(self.steps, options):
            if fitted:
                X = _handed_on(fitted[-1], X, step)
            fitted.append(calling.call(step, X, y, weights))
        return PipelineFit(steps=tuple(fitted))

    def __repr__(self) -> str:
        return f"pipeline({', '.join(map(calling.name_of, self.steps))})"


def pipeline(*steps: FitFunction) -> Pipeline:
    """Chain fit functions, so that each is fitted to what those before it have transformed.

    A step gets `y` if its signature has one. The result has `steps`, and the last step's methods.

    Example:
        >>> X, y = jmva.datasets.iris()
        >>> model = jmva.pipeline(jmva.standardize, partial(jmva.pca, n_components=2), jmva.lda)
        >>> model(X, y).predict(X[:1]).tolist()
        ['setosa']
    """
    if not steps:
        raise FitError("A pipeline needs at least one step, such as pipeline(jmva.lda).")
    return Pipeline(tuple(step for fit in steps for step in steps_of(fit)))


def steps_of(fit: FitFunction) -> list[FitFunction]:
    """The steps of a pipeline, or else the function alone."""
    calling.require_callable(fit)
    if not isinstance(inner := calling.unwrapped(fit), Pipeline):
        return [fit]
    return calling.with_options(inner.steps, getattr(fit, "keywords", {}))


def as_made_by(fit: FitFunction, fitted: PipelineFit) -> Any:
    """What `fit` itself would have returned, from the result of `pipeline(fit)`."""
    return fitted if isinstance(calling.unwrapped(fit), Pipeline) else fitted.steps[0]


def results_in(fit: Any) -> list[Result]:
    """The jmva results that a fit consists of."""
    if isinstance(fit, PipelineFit):
        return [result for step in fit.steps for result in results_in(step)]
    return [fit] if isinstance(fit, Result) else []


def _takes_rows(step: Any, name: str) -> bool:
    """Whether a method works on rows, unlike `error_rates`. A user's own are assumed to."""
    if not isinstance(step, Result) or "transform" in name:
        return True
    return getattr(step, name).__code__.co_varnames[1:2] == ("X",)


def _unframed(step: Any, method: str, X: Data) -> Data:
    """jmva's steps hand on arrays, so a user's step gets the same inside and outside `jit`."""
    Z = getattr(step, method)(X)
    return np.array(Z) if isinstance(step, Result) and is_into_dataframe(Z) else Z


def _handed_on(fitted: Any, X: Data, next_step: FitFunction) -> Data:
    if not hasattr(fitted, "transform"):
        raise FitError(f"{fitted!r:.80} has no transform, so it can only be the last step.")
    Z = _unframed(fitted, "transform", X)
    if isinstance(fitted, Result) and calling.is_builtin(next_step):
        return Table(Z, getattr(fitted, "output_columns", None))
    return Z
