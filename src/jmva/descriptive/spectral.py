"""The spectral decomposition of a symmetric matrix."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.core import boundary
from jmva.core.arrays import Array, Data, is_traced, pytree
from jmva.core.errors import FitError
from jmva.core.names import Names
from jmva.core.result import Result, turn_columns
from jmva.core.summary import table
from jmva.core.tables import read_numbers, read_square
from jmva.numerics import eigen
from jmva.numerics.whiten import rounding


@pytree
class Spectral(Result):
    """S = E Λ E'.

    Attributes:
        matrix: S.
        values: The eigenvalues, descending. Those that are only rounding are exactly 0.
        vectors: E, with unit eigenvectors in its columns, the largest entry of each positive.
    """

    matrix: Array
    values: Array
    vectors: Array

    def power(self, a: Any) -> Array:
        """E Λ^a E': the square root for a = 0.5, the inverse for a = -1.

        Its derivative in S is right where eigenvalues tie too.
        """
        exponent: Any = read_numbers(a, "a") * 1.0
        if np.ndim(exponent) or not (is_traced(exponent) or np.isfinite(exponent)):
            raise FitError(f"a must be one finite number, not {a!r}.")
        if not is_traced(self, exponent):
            if exponent < 0 and (self.values == 0).any():
                raise FitError(
                    f"The matrix is singular, with rank {np.count_nonzero(self.values)} of "
                    f"{len(self.values)}, so it has no negative power. Drop redundant columns."
                )
            if exponent % 1 and (self.values < 0).any():
                raise FitError(
                    f"The matrix has the negative eigenvalue {self.values.min():.4g}, so it has "
                    "no real fractional power. Use a whole power, or check its entries."
                )
        return boundary.evaluate(_power, self, a=exponent if is_traced(a) else np.array(exponent))

    def _directions(self) -> Array:
        return self.vectors.mT

    def _turned(self, order: Array, signs: Array) -> "Spectral":
        values = turn_columns(self.values[..., None, :], order)[..., 0, :]
        return dataclasses.replace(
            self, values=values, vectors=turn_columns(self.vectors, order, signs)
        )

    def _shape(self) -> dict[str, Any]:
        return {"size": self.values.shape[-1]}

    def _summary(self) -> list[str]:
        p = len(self.values)
        axes = [f"e{j + 1}" for j in range(p)]
        return [
            f"Spectral decomposition of a {p} by {p} matrix",
            table("Eigenvalues", self.values[:, None], axes, ["value"]),
            table("Eigenvectors", self.vectors, self.names.headings(p), axes, digits=4, main=True),
        ]


def spectral(S: Data) -> Spectral:
    """Decompose a symmetric matrix into eigenvalues and eigenvectors, both differentiable.

    Args:
        S: Shape (p, p).

    Example:
        >>> jmva.spectral([[5, 4], [4, 5]]).power(0.5).round(12).tolist()
        [[2.0, 1.0], [1.0, 2.0]]
    """
    matrix = read_square(S, "S")
    return boundary.derive(spectrum_of, matrix.values, Names(matrix.columns))


def spectrum_of(S: jax.Array) -> Spectral:
    """The kernel of `spectral`."""
    flags, S = eigen.check_symmetric(S), (S + S.T) / 2
    values, E = eigen.leading(S, eigen.decompose(S), len(S), abs(S.diagonal()))
    noise = rounding(S.dtype) * jnp.sum(abs(E) * (abs(S) @ abs(E)), axis=0)
    values -= lax.stop_gradient(jnp.where(abs(values) <= noise, values, 0))
    return Spectral(matrix=S, values=values, vectors=E * eigen.signs(E), report=flags.report())


def _power(fit: Spectral, a: jax.Array) -> jax.Array:
    values, E = fit.values, fit.vectors
    powers = values**a
    # Tied eigenvectors are held still, so what would turn them must be added: it is 0 in value.
    change = E.T @ (fit.matrix - lax.stop_gradient(fit.matrix)) @ E
    pairs = eigen.tied(values, E, jnp.abs(fit.matrix.diagonal())) & ~jnp.eye(len(E), dtype=bool)
    slopes = jnp.nan_to_num(lax.stop_gradient(a * values ** (a - 1)), posinf=0, neginf=0)
    return E @ (jnp.diag(powers) + jnp.where(pairs, slopes[:, None] * change, 0)) @ E.T
