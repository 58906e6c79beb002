"""Stress: how far the distances on a map are from the dissimilarities."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, is_traced, ratio, root, spoil
from jmva.core.errors import FitError
from jmva.embedding.dissimilarities import Dissimilarities, pad, read_dissimilarities
from jmva.embedding.squares import read_points
from jmva.numerics.distances import between, euclidean
from jmva.numerics.isotonic import Ranking

KINDS = ("raw", "metric", "kruskal", "ordinal", "sammon")


def stress(
    points: Data, D: Data, *, kind: str = "metric", ties: str = "primary", pair_weights: Data = None
) -> Array:
    """Measure how badly the distances d between points match the dissimilarities δ.

    Sums run over the known pairs i < j, each term times its weight. The result is differentiable
    in `points`, `D` and `pair_weights`, also where points coincide.

    Args:
        points: Shape (n, k), or a fitted map.
        D: Dissimilarities, with NaN for a missing pair.
        kind: "raw" is Σ(d - δ)², "metric" is √(raw / Σδ²) and "kruskal" is √(raw / Σd²).
            "ordinal" is Kruskal's stress-1, √(Σ(d - d̂)² / Σd²), where d̂ is the monotone fit of d
            on δ. "sammon" is Σ((d - δ)² / δ) / Σδ, where a δ of 0 divides as the least other one.
        ties: Whether equal δ may get different d̂ ("primary") or not ("secondary").
        pair_weights: A weight for each pair, laid out like `D`.

    Example:
        >>> float(jmva.stress([[0, 0], [3, 4]], [[0, 4], [4, 0]], kind="raw"))
        1.0
    """
    kind, primary = options.choice("kind", kind, KINDS), read_ties(ties)
    pairs = read_dissimilarities(D, pair_weights)
    X = read_configuration(points, "points", pairs)
    value = boundary.evaluate(_stress, (X, pairs.padded()), kind=kind, primary=primary)
    if not is_traced(value) and np.isnan(value):
        zeros = "distances between the points" if kind in KINDS[2:4] else "dissimilarities"
        raise FitError(f"The {zeros} are all 0, so this kind of stress is undefined. Use 'raw'.")
    return value[()]


def read_ties(ties: str) -> np.ndarray:
    """Whether ties are primary, as an array, so that both kinds share a program."""
    return np.array(options.choice("ties", ties, ("primary", "secondary")) == "primary")


def read_configuration(points: Data, name: str, pairs: Dissimilarities) -> Array:
    """A finite point for each object, padded as the dissimilarities will be."""
    table, _ = read_points(points, name, pairs.columns)
    X = table.values * 1.0
    if len(X) != len(pairs):
        raise FitError(f"D has {len(pairs)} objects but {name} has {len(X)} rows. Match them.")
    if not is_traced(X):
        table.require_finite(name)
    if isinstance(X, np.ndarray):
        X = X.astype(float) - X[:1]  # in case it is narrowed to a tracer's float32
    return pad(X) if pairs.on_host else X


def sammon_divisor(D: jax.Array, among: jax.Array) -> jax.Array:
    """δ, kept away from 0: a duplicate pulls as hard as the closest distinct pair `among` does."""
    floor = lax.stop_gradient(jnp.nanmax(among)) * jnp.finfo(D.dtype).eps ** 0.6
    return jnp.where(floor < D, D, jnp.min(among, where=among > floor, initial=jnp.inf))


def rank(pairs: Dissimilarities, primary: Array) -> Ranking:
    real = (pairs.present[:, None] * pairs.present[None, :]) > 0
    return Ranking.of(jnp.where(real, pairs.values, jnp.nan), primary)


def disparities(d: jax.Array, W: Array | None, ranking: Ranking) -> jax.Array:
    """The monotone fit to a matrix of distances."""
    listed = ranking.listed(d)
    w = jnp.ones_like(listed) if W is None else ranking.listed(jnp.asarray(W))
    return ranking.square(ranking.fit(listed, w))


def _stress(data: tuple[jax.Array, Dissimilarities], kind: str, primary: Array) -> jax.Array:
    X, pairs = data
    D, d = pairs.filled, between(X, X, euclidean)
    w = 1 if pairs.weights is None else pairs.weights
    if kind == "sammon":
        w = w / sammon_divisor(D, D)
    if kind == "ordinal":
        D = disparities(d, pairs.weights, rank(pairs, primary))
    raw = jnp.sum(w * (d - D) ** 2)
    if kind == "raw":
        return spoil(raw / 2, pairs.report.failed)
    total = jnp.sum(w * (d if kind in ("kruskal", "ordinal") else D) ** 2)
    share = ratio(raw, total)
    failed = pairs.report.failed | (total == 0) | jnp.isnan(X).any()
    return spoil(share if kind == "sammon" else root(share), failed)
