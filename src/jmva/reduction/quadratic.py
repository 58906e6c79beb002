"""Principal components of the columns, their squares and their products."""

import dataclasses
import textwrap
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, namespace, pytree
from jmva.core.errors import require_memory
from jmva.core.rows import Block, Point, Rows
from jmva.core.sample import read_sample
from jmva.core.status import Status, flag
from jmva.core.summary import WIDTH, plural
from jmva.descriptive.labelled import formula
from jmva.descriptive.moments import Moments
from jmva.numerics.moments import Sums, accumulate, gram_factors
from jmva.numerics.principal import forms_covariance
from jmva.numerics.whiten import rounding
from jmva.reduction.pca import PCA, explaining, principal_components, read_options, scores_of
from jmva.reduction.projection import with_values


@pytree
class QuadraticPCA(PCA):
    """A `PCA` of m terms: the p columns, then their squares, then their products.

    `mean`, `scale`, `components` and `loadings` have an entry for each term.

    Attributes:
        products: The mean squares and products of the centred columns, shape (m - p,).
    """

    products: Array

    @property
    def terms(self) -> list[str]:
        """The name of each term."""
        x = self.names.headings(self.n_features)
        pairs = zip(*_pairs(len(x)), strict=True)
        return [*x, *(f"{x[i]}²" if i == j else f"{x[i]}·{x[j]}" for i, j in pairs)]

    @property
    def mean(self) -> Array:
        return _means(self.origin.value, self.products)

    def transform(self, X: Data) -> Array:
        """The scores, shape (m, k), of rows that have the p columns."""
        return boundary.apply(_transform, self, X)

    def inverse_transform(self, Z: Data) -> Array:
        """The first p terms, which are the columns, as the scores Z reconstruct them."""
        return boundary.apply(_inverse_transform, self, Z, scores=self.n_components)

    def equation(self, component: int = -1) -> str:
        """The surface on which a component's score is 0. The rows lie nearest to the last one's."""
        boundary.require_single(self)
        k = self.n_components
        j = options.choice("component", component, range(-k, k))
        axis = np.asarray(self.components[j])
        parts = abs(axis) * np.sqrt(self.column_variances)
        matters = parts >= rounding(axis.dtype) ** 0.75 * parts.max()
        factors = axis * matters / np.asarray(self.scale)
        text = f"{formula(factors, self.terms, digits=4)} = {factors @ self.mean:z.4g}"
        return textwrap.fill(text, WIDTH, subsequent_indent="  ", break_on_hyphens=False)

    @property
    def _headings(self) -> list[str]:
        return self.terms

    def _wording(self) -> dict[Status, str]:
        constant = "A square, a product or a column is constant, up to rounding, so it keeps "
        return {
            Status.CONSTANT_COLUMN: constant + "scale 1. It carries no information.",
            Status.NOT_IDENTIFIED: "Column {column} lies so far from 0, for its spread, that "
            "rounding hides the smallest components. Centre the columns first, as with "
            "pipeline(standardize, quadratic_pca).",
            Status.NOT_FINITE: "The data has values that are missing, infinite or too large to "
            "raise to the fourth power. Drop or impute such rows, or rescale the columns.",
        }

    def _summary(self) -> list[str]:
        m, matrix = len(self.terms), "correlations" if self.scaled else "covariances"
        title = (
            f"Quadratic principal components of the {matrix} of {m} terms in "
            f"{plural(self.n_features, 'column')}" + ", whitened" * self.whiten
        )
        nearest = [f"Nearest surface\n{self.equation()}"] if m == self.n_components <= 20 else []
        return [title, *super()._summary()[1:], *nearest]


def quadratic_pca(
    X: Data,
    *,
    n_components: int | float | None = None,
    scale: bool = False,
    ddof: int = 1,
    whiten: bool = False,
    solver: str = "auto",
    weights: Data = None,
) -> QuadraticPCA:
    """Find the quadratic functions of the columns that vary most, and least (Gnanadesikan, 1977).

    This is `pca` of the m = p(p + 3) / 2 columns, squares and products, with the same options and
    gradients. A component that hardly varies is the equation of a surface near the rows. The terms
    depend on where 0 is, so for a surface far from 0, `standardize` first.

    Example:
        >>> angles = np.arange(12.0)
        >>> X = np.c_[3 + np.cos(angles), 1 + np.sin(angles)]
        >>> jmva.quadratic_pca(X).equation()
        '0.9258 x0 + 0.3086 x1 - 0.1543 x0² - 0.1543 x1² = 1.389'
    """
    sample = read_sample(X, weights=weights)
    n, p = sample.shape
    m = p * (p + 3) // 2
    settings, share = read_options((n, m), "term", n_components, scale, ddof, whiten, solver)
    require_memory(
        6 * m * min(n, m),
        f"The {m:,} terms of {p:,} columns",
        "Reduce the columns first, as with pipeline(partial(pca, n_components=20), quadratic_pca).",
    )
    return explaining(boundary.fit(_quadratic_pca, sample, pad=n >= m, **settings), share)


