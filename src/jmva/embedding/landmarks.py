"""Approximate scaling of many rows, through a sample of them."""

import contextlib
import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, is_faint, is_traced, pytree, ratio, root, static
from jmva.core.errors import FitError, require_memory
from jmva.core.progress import counter, tick
from jmva.core.result import Model, turn_columns
from jmva.core.rows import Block, Rows
from jmva.core.sample import read_sample
from jmva.core.staging import Closure
from jmva.core.status import Flags, Report, Status, flag
from jmva.core.summary import plural, table
from jmva.embedding.classical import gower, projection_of, weighted_coordinates
from jmva.embedding.configuration import read_dimensions
from jmva.embedding.dissimilarities import Dissimilarities
from jmva.embedding.minimum import leading_axes, minimise, on_principal_axes
from jmva.embedding.placement import place_many
from jmva.embedding.search import Plan, usual_starts, usual_tolerance
from jmva.embedding.stress import row_sums
from jmva.numerics import eigen
from jmva.numerics.distances import (
    PAIRS,
    Metric,
    between,
    in_batches,
    mahalanobis,
    metric_closure,
    origin_for,
    read_metric,
    sphering,
)

_PILOTS = 16  # rows, from which the remoteness of the others is judged
_PLACED = 130_000  # pairs at once; they are passed over many times, and so should stay in cache
_SPARE = 20  # axes of the landmarks, beyond those asked for
_LONG = 2e7  # pairs, from which a fit takes seconds


@pytree
class LandmarkMDS(Model):
    """An approximate map of rows, each placed by its distances to a few landmarks.

    Attributes:
        points: Shape (n, k), centred and on principal axes as far as the landmarks can tell.
        stress: √(Σ(d - δ)² / Σδ²), estimated from the pairs in a second sample of the rows.
        landmarks: Their rows, less `origin`, shape (m, p).
        landmark_points: Where they lie on the map.
        shares: How much of the data each stands for. They sum to 1.
        mean_squares, projection: For classical scaling, the rows' mean squared distance to each
            landmark, and the matrix that turns a row's differences from those into its point.
        kind: "metric" or "classical".
    """

    points: Array
    stress: Array
    landmarks: Array
    landmark_points: Array
    shares: Array
    whitener: Array | None
    mean_squares: Array | None = None
    projection: Array | None = None
    kind: str = static()
    metric: Metric = static()

    @property
    def n_components(self) -> int:
        return self.landmark_points.shape[-1]

    @property
    def n_landmarks(self) -> Array:
        return (self.shares > 0).sum(axis=-1)

    @property
    def output_columns(self) -> tuple[str, ...]:
        """The names of the axes."""
        return tuple(f"MDS{j + 1}" for j in range(self.n_components))

    def transform(self, X: Data) -> Array:
        """Place new rows as the fit placed its own, shape (m, k)."""
        return boundary.apply(_transform, self, X)

    def _closure(self) -> Closure | None:
        return metric_closure(self.metric, self.n_features)

    def _directions(self) -> Array:
        return self.points.mT

    def _turned(self, order: Array, signs: Array) -> "LandmarkMDS":
        parts = self.points, self.landmark_points, self.projection
        own, few, projection = jax.tree.map(lambda A: turn_columns(A, order, signs), parts)
        return dataclasses.replace(self, points=own, landmark_points=few, projection=projection)

    def _wording(self) -> dict[Status, str]:
        return {
            Status.TOO_FEW_ROWS: "Only {count} rows have weight, and this many dimensions need "
            "{needed}. Ask for fewer."
        }

    def _shape(self) -> dict[str, Any]:
        sizes = {"n_objects": self.points.shape[-2], "n_components": self.n_components}
        return {"kind": repr(self.kind)} | sizes | {"approximate": True}

    def _summary(self) -> list[str]:
        rows, axes = plural(len(self.points), "row"), plural(self.n_components, "dimension")
        return [
            f"Approximate {self.kind} scaling: {rows} in {axes}, "
            f"from {plural(int(self.n_landmarks), 'landmark')}",
            f"Stress √(Σ(d - δ)² / Σδ²): about {self.stress:.3f}, from a sample of the pairs",
            table("Points", self.points, range(len(self.points)), self.output_columns),
        ]


