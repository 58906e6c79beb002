"""What an ordinary call raises, and how it warns."""

import inspect
import warnings
from collections.abc import Sequence
from typing import Any

import psutil


class FitError(ValueError):
    """The input does not allow what was asked. The message names the cause and a remedy."""


class ShapeDependsOnData(FitError):
    """A fit cannot be traced, because the data decides the shape of its result."""


class FitWarning(UserWarning):
    """There is a result, but it needs care. The message names the cause and a remedy."""


def warn(message: str) -> None:
    """Issue a `FitWarning` that points at the caller's own line."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("jmva."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, FitWarning, stacklevel=level)


def listing(items: Sequence[Any], most: int = 6) -> str:
    """Quote the first few items."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(repr, items[:most])) + rest


def require_memory(numbers: float, work: str, remedy: str) -> None:
    """Refuse work that holds more float64 numbers at once than the machine has room for."""
    needed = 8 * numbers / 1e9
    # Asking the system takes as long as a small fit.
    if needed > 1 and needed > (available := psutil.virtual_memory().total / 1e9):
        raise FitError(
            f"{work} would need about {needed:,.0f} GB of memory, and this machine has "
            f"{available:,.0f} GB. {remedy}"
        )
