"""One-way multivariate analysis of variance."""

from typing import Any

import jax
import jax.numpy as jnp

from jmva.core.arrays import Array, Data, pytree, root
from jmva.core.classifier import check_classes
from jmva.core.result import Result
from jmva.core.rows import Rows
from jmva.core.status import Status, flag
from jmva.core.summary import sizes, table
from jmva.descriptive.moments import (
    Moments,
    fit_to,
    read_grouped,
    require_covariances,
    sums_of,
    width_of,
)
from jmva.descriptive.normal import too_few_rows
from jmva.descriptive.significance import FTest, table_of_tests
from jmva.numerics.tails import log_f_tail
from jmva.numerics.whiten import whiten

_TITLES = ("Wilks", "Pillai", "Hotelling-Lawley", "Roy")


@pytree
class Manova(Result):
    """Four tests that all the classes have the same mean.

    Attributes:
        counts: The size of each class.
        between: The sums of squares and products H between classes, shape (p, p).
        within: Those within classes, E.
        eigenvalues: The p eigenvalues λ of E⁻¹H, descending. At most K - 1 are above 0.
        figures: The statistic, F, two degrees of freedom and log p-value of each test.
    """

    counts: Array
    between: Array
    within: Array
    eigenvalues: Array
    figures: Array

    @property
    def wilks(self) -> FTest:
        """Λ = Π 1 / (1 + λ), with Rao's F, which is exact if p ≤ 2 or K ≤ 3."""
        return self._test(0)

    @property
    def pillai(self) -> FTest:
        """Σ λ / (1 + λ)."""
        return self._test(1)

    @property
    def hotelling_lawley(self) -> FTest:
        """Σ λ, with the F of Pillai and Samson. That is NaN if it has no degrees of freedom."""
        return self._test(2)

    @property
    def roy(self) -> FTest:
        """The largest λ. Unless p = 1 or K = 2, its p-value is only a lower bound."""
        return self._test(3)

    def _test(self, i: int) -> FTest:
        statistic, f, df1, df2, log_p = (self.figures[..., j, i][()] for j in range(5))
        return FTest(
            statistic=statistic,
            f=f,
            df1=df1,
            df2=df2,
            log_p_value=log_p,
            title=f"{_TITLES[i]} test of equal means",
            report=self.report,
            names=self.names,
        )

    def _wording(self) -> dict[Status, str]:
        singular = "so the covariance within classes is singular. Drop it."
        return {
            Status.TOO_FEW_ROWS: too_few_rows(self.within.shape[-1]),
            Status.CONSTANT_WITHIN_CLASSES: "Column {column}{others} is constant within every "
            f"class, {singular}",
            Status.COLLINEAR_WITHIN_CLASSES: "Column {column} is collinear with the columns "
            f"before it, {singular}",
        }

    def _shape(self) -> dict[str, Any]:
        return {"n_features": self.within.shape[-1], "n_classes": self.counts.shape[-1]}

    def _summary(self) -> list[str]:
        p, tests = len(self.within), {name: self._test(i) for i, name in enumerate(_TITLES)}
        s = min(p, int((self.counts > 0).sum()) - 1)
        return [
            table_of_tests(f"One-way MANOVA: {sizes(self.counts, p)}", tests),
            *["Roy's p-value is a lower bound."] * (s > 1),
            table("Eigenvalues of E⁻¹H", self.eigenvalues[None, :s], [""], range(1, s + 1)),
        ]


def manova(
    X: Data, y: Data = None, *, weights: Data = None, n_classes: int | None = None
) -> Manova:
    """Test whether normal classes with one covariance have the same mean, as R's `manova` does.

    With two classes, all four tests are Hotelling's. The result is differentiable in `X` and
    `weights`, and the tests do not depend on the units of the columns.

    Args:
        X: Observations, shape (n, p); or `Moments` by class, in place of `X` and `y`.
        y: A class label for each row.
        weights: How many times each row was seen.
        n_classes: K, if `y` holds class indices; a traced `y` must.

    Example:
        >>> jmva.manova(*jmva.datasets.iris()).wilks
        FTest(statistic=0.0234386, p_value=1.365e-112)
    """
    data = read_grouped(X, y, weights, n_classes)
    require_covariances(width_of(data), 1)
    return fit_to(_manova, data)


def _manova(data: Rows | Moments) -> Manova:
    sums, flags = sums_of(data, "pooled")
    n, p = sums.counts.sum(), len(sums.grain)
    K = jnp.sum(sums.counts > 0, dtype=n.dtype)
    A, _, constant, collinear = whiten(sums.scatter, sums.grain * jnp.sqrt(n - K))
    G = root(sums.counts)[:, None] * (sums.means - sums.centre[None, :])
    # Singular values keep the small eigenvalues accurate. LAPACK may never return from a NaN.
    values = jnp.linalg.svdvals(jnp.nan_to_num(jnp.inner(G, A), posinf=0, neginf=0)) ** 2
    values = jnp.pad(values, (0, p - len(values))) * (jnp.arange(p) < K - 1)
    flags |= (
        check_classes(sums.counts)
        | flag(Status.TOO_FEW_ROWS, n < K + p, count=n, needed=K + p)
        | flag(Status.CONSTANT_WITHIN_CLASSES, constant)
        | flag(Status.COLLINEAR_WITHIN_CLASSES, collinear)
    )
    return Manova(
        counts=sums.counts,
        between=G.T @ G,
        within=sums.scatter,
        eigenvalues=values,
        figures=_tests(values, K - 1, n - K),
        report=flags.report(),
    )


def _tests(values: jax.Array, q: jax.Array, nu: jax.Array) -> jax.Array:
    """The figures of the four tests, with q degrees of freedom between classes and ν within."""
    p = len(values)
    s, r = jnp.minimum(p, q), jnp.maximum(p, q)
    t = jnp.sqrt(jnp.where(s > 1, (p**2 * q**2 - 4) / jnp.maximum(p**2 + q**2 - 5, 1), 1))
    log_wilks, pillai = -jnp.log1p(values).sum(), jnp.sum(values / (1 + values))
    unexplained = jnp.sum((jnp.arange(p) < s) / (1 + values))

    # The statistic, its ratio of explained to unexplained variance, and the degrees of freedom.
    statistic, odds, df1, df2 = jnp.array(
        [
            [
                jnp.exp(log_wilks),
                jnp.expm1(-log_wilks / t),
                p * q,
                t * (nu - (p - q + 1) / 2) - p * q / 2 + 1,
            ],
            [pillai, pillai / unexplained, p * q, s * (nu - p + s)],
            [values.sum(), values.sum() / s, p * q, s * (nu - p - 1) + 2],
            [values[0], values[0], r, nu - r + q],
        ]
    ).T
    defined = df2 > 0
    f, log_p = odds * df2 / df1, log_f_tail(odds * df2 / df1, df1, jnp.where(defined, df2, 1))
    f, df2, log_p = (jnp.where(defined, figure, jnp.nan) for figure in (f, df2, log_p))
    return jnp.stack([statistic, f, df1, df2, log_p])
