"""The multivariate normal distribution."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import threefry_2x32

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, namespace, pytree
from jmva.core.errors import FitError, require_memory
from jmva.core.names import Names
from jmva.core.result import Model
from jmva.core.rows import Point, Rows
from jmva.core.status import Flags, Status, flag
from jmva.core.summary import plural, table
from jmva.descriptive import labelled
from jmva.descriptive.ellipsoid import Ellipsoid, ellipsoid_of
from jmva.descriptive.moments import (
    Moments,
    fit_to,
    read_ungrouped,
    require_covariances,
    sums_of,
    width_of,
)
from jmva.descriptive.summaries import read_summary, summary_sums
from jmva.numerics.tails import chi2_quantile
from jmva.numerics.whiten import noise_variance, whiten


@pytree
class Normal(Model):
    """The normal distribution with a given mean and covariance. `normal(X)` fits one.

    Everything that it returns is differentiable in both.

    Args:
        mean: Shape (p,), or a number for one variable.
        covariance: Symmetric and positive definite, shape (p, p); or the variance of one variable.
        columns: Names for the variables. Those of pandas arguments are used, and matched.

    Attributes:
        whitener: The lower triangular A with A Σ A' = I.
        log_determinant: log |Σ|.

    Example:
        >>> given = jmva.Normal([0, 0], [[4, 1], [1, 1]]).conditional([1], [2.0])
        >>> given.mean.tolist(), given.covariance.tolist()
        ([2.0], [[3.0]])
    """

    covariance: Array
    whitener: Array
    log_determinant: Array

    def __init__(
        self,
        mean: Data = None,
        covariance: Data = None,
        *,
        columns: Sequence[Hashable] | None = None,
        **fields: Any,
    ) -> None:
        if "report" in fields:  # as JAX and the kernels build it
            vars(self).update(fields, covariance=covariance)
        else:
            vars(self).update(vars(_read(mean, covariance, columns, **fields)))

    @property
    def mean(self) -> Array:
        return self.origin.value

    def squared_mahalanobis(self, X: Data) -> Array:
        """D² = (x - μ)'Σ⁻¹(x - μ) for each row of X, shape (m,)."""
        return boundary.apply(_squared_mahalanobis, self, X, in_numpy="few")

    def log_density(self, X: Data) -> Array:
        """-(p log 2π + log |Σ| + D²) / 2 for each row of X, shape (m,)."""
        return boundary.apply(_log_density, self, X, in_numpy="few")

    def sample(self, n: int, *, key: Any = 0) -> Array:
        """Draw n rows. A key gives the same rows, up to rounding, in float32 and float64."""
        n = options.integer("n", n, least=0)
        require_memory(3 * n * self.n_features, f"A sample of {n:,} rows", "Draw it in batches.")
        boundary.require_single(self)
        return boundary.evaluate(_sample, self, n=n, key=options.key(key))

    def linear(self, A: Data, b: Data = 0.0) -> "Normal":
        """The distribution N(Aμ + b, AΣA') of Ax + b.

        Args:
            A: Shape (q, p) with independent rows, or (p,) for one combination. Labelled columns
                are matched by name, and the index of a frame names the new variables.
            b: Shape (q,), or one number for all.
        """
        A, rows = labelled.read_combinations(A, "A", self.columns, self.n_features)
        labelled.require_independent(A, "A")
        b = labelled.read_point(b, "b", rows, len(A))
        return boundary.combine(_linear, [self], Names(rows), A=A, b=b)

    def marginal(self, columns: Any) -> "Normal":
        """The distribution of some of the variables, chosen by name or position."""
        kept = labelled.read_positions(columns, self.columns, self.n_features)
        return boundary.combine(_marginal, [self], Names(self._names_at(kept)), kept=kept)

    def conditional(self, columns: Any, values: Data = None) -> "Normal":
        """The distribution of the other variables, given that `columns` have `values`.

        It is N(μ₁ + Σ₁₂Σ₂₂⁻¹(x₂ - μ₂), Σ₁₁ - Σ₁₂Σ₂₂⁻¹Σ₂₁). One mapping may give both arguments.
        """
        if values is None:
            if not isinstance(columns, Mapping):
                raise FitError("values is missing. Give one for each of the columns.")
            values = list(columns.values())
        given = labelled.read_positions(columns, self.columns, self.n_features)
        kept = np.setdiff1d(np.arange(self.n_features, dtype=given.dtype), given)
        if not len(kept):
            raise FitError("Every variable is given, which leaves no distribution. Give fewer.")
        values = labelled.read_point(values, "values", self._names_at(given), len(given))
        names = Names(self._names_at(kept))
        return boundary.combine(_conditional, [self], names, kept=kept, given=given, values=values)

    def ellipsoid(self, level: Any = 0.95) -> Ellipsoid:
        """The smallest region with probability `level`, where D² is below a χ²(p) quantile."""
        return boundary.combine(_ellipsoid, [self], self.names, level=options.level(level))

    def _names_at(self, positions: np.ndarray) -> labelled.Columns:
        return self.columns and tuple(self.columns[j] for j in positions)

    def _wording(self) -> dict[Status, str]:
        return {
            Status.TOO_FEW_ROWS: too_few_rows(self.n_features),
            Status.NOT_FINITE: "Column {column} has a value that is missing, infinite, or too "
            "small or too large to square. Correct it, or rescale the column.",
        }

    def _shape(self) -> dict[str, Any]:
        return {"n_features": self.n_features}

    def _summary(self) -> list[str]:
        headings, deviations = self._headings, self.covariance.diagonal() ** 0.5
        title = f"Normal distribution of {plural(self.n_features, 'variable')}"
        return [
            table(title, np.c_[self.mean, deviations], headings, ["mean", "standard deviation"]),
            table("Covariance", self.covariance, headings, headings),
        ]