def landmark_mds(
    X: Data,
    *,
    n_components: int = 2,
    kind: str = "metric",
    metric: str | Metric = "euclidean",
    n_landmarks: int = 1000,
    weights: Data = None,
    key: Any = 0,
) -> LandmarkMDS:
    """Approximate `metric_mds` or `classical_mds` of `distances(X)`, in time linear in n.

    A sample of landmarks is scaled exactly, and each row is then placed by its distances to them.
    Remote rows, which weigh most in the stress, are drawn more often and count for less. With no
    more rows than landmarks, nothing is approximated. The fit is differentiable in `X` and
    `weights`, with the choice of landmarks held.

    Args:
        X: Observations, shape (n, p), which may be memory-mapped or sharded.
        n_components: k.
        kind: "metric" minimises raw stress, and "classical" matches inner products.
        metric: As in `distances`. "mahalanobis" uses the covariance of `X`.
        n_landmarks: More give a map that is nearer to the exact one, in proportionally more time.
        weights: How many times each row was seen.
        key: Seeds the landmarks and the starts.

    Example:
        >>> X, _ = jmva.datasets.breast_cancer()
        >>> jmva.landmark_mds(X, kind="classical", n_landmarks=100)
        LandmarkMDS(kind='classical', n_objects=569, n_components=2, approximate=True)
    """
    sample, metric = read_sample(X, weights=weights), read_metric(metric)
    n, p = sample.shape
    k, m = read_dimensions(n_components, n), options.integer("n_landmarks", n_landmarks)
    if m <= k:
        raise FitError(f"n_landmarks is {m}, but {plural(k, 'dimension')} need at least {k + 1}.")
    used = min(m, n)
    require_memory(used * (10 * used + 4 * p), f"Scaling {used:,} landmarks", "Ask for fewer.")
    closure, key = metric_closure(metric, p), options.key(key)
    watched = n * used >= _LONG and not is_traced(sample.table.values, sample.weights, closure, key)
    with counter("block") if watched else contextlib.nullcontext() as ticket:
        fit = boundary.fit(
            _landmark_mds,
            sample,
            closure=closure,
            k=k,
            m=m,
            kind=options.choice("kind", kind, ("metric", "classical")),
            metric=metric,
            n_starts=np.array(max(4, usual_starts(used)), np.int32),
            tolerance=np.array(usual_tolerance(used)),
            key=key,
            ticket=ticket,
        )
    return dataclasses.replace(fit, points=sample.without_padding(fit.points))


class _Draw(NamedTuple):
    """Rows drawn without replacement, and the weight that each stands for, with any 0 last."""

    rows: jax.Array
    weights: jax.Array

    @classmethod
    def of(cls, w: jax.Array, priorities: jax.Array, m: int, key: jax.Array) -> "_Draw":
        """Priority sampling, whose weighted sums are unbiased (Duffield, Lund and Thorup, 2007)."""
        ranks = jnp.pad(priorities / (1 - jax.random.uniform(key, w.shape, jnp.float32)), (0, 1))
        top = lax.top_k(lax.stop_gradient(ranks).astype(jnp.float32), m + 1)[1]
        index, threshold = jnp.minimum(top[:m], len(w) - 1), ranks[top[m]]
        odds = ratio(threshold, priorities[index])
        return cls(index, w[index] * jnp.where(odds > 1, odds, 1))

    @property
    def shares(self) -> jax.Array:
        return self.weights / self.weights.sum()

    @property
    def pair_weights(self) -> jax.Array:
        return jnp.outer(self.shares, self.shares) * ~jnp.eye(len(self.rows), dtype=bool)


