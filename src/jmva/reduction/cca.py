"""Canonical correlation analysis."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, cosmetic, is_traced, namespace, pytree, root, static
from jmva.core.errors import FitError
from jmva.core.names import Names
from jmva.core.precision import Precision
from jmva.core.result import Result, turn_columns
from jmva.core.rows import Point, Rows
from jmva.core.sample import Sample, read_sample
from jmva.core.status import Status, flag
from jmva.core.summary import formatted, number, plural, table
from jmva.core.tables import Rounding, Table, require_aligned
from jmva.descriptive.moments import require_covariances
from jmva.descriptive.significance import figure, p_text
from jmva.numerics import eigen
from jmva.numerics.moments import accumulate
from jmva.numerics.tails import log_chi2_tail
from jmva.numerics.whiten import noise_variance, whiten
from jmva.reduction.projection import Projection


@pytree
class CCA(Result):
    """Pairs of variates, one of X and one of Y, each with variance 1.

    Test j is of the hypothesis that correlation j and all after it are 0. With a ridge the tests
    do not hold, and are NaN.

    Attributes:
        correlations: That of each pair, shape (k,).
        coef: `x_coef` above `y_coef`, shape (p + q, k).
        loadings: The correlation of each of those columns with the variates of its own set.
        wilks: The product of 1 - ρ² over correlation j and all after it.
        chi2: Bartlett's statistic, on `df` degrees of freedom.
    """

    origin: Point
    correlations: Array
    coef: Array
    loadings: Array
    wilks: Array
    chi2: Array
    df: Array
    log_p_value: Array
    count: Array
    n_x: int = static()
    framed: tuple[bool, bool] = cosmetic((False, False))

    @property
    def x_coef(self) -> Array:
        """Shape (p, k). These are R's `xcoef` times √(n - 1)."""
        return self.coef[..., : self.n_x, :]

    @property
    def y_coef(self) -> Array:
        """Shape (q, k)."""
        return self.coef[..., self.n_x :, :]

    @property
    def p_value(self) -> Array:
        return namespace(self.log_p_value).exp(self.log_p_value)

    @property
    def n_components(self) -> int:
        return self.coef.shape[-1]

    @property
    def output_columns(self) -> tuple[str, ...]:
        """The names of the columns that `transform` returns."""
        return tuple(f"CV{j + 1}" for j in range(self.n_components))

    def transform(self, X: Data = None, Y: Data = None) -> Any:
        """The variates of X or of Y, shape (m, k); given both, a pair of them."""
        boundary.require_single(self)
        variates = [self._variates(j, rows) for j, rows in enumerate((X, Y)) if rows is not None]
        if not variates:
            raise FitError("transform needs rows. Pass X, Y or both.")
        if len(variates) == 2 and len(variates[0]) == len(variates[1]):
            require_aligned(X, Y, 0, 0, name="Y")
        return variates[0] if len(variates) == 1 else tuple(variates)

    def _variates(self, side: int, rows: Data) -> Array:
        own = slice(self.n_x, None) if side else slice(self.n_x)
        columns = self.columns[own] if self.columns and self.framed[side] else None
        fit = _Variates(
            origin=jax.tree.map(lambda part: part[own], self.origin),
            components=self.coef[own].T,
            loadings=self.loadings[own],
            report=self.report,
            names=Names(columns),
        )
        if side:  # so that a message about its columns calls it Y
            boundary.read_expected(rows, "Y", columns or fit.n_features)
        return fit.transform(rows)

    @property
    def _headings(self) -> list[str]:
        return self.names.headings(self.coef.shape[-2])

    def _directions(self) -> Array:
        return self.loadings.mT

    def _turned(self, order: Array, signs: Array) -> Self:
        return dataclasses.replace(
            self,
            correlations=turn_columns(self.correlations[..., None, :], order)[..., 0, :],
            coef=turn_columns(self.coef, order, signs),
            loadings=turn_columns(self.loadings, order, signs),
        )

    def _wording(self) -> dict[Status, str]:
        return {
            Status.TOO_FEW_ROWS: "Too few rows: with fewer than {needed}, some correlations are 1 "
            "whatever the data, and there are {count}. Use fewer columns, or set ridge=0.1.",
            Status.NO_VARIANCE: "Column {column}{others} is constant, so it has no correlations. "
            "Drop it.",
            Status.NOT_IDENTIFIED: "X or Y has rank {count}, so there are not {needed} pairs of "
            "variates. Set n_components={count}.",
            Status.SINGULAR: "Column {column} is collinear with those before it in its set, which "
            "therefore has less than full rank. Drop it, or set ridge=0.1.",
        }

    def _shape(self) -> dict[str, Any]:
        return {"n_features": (self.n_x, self.y_coef.shape[-2]), "n_components": self.n_components}

    def _summary(self) -> list[str]:
        p, q, axes = self.n_x, len(self.y_coef), self.output_columns
        title = "With a ridge"
        cells = {"correlation": [formatted(r, "z.4f") for r in self.correlations]}
        if not np.isnan(np.asarray(self.chi2)).all():
            title = "Correlations, and tests that each and all after it are 0"
            cells |= {
                "Wilks' Λ": list(map(figure, self.wilks)),
                "χ²": list(map(figure, self.chi2)),
                "df": list(map(number, self.df)),
                "p-value": list(map(p_text, self.log_p_value)),
            }
        return [
            f"Canonical correlations: {plural(self.count, 'row')}, {plural(p, 'column')} of X "
            f"and {q} of Y",
            table(title, np.array([*cells.values()], object).T, axes, cells),
            table("Coefficients of X", self.x_coef, self._headings[:p], axes),
            table("Coefficients of Y", self.y_coef, self._headings[p:], axes),
        ]


