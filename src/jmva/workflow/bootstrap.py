"""The nonparametric bootstrap."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr, ndtri
from jax.sharding import Mesh

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, is_traced, namespace, pytree, ratio, spoil, static
from jmva.core.errors import FitError
from jmva.core.labels import read_labels
from jmva.core.sample import read_weights
from jmva.core.tables import require_aligned, take_rows
from jmva.workflow.alignment import align
from jmva.workflow.figures import figures, masked_moments, note_on, table_of
from jmva.workflow.observations import read_observations
from jmva.workflow.replicates import Replicated
from jmva.workflow.runner import cautions, on_mesh
from jmva.workflow.statistic import Statistic

METHODS = ("percentile", "basic", "bca")
_JACKKNIFE = 1000  # refits at most; twice as many rows or more are left out in groups


@pytree
class Bootstrap(Replicated):
    """A statistic's distribution over resamples of the rows.

    Where the statistic is a fit, `standard_error`, `bias` and the ends of an interval have a figure
    for each of its attributes, as in `standard_error.loadings`.

    Attributes:
        estimate: Its value on all the rows.
        replicates: Its values, with a leading axis; NaN where one failed.
        acceleration: Efron's constant, if the method is "bca".
    """

    estimate: Any
    replicates: Any
    acceleration: Any
    method: str = static()

    @property
    def standard_error(self) -> Any:
        """The standard deviation of the replicates."""
        return jax.tree.map(lambda x: masked_moments(x, self.failed)[1], figures(self.replicates))

    @property
    def bias(self) -> Any:
        """Their mean less the estimate."""
        both = figures(self.replicates), figures(self.estimate)
        with np.errstate(invalid="ignore"):
            return jax.tree.map(lambda x, whole: masked_moments(x, self.failed)[0] - whole, *both)

    def interval(self, level: Any = 0.95, *, method: str | None = None) -> tuple[Any, Any]:
        """`(low, high)`, each shaped like the statistic's value, by default by the own method."""
        boundary.require_single(self)
        method = options.choice("method", method or self.method, METHODS)
        if method == "bca" and self.acceleration is None:
            raise FitError("BCa needs a jackknife too. Call bootstrap(..., method='bca').")
        leaves, structure = jax.tree.flatten(figures(self.estimate))
        xp = namespace(self.failed, *leaves)

        def flat(tree: Any, rows: int) -> Array:
            return xp.hstack([x.reshape(rows, -1) for x in jax.tree.leaves(tree)])

        replicates = flat(figures(self.replicates), len(self.failed))
        data = (
            xp.sort(xp.where(self.failed[:, None], np.nan, replicates), axis=0),
            flat(leaves, 1),
            flat(self.acceleration, 1) if method == "bca" else None,
            (~self.failed).sum(),
        )
        ends = boundary.evaluate(_interval, data, level=options.level(level), method=method)
        parts = xp.split(ends, np.cumsum([leaf.size for leaf in leaves])[:-1], axis=1)
        low, high = (
            jax.tree.unflatten(
                structure,
                [x[side].reshape(a.shape)[()] for x, a in zip(parts, leaves, strict=True)],
            )
            for side in (0, 1)
        )
        return low, high

    def _shape(self) -> dict[str, Any]:
        return {"n_resamples": self.failed.shape[-1]}

    def _summary(self) -> list[str]:
        estimate, (low, high) = figures(self.estimate), self.interval()
        columns = {"estimate": estimate, "bias": self.bias, "std. error": self.standard_error}
        title = f"With 95% {self.method.replace('bca', 'BCa')} intervals"
        return [
            f"Bootstrap: {self._count('resample')}",
            table_of(title, "statistic", columns | {"low": low, "high": high}),
            *note_on(estimate),
        ]


def bootstrap(
    statistic: Callable[..., Any],
    X: Data,
    y: Data = None,
    *,
    n_resamples: int = 1000,
    method: str = "percentile",
    stratify: Data = False,
    weights: Data = None,
    batch_size: int | None = None,
    mesh: Mesh | None = None,
    key: Any = 0,
) -> Bootstrap:
    """Recompute a statistic on rows drawn with replacement (Efron, 1979).

    One compiled program serves all the resamples. A statistic that cannot be traced, such as one
    that uses NumPy or pandas, runs on the same resamples one at a time. The axes of fits get the
    signs of those of the estimate, and if the statistic is the fit, their order too.

    Args:
        statistic: `statistic(X)` or `statistic(X, y)`, which returns an array, a pytree or a fit.
        X: Observations.
        y: Labels, or any other values that go with the rows.
        n_resamples: How many to draw.
        method: The kind of interval: "percentile", "basic", or "bca", which corrects for bias and
            skewness (Efron, 1987) at the price of a jackknife.
        stratify: Whether to draw within each class of `y`; or a stratum for each row.
        weights: How many times each row was seen, in whole numbers.
        batch_size: How many resamples one call makes. It does not change them.
        mesh: A JAX mesh, whose devices share the resamples between them. It does not change them.
        key: Seeds the draws.

    Example:
        >>> X, _ = jmva.datasets.iris()
        >>> first = jmva.bootstrap(lambda X: jmva.pca(X).explained_variance[0], X)
        >>> round(float(first.standard_error), 1)
        0.3
    """
    count = options.integer("n_resamples", n_resamples, least=2)
    method = options.choice("method", method, METHODS)
    X, y, mesh = on_mesh(X, y, mesh)
    n, strata = len(read_observations(X, y)[0]), _read_strata(stratify, X, y)
    if weights is not None:
        rows = np.repeat(np.arange(n), _whole_counts(weights, X))
        X, y, strata = (x if x is None else take_rows(x, rows) for x in (X, y, strata))
    whole = Statistic.of(statistic, X, y, mesh)
    plan = _Plan.of(np.zeros(len(whole), np.int32) if strata is None else strata, options.key(key))
    values, failed, report = whole.over(_resample, plan, count, "resample", batch_size)
    return Bootstrap(
        estimate=whole.estimate,
        replicates=align(whole.estimate, values),
        acceleration=_acceleration(whole, plan, batch_size) if method == "bca" else None,
        failed=failed,
        method=method,
        report=report,
    )