def _landmark_mds(
    rows: Rows, k: int, m: int, kind: str, metric: Metric, ticket: Any, **plan: Any
) -> LandmarkMDS:
    m, w = min(m, rows.shape[0]), jnp.asarray(rows.weights)
    origin = origin_for(rows.thinned(1024), metric)
    whitener, flags = sphering(rows) if metric is mahalanobis else (None, Flags())
    rows, key = rows - origin, jax.random.split(options.as_key(plan["key"]))[0]

    def drawn(priorities: jax.Array, m: int, turn: int) -> tuple[_Draw, jax.Array]:
        draw = _Draw.of(w, priorities, m, jax.random.fold_in(key, turn))
        return draw, rows.take(draw.rows).X

    def among(draw: _Draw, Z: jax.Array) -> jax.Array:
        D = _measure(Z, Z, metric, whitener)
        return (D + D.T) / 2 * (draw.pair_weights > 0)

    few, pilots = drawn(w, min(m, _PILOTS), 0)
    remoteness = rows.map(lambda Z: _measure(Z, pilots, metric, whitener) ** 2 @ few.shares)
    priorities = w * (1 + ratio(remoteness, w @ remoteness / w.sum()))
    chosen, landmarks = drawn(priorities, m, 1)
    D = among(chosen, landmarks)
    fit = LandmarkMDS(
        origin=origin,
        points=None,  # type: ignore[arg-type]
        stress=None,  # type: ignore[arg-type]
        landmarks=landmarks,
        landmark_points=None,  # type: ignore[arg-type]
        shares=chosen.shares,
        whitener=whitener,
        kind=kind,
        metric=metric,
        report=Report.of(Status.OK, False),
    )
    fit = _by_stress(fit, D, chosen, k, plan) if kind == "metric" else _by_products(fit, D, rows, k)

    def block(Z: jax.Array) -> jax.Array:
        tick(ticket)
        return _transform(fit, Z)

    points = rows.map(block, most=4096)
    # The landmarks' own pairs have been fitted, and would flatter the map.
    others, Z = drawn(priorities, m, 2)
    targets = among(others, Z)
    unit = lax.stop_gradient(targets.max())
    raw, total, _ = row_sums(points[others.rows].T, targets, others.pair_weights, unit).sum(axis=0)
    count, squares = jnp.sum(w > 0), rows.sum(lambda block: jnp.sum(block.X**2, axis=0))
    flags |= flag(Status.NOT_FINITE, ~jnp.isfinite(squares) | is_faint(squares, rows.shape[0]))
    flags |= flag(Status.TOO_FEW_ROWS, count <= k, count=count, needed=k + 1)
    flags |= flag(Status.NO_VARIANCE, ~(D.max() > 0))
    report = flags.report()
    report |= jax.tree.map(lambda part: part * ~report.failed, fit.report)
    return dataclasses.replace(fit, points=points, stress=root(ratio(raw, total)), report=report)


def _by_stress(fit: LandmarkMDS, D: jax.Array, draw: _Draw, k: int, plan: Any) -> LandmarkMDS:
    present = (draw.weights > 0).astype(D.dtype)
    pairs = Dissimilarities(values=D, weights=draw.pair_weights, present=present, report=fit.report)
    search = Plan(if_sparse=jnp.int32(0), max_steps=jnp.int32(5000), ticket=None, **plan)
    best = minimise(pairs, k, None, np.array(False), None, search, None)
    Y = on_principal_axes(best.points.T, draw.shares)
    return dataclasses.replace(fit, landmark_points=Y, report=best.flags.report())


def _by_products(fit: LandmarkMDS, D: jax.Array, rows: Rows, k: int) -> LandmarkMDS:
    """The landmarks give more axes than are wanted, and all the rows then choose among them."""
    shares, total = jnp.asarray(fit.shares), rows.weights.sum()
    Y, converged = weighted_coordinates(D, shares, min(len(D), k + _SPARE))
    near, projection = D**2 @ shares, projection_of(Y, shares)

    def sums(block: Block) -> tuple[jax.Array, ...]:
        squares = _measure(block.X, fit.landmarks, fit.metric, fit.whitener) ** 2
        Z, w = gower(squares, near, shares, projection), block.w / total
        return w @ squares, w @ Z, (w[:, None] * Z).T @ Z

    mean_squares, centre, products = rows.sum(sums, most=max(8, PAIRS // 4 // len(D)))
    turn = leading_axes(products - jnp.outer(centre, centre), k)
    Y = (Y - centre[None, :]) @ turn * (shares > 0)[:, None]
    signs = eigen.signs(Y)
    return dataclasses.replace(
        fit,
        landmark_points=Y * signs,
        mean_squares=mean_squares,
        projection=projection @ turn * signs,
        report=Report.of(Status.NOT_CONVERGED, ~converged),
    )


def _measure(A: jax.Array, B: Any, metric: Metric, whitener: Array | None) -> jax.Array:
    A, B = (Z if whitener is None else jnp.inner(Z, whitener) for Z in (A, B))
    return between(A, B, metric).astype(A.dtype)


def _transform(fit: LandmarkMDS, Z: jax.Array) -> jax.Array:
    fit = jax.tree.map(jnp.asarray, fit)
    Y, shares = fit.landmark_points, fit.shares

    @jax.checkpoint
    def place(Z: jax.Array) -> jax.Array:
        D = _measure(Z, fit.landmarks, fit.metric, fit.whitener)
        if fit.mean_squares is None:
            return place_many(Y, shares, D)
        return gower(D**2, fit.mean_squares, shares, fit.projection)

    return in_batches(place, Z, max(8, _PLACED // len(shares)))
