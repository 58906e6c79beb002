"""Control flow that stays cheap under `vmap`."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

T = TypeVar("T")


def redo_if(needed: Any, careful: Callable[[], T], quick: T) -> T:
    """Return `careful()` if `needed`, and otherwise `quick`. There is no reverse derivative.

    Under `vmap`, `lax.cond` always runs both branches; this loop runs only if some member needs it.
    """

    def once(state: tuple[Any, T]) -> tuple[Any, T]:
        return jnp.asarray(False), jax.tree.map(partial(jnp.where, needed), careful(), state[1])

    # If each member had its own condition, XLA would move `careful` out of the loop.
    return lax.while_loop(lambda state: state[0], once, (_in_any_member(needed), quick))[1]


@jax.custom_batching.custom_vmap
def _in_any_member(flag: Any) -> jax.Array:
    return jnp.asarray(flag)


@_in_any_member.def_vmap
def _(size: int, batched: Any, flags: jax.Array) -> tuple[jax.Array, bool]:
    return _in_any_member(flags.any()), False
