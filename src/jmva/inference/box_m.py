"""Box's test of equal covariances."""

import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.core.arrays import Array, Data, pytree, ratio
from jmva.core.classifier import check_classes
from jmva.core.result import classes_of
from jmva.core.rows import Rows
from jmva.core.status import Status, flag
from jmva.core.summary import plural, sizes, table
from jmva.descriptive.moments import (
    Moments,
    fit_to,
    read_grouped,
    require_covariances,
    sums_of,
    width_of,
)
from jmva.descriptive.significance import Chi2Test, table_of_tests
from jmva.numerics.moments import diagonal
from jmva.numerics.tails import log_chi2_tail
from jmva.numerics.whiten import whiten


@pytree
class BoxM(Chi2Test):
    """A test that all the classes have the same covariance. Its `statistic` is M.

    Attributes:
        counts: The size of each class.
        log_determinants: log |Sₖ| for each class; NaN for one with no weight.
        pooled_covariance: S, with divisor n - K.
    """

    counts: Array
    log_determinants: Array
    pooled_covariance: Array

    def _wording(self) -> dict[Status, str]:
        variables = plural(self.pooled_covariance.shape[-1], "variable")
        singular = "class {label}, so the covariance of that class is singular. Drop it."
        return {
            Status.TOO_FEW_IN_CLASS: f"Class {{label}} has too few rows for {variables}: it has "
            "{count} and needs at least {needed}. Add rows, or use fewer variables.",
            Status.CONSTANT_IN_CLASS: "Column {column} is constant within " + singular,
            Status.COLLINEAR_IN_CLASS: "Column {column} is collinear with the columns before it "
            "in " + singular,
        }

    def _summary(self) -> list[str]:
        size = sizes(self.counts, len(self.pooled_covariance))
        labels = classes_of(self, len(self.counts)).labels
        classes = np.c_[self.counts, self.log_determinants]
        return [
            table_of_tests(f"Box's M test of equal covariances: {size}", {"": self}, "M"),
            table("Classes", classes, labels, ["count", "log determinant"]),
        ]


def box_m(X: Data, y: Data = None, *, weights: Data = None, n_classes: int | None = None) -> BoxM:
    """Test whether normal classes have the same covariance.

    M = Σ (nₖ - 1)(log |S| - log |Sₖ|), where S is the pooled covariance. With the correction of
    Box (1949) it is referred to χ² on p(p + 1)(K - 1) / 2 degrees of freedom. Heavy tails make it
    reject too. The result is differentiable in `X` and `weights`.

    Args:
        X: Observations, shape (n, p); or `Moments` by class, in place of `X` and `y`.
        y: A class label for each row.
        weights: How many times each row was seen.
        n_classes: K, if `y` holds class indices; a traced `y` must.

    Example:
        >>> jmva.box_m(*jmva.datasets.iris())
        BoxM(statistic=146.663, p_value=3.352e-20)
    """
    data = read_grouped(X, y, weights, n_classes)
    require_covariances(width_of(data), len(data.names.classes or ()))
    return fit_to(_box_m, data)


def _box_m(data: Rows | Moments) -> BoxM:
    sums, flags = sums_of(data, "by_class")
    counts, present, p = sums.counts, sums.counts > 0, len(sums.grain)
    nu, K = (counts - 1) * present, jnp.sum(present, dtype=counts.dtype)
    pooled = sums.scatter.sum(axis=0) / nu.sum()
    S = jnp.where(present[:, None, None], ratio(sums.scatter, nu[:, None, None]), pooled[None])
    stacked = (
        jnp.vstack([S, pooled[None]]),
        jnp.pad(present[:, None] * sums.grains, ((0, 1), (0, 0))),
    )
    A, log_det, constant, collinear = lax.map(lambda pair: whiten(*pair), stacked)

    # With LL' each covariance after whitening by the pooled one, M = Σ ν (tr LL' - p - log |LL'|).
    # No term of that is negative, so it keeps its digits where the log determinants nearly cancel.
    L = jnp.einsum("ap,kpq,kbq->kab", A[-1], S, A[:-1])
    excess = diagonal(L) ** 2 - 1
    M = nu @ (jnp.sum(jnp.tril(L, -1) ** 2, axis=(1, 2)) + jnp.sum(excess - jnp.log1p(excess), 1))
    smallness = ratio(jnp.ones_like(nu), nu).sum() - 1 / nu.sum()
    chi2 = M * (1 - smallness * (2 * p**2 + 3 * p - 1) / (6 * (p + 1) * (K - 1)))
    df = p * (p + 1) * (K - 1) / 2
    flags |= (
        check_classes(counts)
        | flag(Status.TOO_FEW_IN_CLASS, present & (counts < p + 1), count=counts, needed=p + 1)
        | flag(Status.CONSTANT_IN_CLASS, constant[:-1] & present[:, None])
        | flag(Status.COLLINEAR_IN_CLASS, collinear[:-1] & present[:, None])
    )
    return BoxM(
        statistic=M,
        chi2=chi2,
        df=df,
        log_p_value=log_chi2_tail(chi2, df),
        counts=counts,
        log_determinants=jnp.where(present, log_det[:-1], jnp.nan),
        pooled_covariance=pooled,
        report=flags.report(),
    )
