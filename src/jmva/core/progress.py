"""Progress on long work."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T")

_BARS: dict[int, Any] = {}


def progress(items: Iterable[T] | None, unit: str, *, each: int = 1) -> Any:
    """Show a bar, in a terminal or notebook, once a loop has run for two seconds.

    Args:
        items: What to loop over, or None for a count that is advanced by `update`.
        unit: What the bar counts.
        each: How many units an item is.
    """
    from tqdm import tqdm  # imported late, since most calls never need it

    # A notebook's output is no terminal, but can redraw a line.
    disable = False if "ipykernel" in sys.modules else None
    return tqdm(
        items, unit=unit, unit_scale=each > 1 and each, delay=2, leave=False, disable=disable
    )


@contextlib.contextmanager
def counter(unit: str) -> Iterator[np.ndarray]:
    """Progress that a compiled loop reports, by passing the ticket that this yields to `tick`."""
    with progress(None, unit) as bar:
        _BARS[id(bar)] = bar
        try:
            yield np.array(divmod(id(bar), 2**32), np.uint32)
        finally:
            jax.effects_barrier()
            del _BARS[id(bar)]


def tick(ticket: Any, **figures: Any) -> None:
    """Count one step inside a kernel on the CPU, and show some figures beside the count."""

    def advance(ticket: Any, **figures: Any) -> None:
        high, low = np.asarray(ticket).tolist()
        bar = _BARS[high * 2**32 + low]
        bar.set_postfix({name: f"{x:.6g}" for name, x in figures.items()}, refresh=False)
        bar.update()

    # An accelerator would have to wait for the host at every step.
    if ticket is not None:
        jax.lax.platform_dependent(
            cpu=lambda: jax.debug.callback(advance, ticket, **figures), default=lambda: None
        )
