"""Projection pursuit."""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import lax

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, pytree, root, static
from jmva.core.errors import FitError
from jmva.core.rows import Block, Rows
from jmva.core.sample import Sample, read_sample
from jmva.core.staging import Closure, closure_of, stage
from jmva.core.status import Status, flag
from jmva.core.summary import plural
from jmva.descriptive.moments import require_covariances
from jmva.descriptive.normal import too_few_rows
from jmva.descriptive.significance import figure
from jmva.numerics import eigen
from jmva.numerics.drawing import drawn
from jmva.numerics.moments import accumulate
from jmva.numerics.orthonormal import Summit, at_summit, climb
from jmva.numerics.whiten import whiten
from jmva.reduction.indices import INDICES
from jmva.reduction.invariant import fourth_moments, invariant_axes
from jmva.reduction.projection import Projection, with_values

_SEARCHED = 8192  # rows on which the starts climb; they are judged, and the best polished, on all
_SAME = 1e-3  # relative; starts whose values differ by less have reached the same maximum


@pytree
class ProjectionPursuit(Projection):
    """The view of the data with the highest index. Its scores are uncorrelated, with variance 1.

    Attributes:
        index_value: The index of that view.
        n_starts: How many starts were tried.
        n_reached: How many of them found it. If only one did, try more.
    """

    index_value: Array
    n_starts: Array
    n_reached: Array
    index: str = static()

    _AXIS = "PP"

    def _wording(self) -> dict[Status, str]:
        return {
            Status.TOO_FEW_ROWS: too_few_rows(self.n_features),
            Status.SINGULAR: "Column {column} is constant or collinear with the columns before it, "
            "so the data has less than full rank and cannot be sphered. Drop it, or reduce the "
            "columns first with pca.",
            Status.DIVERGED: "The index is not finite at any start. Check it on standard normal "
            "scores, which may be negative or 0.",
            Status.NOT_CONVERGED: "The search stopped where the index still has a slope, so the "
            "view is approximate. Use float64 data, and an index that is smooth.",
        }

    def _summary(self) -> list[str]:
        return [
            f"Projection pursuit: {self.n_components} of {plural(self.n_features, 'dimension')}",
            f"Index ({self.index}) {figure(self.index_value)}, reached from {int(self.n_reached)} "
            f"of {plural(self.n_starts, 'start')}",
            self._loadings_table(),
        ]


def projection_pursuit(
    X: Data,
    *,
    n_components: int = 2,
    index: str | Callable[..., Any] = "negentropy",
    n_starts: int = 10,
    key: Any = 0,
    weights: Data = None,
) -> ProjectionPursuit:
    """Sphere the rows, and find the orthonormal directions whose scores have the highest index.

    Sphering makes every direction vary equally, so the fit does not depend on units, and finds
    structure that PCA passes over. It is differentiable in `X` and `weights`, through the
    stationarity of the index.

    Args:
        X: Observations, shape (n, p).
        n_components: k.
        index: "negentropy", "holes", "central_mass" or "kurtosis", with the most interesting axis
            first and the largest loading of each positive. Or a JAX function of the scores, shape
            (n, k), that returns a scalar; its axes are left as found. To be used with weights, it
            must have a parameter `weights`.
        n_starts: The first three are the axes of the most extreme, the least and the greatest
            kurtosis, and the rest are random.
        key: Decides those.
        weights: How many times each row was seen.

    Example:
        >>> X = np.random.default_rng(0).normal(size=(200, 3)) * [9, 5, 0.1]
        >>> X[:100, 2] += 1
        >>> jmva.projection_pursuit(X, n_components=1).loadings.round().ravel() + 0
        array([0., 0., 1.])
    """
    sample = read_sample(X, weights=weights)
    k, p = options.integer("n_components", n_components), sample.shape[1]
    if k > p:
        raise FitError(f"n_components is {k}, but X has rank {p} at most. Ask for fewer.")
    require_covariances(p, 2)
    if not callable(index):
        options.choice("index", index, INDICES)
    return boundary.fit(
        _pursue,
        sample,
        pad=not callable(index),
        closure=_read_index(index, sample, k) if callable(index) else None,
        k=k,
        index=index,
        n_starts=options.count("n_starts", n_starts),
        key=options.key(key),
    )


def _read_index(index: Callable[..., Any], sample: Sample, k: int) -> Closure:
    if sample.weights is not None and not _takes_weights(index):
        raise FitError(
            "There are weights, but index would ignore them. Write it as index(Z, weights), and "
            "take each mean with jnp.average(..., axis=0, weights=weights)."
        )
    n = sample.shape[0]
    return closure_of(_weighted(index), "index", (n, k), (n,))


def _takes_weights(index: Callable[..., Any]) -> bool:
    return "weights" in inspect.signature(index).parameters


