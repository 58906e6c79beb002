"""What every map shares: its points, and the reading of new objects."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from jmva.core import boundary, buffers, options
from jmva.core.arrays import Array, Data, is_traced, namespace, pytree, spoil
from jmva.core.errors import FitError
from jmva.core.result import Result, turn_columns
from jmva.core.summary import plural, table
from jmva.embedding.squares import read_across


@pytree
class Configuration(Result):
    """A point for each object. If `D` was a labelled frame, `columns` has their names.

    Attributes:
        points: Shape (n, k), centred and on principal axes, the largest entry of each positive.
        dissimilarities: `D` as a symmetric matrix, with NaN for a missing pair.
    """

    points: Array
    dissimilarities: Array

    @property
    def n_objects(self) -> int:
        return self.points.shape[-2]

    @property
    def n_components(self) -> int:
        return self.points.shape[-1]

    @property
    def output_columns(self) -> tuple[str, ...]:
        """The names of the axes."""
        return tuple(f"MDS{j + 1}" for j in range(self.n_components))

    def _directions(self) -> Array:
        return self.points.mT

    def _turned(self, order: Array, signs: Array) -> Self:
        return dataclasses.replace(self, points=turn_columns(self.points, order, signs))

    def _shape(self) -> dict[str, Any]:
        return {"n_objects": self.n_objects, "n_components": self.n_components}

    def _title(self, method: str) -> str:
        sizes = plural(self.n_objects, "object"), plural(self.n_components, "dimension")
        return f"{method}: {' in '.join(sizes)}"

    def _points_table(self, **more: Any) -> str:
        cells = np.array([*np.asarray(self.points).T, *more.values()], object).T
        rows = self.columns or range(self.n_objects)
        return table("Points", cells, rows, [*self.output_columns, *more], main=True)

    def _read_new(self, data: Data, name: str, complete: str = "") -> Array:
        """A matrix (m, n) from new objects to the fit's. Bad traced rows become NaN."""
        if self.status.shape:
            raise FitError(f"{self!r} is a batch of fits. Map its methods over it with jax.vmap.")
        values: Any = read_across(data, name, self.columns, self.n_objects) * 1.0
        xp = namespace(values)
        bad = (values < 0) | xp.isinf(values) | (xp.isnan(values) & bool(complete))
        if is_traced(values):
            return spoil(values, bad.any(axis=1, keepdims=True))
        if bad.any():
            i, j = np.argwhere(bad)[0].tolist()
            remedy = complete if np.isnan(values[i, j]) else "It must be finite, and 0 or more."
            raise FitError(
                f"{name} has {values[i, j]:g} in row {i}, for object {self.names.column(j)}. "
                + remedy
            )
        return values

    def _place(self, kernel: Callable[..., Any], *matrices: Array) -> Array:
        """Return `kernel((self, *matrices))`, which gives a point for each of their rows."""
        m = len(matrices[0])
        if m == 0:
            return self.points[:0]
        if namespace(self.points, *matrices) is np:
            length = buffers.padded_length(m)
            matrices = tuple(buffers.pad(matrix, length, matrix[0]) for matrix in matrices)
        return boundary.evaluate(kernel, (self, *matrices))[:m]


def read_dimensions(n_components: Any, n: int) -> int:
    k = options.integer("n_components", n_components)
    if k >= n:
        raise FitError(
            f"n_components is {k}, but {n} objects span at most {plural(n - 1, 'dimension')}. "
            "Ask for fewer."
        )
    return k
