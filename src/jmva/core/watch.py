"""Seeing the fits that a caller's function makes, including those that it does not return.

A statistic such as `logistic(X, y).coef` drops the status of its fit, and `pca(X).components` has
signs that flip from sample to sample. Whoever repeats such a function needs the fits themselves.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from jax.extend.core import get_opaque_trace_state

from jmva.core.result import Result

R = TypeVar("R", bound=Result)


@dataclasses.dataclass(frozen=True)
class _Watch:
    trace: Any
    earlier: Sequence[Result]
    fits: list[Result]


_WATCH: contextvars.ContextVar[_Watch | None] = contextvars.ContextVar("watch", default=None)


@contextlib.contextmanager
def watching(earlier: Sequence[Result] = ()) -> Iterator[list[Result]]:
    """Collect fits, each with its axes signed like those of its counterpart in an earlier run.

    Fits inside a transformation that starts later cannot leave it, and are not seen.
    """
    watch = _Watch(get_opaque_trace_state(), earlier, [])
    token = _WATCH.set(watch)
    try:
        yield watch.fits
    finally:
        _WATCH.reset(token)


def observe(fit: R) -> R:
    """Show a new fit to whoever is watching."""
    watch = _WATCH.get()
    if watch is None or watch.trace != get_opaque_trace_state():
        return fit
    if len(watch.fits) < len(watch.earlier):
        fit = fit._signed_like(watch.earlier[len(watch.fits)])
    watch.fits.append(fit)
    return fit
