"""Tracing a caller's function into a value that `jit` can take as an argument."""

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from jmva.core.arrays import pytree, static


@dataclasses.dataclass(frozen=True)
class _Code:
    """A jaxpr that equals any other with the same operations."""

    structure: Hashable
    outputs: Any
    jaxpr: Any = dataclasses.field(compare=False)


@pytree
class Staged:
    """A traced function, whose leaves are the arrays that it closed over.

    Functions compare by identity, so as static arguments two equal `partial`s would compile twice,
    and a function that reads a variable would miss a change to it. Staged functions compare by
    what they compute. Their leaves also reveal any tracer that a closure hides.
    """

    constants: list[Any]
    code: _Code = static()

    def __call__(self, *args: Any) -> Any:
        flat = jax.core.eval_jaxpr(self.code.jaxpr, self.constants, *jax.tree.leaves(args))
        return jax.tree.unflatten(self.code.outputs, flat)


def stage(function: Callable[..., Any], *example: Any) -> Staged:
    """Trace `function` for arguments shaped like `example`."""
    # A new wrapper, or JAX would answer from its cache of earlier traces.
    closed, shapes = jax.make_jaxpr(lambda *args: function(*args), return_shape=True)(*example)
    jaxpr, numbers = closed.jaxpr, dict[Any, int]()

    def describe(variables: Any) -> Hashable:
        return tuple(
            (v.aval, np.asarray(v.val).tobytes())
            if isinstance(v, Literal)
            else (v.aval, numbers.setdefault(v, len(numbers)))
            for v in variables
        )

    structure = (
        describe([*jaxpr.constvars, *jaxpr.invars]),
        *((e.primitive, *e.params.items(), describe(e.invars + e.outvars)) for e in jaxpr.eqns),
        describe(jaxpr.outvars),
    )
    code = _Code(structure, jax.tree.structure(shapes), jaxpr)
    return Staged(constants=list(closed.consts), code=code)
