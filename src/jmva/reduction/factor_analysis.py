"""Factor analysis by maximum likelihood."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, namespace, pytree, static
from jmva.core.errors import FitError
from jmva.core.result import turn_columns
from jmva.core.rows import Rows
from jmva.core.status import Status, flag
from jmva.core.summary import each, number, percent, plural, table
from jmva.descriptive.moments import (
    Moments,
    fit_to,
    read_ungrouped,
    require_covariances,
    sums_of,
    width_of,
)
from jmva.descriptive.normal import too_few_rows
from jmva.descriptive.significance import figure, p_text
from jmva.numerics import eigen
from jmva.numerics.tails import log_chi2_tail
from jmva.numerics.whiten import column_scale, whiten
from jmva.reduction.projection import Projection
from jmva.reduction.rotation import ROTATIONS, rotate
from jmva.reduction.uniquenesses import maximise

_SCORES = ("regression", "bartlett")


@pytree
class FactorAnalysis(Projection):
    """The model R = L Φ L' + Ψ for the correlations, with a test that it fits.

    Attributes:
        loadings: L, shape (p, k). Factors are in the order of their sums of squares, and the
            loadings of each have a positive sum.
        uniquenesses: The diagonal of Ψ: the share of each variance that the factors leave.
        factor_correlation: Φ, which is the identity unless the rotation is promax.
        scale: The standard deviations of the columns.
        components: The coefficients of the regression scores, shape (k, p).
        heywood: Which uniquenesses ended at their lower bound.
        discrepancy: What was minimised: log|Σ| - log|R| + tr(Σ⁻¹R) - p, for the model's Σ.
        chi2: That times Bartlett's corrected n, on `df` degrees of freedom. With none, the model
            cannot be tested, and the p-value is NaN.
    """

    uniquenesses: Array
    factor_correlation: Array
    scale: Array
    heywood: Array
    discrepancy: Array
    chi2: Array
    df: Array
    log_p_value: Array
    count: Array
    rotation: str | None = static()
    scores: str = static()

    _AXIS = "F"

    @property
    def n_factors(self) -> int:
        return self.n_components

    @property
    def communalities(self) -> Array:
        """The share of each variance that the factors explain, shape (p,)."""
        return ((self.loadings @ self.factor_correlation) * self.loadings).sum(axis=-1)

    @property
    def p_value(self) -> Array:
        return namespace(self.log_p_value).exp(self.log_p_value)

    def transform(self, X: Data, *, scores: str | None = None) -> Array:
        """Estimate the factors of each row, shape (m, k), with the fit's kind of score or another.

        Thomson's "regression" scores have the least squared error; "bartlett" ones have no bias.
        """
        if options.choice("scores", scores or self.scores, _SCORES) == "bartlett":
            return boundary.apply(_bartlett, self, X)
        return super().transform(X)

    def _turned(self, order: Array, signs: Array) -> Self:
        once = turn_columns(self.factor_correlation, order, signs).mT
        turned = super()._turned(order, signs)
        return dataclasses.replace(turned, factor_correlation=turn_columns(once, order, signs))

    def _wording(self) -> dict[Status, str]:
        bounded = np.flatnonzero(np.reshape(self.heywood, (-1, self.n_features)).any(axis=0))
        named = (
            ", ".join(map(self.names.column, bounded.tolist()))
            .replace("{", "{{")
            .replace("}", "}}")
        )
        return {
            Status.TOO_FEW_ROWS: too_few_rows(self.n_features),
            Status.COLLAPSED: f"This is a Heywood case: the uniqueness of column"
            f"{'s' * (len(bounded) > 1)} {named} fell to its lower bound, so a factor has become "
            "a copy of a column and the test of fit is unreliable. Try fewer factors, or drop "
            "columns that nearly repeat others.",
            Status.NOT_CONVERGED: "The solver stopped before it converged, so the estimates are "
            "approximate. Use float64 data, or fewer factors.",
        }

    def _shape(self) -> dict[str, Any]:
        return {"n_features": self.n_features, "n_factors": self.n_factors}

    def _summary(self) -> list[str]:
        (p, k), axes = self.loadings.shape, self.output_columns
        squares = np.sum(np.asarray(self.loadings) ** 2, axis=0)
        cells = np.array([squares, squares / p, squares.cumsum() / p], object).T
        cells[:, 1:] = each(percent, cells[:, 1:])
        both = np.c_[self.loadings, self.uniquenesses]
        oblique = table(
            "Correlations of the factors", self.factor_correlation, axes, axes, digits=3
        )
        test = (
            f"Test that {plural(k, 'factor')} suffice{'s' * (k == 1)}: χ² = {figure(self.chi2)} "
            f"on {number(self.df)} df, p-value {p_text(self.log_p_value)}"
        )
        bounded = [self._headings[j] for j in np.flatnonzero(self.heywood)]
        return [
            f"Factor analysis: {plural(self.count, 'row')}, {plural(p, 'column')}, "
            f"{plural(k, 'factor')}, {self.rotation if self.rotation and k > 1 else 'unrotated'}",
            table("Loadings", both, self._headings, [*axes, "uniqueness"], digits=3),
            table("Importance", cells, axes, ["sum of squares", "share", "cumulative"]),
            *[oblique] * (self.rotation == "promax" and k > 1),
            test if self.df else "The model has no degrees of freedom, so its fit has no test.",
            *[f"Heywood case: {', '.join(bounded)}"] * bool(bounded),
        ]


def factor_analysis(
    X: Data,
    n_factors: int,
    *,
    rotation: str | None = "varimax",
    scores: str = "regression",
    min_uniqueness: Any = 0.005,
    n_starts: int | None = None,
    key: Any = 0,
    weights: Data = None,
) -> FactorAnalysis:
    """Explain the correlations by a few normal factors, as R's `factanal` does.

    The fit does not depend on units. It is differentiable in `X` and `weights`, through the
    stationarity of the likelihood and of the rotation's criterion.

    Args:
        X: Observations, shape (n, p), or their `Moments`.
        n_factors: k, with (p - k)² at least p + k.
        rotation: "varimax" with Kaiser's normalisation, "promax" with power 4, or None.
        scores: What `transform` gives: "regression" or "bartlett".
        min_uniqueness: A uniqueness that falls to this bound is a Heywood case, and is named in a
            warning. Its status is `COLLAPSED`.
        n_starts: The likelihood may have several maxima, above all with few columns for each
            factor. By default 8 starts are tried up to 32 columns, and fewer beyond.
        key: Decides the starts after the first.
        weights: How many times each row was seen.

    Example:
        >>> R = [[1, 0.72, 0.63], [0.72, 1, 0.56], [0.63, 0.56, 1]]
        >>> fit = jmva.factor_analysis(jmva.Moments.from_summary([0, 0, 0], R, 100), 1)
        >>> fit.loadings.round(6).tolist()
        [[0.9], [0.8], [0.7]]
    """
    data = read_ungrouped(X, weights)
    p, k = width_of(data), options.integer("n_factors", n_factors)
    most = int((2 * p + 1 - (8 * p + 1) ** 0.5) / 2 + 1e-9)
    if k > most:
        raise FitError(
            f"n_factors is {k}, but the correlations of {plural(p, 'column')} have degrees of "
            f"freedom for at most {most}. "
            + ("Ask for fewer, or add columns." if most else "One factor needs 3 columns.")
        )
    require_covariances(p, 3)
    n_starts = max(1, min(8, 256 // p)) if n_starts is None else n_starts
    return fit_to(
        _factor_analysis,
        data,
        k=k,
        rotation=options.choice("rotation", rotation, ROTATIONS),
        scores=options.choice("scores", scores, _SCORES),
        least=options.number("min_uniqueness", min_uniqueness, most=1, positive=True),
        n_starts=options.count("n_starts", n_starts),
        key=options.key(key),
    )


def _factor_analysis(
    data: Rows | Moments,
    k: int,
    rotation: str | None,
    scores: str,
    least: jax.Array,
    n_starts: jax.Array,
    key: jax.Array,
) -> FactorAnalysis:
    sums, flags = sums_of(data, "pooled")
    n, p = sums.counts.sum(), len(sums.grain)
    S = sums.scatter / (n - 1)
    scale, constant = column_scale(S.diagonal(), sums.grain)
    R = jnp.asarray(S) / jnp.outer(scale, scale)
    A, _, _, collinear = whiten(R, sums.grain / scale)
    precision = A.T @ A
    found = maximise(R, 1 / precision.diagonal(), k, least, n_starts, key)

    L, Phi, turned = rotate(found.loadings, rotation)
    order = jnp.argsort(-jnp.sum(L**2, axis=0))
    totals = L.sum(axis=0, keepdims=True)
    signs = jnp.where(abs(totals) > 1e-4, jnp.sign(totals), eigen.signs(L))[:, order]
    L, Phi = L[:, order] * signs, signs.T * Phi[order[:, None], order[None, :]] * signs

    df = jnp.asarray(((p - k) ** 2 - p - k) / 2, R.dtype)
    chi2 = (n - 1 - (2 * p + 5) / 6 - 2 * k / 3) * found.discrepancy
    flags |= (
        flag(Status.TOO_FEW_ROWS, n < p + 1, count=n, needed=p + 1)
        | flag(Status.SINGULAR, constant | collinear)
        | flag(Status.NOT_CONVERGED, ~(found.converged & turned))
        | flag(Status.COLLAPSED, found.bounded)
    )
    return FactorAnalysis(
        origin=sums.origin + sums.centre,
        components=(precision @ L @ Phi).T / scale[None, :],
        loadings=L,
        uniquenesses=found.uniquenesses,
        factor_correlation=Phi,
        scale=scale,
        heywood=found.bounded,
        discrepancy=found.discrepancy,
        chi2=chi2,
        df=df,
        log_p_value=jnp.where(df > 0, log_chi2_tail(chi2, jnp.maximum(df, 1)), jnp.nan),
        count=n,
        rotation=rotation,
        scores=scores,
        report=flags.report(),
    )


def _bartlett(fit: FactorAnalysis, Z: jax.Array) -> jax.Array:
    """The weighted least-squares fit of the loadings to each row."""
    weighted = fit.loadings / fit.uniquenesses[:, None]
    information = fit.loadings.T @ weighted
    spare = jnp.diag(information.diagonal() == 0)  # a factor with no loadings scores 0
    return Z @ (jnp.linalg.solve(information + spare, weighted.T) / fit.scale[None, :]).T
