"""The influence of each row on any statistic."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.flatten_util import ravel_pytree

from jmva.core.arrays import Data, is_traced, namespace, root, spoil
from jmva.core.errors import FitError, warn
from jmva.core.precision import Precision
from jmva.core.programs import compiled
from jmva.core.rows import BLOCK
from jmva.core.sample import read_weights
from jmva.core.staging import Staged, stage_in
from jmva.core.status import ERRORS
from jmva.core.tables import read_numbers, require_aligned
from jmva.workflow import steps as calling
from jmva.workflow.figures import figures
from jmva.workflow.observations import (
    Observations,
    on_frames_or_arrays,
    own_copy,
    read_observations,
)
from jmva.workflow.replicates import watched

_WEIGHTED = (
    "Write it as statistic(X, weights), and pass them on, as in jmva.pca(X, weights=weights)."
)


def influence(
    statistic: Callable[..., Any], X: Data, y: Data = None, *, weights: Data = None
) -> Any:
    """The derivative of a statistic in the weight of each row, with a leading axis of length n.

    Leaving row i out changes the statistic by about minus its influence. The derivative is taken
    in reverse mode if the statistic has fewer numbers than there are rows, and otherwise forward.

    Args:
        statistic: `statistic(X, weights=...)` or `statistic(X, y, weights=...)`, in JAX. If it
            returns a fit, the result has the influence on each of its attributes.
        X: Observations.
        y: Labels, or any other values that go with the rows.
        weights: Those at which to differentiate; by default all 1.

    Example:
        >>> jmva.influence(lambda X, weights: weights @ X / weights.sum(), [0, 3, 9]).round(4)
        array([-1.3333, -0.3333,  1.6667])
    """
    calling.require_callable(statistic)
    if not calling.takes_weights(statistic):
        raise FitError(f"{calling.name_of(statistic)} takes no weights. {_WEIGHTED}")
    data = read_observations(X, y)
    n = len(data[0])
    w = np.ones(n) if weights is None else read_weights(weights, n)
    require_aligned(X, weights, n, n, name="weights")

    def staged_on(data: Observations) -> tuple[Precision, Staged, Any]:
        def weighted(w: Any) -> Any:
            return statistic(*map(own_copy, data), weights=w)

        def numbers(w: jax.Array) -> tuple[Any, Any]:
            value, code = watched(weighted, "statistic")(w)
            return jax.tree.map(lambda x: jnp.asarray(x, w.dtype), figures(value)), code

        return *stage_in(Precision.of(data, w), numbers, w), weighted

    try:
        precision, staged, weighted = on_frames_or_arrays(staged_on, data)
    except jax.errors.JAXTypeError as error:
        raise FitError("statistic cannot be differentiated. Write it with jax.numpy.") from error
    if not staged.reads_its_arguments:
        raise FitError(f"statistic ignores the weights. {_WEIGHTED}")
    with precision.scope():
        jacobian = compiled(_jacobian, precision, staged.footprint)
        slopes, code, lost = precision.deliver(jacobian(staged, precision.cast(w)))
    if not is_traced(code) and code:
        with precision.scope():
            weighted(w)  # an ordinary call, which names the cause
    if not is_traced(slopes) and not any(leaf.any() for leaf in jax.tree.leaves(slopes)):
        raise FitError(
            f"statistic ignores the weights, or moves only in jumps, unless the rows are all "
            f"alike. {_WEIGHTED}"
        )
    if not is_traced(lost) and lost:
        warn(
            "Some influences are NaN: the statistic has no derivative here, or that overflows. "
            "Smooth any kink, such as a norm at 0, or rescale the data."
        )
    return slopes


def standard_error(influence: Any, *, weights: Data = None) -> Any:
    """The standard error that follows from `influence`: the root of its sum of squared deviations.

    This is the infinitesimal jackknife (Jaeckel, 1972), or sandwich estimate. It assumes that the
    rows are independent, but no distribution for them.

    Args:
        influence: What `influence` returned.
        weights: Those that it was given.

    Example:
        >>> slopes = jmva.influence(lambda X, weights: weights @ X / weights.sum(), [0, 3, 9])
        >>> round(float(jmva.standard_error(slopes)), 4)
        2.1602
    """

    def of(slopes: Any) -> Any:
        slopes = read_numbers(slopes, "influence")
        slopes = slopes.astype(Precision.of(slopes).dtype)
        xp, n = namespace(slopes, weights), len(slopes)
        w = xp.asarray(np.ones(n) if weights is None else read_weights(weights, n), slopes.dtype)
        deviations = slopes - (xp.tensordot(w, slopes, 1) / w.sum())[None]
        return root(xp.tensordot(w, deviations**2, 1))[()]

    return jax.tree.map(of, influence)


def _jacobian(staged: Staged, w: jax.Array) -> tuple[Any, jax.Array, jax.Array]:
    with jax.default_matmul_precision("highest"):
        value, push, code = jax.linearize(staged, w, has_aux=True)
    flat, unflatten = ravel_pytree(value)
    rows = functools.partial(_rows, dtype=w.dtype, footprint=max(staged.footprint, len(w)))
    if len(flat) <= len(w):
        pull = jax.linear_transpose(push, w)
        # Relative changes keep what is pulled back in range, whatever the statistic's units.
        limit = float(jnp.finfo(flat.dtype).max) ** 0.5
        sizes = lax.stop_gradient(jnp.where(abs(flat) > 0, abs(flat).clip(1 / limit, limit), 1))
        relative = rows(lambda e: pull(unflatten(e / sizes))[0], len(flat))
        slopes = jax.vmap(unflatten, 1)(relative * sizes[:, None])
    else:
        slopes = rows(push, len(w))
    lost = jax.tree.map(lambda x, slope: jnp.isfinite(x) & jnp.isnan(slope).any(0), value, slopes)
    return spoil(slopes, (code & ERRORS) != 0), code, ravel_pytree(lost)[0].any()


def _rows(linear: Callable[[jax.Array], Any], size: int, dtype: Any, footprint: int) -> Any:
    """A linear map of each unit vector, as many at once as stay in cache."""
    count = -(-size // max(1, BLOCK // footprint))
    index = jnp.arange(count * -(-size // count)).reshape(count, -1)
    parts = lax.map(lambda i: jax.vmap(linear)(jax.nn.one_hot(i, size, dtype=dtype)), index)
    return jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:])[:size], parts)
