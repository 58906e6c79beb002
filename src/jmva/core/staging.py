"""Tracing a caller's function into a value that `jit` can take as an argument."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from jmva.core.arrays import is_traced, pytree, static
from jmva.core.errors import FitError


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


@pytree
class Closure:
    """What functions that are static by identity read from outside themselves, as of now.

    Attributes:
        constants: The arrays, which may be traced.
        fingerprint: Changes when anything that they read does, and so forces a new compilation.
    """

    constants: Sequence[Any] = ()
    fingerprint: Hashable = static(default=None)


def closure_of(function: Callable[..., Any], name: str, *shapes: tuple[int, ...]) -> Closure:
    """Trace a caller's function of float arrays with these shapes."""
    try:
        with jax.enable_x64(True):
            example = [jax.ShapeDtypeStruct(shape, np.float64) for shape in shapes]
            closed = jax.make_jaxpr(lambda *args: function(*args))(*example)
    except jax.errors.JAXTypeError as error:
        raise FitError(f"{name} cannot be compiled. Write it with jax.numpy.") from error
    if is_traced(closed.consts):
        return Closure(constants=closed.consts, fingerprint=object())
    keys = [jax.dtypes.issubdtype(c.dtype, jax.dtypes.prng_key) for c in closed.consts]
    values = (
        jax.random.key_data(c) if key else c for c, key in zip(closed.consts, keys, strict=True)
    )
    return Closure(fingerprint=(str(closed.jaxpr), *(np.asarray(c).tobytes() for c in values)))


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
