"""Wald tests and intervals for the coefficients of a logistic regression."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jmva.classification.likelihood import Likelihood
from jmva.classification.training import check_training
from jmva.core.arrays import Array, namespace, pytree
from jmva.core.result import classes_of
from jmva.core.status import Status, flag
from jmva.core.summary import Grid, each, formatted, table
from jmva.descriptive.significance import ZTest, normal_interval, p_text
from jmva.numerics.moments import class_counts, diagonal
from jmva.numerics.tails import log_normal_tails
from jmva.numerics.whiten import whiten


@pytree
class Wald(ZTest):
    """A test that each coefficient is 0. Arrays have shape (K - 1, 1 + p), intercepts first.

    Attributes:
        estimate: The coefficients of each later class's log odds against the first.
        covariance: That of `estimate.ravel()`: the inverse of the information.
    """

    estimate: Array
    standard_error: Array
    covariance: Array

    @property
    def odds_ratio(self) -> Array:
        """The factor by which one more unit of a column multiplies the odds."""
        return _exp(self.estimate)

    def intervals(self, level: Any = 0.95) -> tuple[Array, Array]:
        """Large-sample confidence intervals (low, high) for the coefficients, one at a time."""
        return normal_interval(self.estimate, self.standard_error, level)

    def odds_ratio_intervals(self, level: Any = 0.95) -> tuple[Array, Array]:
        """The same intervals for the odds ratios."""
        low, high = self.intervals(level)
        return _exp(low), _exp(high)

    def _shape(self) -> dict[str, Any]:
        m, q = self.estimate.shape[-2:]
        return {"n_features": q - 1, "n_classes": m + 1}

    def _tables(self) -> list[Grid]:
        tables = ZTest._tables(self)
        if len(tables) == 1:
            return tables
        labels = classes_of(self, 1 + len(tables)).labels[1:]
        rows = [(label, row) for label in labels for row in tables[0].rows]
        cells = np.vstack([part.values for part in tables])
        return [table("All Wald tests", cells, rows, tables[0].columns), *tables]

    def _summary(self) -> list[str]:
        m, q = self.estimate.shape
        first, *others = classes_of(self, m + 1).labels
        rows = ["(intercept)", *self.names.headings(q - 1)]
        columns = ["estimate", "std. error", "z", "p-value", "odds ratio", "95% low", "95% high"]
        ratios = self.odds_ratio, *self.odds_ratio_intervals()
        cells = np.stack(
            [
                *each(formatted, [self.estimate, self.standard_error], "z#.4g"),
                each(formatted, self.z, "z.2f"),
                each(p_text, self.log_p_value),
                *each(formatted, ratios, "#.4g"),
            ],
            axis=-1,
        )
        return [
            table(f"Wald tests of the log odds of {label} against {first}", part, rows, columns)
            for label, part in zip(others, cells, strict=True)
        ]


def wald_tests(parts: list[Any]) -> Wald:
    """The kernel of `Logistic.wald`."""
    fit, rows = parts
    m, p = fit.coef.shape
    present = (fit.counts[1:] > 0) & (fit.counts[0] > 0)
    intercepts = jnp.where(present, fit.biases[1:] - fit.biases[0], 0)
    theta = jnp.column_stack([intercepts, fit.coef])
    model = Likelihood(
        rows=rows - fit.origin,
        alpha=fit.alpha,
        present=present,
        mixing=jnp.eye(m, dtype=theta.dtype),
        whitener=jnp.ones(p, theta.dtype),
    )
    H = model.total * (model.autodiff_hessian(theta) + model.penalty_hessian())
    # Separated classes leave H all but singular, and their errors should be huge, not missing.
    separated = (fit.status & Status.SEPARATION.value) != 0
    ridge = separated * (
        len(H) * 8 * jnp.finfo(H.dtype).eps * H.diagonal() + jnp.finfo(H.dtype).tiny ** 0.5
    )
    A = whiten(H + jnp.diag(ridge), jnp.zeros_like(ridge)).matrix.reshape(-1, m, 1 + p)

    # The fit's own intercepts are at its origin, and those of the table at 0.
    origin = fit.origin.value
    A = A.at[:, :, 0].add(-A[:, :, 1:] @ origin).reshape(len(H), -1)
    covariance, estimate = A.T @ A, theta.at[:, 0].add(-fit.coef @ origin)
    error = jnp.sqrt(diagonal(covariance)).reshape(theta.shape)
    z, known = estimate / error, jnp.repeat(present, 1 + p)

    def shown(figures: jax.Array) -> jax.Array:
        return jnp.where(present[:, None], figures, jnp.nan)

    deviance = 2 * model.total * model.misfit(theta)
    moved = (
        abs(deviance - fit.deviance) > 1e-4 * (fit.deviance + model.total / 10)
    ) & present.any()
    flags = (
        flag(Status.NOT_FINITE, ~jnp.isfinite(H.diagonal()[1 : 1 + p] + deviance))
        | check_training(fit, class_counts(rows), moved)
        | flag(Status.PENALISED, jnp.any(fit.alpha > 0))
    )
    return Wald(
        statistic=shown(z),
        z=shown(z),
        log_p_value=shown(log_normal_tails(z)),
        estimate=shown(estimate),
        standard_error=shown(error),
        covariance=jnp.where(jnp.outer(known, known), covariance, jnp.nan),
        report=flags.report(),
    )


def _exp(log_odds: Array) -> Array:
    with np.errstate(over="ignore"):
        return namespace(log_odds).exp(log_odds)