@pytree
class _Variates(Projection):
    _AXIS = "CV"


def cca(
    X: Data, Y: Data, *, n_components: int | None = None, ridge: Any = 0.0, weights: Data = None
) -> CCA:
    """Find the combinations Xa and Yb that are most correlated, as R's `cancor` does.

    Each later pair is uncorrelated with those before it. The largest loading in X of each pair is
    positive. The fit does not depend on units, and is differentiable in `X`, `Y`, `ridge` and
    `weights`.

    Args:
        X: Observations, shape (n, p).
        Y: Other columns of the same rows, shape (n, q).
        n_components: How many pairs to keep, by default min(p, q).
        ridge: Added to the diagonal of each set's correlation matrix; or a pair, for X and for Y.
            It allows more columns than rows. The pairs are then in the order of the penalised
            criterion, and `correlations` are those that their variates have.
        weights: How many times each row was seen.

    Example:
        >>> X, _ = jmva.datasets.iris()
        >>> jmva.cca(X[:, :2], X[:, 2:]).correlations.round(4).tolist()
        [0.941, 0.1239]
    """
    first, second = read_sample(X, weights=weights), read_sample(Y, name="Y")
    (n, p), (length, q) = first.shape, second.shape
    require_aligned(X, Y, n, length, name="Y")
    most = min(p, q, max(n - 1, 1))
    k = most if n_components is None else options.integer("n_components", n_components)
    if k > most:
        raise FitError(
            f"n_components is {k}, but {plural(n, 'row')} of {p} and {q} columns have at most "
            f"rank {most}. Ask for fewer."
        )
    ridge = options.amounts("ridge", ridge)
    if ridge.shape not in ((), (2,)):
        raise FitError(f"ridge has shape {ridge.shape}. Give one number, or one for X and for Y.")
    require_covariances(p + q, 2)
    both = _side_by_side(first, second, ridge)
    try:
        fit = boundary.fit(_cca, both, p=p, k=k, ridge=namespace(ridge).broadcast_to(ridge, 2))
    except FitError:
        for part in (first, second):
            if not is_traced(part.table.values):
                part.table.require_finite(part.name)
        raise
    framed = first.names.columns is not None, second.names.columns is not None
    return dataclasses.replace(fit, framed=framed)


def _side_by_side(first: Sample, second: Sample, ridge: Array) -> Sample:
    """One table of both, in which neither loses digits to the dtype of the other."""
    tables = first.table, second.table
    precision = Precision.of([part.values for part in tables], first.weights, ridge)
    values, roundings = zip(*map(precision.split, tables), strict=True)
    shift = jax.tree.map(lambda *parts: np.concatenate(parts), *(r.shift for r in roundings))
    resolution = np.repeat([r.resolution for r in roundings], [v.shape[1] for v in values])
    columns = (
        column
        for letter, part in zip("xy", tables, strict=True)
        for column in part.columns or [f"{letter}{j}" for j in range(part.values.shape[1])]
    )
    joined = namespace(*values).concatenate(values, axis=1, dtype=precision.dtype)
    both = Table(joined, tuple(columns), Rounding(shift, resolution[None]))
    return Sample(both, None, first.weights)


