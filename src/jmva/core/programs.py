"""Compiling a call on a little host data, which is a whole program and so may have its own options.

XLA takes about 10 ms for each loop that it emits, however short, and a fit has one or two hundred.
A lower optimisation level would save a tenth of that, and make some loops seven times slower.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax

from jmva.core.precision import Precision

# Up to this many numbers of input, compiling takes a thousand times as long as a run.
_SMALL = 1 << 15

# A sum in stages is several loops, and in float64 so few terms do not need its accuracy.
_BRIEF: dict[str, Any] = {"xla_disable_hlo_passes": "tree_reduction_rewriter"}
if jax.__version_info__ < (0, 11):  # its older code generator takes half the time
    _BRIEF["xla_cpu_use_fusion_emitters"] = False


def compiled(
    function: Callable[..., Any], precision: Precision, numbers: int, static: tuple[int, ...] = ()
) -> Callable[..., Any]:
    """`jax.jit(function)`, for so many numbers of input. Call it in the precision's scope."""
    return _jitted(function, static, precision.on_host and numbers <= _SMALL)


@functools.cache
def _jitted(function: Any, static: tuple[int, ...], small: bool) -> Any:
    options = _BRIEF if small and jax.default_backend() == "cpu" else None
    return jax.jit(function, static_argnums=static, compiler_options=options)
