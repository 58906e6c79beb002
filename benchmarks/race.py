"""What a case of the benchmark is, and how each interface runs it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl

FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame}
TRACED = ("float32", "jit", "vmap")
ALL = (*TRACED, "grad")
INTERFACES = ("NumPy", *FRAMES, "estimator", *ALL)
_BATCH = 4


@dataclass
class Race:
    """Two functions of the same matrices, and a quality of their results.

    Attributes:
        peer: If there are several, the fastest runs.
        estimator: Our side through `jmva.sklearn`.
        traced: Our side, if `ours` cannot be traced.
    """

    data: tuple
    ours: Callable
    peer: Callable | list[Callable]
    measure: str = "mean"
    quality: Callable = lambda result: np.mean(np.asarray(result))
    estimator: Callable | None = None
    traced: Callable | None = None


@dataclass
class Case:
    """How to set a race up, the least and the intended ratio, and the JAX interfaces to time."""

    set_up: Callable[[], Race]
    floor: float = 1
    goal: float = 2
    through: tuple = ()


def entries(race, peer, through):
    """For each interface, our call, the peer's, and how many of the peer's calls ours does."""
    data, ours = race.data, race.ours
    yield "NumPy", (partial(ours, *data), partial(peer, *data), 1)
    if data and all(X.ndim == 2 for X in data):
        for name, frame in FRAMES.items():
            frames = list(map(frame, data))
            yield name, (partial(ours, *frames), partial(peer, *frames), 1)
    if race.estimator:
        yield "estimator", (partial(race.estimator, *data), partial(peer, *data), 1)
    if not through:
        return
    traced, arrays = race.traced or ours, list(map(jnp.asarray, data))
    narrow, compiled = partial(peer, *map(np.asarray, arrays)), partial(jax.jit(traced), *arrays)

    def total(*arrays):
        leaves = jax.tree.leaves(traced(*arrays))
        return sum(jnp.sum(jnp.square(x)) for x in leaves if jnp.issubdtype(x.dtype, jnp.floating))

    if "float32" in through:
        yield "float32", (partial(ours, *arrays), narrow, 1)
    if "jit" in through:
        yield "jit", (compiled, narrow, 1)
    if "vmap" in through:
        stacks = [jnp.stack([X] * _BATCH) for X in arrays]
        yield "vmap", (partial(jax.jit(jax.vmap(traced)), *stacks), narrow, _BATCH)
    if "grad" in through:  # no peer has gradients, so this one is beside our own call under jit
        yield "grad", (partial(jax.jit(jax.grad(total)), *arrays), None, 1)


def on_arrays(formula):
    """A peer that is written in NumPy reads frames as arrays."""
    return lambda *data: formula(*map(np.asarray, data))
