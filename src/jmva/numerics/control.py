"""Control flow that stays cheap under `vmap`."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax.numpy as jnp
from jax import lax

T = TypeVar("T")


def redo_if(needed: Any, careful: Callable[[], T], quick: T) -> T:
    """Return `careful()` if `needed`, and otherwise `quick`. There is no reverse derivative.

    Under `vmap`, `lax.cond` always runs both branches; this loop runs only if some member needs it.
    """

    def once(_: Any) -> tuple[Any, T]:
        return jnp.asarray(False), careful()

    return lax.while_loop(lambda state: state[0], once, (jnp.asarray(needed), quick))[1]