def _quadratic_pca(rows: Rows, k: int, solver: str, **settings: Any) -> QuadraticPCA:
    sums = accumulate(rows, "pooled")
    origin, n = sums.origin + sums.centre, sums.counts.sum()
    rows, products = rows - origin, sums.scatter[_pairs(rows.shape[1])] / n
    mean = Point.at(_means(origin.value, products))

    (i, j), size = _pairs(rows.shape[1]), jnp.abs(origin.value)
    spread = jnp.sqrt(jax.lax.stop_gradient(sums.scatter.diagonal() / n))
    parts = spread[i] * (spread + size)[j] + spread[j] * size[i]
    noise = jnp.pad(32 * jnp.finfo(rows.dtype).eps * parts, (len(size), 0))[None, :]

    def expand(Z: jax.Array) -> jax.Array:
        # A product that is always 0, as of two indicators, must not be left with rounding to scale.
        terms = _centred_terms(Z, origin.value, products)
        return terms - jax.lax.stop_gradient(jnp.where(abs(terms) <= noise, terms, 0))

    def scatter(block: Block) -> jax.Array:
        return jnp.matmul(*gram_factors(expand(block.X), block.w, rows.unweighted))

    data: Any = with_values(rows, rows.map(expand), mean)
    if forms_covariance(data, k, solver):  # then the terms of all rows are never held at once
        squares = rows.sum(scatter, most=max(400, 200_000 // len(mean.high)))
        grains = jax.lax.stop_gradient(2 * rows.resolution * jnp.abs(mean.value))[None]
        zero = jnp.zeros_like(grains)
        terms = Sums(origin=mean, counts=n[None], means=zero, scatter=squares[None], grains=grains)
        data = Moments(sums=terms, grouped=False, report=terms.check().report())
    fit = principal_components(data, k, solver=solver, **settings)
    # Far from 0 a square is all but a multiple of its column, and what it adds is lost in rounding.
    variances = products[: rows.shape[1]]
    far = (4000 * rounding(rows.dtype) * origin.value**2 > variances) & (variances > sums.grain**2)
    lost = ((fit.explained_variance == 0) & (jnp.arange(k) < n - 1)).any()
    report = fit.report | flag(Status.NOT_IDENTIFIED, far & lost).report()
    fit = dataclasses.replace(fit, origin=origin, report=report)
    return QuadraticPCA(**vars(fit), products=products)


def _pairs(p: int) -> tuple[np.ndarray, np.ndarray]:
    i, j = np.triu_indices(p, 1)
    return np.r_[:p, i], np.r_[:p, j]


def _means(centre: Array, products: Array) -> Array:
    i, j = _pairs(centre.shape[-1])
    second = centre[..., i] * centre[..., j] + products
    return namespace(centre).concatenate([centre, second], axis=-1)


def _centred_terms(Z: jax.Array, centre: Array, products: Array) -> jax.Array:
    """The terms of the rows centre + Z, less their means, with no large numbers to cancel."""
    i, j = _pairs(Z.shape[1])
    a, b = Z.T[i], Z.T[j]
    second = (a * b - products[:, None]) + (centre[i, None] * b + centre[j, None] * a)
    return jnp.concatenate([Z.T, second]).T


def _transform(fit: QuadraticPCA, Z: jax.Array) -> jax.Array:
    return scores_of(fit, _centred_terms(Z, fit.origin.value, fit.products))


def _inverse_transform(fit: QuadraticPCA, scores: jax.Array) -> jax.Array:
    axes = (fit.loadings.T if fit.whiten else fit.components) * fit.scale[None, :]
    return fit.origin.restore(scores @ axes[:, : fit.n_features])
