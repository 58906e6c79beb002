"""Principal component analysis."""

import dataclasses
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, is_traced, pytree, quotient, ratio, root, static
from jmva.core.errors import FitError, ShapeDependsOnData, require_memory
from jmva.core.result import Model, turn_columns
from jmva.core.rows import Rows
from jmva.core.sample import Sample, read_sample
from jmva.core.status import Status, flag
from jmva.core.summary import Grid, each, percent, plural, table
from jmva.descriptive.moments import Moments, fit_to, sums_of
from jmva.numerics import eigen
from jmva.numerics.principal import SOLVERS, Covariance, forms_covariance, principal_axes
from jmva.numerics.whiten import column_scale, noise_variance

P = TypeVar("P", bound="PCA")


@pytree
class PCA(Model):
    """Principal components.

    Attributes:
        scale: What each centred column was divided by, shape (p,): all 1 unless `scale=True`.
        components: Unit axes in rows, shape (k, p), the largest entry of each positive.
        multipliers: The Lagrange multipliers W'SW, shape (k, k). Those of w'w = 1, on the
            diagonal, are the variances; those of orthogonality are 0 up to rounding.
        column_variances: The diagonal of the matrix that was decomposed.
    """

    scale: Array
    components: Array
    multipliers: Array
    column_variances: Array
    scaled: bool = static()
    whiten: bool = static()

    @property
    def mean(self) -> Array:
        return self.origin.value

    @property
    def n_components(self) -> int:
        return self.components.shape[-2]

    @property
    def explained_variance(self) -> Array:
        """The variance along each axis, descending. It is exactly 0 beyond the rank of the data."""
        return self.multipliers.diagonal(axis1=-2, axis2=-1)

    @property
    def explained_variance_ratio(self) -> Array:
        """Each variance as a share of the total, discarded components included."""
        return quotient(self.explained_variance, self.column_variances.sum(axis=-1, keepdims=True))

    @property
    def loadings(self) -> Array:
        """The axes times their standard deviations, shape (p, k)."""
        return self.components.mT * root(self.explained_variance)[..., None, :]

    @property
    def output_columns(self) -> tuple[str, ...]:
        """The names of the columns that `transform` returns."""
        return tuple(f"PC{j + 1}" for j in range(self.n_components))

    def transform(self, X: Data) -> Data:
        """The scores, shape (m, k). Whitened ones have variance 1, or are 0 beyond the rank."""
        return boundary.apply(scores_of, self, X, in_numpy="linear")

    def inverse_transform(self, Z: Data) -> Data:
        """The rows that have scores Z and lie in the span of the components."""
        return boundary.apply(_inverse_transform, self, Z, scores=self.n_components, in_numpy="few")

    def _directions(self) -> Array:
        return self.components

    def _turned(self, order: Array, signs: Array) -> "PCA":
        once = turn_columns(self.multipliers, order, signs).mT
        return dataclasses.replace(
            self,
            components=turn_columns(self.components.mT, order, signs).mT,
            multipliers=turn_columns(once, order, signs).mT,
        )

    def _shape(self) -> dict[str, Any]:
        return {"n_features": self.n_features, "n_components": self.n_components}

    def _summary(self) -> list[str]:
        variances, shares = self.explained_variance, np.asarray(self.explained_variance_ratio)
        cells = np.array([np.sqrt(variances), variances, shares, shares.cumsum()], object).T
        cells[:, 2:] = each(percent, cells[:, 2:])
        axes, matrix = self.output_columns, "correlations" if self.scaled else "covariances"
        return [
            f"Principal components of the {matrix} of {plural(self.n_features, 'column')}"
            + ", whitened" * self.whiten,
            table("Importance", cells, axes, ["std. dev.", "variance", "share", "cumulative"]),
            table("Axes", self.components.T, self._headings, axes, digits=4, main=True),
            *self._advice(),
        ]

    def _tables(self) -> list[Grid]:
        loadings = table("Loadings", self.loadings, self._headings, self.output_columns)
        return [*Model._tables(self), loadings]

    def _advice(self) -> list[str]:
        variances = np.asarray(self.column_variances)
        large, small = variances.argmax(), np.where(variances > 0, variances, np.inf).argmin()
        if variances[large] <= 4 * variances[small]:
            return []
        return [
            f"The largest variance is over four times the smallest: {variances[large]:.4g} for "
            f"{self._headings[large]},\n{variances[small]:.4g} for {self._headings[small]}. "
            "Large columns dominate the components; consider scale=True."
        ]


def pca(
    X: Data,
    *,
    n_components: int | float | None = None,
    scale: bool = False,
    ddof: int = 1,
    whiten: bool = False,
    solver: str = "auto",
    weights: Data = None,
) -> PCA:
    """Find the orthogonal unit vectors w that maximise w'Sw, as R's `prcomp` does.

    The fit is differentiable in `X` and `weights`, in both modes, through the stationarity of the
    Lagrangian. Ties among discarded eigenvalues do no harm.

    Args:
        X: Observations, shape (n, p), or their `Moments`. Moments by class are merged.
        n_components: How many to keep, by default min(n, p). A fraction keeps the fewest that
            explain that share of the variance; it decides a shape, so it cannot be traced.
        scale: Whether S holds correlations rather than covariances.
        ddof: The divisor is n - ddof; 0 gives R's `princomp`.
        whiten: Whether `transform` scales the scores to variance 1.
        solver: "lagrangian" climbs the gradient of the Lagrangian, and "eigh" decomposes S.
            They give the same answer, and "auto" picks the faster.
        weights: How many times each row was seen.

    Example:
        >>> jmva.pca([[0, 0], [2, 0], [4, 0]], n_components=1).explained_variance.tolist()
        [4.0]
    """
    data: Sample | Moments
    if isinstance(X, Moments):
        if weights is not None:
            raise FitError("Give the weights to moments(X, weights=...), and pass that alone.")
        data, p = X, X.n_features
        n = p if is_traced(X) else max(1, int(np.ceil(np.nan_to_num(X.count.sum(), nan=p))))
    else:
        data = read_sample(X, weights=weights)
        n, p = data.shape
    settings, share = read_options((n, p), "column", n_components, scale, ddof, whiten, solver)
    k = settings["k"]
    side = min(n, p) if solver == "eigh" else min(n, p, 3 * k)
    require_memory(6 * p * side, f"{k:,} components of {p:,} columns", "Ask for fewer.")
    return explaining(fit_to(principal_components, data, pad=n >= p, **settings), share)


