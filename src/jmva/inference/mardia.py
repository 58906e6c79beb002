"""Mardia's tests of multivariate normality."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, pytree, static
from jmva.core.errors import require_memory
from jmva.core.result import Result
from jmva.core.rows import BLOCK, Block, Rows
from jmva.core.sample import read_sample
from jmva.core.status import Status
from jmva.core.summary import plural
from jmva.descriptive.moments import require_covariances
from jmva.descriptive.normal import fit_normal, too_few_rows
from jmva.descriptive.significance import Chi2Test, ZTest, table_of_tests
from jmva.numerics.tails import log_chi2_tail


@pytree
class Mardia(Result):
    """Two tests that the rows come from a normal distribution.

    Attributes:
        count: n.
        figures: b₁, its χ², degrees of freedom and log p-value; b₂, its z and log p-value.
    """

    count: Array
    figures: Array
    n_features: int = static()

    @property
    def skewness(self) -> Chi2Test:
        """b₁, which is 0 for a normal population; n b₁ / 6 is referred to χ²."""
        return self._test(Chi2Test, "skewness", statistic=0, chi2=1, df=2, log_p_value=3)

    @property
    def kurtosis(self) -> ZTest:
        """b₂, which is p(p + 2) for a normal population, with variance 8p(p + 2) / n."""
        return self._test(ZTest, "kurtosis", statistic=4, z=5, log_p_value=6)

    def _test(self, kind: Any, name: str, **places: int) -> Any:
        figures = {field: self.figures[..., j][()] for field, j in places.items()}
        return kind(**figures, title=f"Mardia's {name} test", report=self.report, names=self.names)

    def _wording(self) -> dict[Status, str]:
        return {Status.TOO_FEW_ROWS: too_few_rows(self.n_features)}

    def _shape(self) -> dict[str, Any]:
        return {"n_features": self.n_features}

    def _summary(self) -> list[str]:
        p = self.n_features
        title = f"Mardia's tests of normality: {plural(self.count, 'row')}, {plural(p, 'column')}"
        return [
            table_of_tests(title, {"skewness": self.skewness, "kurtosis": self.kurtosis}),
            f"A normal population has skewness 0 and kurtosis {p * (p + 2):,}.",
        ]


def mardia(X: Data, *, ddof: int = 0, weights: Data = None) -> Mardia:
    """Test for multivariate normality by skewness and kurtosis (Mardia, 1970).

    With gᵢⱼ = (xᵢ - m)'S⁻¹(xⱼ - m), b₁ is the mean of gᵢⱼ³ over all i and j, and b₂ that of gᵢᵢ².
    Both tests are for large samples. The result is differentiable in `X` and `weights`.

    Args:
        X: Observations, shape (n, p).
        ddof: S has the divisor n - ddof. Mardia used 0, and R's `psych::mardia` uses 1.
        weights: How many times each row was seen.

    Example:
        >>> jmva.mardia(jmva.datasets.iris()[0][:50]).skewness
        Chi2Test(statistic=3.07972, p_value=0.1772)
    """
    sample = read_sample(X, weights=weights)
    n, p = sample.shape
    require_covariances(p, 1)
    require_memory(2 * p * min(n, p * p), f"The skewness of {p:,} columns", "Use fewer columns.")
    return boundary.fit(_mardia, sample, ddof=np.array(options.choice("ddof", ddof, (0, 1)), float))


def _mardia(rows: Rows, ddof: jax.Array) -> Mardia:
    fit = fit_normal(rows, ddof)
    n, p = rows.weights.sum(), rows.shape[1]
    cubes, squares = _power_sums(rows - fit.origin, fit.whitener)
    b1, b2 = cubes / n**2, squares / n
    chi2, z = n * b1 / 6, (b2 - p * (p + 2)) * jnp.sqrt(n / (8 * p * (p + 2)))
    df = jnp.array([p * (p + 1) * (p + 2) / 6, 1], n.dtype)
    log_p = log_chi2_tail(jnp.stack([chi2, z**2]), df)
    figures = jnp.stack([b1, chi2, df[0], log_p[0], b2, z, log_p[1]])
    return Mardia(count=n, figures=figures, n_features=p, report=fit.report)


def _power_sums(rows: Rows, A: Array) -> tuple[jax.Array, jax.Array]:
    """Σᵢⱼ wᵢwⱼ gᵢⱼ³ and Σᵢ wᵢ gᵢᵢ², for centred rows that A whitens.

    The first is also the sum of the squared third moments, which take np³ products and not n²p.
    """
    n, p = rows.shape
    by_pairs = n < p * p

    def sums(block: Block) -> tuple[jax.Array, jax.Array]:
        Z = jnp.inner(A, block.X)
        squares = jnp.sum(Z**2, axis=0) ** 2 @ block.w
        if by_pairs:
            return block.w @ (Z.T @ every) ** 3 @ rows.weights, squares
        products = (Z[:, None, :] * Z[None, :, :]).reshape(p * p, -1)
        return jnp.inner(products, Z * block.w[None, :]), squares

    every = jnp.inner(A, rows.whole().X) if by_pairs else A
    cubes, squares = rows.sum(sums, most=max(64, BLOCK // min(n, p * p)))
    return cubes if by_pairs else jnp.sum(cubes**2), squares