def _cca(rows: Rows, p: int, k: int, ridge: jax.Array) -> CCA:
    sums = accumulate(rows, "pooled")
    n, q = sums.counts.sum(), rows.shape[1] - p
    S, x, y = jnp.asarray(sums.scatter / (n - 1)), slice(p), slice(p, None)
    A, B = (
        whiten(S[own, own] + extra * jnp.diag(S.diagonal()[own]), sums.grain[own])
        for own, extra in ((x, ridge[0]), (y, ridge[1]))
    )
    values, U, V = _singular_pairs(A.matrix @ S[x, y] @ B.matrix.T)

    def variates(own: slice, coef: jax.Array) -> tuple[jax.Array, ...]:
        """Coefficients for variance 1, loadings, and which variates have a variance at all."""
        covariances, sizes = S[own, own] @ coef, S.diagonal()[own]
        variances = jnp.sum(coef * covariances, axis=0)
        null = variances <= noise_variance(coef, sizes, sums.grain[own])
        deviations = root(variances)[None, :]
        return coef / deviations, covariances / deviations / root(sizes)[:, None], null

    a, x_loadings, x_null = variates(x, A.matrix.T @ U[:, :k])
    b, y_loadings, y_null = variates(y, B.matrix.T @ V[:, :k])
    signs, plain = eigen.signs(x_loadings), (ridge == 0).all()

    unexplained = jnp.maximum((1 - values) * (1 + values), jnp.finfo(S.dtype).tiny)
    log_wilks = lax.cumsum(jnp.log(unexplained), reverse=True)[:k]
    chi2 = -jnp.maximum(n - 1 - (p + q + 1) / 2, 0) * log_wilks
    df = jnp.asarray((p - np.arange(k)) * (q - np.arange(k)), S.dtype)
    tests = jnp.stack([jnp.exp(log_wilks), chi2, log_chi2_tail(chi2, df)])
    wilks, chi2, log_p_value = jnp.where(plain, tests, jnp.nan)
    needed = jnp.maximum(jnp.array([p, q]) @ (ridge == 0), 1) + 1
    collinear, rank = jnp.concatenate([A.collinear, B.collinear]), k - jnp.sum(x_null | y_null)
    flags = (
        sums.check()
        | flag(Status.TOO_FEW_ROWS, n < needed, count=n, needed=needed)
        | flag(Status.NO_VARIANCE, S.diagonal() <= sums.grain**2)
        | flag(Status.NOT_IDENTIFIED, (rank < k) & ~collinear.any(), count=rank, needed=k)
        | flag(Status.SINGULAR, collinear)
    )
    return CCA(
        origin=sums.origin + sums.centre,
        correlations=jnp.clip(jnp.sum(a * (S[x, y] @ b), axis=0), 0, 1),
        coef=jnp.vstack([a, b]) * signs,
        loadings=jnp.vstack([x_loadings, y_loadings]) * signs,
        wilks=wilks,
        chi2=chi2,
        df=df,
        log_p_value=log_p_value,
        count=n,
        n_x=p,
        report=flags.report(),
    )


def _singular_pairs(M: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The singular values and vectors of M, whose derivatives stay finite where values tie.

    They are the leading eigenpairs of [[0, M], [M', 0]].
    """
    (p, q), r = M.shape, min(M.shape)
    fixed = jnp.nan_to_num(lax.stop_gradient(M), posinf=0, neginf=0)  # LAPACK may hang on a NaN
    U, values, Vt = jnp.linalg.svd(fixed, full_matrices=False)
    basis = jnp.block([[U, U[:, ::-1]], [Vt.T, -Vt.T[:, ::-1]]]) / 2**0.5
    axes = eigen.Axes(basis, jnp.diag(jnp.concatenate([values, -values[::-1]])))
    both = jnp.block([[jnp.zeros((p, p), M.dtype), M], [M.T, jnp.zeros((q, q), M.dtype)]])
    values, W = eigen.leading(both, axes, r, jnp.ones(p + q, M.dtype))
    return values, W[:p], W[p:]
