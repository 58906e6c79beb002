"""Running a kernel that is written for any arrays on NumPy's own, where that is quicker.

It is for a few rows, which are done before a compiled call has started. And it is for one matrix
product, which BLAS takes where the rows lie, while a compiled call must first copy them.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from jmva.core.arrays import Array, is_traced, namespace
from jmva.core.chunks import in_chunks
from jmva.core.result import Model
from jmva.core.tables import Table

Reach = Literal["few", "linear"]

_FEW = 30_000  # numbers
_NEAR = 64  # typical deviations; centring after a product loses digits in proportion


@dataclasses.dataclass(frozen=True)
class Uncentred:
    """Stands for X - origin in a product."""

    X: np.ndarray
    origin: Any

    def __matmul__(self, W: np.ndarray) -> np.ndarray:
        return inner(W.T, self).T


def inner(W: Array, Z: Any) -> Any:
    """WZ' for centred rows Z."""
    if not isinstance(Z, Uncentred):
        return namespace(W, Z).inner(W, Z)
    product = W @ Z.X.T
    product -= (W @ Z.origin)[:, None]
    return product


def suits(model: Model, X: Any, options: Any, reach: Reach) -> bool:
    """Whether all is on the host, the fit is sound and in float64, and NumPy would be quicker."""
    return (
        isinstance(X, np.ndarray)
        and isinstance(model.origin.high, np.ndarray)
        and model.origin.high.dtype == np.float64
        and not is_traced(model, options)
        and not model.report.failed
        and (X.size <= _FEW or (reach == "linear" and _is_near(model.origin.value, X)))
    )


@np.errstate(all="ignore")
def apply(kernel: Callable[[Any], Any], model: Model, table: Table, scores: Any) -> Any:
    """The kernel's result for the centred rows, or for `scores` as they are."""
    origin, few = model.origin, table.values.size <= _FEW

    def run(X: Any) -> tuple[Any, Any]:
        X = Z = X.astype(float, copy=False)
        if not scores:
            Z = (X - origin.high) - origin.low if few else Uncentred(X, origin.value)
        return kernel(Z), np.isfinite(X @ np.full(X.shape[1], 2.0**-40)).all()

    out, finite = run(table.values) if few else in_chunks(run, table.values)
    if not finite:
        table.require_finite("Z" if scores else "X")
    return out


@np.errstate(all="ignore")
def _is_near(origin: Any, X: np.ndarray) -> bool:
    """Whether the rows are so near 0, for their spread, that they need no centring beforehand."""
    deviations = np.sort(abs(X[:: 1 + len(X) // 16] - origin), axis=0)
    return bool((abs(origin) / _NEAR <= deviations[len(deviations) // 2]).all())
