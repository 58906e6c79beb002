"""Stress: how far the distances on a map are from the dissimilarities."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, is_traced, ratio, root, spoil
from jmva.core.errors import FitError
from jmva.embedding.dissimilarities import Dissimilarities, pad, read_dissimilarities
from jmva.embedding.squares import read_points
from jmva.numerics.isotonic import Ranking
from jmva.numerics.strips import Cut, InnerProducts, by_strips, squared_distances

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
    """δ, kept away from 0: duplicates pull as hard as the closest distinct pair `among` does."""
    top = lax.stop_gradient(among.max())
    least = jnp.min(among, where=among > 1e-12 * top, initial=jnp.inf)
    return jnp.where(D / top > 1e-12, D, least)


def rank(pairs: Dissimilarities, primary: Array) -> Ranking:
    real = (pairs.present[:, None] * pairs.present[None, :]) > 0
    return Ranking.of(jnp.where(real, pairs.values, jnp.nan), primary)


def disparities(X: jax.Array, W: Array | None, ranking: Ranking) -> jax.Array:
    """The monotone fit to the distances in a configuration (k, n), as a matrix."""
    d = ranking.distances(X)
    w = jnp.ones_like(d) if W is None else ranking.listed(jnp.asarray(W))
    return ranking.square(ranking.fit(d, w))


def row_sums(X: jax.Array, targets: Array, W: Array | None, unit: Any) -> jax.Array:
    """Each object's Σ w (d - t)², Σ w t² and Σ w d², shape (n, 3), with lengths in this unit."""

    def sums(cut: Cut) -> jax.Array:
        d, t = root(squared_distances(X / unit, cut)), cut(targets) / unit
        w = 1 if W is None else cut(W)
        return jnp.stack([jnp.sum(w * length**2, axis=1) for length in (d - t, t, d)], axis=1)

    return by_strips(sums, X.shape[1])


def _stress(data: tuple[jax.Array, Dissimilarities], kind: str, primary: Array) -> jax.Array:
    X, pairs = data
    X, D, W = X.T * 1.0, pairs.filled, pairs.weights
    if kind == "sammon":
        W = (1 if W is None else W) / sammon_divisor(D, D if W is None else D * (W > 0))
    if kind == "ordinal":
        D = disparities(X, W, rank(pairs, primary))
    unit = InnerProducts.of(D, pairs.present).unit
    raw, of_targets, of_distances = row_sums(X, D, W, unit).sum(axis=0)
    failed = pairs.report.failed | ~jnp.isfinite(X).all()
    if kind == "raw":
        return spoil(raw / 2 * unit**2, failed)
    total = of_distances if kind in ("kruskal", "ordinal") else of_targets
    share = ratio(raw, total)
    return spoil(share if kind == "sammon" else root(share), failed | (total == 0))