def _weighted(index: Callable[..., Any]) -> Callable[[jax.Array, jax.Array], jax.Array]:
    def call(Z: jax.Array, w: jax.Array) -> jax.Array:
        value = index(Z, weights=w) if _takes_weights(index) else index(Z)
        if getattr(value, "shape", None) != () or not jnp.issubdtype(value.dtype, jnp.floating):
            got = f"{value.dtype} of shape {value.shape}" if hasattr(value, "shape") else value
            raise FitError(
                f"index must return one real number, a scalar, but for scores of shape {Z.shape} "
                f"it returned {got!s:.80}. Sum or average over the rows and the components."
            )
        return value.astype(Z.dtype)

    return call


def _pursue(rows: Rows, k: int, index: Any, n_starts: jax.Array, key: jax.Array) -> Any:
    sums = accumulate(rows, "pooled")
    n, p, origin = sums.counts.sum(), rows.shape[1], sums.origin + sums.centre
    S = sums.scatter / (n - 1)
    A, _, constant, collinear = whiten(S, sums.grain)

    def mapped(A: jax.Array) -> Rows:
        return with_values(rows, (rows - origin).map(lambda X: X @ A.T))

    # On these axes the search takes the same path however the columns were mixed.
    kurtoses, basis = invariant_axes(mapped(A))
    A = basis.T @ A
    sphered = mapped(A)

    def problem_of(rows: Rows) -> Any:
        Z, w, _ = rows.whole()
        return stage(_weighted(INDICES.get(index, index)), Z[:, :k], w), Z.T, w

    whole = problem_of(sphered)
    # An index that takes no weights needs rows that all count the same.
    weighted = _takes_weights(INDICES.get(index, index))
    few = (
        problem_of(drawn(sphered, _SEARCHED, sphered=weighted))
        if rows.shape[0] > _SEARCHED
        else None
    )
    best, reached = _search(whole, few, kurtoses, k, n_starts, key)
    W = at_summit(_index, whole, best.axes)
    correlations = S @ A.T / root(S.diagonal())[:, None]
    if index in INDICES:
        W = _in_order(W, sphered.whole(), index)
        W *= eigen.signs(correlations @ W)
    flags = (
        sums.check()
        | flag(Status.TOO_FEW_ROWS, n < p + 1, count=n, needed=p + 1)
        | flag(Status.SINGULAR, constant | collinear)
    )
    flags |= flag(Status.DIVERGED, ~jnp.isfinite(best.value) & ~flags.report().failed)
    return ProjectionPursuit(
        origin=origin,
        components=W.T @ A,
        loadings=correlations @ W,
        index_value=_index(W, whole),
        n_starts=n_starts,
        n_reached=reached,
        index=index if index in INDICES else getattr(index, "__name__", "your own"),
        report=(flags | flag(Status.NOT_CONVERGED, ~best.converged)).report(),
    )


def _index(W: jax.Array, problem: Any) -> jax.Array:
    index, Zt, w = problem
    return index((W.T @ Zt).T, w)


def _search(
    whole: Any, few: Any, kurtoses: jax.Array, k: int, n_starts: Any, key: Any
) -> tuple[Summit, jax.Array]:
    """Climb roughly from each start, and then to the top from the best of them."""
    whole, basis = lax.stop_gradient(whole), jnp.eye(len(kurtoses), dtype=kurtoses.dtype)
    rising = jnp.arange(len(basis))
    orders = jnp.stack([jnp.argsort(-abs(kurtoses)), rising, rising[::-1]])

    def attempt(i: jax.Array, state: tuple[Summit, jax.Array]) -> tuple[Summit, jax.Array]:
        best, reached = state
        own = jax.random.fold_in(options.as_key(key), i)
        noise = jax.random.normal(own, best.axes.shape, jnp.float32).astype(basis.dtype)
        start = jnp.where(i < 3, basis[:, orders[i % 3, :k]], noise)
        polish = i == n_starts
        new = climb(_index, few or whole, jnp.where(polish, best.axes, start), rough=~polish)
        if few:
            new = new._replace(value=_index(new.axes, whole))
        margin = _SAME * abs(new.value)
        same, better = abs(new.value - best.value) <= margin, new.value > best.value + margin / 10
        reached = jnp.where(same, reached + ~polish, jnp.where(better & ~polish, 1, reached))
        return optax.tree.where(better | polish, new, best), reached

    nothing = Summit(basis[:, :k], jnp.asarray(-jnp.inf, basis.dtype), jnp.asarray(False))
    best, reached = lax.fori_loop(0, n_starts + (not few), attempt, (nothing, jnp.int32(0)))
    return climb(_index, whole, best.axes) if few else best, reached


def _in_order(W: jax.Array, block: Block, index: str) -> jax.Array:
    """The same view with its most interesting axis first."""
    Y, k = block.X @ W, W.shape[1]
    if index in ("negentropy", "kurtosis"):
        parts = jax.vmap(lambda y: INDICES[index](y[:, None], block.w), in_axes=1)(Y)
        return W[:, jnp.argsort(-parts)]
    # The other two are the same for any turn within the view, so kurtosis chooses its axes.
    M = fourth_moments(block._replace(X=Y))
    V = eigen.leading(M, eigen.decompose(M), k, M.diagonal())[1]
    return W @ (V[:, ::-1] if index == "holes" else V)
