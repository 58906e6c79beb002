"""Calling fit functions, jmva's or the user's, with the arguments that each accepts."""

import functools
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jmva.core.arrays import Data
from jmva.core.errors import FitError, listing

FitFunction = Callable[..., Any]
"""Any `f(X, y, weights=...)` that returns a result."""

_remembered_signature = functools.cache(inspect.signature)


def require_callable(step: Any) -> None:
    if not callable(step):
        raise FitError(
            f"Expected a fit function, not {step!r:.80}. Pass the function itself, such as "
            "jmva.lda, or functools.partial(jmva.pca, n_components=3) to set its options."
        )


def unwrapped(step: FitFunction) -> FitFunction:
    return unwrapped(step.func) if isinstance(step, functools.partial) else step


def name_of(step: FitFunction) -> str:
    function = unwrapped(step)
    return getattr(function, "__name__", type(function).__name__)


def is_builtin(step: FitFunction) -> bool:
    # Wrappers copy `__module__`, but not the globals.
    return getattr(unwrapped(step), "__globals__", {}).get("__name__", "").startswith("jmva.")


def recipe(steps: Sequence[FitFunction]) -> Hashable:
    """A value that is equal for equal steps, if all are jmva's with plain options; else None."""
    parts = []
    for step in steps:
        keywords = getattr(step, "keywords", {})
        plain = jax.tree.all(
            jax.tree.map(lambda x: isinstance(x, int | float | str), [*keywords.values()])
        )
        if not is_builtin(step) or getattr(step, "args", None) or not plain:
            return None
        parts.append((unwrapped(step), repr(keywords)))
    return tuple(parts)


def takes_weights(step: FitFunction) -> bool:
    return _accepts(step, "weights") or _accepts_any(step)


def call(step: FitFunction, X: Data, y: Data, weights: Data) -> Any:
    """Fit one step, which gets `y` if it has a parameter of that name or a second required one."""
    parameters = _parameters(step)
    required = [
        p.name for p in parameters.values() if p.default is p.empty and p.kind <= p.VAR_POSITIONAL
    ]
    spread = any(p.kind is p.VAR_POSITIONAL for p in parameters.values()) and y is not None
    args = (X, y) if spread or required[1:2] not in ([], ["weights"]) else (X,)
    keywords = {"y": y} if len(args) == 1 and "y" in parameters else {}
    if (
        weights is None
        and "weights" in parameters
        and parameters["weights"].default is inspect.Parameter.empty
    ):
        weights = np.ones(len(X))
    if weights is None:
        return step(*args, **keywords)
    if not takes_weights(step):
        raise FitError(f"{name_of(step)} cannot take the weights. Give it a weights= parameter.")
    if getattr(step, "keywords", {}).get("weights") is not None:
        raise FitError(
            f"{name_of(step)} has weights of its own. Pass them along with X and y instead."
        )
    return step(*args, **keywords, weights=weights)


def with_options(steps: Sequence[FitFunction], options: Mapping[str, Any]) -> list[FitFunction]:
    """Give each option to the one step that accepts it, or that its prefix `step__` names."""
    steps = list(steps)
    for key, value in options.items():
        prefix, _, option = key.rpartition("__")
        named = [j for j, step in enumerate(steps) if prefix in ("", name_of(step))]
        takers = [j for j in named if _accepts(steps[j], option)]
        takers = takers or [j for j in named if _accepts_any(steps[j])]
        if not takers:
            known = [name for step in steps for name in _parameters(step) if name not in ("X", "y")]
            raise FitError(
                f"No step of {listing(list(map(name_of, steps)))} accepts {key!r}. "
                f"Use one of {listing(sorted(set(known)), most=30)}."
            )
        if len(takers) > 1:
            spelled = [f"{name_of(steps[j])}__{option}" for j in takers]
            raise FitError(f"Several steps accept {key!r}. Say which: {listing(spelled)}.")
        steps[takers[0]] = functools.partial(steps[takers[0]], **{option: value})
    return steps


def _parameters(step: FitFunction) -> Mapping[str, inspect.Parameter]:
    # Reading a signature takes as long as a small fit, and jmva's own never change.
    own = inspect.isfunction(step) and is_builtin(step)
    return (_remembered_signature if own else inspect.signature)(step).parameters


def _accepts(step: FitFunction, name: str) -> bool:
    return name in _parameters(step)


def _accepts_any(step: FitFunction) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in _parameters(step).values())