def normal(X: Data, *, ddof: int = 1, weights: Data = None) -> Normal:
    """Fit a normal distribution by the sample mean and covariance.

    The fit is differentiable in `X` and `weights`.

    Args:
        X: Observations, shape (n, p), or their `Moments`.
        ddof: The divisor is n - ddof. Maximum likelihood has 0.
        weights: How many times each row was seen.

    Example:
        >>> jmva.normal([0, 2, 4]).squared_mahalanobis([6]).tolist()
        [4.0]
    """
    data = read_ungrouped(X, weights)
    require_covariances(width_of(data), 1)
    return fit_to(fit_normal, data, ddof=np.array(options.choice("ddof", ddof, (0, 1)), float))


def too_few_rows(p: int) -> str:
    """The message for a covariance with fewer than p degrees of freedom."""
    return (
        f"Too few rows for {plural(p, 'variable')}: there are {{count}} rows (weights count as "
        "rows), and at least {needed} are needed. Add rows, or use fewer variables."
    )


def normal_of(origin: Point, S: Any, flags: Flags, grain: Any = 0) -> Normal:
    """A normal distribution, inside a kernel. `grain` is the rounding in each variable."""
    S = (S + S.T) / 2
    A, log_det, constant, collinear = whiten(S, grain + jnp.zeros_like(S[0]))
    report = (flags | flag(Status.SINGULAR, constant | collinear)).report()
    return Normal(origin=origin, covariance=S, whitener=A, log_determinant=log_det, report=report)


def _read(mean: Data, covariance: Data, columns: Sequence[Hashable] | None) -> Normal:
    if mean is None or covariance is None:
        raise FitError("Normal needs a mean and a covariance. To fit one to data, use normal(X).")
    figures, names = read_summary(mean, covariance, 2, columns, None)
    if len(figures[0]) > 1:
        raise FitError(
            f"mean has shape {figures[0].shape}, but must be a vector. To fit a distribution to "
            "rows, use normal(X)."
        )
    return boundary.derive(_from_parameters, figures, Names(names.columns))


def _from_parameters(figures: tuple[Array, Array, Array]) -> Normal:
    sums, flags = summary_sums(*figures)
    return normal_of(sums.origin + sums.means[0], sums.scatter[0], flags)


def fit_normal(data: Rows | Moments, ddof: jax.Array) -> Normal:
    """The kernel of `normal`."""
    sums, flags = sums_of(data, "pooled")
    n, needed = sums.counts[0], len(sums.grain) + 1
    flags |= flag(Status.TOO_FEW_ROWS, n < needed, count=n, needed=needed)
    return normal_of(sums.origin + sums.means[0], sums.scatter / (n - ddof), flags, sums.grain)


def _squared_mahalanobis(fit: Normal, Z: Array) -> Array:
    return (namespace(Z).inner(fit.whitener, Z) ** 2).sum(axis=0)


def _log_density(fit: Normal, Z: Array) -> Array:
    constant = fit.n_features * math.log(2 * math.pi) + fit.log_determinant
    return -(constant + _squared_mahalanobis(fit, Z)) / 2


def _sample(fit: Normal, n: int, key: jax.Array) -> jax.Array:
    # Box and Muller's pairs, from the same bits in any dtype, unlike those of `jax.random.normal`.
    shape = (2, (n + 1) // 2, fit.n_features)
    bits = threefry_2x32(key, jnp.arange(math.prod(shape), dtype=jnp.uint32)).reshape(shape)
    u, v = (bits.astype(fit.covariance.dtype) + 0.5) / 2.0**32
    radius, angle = jnp.sqrt(-2 * jnp.log(u)), 2 * jnp.pi * v
    Z = jnp.concatenate([radius * jnp.cos(angle), radius * jnp.sin(angle)])[:n]
    return fit.origin.restore(Z @ (fit.whitener @ fit.covariance))


def _linear(parts: list[Normal], A: jax.Array, b: jax.Array) -> Normal:
    (fit,) = parts
    origin = labelled.as_point(b).plus(Point.at(A @ fit.origin.high)) + A @ fit.origin.low
    noise = noise_variance(A.T, fit.covariance.diagonal(), jnp.zeros_like(fit.mean))
    grain = jnp.sqrt(jax.lax.stop_gradient(noise))
    return normal_of(origin, A @ fit.covariance @ A.T, Flags(inherited=(fit.report,)), grain)


def _marginal(parts: list[Normal], kept: jax.Array) -> Normal:
    (fit,) = parts
    origin = jax.tree.map(lambda part: part[kept], fit.origin)
    return normal_of(origin, fit.covariance[jnp.ix_(kept, kept)], Flags(inherited=(fit.report,)))


def _conditional(
    parts: list[Normal], kept: jax.Array, given: jax.Array, values: jax.Array
) -> Normal:
    (fit,), known = parts, _marginal(parts, given)
    # The covariances of the other variables with the whitened given ones.
    B = jnp.inner(fit.covariance[jnp.ix_(kept, given)], known.whitener)
    shift = B @ (known.whitener @ (labelled.as_point(values) - known.origin).value)
    origin = jax.tree.map(lambda part: part[kept], fit.origin) + shift
    S = fit.covariance[jnp.ix_(kept, kept)] - jnp.inner(B, B)
    return normal_of(origin, S, Flags(inherited=(fit.report,)))


def _ellipsoid(parts: list[Normal], level: jax.Array) -> Ellipsoid:
    (fit,) = parts
    bound = chi2_quantile(jnp.log1p(-level), float(fit.n_features))
    return ellipsoid_of(fit.mean, jnp.asarray(fit.covariance), bound, level, fit.report)
