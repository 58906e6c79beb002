"""Tracing a caller's function into a value that `jit` can take as an argument."""

import dataclasses
import functools
import gc
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import numpy as np
import optax
from jax.extend.core import Literal

from jmva.core.arrays import is_floating, is_traced, pytree, static
from jmva.core.errors import FitError
from jmva.core.precision import Precision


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

    @property
    def reads_its_arguments(self) -> bool:
        jaxpr = self.code.jaxpr
        used = [*jaxpr.outvars, *(v for equation in jaxpr.eqns for v in equation.invars)]
        return any(v is argument for v in used for argument in jaxpr.invars)

    @property
    def footprint(self) -> int:
        """How many numbers its largest array holds, not counting those inside what it calls."""
        return max((v.aval.size for e in self.code.jaxpr.eqns for v in e.outvars), default=1)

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


def optimizer_closure(optimizer: Any, shape: tuple[int, ...]) -> Closure | None:
    """What a caller's Optax optimiser for one array reads from outside itself."""
    if optimizer is None:
        return None
    if not isinstance(optimizer, optax.GradientTransformation):
        raise FitError(
            f"optimizer must come from Optax, as optax.adam(0.05) does, not {optimizer}."
        )

    def step(x: jax.Array) -> Any:
        update = optax.with_extra_args_support(optimizer).update
        return update(x, optimizer.init(x), x, value=x.sum(), grad=x, value_fn=jax.numpy.sum)

    return closure_of(step, "optimizer", shape)


def stage_in(
    precision: Precision, function: Callable[..., Any], *example: Any
) -> tuple[Precision, Staged]:
    """Trace a function in a precision, or if it hides a tracer from host data, in the tracer's."""

    def like(leaf: Any) -> Any:
        dtype = precision.dtype if is_floating(leaf) else leaf.dtype
        return jax.ShapeDtypeStruct(
            leaf.shape, jax.dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True)
        )

    with precision.scope():
        staged = stage(function, *jax.tree.map(like, example))
    if precision.on_host and is_traced(staged):
        return stage_in(Precision.of((), staged), function, *example)
    return precision, staged


def stage(function: Callable[..., Any], *example: Any) -> Staged:
    """Trace `function` for arguments shaped like `example`."""
    closed, shapes = _trace(function, *example)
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


def _trace(function: Callable[..., Any], *example: Any) -> Any:
    """The closed jaxpr and the shapes of the outputs."""
    for clear in (True, False):
        # A new wrapper, or JAX would answer from its cache of earlier traces.
        traced = jax.make_jaxpr(lambda *args: function(*args), return_shape=True)(*example)
        # Beside a hidden tracer, the function is going to be traced again in that one's precision.
        if is_traced(traced[0].consts) or not any(map(_is_rounded_copy, traced[0].consts)):
            return traced
        del traced
        if clear:
            jax.clear_caches()
            gc.collect()
    raise FitError(
        "This function reads a float64 array of which JAX is holding a float32 copy, and would be "
        "given that. Let it read array.copy(), or pass the array as data or in args."
    )


def _is_rounded_copy(constant: Any) -> bool:
    """Whether JAX has put its cached float32 copy of a NumPy array in a 64-bit trace.

    It does so while any 32-bit program that read the array is alive. Its cache refers weakly to the
    original, which is how that can be found.
    """
    if not (isinstance(constant, np.ndarray) and constant.dtype == np.float32):
        return False
    if jax.numpy.result_type(float) != np.float64 or weakref.getweakrefcount(constant.base):
        return False
    originals = (ref() for ref in gc.get_objects() if type(ref) is weakref.ref)
    return any(
        type(array) is np.ndarray
        and (array.dtype, array.shape) == (np.float64, constant.shape)
        and np.array_equal(array.astype(np.float32), constant, equal_nan=True)
        and jax.eval_shape(functools.partial(jax.numpy.asarray, array)).dtype == np.float32
        for array in originals
    )
