"""Independent component analysis."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, pytree, ratio, root
from jmva.core.errors import FitError, require_memory
from jmva.core.result import turn_columns
from jmva.core.rows import Rows
from jmva.core.sample import read_sample
from jmva.core.status import ERRORS, Flags, Status, flag
from jmva.core.summary import each, formatted, number, percent, plural, table
from jmva.numerics import eigen
from jmva.numerics.drawing import drawn
from jmva.numerics.orthonormal import orthonormal
from jmva.reduction.densities import AT_ONCE, NAMES
from jmva.reduction.invariant import invariant_axes
from jmva.reduction.pca import principal_components
from jmva.reduction.projection import Projection, with_values
from jmva.reduction.sources import Sources, at_maximum, separate

_SEARCHED = 4096  # rows, at least, on which the sources are found before all rows refine them


@pytree
class ICA(Projection):
    """Independent sources with variance 1, and how they are mixed.

    The sources are in the order of the share of the columns' variances that they explain, and the
    largest loading of each is positive.

    Attributes:
        components: The unmixing matrix, shape (k, p).
        mixing: Shape (p, k): `X - mean` is `sources @ mixing.T`, apart from what was left out.
        kurtosis: The excess kurtosis of each source: above 0 if super-Gaussian, below if sub-.
        log_likelihood: The mean log density of the rows, in the space that was kept.
    """

    mixing: Array
    kurtosis: Array
    shapes: Array
    log_likelihood: Array
    count: Array

    _AXIS = "IC"

    @property
    def densities(self) -> np.ndarray:
        """The name of the density that each source was given."""
        return np.array(NAMES)[np.asarray(self.shapes)]

    def inverse_transform(self, Z: Data) -> Array:
        """The rows that the sources Z make."""
        return boundary.apply(_inverse_transform, self, Z, scores=self.n_components, in_numpy="few")

    def _turned(self, order: Array, signs: Array) -> Self:
        return dataclasses.replace(
            super()._turned(order, signs),
            mixing=turn_columns(self.mixing, order, signs),
            kurtosis=turn_columns(self.kurtosis[..., None, :], order)[..., 0, :],
            shapes=turn_columns(self.shapes[..., None, :], order)[..., 0, :],
        )

    def _wording(self) -> dict[Status, str]:
        return {
            Status.TOO_FEW_ROWS: "Too few rows: there are {count} (weights count as rows), and "
            "at least {needed} are needed. Add rows, or ask for fewer components.",
            Status.SINGULAR: "The data has rank {count}, so it does not hold {needed} sources. "
            "Set n_components={count}, or drop the constant and collinear columns.",
            Status.DIVERGED: "The likelihood is not finite. Use float64 data, or fewer components.",
            Status.NOT_CONVERGED: "The solver stopped before it converged, so the sources are "
            "approximate. Some may be too nearly normal to be told apart: ask for fewer.",
        }

    def _summary(self) -> list[str]:
        shares = each(percent, np.mean(np.asarray(self.loadings) ** 2, axis=0))
        cells = np.c_[shares, each(formatted, self.kurtosis, "z.2f"), self.densities]
        axes = self.output_columns
        plain = np.flatnonzero(abs(self.kurtosis) < 2 * np.sqrt(24 / self.count))
        caution = (
            f"The kurtosis of {', '.join(axes[j] for j in plain[:12])}{'...' * (len(plain) > 12)} "
            "is within two standard errors of 0.\nNormal sources cannot be told apart."
        )
        return [
            f"Independent components: {plural(self.count, 'row')}, "
            f"{plural(self.n_features, 'column')}; log likelihood {number(self.log_likelihood)} "
            "a row",
            table("Sources", cells, axes, ["share", "excess kurtosis", "density"]),
            table("Mixing", self.mixing, self._headings, axes, main=True),
            *[caution] * (len(plain) > 1),
        ]


def ica(
    X: Data,
    *,
    n_components: int | None = None,
    n_starts: int = 1,
    key: Any = 0,
    weights: Data = None,
) -> ICA:
    """Unmix the columns into independent sources, by maximum likelihood.

    It maximises log|det W| + Σ E log p(wx) over all matrices W, so the sources need not be exactly
    uncorrelated. Each source gets the best of ten densities p, from peaked to two-humped. The fit
    is differentiable in `X` and `weights`, through the stationarity of the likelihood.

    Args:
        X: Observations, shape (n, p).
        n_components: k, by default p, for which the fit does not depend on units. Fewer are found
            among the first k principal components of the covariance.
        n_starts: The first start comes from the fourth moments, and any others are random.
        key: Decides those.
        weights: How many times each row was seen.

    Example:
        >>> t = np.arange(1000)
        >>> X = np.c_[np.sin(t / 7), t % 23 == 0] @ [[2, 1], [1, 3]]
        >>> jmva.ica(X).densities.tolist()
        ['flat', 'skewed']
    """
    sample = read_sample(X, weights=weights)
    n, p = sample.shape
    most = min(p, max(n - 1, 1))
    k = most if n_components is None else options.integer("n_components", n_components)
    if k > most:
        raise FitError(
            f"n_components is {k}, but {plural(n, 'row')} of {plural(p, 'column')} have rank "
            f"{most} at most. Ask for fewer."
        )
    require_memory((6 * p + 40 * k + n) * k, f"{k:,} sources of {p:,} columns", "Ask for fewer.")
    starts = options.count("n_starts", n_starts)
    return boundary.fit(_ica, sample, pad=n >= p, k=k, n_starts=starts, key=options.key(key))


def _ica(rows: Rows, k: int, n_starts: jax.Array, key: jax.Array) -> ICA:
    # With every component kept, scaling changes only how well the rank can be judged.
    pca = principal_components(rows, k, k == rows.shape[1], ddof=1, whiten=True, solver="auto")
    n, deviations = rows.weights.sum(), root(pca.explained_variance)
    A = ratio(pca.components / pca.scale[None, :], deviations[:, None])
    sphered = with_values(rows, (rows - pca.origin).map(lambda X: X @ A.T, most=AT_ONCE))
    found = _search(sphered, n_starts, key)

    W, likelihood = at_maximum(sphered, found)
    W /= jnp.linalg.norm(W, axis=1, keepdims=True)
    fourth = sphered.sum(lambda block: jnp.inner(W, block.X) ** 4 @ block.w, most=AT_ONCE)
    loadings = ratio(pca.loadings @ W.T, root(pca.column_variances)[:, None])
    rank = jnp.sum(deviations > 0)
    inherited = dataclasses.replace(pca.report, code=pca.report.code & ERRORS)
    flags = (
        Flags(inherited=(inherited,))
        | flag(Status.TOO_FEW_ROWS, n < k + 1, count=n, needed=k + 1)
        | flag(Status.SINGULAR, rank < k, count=rank, needed=k)
        | flag(Status.NOT_CONVERGED, ~found.converged)
    )
    flags |= flag(Status.DIVERGED, ~jnp.isfinite(found.value) & ~flags.report().failed)
    fit = ICA(
        origin=pca.origin,
        components=W @ A,
        loadings=loadings,
        mixing=pca.scale[:, None] * pca.loadings @ jnp.linalg.inv(W),
        kurtosis=fourth * n / (n - 1) ** 2 - 3,
        shapes=found.shapes,
        log_likelihood=likelihood - jnp.log(deviations).sum() - jnp.log(pca.scale).sum(),
        count=n,
        report=flags.report(),
    )
    order = jnp.argsort(-jnp.sum(loadings**2, axis=0))
    return fit._turned(order, eigen.signs(loadings)[0, order])


def _search(rows: Rows, n_starts: jax.Array, key: jax.Array) -> Sources:
    rows, k = lax.stop_gradient(rows), rows.shape[1]
    few = drawn(rows, max(_SEARCHED, 4 * k * k), sphered=True)
    basis, nothing = invariant_axes(few)[1], jnp.asarray(-jnp.inf, rows.dtype)
    unchosen = Sources(basis.T, jnp.full(k, -1, jnp.int32), nothing, jnp.asarray(False))

    def turned(i: jax.Array) -> jax.Array:
        own = jax.random.fold_in(options.as_key(key), i)
        return basis @ orthonormal(jax.random.normal(own, (k, k), jnp.float32).astype(rows.dtype))

    def attempt(i: jax.Array, best: Sources) -> Sources:
        start = unchosen._replace(unmixing=lax.cond(i > 0, turned, lambda _: basis, i).T)
        new = separate(few, start, 1e-8 if few is rows else 3e-3)
        return optax.tree.where((new.value > best.value) | (i == 0), new, best)

    best = lax.fori_loop(0, n_starts, attempt, unchosen)
    # With so many rows, this is still far below the sampling error.
    return best if few is rows else separate(rows, best, 1e-5)


def _inverse_transform(fit: ICA, sources: jax.Array) -> jax.Array:
    return fit.origin.restore(sources @ fit.mixing.T)
