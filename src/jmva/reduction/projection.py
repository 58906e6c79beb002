"""What the linear methods beside PCA share: scores that are a matrix times the centred row."""

import dataclasses
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp

from jmva.core import boundary
from jmva.core.arrays import Array, Data, pytree
from jmva.core.result import Model, turn_columns
from jmva.core.rows import Point, Rows
from jmva.core.summary import table


@pytree
class Projection(Model):
    """The scores `(X - mean) @ components.T`.

    Attributes:
        components: Shape (k, p), in the units of the columns.
        loadings: The correlation of each column with each score, shape (p, k).
    """

    components: Array
    loadings: Array

    _AXIS: ClassVar[str] = "axis"

    @property
    def mean(self) -> Array:
        return self.origin.value

    @property
    def n_components(self) -> int:
        return self.components.shape[-2]

    @property
    def output_columns(self) -> tuple[str, ...]:
        """The names of the columns that `transform` returns."""
        return tuple(f"{self._AXIS}{j + 1}" for j in range(self.n_components))

    def transform(self, X: Data) -> Array:
        """The scores, shape (m, k)."""
        return boundary.apply(_transform, self, X, in_numpy="linear")

    def _directions(self) -> Array:
        return self.loadings.mT

    def _turned(self, order: Array, signs: Array) -> Self:
        return dataclasses.replace(
            self,
            components=turn_columns(self.components.mT, order, signs).mT,
            loadings=turn_columns(self.loadings, order, signs),
        )

    def _shape(self) -> dict[str, Any]:
        return {"n_features": self.n_features, "n_components": self.n_components}

    def _loadings_table(self, title: str = "Correlations of the columns with the scores") -> str:
        return table(title, self.loadings, self._headings, self.output_columns, digits=3)


def with_values(rows: Rows, values: jax.Array, shift: Point | None = None) -> Rows:
    """Other columns, which have been computed from the rows, with the same weights."""
    shift = shift or Point.at(jnp.zeros(values.shape[1], values.dtype))
    return dataclasses.replace(rows, values=values, shift=shift)


def _transform(fit: Projection, Z: jax.Array) -> jax.Array:
    return Z @ fit.components.T
