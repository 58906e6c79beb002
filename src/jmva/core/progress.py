"""Progress on long work."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def progress(items: Iterable[T], unit: str, *, each: int = 1) -> Iterable[T]:
    """Show a bar, in a terminal or notebook, once a loop has run for two seconds.

    Args:
        items: What to loop over.
        unit: What the bar counts.
        each: How many units an item is.
    """
    from tqdm import tqdm  # imported late, since most calls never need it

    # A notebook's output is no terminal, but can redraw a line.
    disable = False if "ipykernel" in sys.modules else None
    return tqdm(
        items, unit=unit, unit_scale=each > 1 and each, delay=2, leave=False, disable=disable
    )