class _Plan(NamedTuple):
    """The rows in order of stratum, and for each row, where its stratum starts and its size."""

    order: Array
    starts: Array
    sizes: Array
    key: Array

    @classmethod
    def of(cls, strata: Array, key: Array) -> "_Plan":
        xp = namespace(strata)
        order = xp.argsort(strata, stable=True)
        starts, ends = (xp.searchsorted(strata[order], strata, side) for side in ("left", "right"))
        return cls(
            order.astype(np.int32), starts.astype(np.int32), (ends - starts).astype(np.int32), key
        )


def _read_strata(stratify: Data, X: Data, y: Data) -> Array | None:
    if stratify is None or isinstance(stratify, bool | np.bool_):
        if stratify and y is None:
            raise FitError("stratify=True needs y. Pass y, or the strata themselves as stratify.")
        return read_labels(y).indices if stratify else None
    strata = read_labels(stratify, name="stratify").indices
    require_aligned(X, stratify, len(X), len(strata), name="stratify")
    return strata


def _whole_counts(weights: Data, X: Data) -> np.ndarray:
    counts = read_weights(weights, len(X))
    require_aligned(X, weights, len(X), len(X), name="weights")
    if is_traced(counts) or (counts % 1).any():
        raise FitError("Whole rows are drawn, so weights must be fixed whole numbers. Round them.")
    return np.asarray(counts, int)


def _resample(plan: _Plan, i: jax.Array) -> tuple[jax.Array, jax.Array]:
    key = jax.random.fold_in(options.as_key(plan.key), i)
    rows = plan.order[
        plan.starts + jax.random.randint(key, plan.sizes.shape, 0, plan.sizes, jnp.int32)
    ]
    return rows, rows


def _leave_out(groups: jax.Array, i: jax.Array) -> tuple[jax.Array, jax.Array]:
    """All the rows but those in row i of `groups`."""
    others = jnp.arange(len(groups) - 1)
    rows = groups[others + (others >= i)].ravel()
    return rows, rows


def _acceleration(whole: Statistic, plan: _Plan, batch_size: int | None) -> Any:
    """A sixth of the skewness of the jackknife's estimate of the influence of the rows."""
    n, size = len(whole), max(1, len(whole) // _JACKKNIFE)
    rows = np.arange(n) if size == 1 else np.random.default_rng(0).permutation(n)
    groups = rows[: n // size * size].reshape(-1, size).astype(np.int32)
    values, failed, _ = whole.over(_leave_out, groups, len(groups), "jackknife fit", batch_size)
    xp = namespace(failed, plan.starts)
    strata = plan.starts if size == 1 else np.zeros(len(groups), np.int32)
    together = (strata[:, None] == strata[None, :]) & ~failed[None, :]
    counts = xp.maximum(together.sum(axis=1, keepdims=True), 1)

    def skew(leaf: Array) -> Array:
        x = xp.where(failed[:, None], 0, leaf.reshape(len(leaf), -1))
        with np.errstate(invalid="ignore"):
            U = (together @ x / counts - x) * (counts - 1) / counts * ~failed[:, None]
            U = ratio(U, abs(U).max(axis=0, keepdims=True))  # or cubes could leave the range
            a = ratio((U**3).sum(axis=0), 6 * (U**2).sum(axis=0) ** 1.5)
        return a.reshape(leaf.shape[1:]).astype(leaf.dtype)

    with cautions():  # the resamples have told of any unstable axes
        return jax.tree.map(skew, figures(align(whole.estimate, values)))


def _interval(data: tuple[Any, ...], level: jax.Array, method: str) -> jax.Array:
    """The ends (2, m), from replicates (R, m) that are sorted with NaN last."""
    ordered, estimate, acceleration, count = data
    tails = jnp.stack([1 - level, 1 + level])[:, None] / 2 + jnp.zeros_like(estimate[:1] > 0)
    if method == "bca":
        below = ((ordered < estimate).sum(axis=0) + (ordered <= estimate).sum(axis=0))[None]
        bias = ndtri((jnp.clip(below, 1, 2 * count - 1) / (2 * count)).astype(ordered.dtype))
        z = bias + ndtri(tails)
        tails = ndtr(bias + z / jnp.maximum(1 - acceleration * z, 1e-6))
    place = tails * (count - 1)
    low, high = (
        jnp.take_along_axis(ordered, f(place).astype(jnp.int32), 0) for f in (jnp.floor, jnp.ceil)
    )
    ends = jnp.where(low == high, low, low + place % 1 * (high - low))
    ends = spoil(ends, jnp.isnan(ordered[count - 1])[None] | jnp.isnan(tails))
    return 2 * estimate - ends[::-1] if method == "basic" else ends
