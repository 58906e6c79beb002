"""Combining several estimates of one quantity."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jmva.core import boundary
from jmva.core.arrays import Array, Data, namespace, pytree, root
from jmva.core.errors import FitError
from jmva.core.names import Names
from jmva.core.result import Result
from jmva.core.status import Status, flag
from jmva.core.summary import plural, table
from jmva.core.tables import read_square
from jmva.descriptive import labelled
from jmva.descriptive.significance import figure, normal_interval
from jmva.numerics.eigen import check_symmetric
from jmva.numerics.whiten import whiten


@pytree
class Blue(Result):
    """The best linear unbiased estimate.

    Attributes:
        weights: They sum to 1. Among correlated estimates some may be negative.
        multiplier: That of Σa - 1 = 0 in minimising a'Σa, with the sign of `minimize`: twice the
            variance.
    """

    estimate: Array
    variance: Array
    weights: Array
    multiplier: Array

    @property
    def standard_error(self) -> Array:
        return root(self.variance)

    def interval(self, level: Any = 0.95) -> tuple[Array, Array]:
        """`(low, high)`, for normal estimates whose covariance is known."""
        return normal_interval(self.estimate, self.standard_error, level)

    def _wording(self) -> dict[Status, str]:
        return {
            Status.SINGULAR: "The covariance is not positive definite: estimate {column} has no "
            "variance of its own, or a negative one. Check its entries, or drop it."
        }

    def _shape(self) -> dict[str, Any]:
        return {"n_estimates": self.weights.shape[-1]}

    def _summary(self) -> list[str]:
        m = len(self.weights)
        return [
            f"Best linear unbiased combination of {plural(m, 'estimate')}: "
            f"{figure(self.estimate)}, with standard error {figure(self.standard_error)}",
            table("Weights", self.weights[:, None], self.columns or range(m), ["weight"], digits=4),
        ]


def blue(estimates: Data, covariance: Data) -> Blue:
    """Combine unbiased estimates with the weights Σ⁻¹1 / 1'Σ⁻¹1, which give the least variance.

    The result is differentiable in both arguments.

    Args:
        estimates: Shape (m,).
        covariance: Theirs, shape (m, m); or their variances, if they are independent. Labels are
            matched to those of the estimates.

    Example:
        >>> jmva.blue([10, 12, 11], [1, 4, 9]).weights.round(4).tolist()
        [0.7347, 0.1837, 0.0816]
    """
    y, labels = labelled.read_labelled(estimates, "estimates")
    if y.ndim != 1 or not len(y):
        raise FitError(
            f"estimates has shape {y.shape}, but must be a vector. Map over it with vmap."
        )
    names = None if labels is None else tuple(labels)
    if np.ndim(covariance) == 2:
        matrix = read_square(
            covariance, "covariance", None if names == (*range(len(y)),) else names
        )
        S, names = matrix.values, matrix.columns or names
    else:
        S = labelled.read_point(covariance, "covariance", names, len(y)).sum(axis=0)
    if len(S) != len(y):
        raise FitError(f"There are {len(y)} estimates, but covariance has shape {S.shape}.")
    return boundary.derive(_blue, (y, namespace(S).asarray(S)), Names(names))


def _blue(data: tuple[jax.Array, jax.Array]) -> Blue:
    y, S = data
    if S.ndim == 1:
        solved, flags = 1 / S, flag(Status.SINGULAR, ~(S > 0))
    else:
        A, _, constant, collinear = whiten((S + S.T) / 2, jnp.zeros_like(y))
        solved = A.sum(axis=1) @ A
        flags = check_symmetric(S) | flag(Status.SINGULAR, constant | collinear)
    variance = 1 / solved.sum()
    weights = solved * variance
    return Blue(
        estimate=y[0] + weights @ (y - y[0]),
        variance=variance,
        weights=weights,
        multiplier=2 * variance,
        report=(flags | flag(Status.NOT_FINITE, ~jnp.isfinite(y))).report(),
    )