def read_options(
    shape: tuple[int, int],
    noun: str,
    n_components: Any,
    scale: Any,
    ddof: Any,
    whiten: Any,
    solver: Any,
) -> tuple[dict[str, Any], float | None]:
    """The kernel's options for rows of so many `noun`s, and any share of the variance to keep."""
    (n, p), share = shape, _share(n_components)
    everything = share or n_components is None
    k = min(n, p) if everything else options.integer("n_components", n_components)
    if k > min(n, p):
        raise FitError(
            f"n_components is {k}, but {plural(n, 'row')} of {plural(p, noun)} have at most "
            f"{min(n, p)}. Ask for fewer."
        )
    settings = {
        "k": k,
        "scale": options.switch("scale", scale),
        "ddof": options.choice("ddof", ddof, (0, 1)),
        "whiten": options.switch("whiten", whiten),
        "solver": options.choice("solver", solver, SOLVERS),
    }
    return settings, share


def _share(n_components: Any) -> float | None:
    if not isinstance(n_components, float | np.floating):
        return None
    if not 0 < n_components < 1:
        raise FitError(
            f"n_components must be an integer, or a share of the variance strictly between 0 and "
            f"1, not {n_components}. Leave it out to keep every component."
        )
    return float(n_components)


def explaining(fit: P, share: float | None) -> P:
    """The fewest components that explain a share of the variance, or without one, all."""
    if share is None:
        return fit
    if is_traced(fit):
        raise ShapeDependsOnData(
            f"n_components={share} is a share of the variance, which decides a shape, so it "
            "cannot be used under jit, vmap or grad. Give a number of components."
        )
    explained = np.cumsum(np.asarray(fit.explained_variance_ratio))
    k = 1 + np.count_nonzero(explained < share - 16 * np.finfo(explained.dtype).eps)
    return dataclasses.replace(
        fit, components=fit.components[:k], multipliers=fit.multipliers[:k, :k]
    )


def principal_components(
    data: Any, k: int, scale: bool, ddof: int, whiten: bool, solver: str
) -> PCA:
    """The kernel, of `Rows` or `Moments`."""
    streamed = isinstance(data, Rows) and not forms_covariance(data, k, solver)
    sums, flags = sums_of(data, "diagonal" if streamed else "pooled")
    n, origin = sums.counts.sum(), sums.origin + sums.centre
    squares = sums.scatter if streamed else sums.scatter.diagonal()
    variances = (squares + sums.between) / (n - ddof)
    deviations, constant = column_scale(variances, sums.grain)
    divisor = deviations if scale else jnp.ones_like(deviations)
    # A column that varies by rounding alone is left out. An exact constant keeps its derivative.
    factor = ~(constant & (variances > 0)) / divisor

    S: Any
    if streamed:
        S = Covariance(rows=data - origin, factor=factor / jnp.sqrt(n - ddof))
    else:
        S = factor[:, None] * sums.total * factor[None, :] / (n - ddof)
    sizes = variances * ~constant / divisor**2
    axes, converged = principal_axes(S, sizes, k, solver)
    values, W = eigen.leading(S, axes, k, sizes)
    signs = eigen.signs(W)
    real = values > noise_variance(W, sizes, sums.grain / divisor * ~constant)
    tiny = jnp.finfo(values.dtype).tiny
    real &= values > tiny**0.75 * values[0] + 1e4 * tiny  # or products underflowed
    multipliers = signs.T * lax.stop_gradient(axes.projected[:k, :k]) * signs
    return PCA(
        origin=origin,
        scale=divisor,
        components=(W * signs).T,
        multipliers=jnp.fill_diagonal(multipliers, jnp.where(real, values, 0), inplace=False),
        column_variances=sizes,
        scaled=scale,
        whiten=whiten,
        report=(
            flags
            | flag(Status.TOO_FEW_ROWS, n <= 1, count=n, needed=2)
            | flag(Status.NO_VARIANCE, constant.all())
            | flag(Status.CONSTANT_COLUMN, constant & (scale | (variances > 0)))
            | flag(Status.NOT_CONVERGED, ~converged)
        ).report(),
    )


def scores_of(fit: PCA, Z: jax.Array) -> jax.Array:
    """The scores of centred rows."""
    axes = fit.components / fit.scale[None, :]
    return Z @ (ratio(axes, root(fit.explained_variance)[:, None]) if fit.whiten else axes).T


def _inverse_transform(fit: PCA, scores: jax.Array) -> jax.Array:
    axes = fit.loadings.T if fit.whiten else fit.components
    return fit.origin.restore(scores @ (axes * fit.scale[None, :]))
