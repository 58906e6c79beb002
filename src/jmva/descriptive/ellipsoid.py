"""Ellipsoids of constant Mahalanobis distance."""

import math
from typing import Any

import jax
import numpy as np

from jmva.core.arrays import Array, namespace, pytree, root
from jmva.core.result import Result
from jmva.core.status import Report
from jmva.core.summary import table
from jmva.numerics import eigen


@pytree
class Ellipsoid(Result):
    """The points `center + axes @ (radii * u)` for all u of length 1 or less.

    Attributes:
        center: Shape (p,).
        axes: Unit vectors in the columns, shape (p, p), the largest entry of each positive.
        radii: The half-length along each axis, descending.
        level: The probability that it was drawn to hold.
    """

    center: Array
    axes: Array
    radii: Array
    level: Array

    @property
    def volume(self) -> Array:
        p, xp = self.radii.shape[-1], namespace(self.radii)
        unit_ball = p / 2 * math.log(math.pi) - math.lgamma(p / 2 + 1)
        return xp.exp(unit_ball + xp.log(self.radii).sum(axis=-1))

    def _shape(self) -> dict[str, Any]:
        return {"n_features": self.radii.shape[-1]}

    def _summary(self) -> list[str]:
        headings = self.names.headings(len(self.radii))
        axes = [f"axis {j + 1}" for j in range(len(headings))]
        return [
            f"{100 * float(self.level):.6g}% ellipsoid",
            table("Radii", self.radii[None], [""], axes),
            table(
                "Position", np.c_[self.center, self.axes], headings, ["center", *axes], main=True
            ),
        ]


def ellipsoid_of(center: Array, S: jax.Array, bound: Array, level: Array, of: Report) -> Ellipsoid:
    """The x with (x - center)'S⁻¹(x - center) ≤ bound, inside a kernel."""
    values, E = eigen.leading(S, eigen.decompose(S), len(S), S.diagonal())
    return Ellipsoid(
        center=center,
        axes=E * eigen.signs(E),
        radii=root(bound * values),
        level=level,
        report=of,
    )
