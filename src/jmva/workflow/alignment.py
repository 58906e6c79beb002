"""Matching the axes of replicated fits to those of the fit to all the rows."""

from typing import Any

import jax
import numpy as np

from jmva.core.arrays import Array, is_traced, namespace, ratio, root
from jmva.core.errors import listing, warn
from jmva.core.result import Result
from jmva.workflow.figures import is_fit
from jmva.workflow.pipeline import PipelineFit

_HALFWAY = 0.5**0.5  # the cosine of 45°; an axis that turns further has become another
_OFTEN = 0.05


def align(estimate: Any, replicates: Any) -> Any:
    """Give the axes of each fit in `replicates` the order and signs of those in `estimate`.

    The steps of a pipeline keep their order, since later steps were fitted to it.
    """

    def one(fit: Any, batch: Any) -> Any:
        if isinstance(fit, PipelineFit):
            align(fit.steps, batch.steps)
        if not isinstance(fit, Result) or (axes := fit._directions()) is None:
            return batch
        cosines = _unit(axes)[None] @ _unit(batch._directions()).mT
        if not is_traced(cosines):
            _warn_of_unstable(fit, np.asarray(cosines))
        order, xp = _match(abs(cosines)), namespace(cosines)
        chosen = xp.take_along_axis(cosines, order[..., None], axis=-1)[..., 0]
        return batch._turned(order, xp.where(chosen < 0, -1, 1).astype(cosines.dtype))

    return jax.tree.map(one, estimate, replicates, is_leaf=is_fit)


def _unit(axes: Array) -> Array:
    return ratio(axes, root((axes**2).sum(axis=-1, keepdims=True)))


def _match(closeness: Any) -> Array:
    """For each axis in turn, the closest of those in the replicate that are not yet taken."""
    xp, k = namespace(closeness), closeness.shape[-1]
    free, order = xp.ones_like(closeness[:, 0], bool), []
    for j in range(k):
        order.append(xp.where(free, xp.nan_to_num(closeness[:, j]), -1).argmax(axis=-1))
        free = free & (np.arange(k)[None, :] != order[-1][:, None])
    return xp.stack(order, axis=-1)


def _warn_of_unstable(fit: Result, cosines: np.ndarray) -> None:
    own = abs(cosines.diagonal(axis1=1, axis2=2))
    shares = ((own > 0) & (own < _HALFWAY)).mean(axis=0)  # 0 is an axis that does not exist
    names = getattr(fit, "output_columns", range(len(shares)))
    if unstable := [name for name, share in zip(names, shares, strict=True) if share > _OFTEN]:
        warn(
            f"Close eigenvalues make the axis {listing(unstable)} unstable: it turns by over 45° "
            f"in up to {shares.max():.0%} of the resamples, so its intervals mean little. "
            "Interpret such axes together, or keep only those before them."
        )
