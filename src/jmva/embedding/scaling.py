"""Metric, ordinal and Sammon scaling."""

import contextlib
import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jmva.core import options
from jmva.core.arrays import (
    Array,
    Data,
    cosmetic,
    is_traced,
    namespace,
    pytree,
    ratio,
    root,
    static,
)
from jmva.core.errors import FitError
from jmva.core.progress import counter
from jmva.core.staging import optimizer_closure
from jmva.core.summary import percent, plural
from jmva.embedding.configuration import Configuration, read_dimensions
from jmva.embedding.dissimilarities import Dissimilarities, read_dissimilarities
from jmva.embedding.minimum import minimise
from jmva.embedding.placement import monotone_bounds, place
from jmva.embedding.search import Plan, usual_starts, usual_tolerance
from jmva.embedding.stress import read_configuration, read_ties, sammon_divisor

_METHODS = {
    "metric": ("Metric scaling", "Stress √(Σ(d - δ)² / Σδ²)"),
    "ordinal": ("Ordinal scaling", "Kruskal's stress-1"),
    "sammon": ("Sammon mapping", "Sammon's stress"),
}
_LONG = 4e6  # pairs times starts, from which a fit may take seconds


@pytree
class MDS(Configuration):
    """A map that minimises stress.

    Attributes:
        stress: That of `points`, of the fit's own `kind`: "metric", "ordinal" or "sammon".
        point_stress: Each object's share of the misfit, shape (n,).
        monotone: The disparities of an ordinal fit, and otherwise None.
        n_starts: How many starts were tried. The search ends early if one fits exactly.
        n_best: How many of them reached this minimum. If only one of many did, try more.
    """

    stress: Array
    point_stress: Array
    monotone: Array | None
    n_starts: Array
    n_best: Array
    kind: str = static()
    ties: str | None = cosmetic(None)

    @property
    def disparities(self) -> Array:
        """What the distances aim at, shape (n, n): `D`, or if ordinal, their monotone fit."""
        return self.dissimilarities if self.monotone is None else self.monotone

    def transform(self, D_new: Data, *, pair_weights: Data = None) -> Array:
        """Place each new object where it adds the least stress, with the map held still.

        An ordinal fit first takes the dissimilarities through its monotone curve. The points are
        differentiable in `D_new` and in the fit.

        Args:
            D_new: Dissimilarities to the n objects, shape (m, n), with NaN for missing ones. The
                columns of a frame are matched by name.
            pair_weights: Their weights, of the same shape.
        """
        new: Any = self._read_new(D_new, "D_new")
        weights: Any = ~namespace(new).isnan(new) * 1.0
        if pair_weights is not None:
            given = self._read_new(pair_weights, "pair_weights", "Use 0 to leave a pair out.")
            if given.shape != new.shape:
                raise FitError(f"D_new has {len(new)} rows, but pair_weights has {len(given)}.")
            weights = weights * given
        short = (weights > 0).sum(axis=1) <= self.n_components
        if not is_traced(short) and short.any():
            raise FitError(
                f"Row {short.argmax()} of D_new has too few known dissimilarities to fix a point "
                f"in {plural(self.n_components, 'dimension')}. Give {self.n_components + 1}."
            )
        return self._place(_transform, new, weights)

    def _shape(self) -> dict[str, Any]:
        return {"kind": repr(self.kind)} | Configuration._shape(self)

    def _summary(self) -> list[str]:
        method, measure = _METHODS[self.kind]
        starts = f", reached by {self.n_best} of {self.n_starts} starts"
        missing = np.count_nonzero(np.isnan(np.asarray(self.dissimilarities))) // 2
        return [
            self._title(method)
            + f", {self.ties} ties" * bool(self.ties)
            + f", {plural(missing, 'pair')} missing" * bool(missing),
            f"{measure}: {self.stress:.6f}" + (starts if self.n_starts > 1 else ", from one start"),
            self._points_table(**{"share of stress": list(map(percent, self.point_stress))}),
        ]


def metric_mds(
    D: Data,
    *,
    n_components: int = 2,
    pair_weights: Data = None,
    init: Data = None,
    n_starts: int | None = None,
    optimizer: Any = None,
    max_steps: int = 5000,
    tolerance: float | None = None,
    key: Any = 0,
) -> MDS:
    """Find the points that minimise raw stress, Σ w (d - δ)², as R's `smacof` does.

    The fit is differentiable in `D` and `pair_weights`, through the condition that the gradient of
    stress is 0. Its derivatives are as accurate as its `tolerance`.

    Args:
        D: Dissimilarities: a square matrix, a labelled frame, one triangle, or SciPy's vector.
            NaN is a missing pair, and 0 is data.
        n_components: k.
        pair_weights: A weight for each pair, laid out like `D`. Weight 0 leaves a pair out.
        init: A start, shape (n, k), or a fitted map. By default it is the classical solution.
        n_starts: How many starts to try, of which the later ones are random. By default there are
            128 for up to 45 objects, falling to 1 from 363, or to 4 if most pairs are missing;
            and 1 if `init` is given.
        optimizer: Any Optax optimiser, in place of L-BFGS. It sees coordinates of about size 1, in
            which `optax.sgd(1.0)` is SMACOF.
        max_steps: The most steps from each start.
        tolerance: Stop when a SMACOF step would gain less than this share of the raw stress. By
            default it is next to rounding for up to 128 objects, and otherwise 1e-6.
        key: For the random starts.

    Example:
        >>> D, _ = jmva.datasets.eurodist()
        >>> round(float(jmva.metric_mds(D).stress), 5)
        0.07216
    """
    search = init, n_starts, optimizer, max_steps, tolerance, key
    return _fit("metric", None, D, n_components, pair_weights, *search)


def ordinal_mds(
    D: Data,
    *,
    n_components: int = 2,
    ties: str = "primary",
    pair_weights: Data = None,
    init: Data = None,
    n_starts: int | None = None,
    optimizer: Any = None,
    max_steps: int = 5000,
    tolerance: float | None = None,
    key: Any = 0,
) -> MDS:
    """Find the points whose distances best follow the order of D, as vegan's `monoMDS` does.

    They minimise Kruskal's stress-1 (1964), and are scaled so that Σ w d² = Σ w δ². A solution in
    which groups of objects have collapsed gives a warning. The fit is differentiable in
    `pair_weights`; a small change in `D` moves no rank, and so changes only that scale.

    Args:
        ties: Whether equal dissimilarities may get different disparities ("primary") or not
            ("secondary"). The other arguments are those of `metric_mds`.

    Example:
        >>> D, _ = jmva.datasets.eurodist()
        >>> round(float(jmva.ordinal_mds(D).stress), 5)
        0.05801
    """
    search = init, n_starts, optimizer, max_steps, tolerance, key
    return _fit("ordinal", ties, D, n_components, pair_weights, *search)


def sammon(
    D: Data,
    *,
    n_components: int = 2,
    pair_weights: Data = None,
    init: Data = None,
    n_starts: int | None = None,
    optimizer: Any = None,
    max_steps: int = 5000,
    tolerance: float | None = None,
    key: Any = 0,
) -> MDS:
    """Minimise Σ w (d - δ)² / δ, which favours small dissimilarities, as `MASS::sammon` does.

    From Sammon (1969). A δ of 0 divides as the least other one, so duplicate objects are held
    together. The arguments and the derivatives are those of `metric_mds`.

    Example:
        >>> D, _ = jmva.datasets.eurodist()
        >>> round(float(jmva.sammon(D).stress), 6)
        0.009398
    """
    search = init, n_starts, optimizer, max_steps, tolerance, key
    return _fit("sammon", None, D, n_components, pair_weights, *search)


def _fit(
    kind: str,
    ties: str | None,
    D: Data,
    n_components: int,
    pair_weights: Data,
    init: Data,
    n_starts: int | None,
    optimizer: Any,
    max_steps: int,
    tolerance: float | None,
    key: Any,
) -> MDS:
    plain = kind == "metric" and pair_weights is None
    pairs = read_dissimilarities(D, pair_weights, copies=3 if plain else 8)
    n = len(pairs)
    k = read_dimensions(n_components, n)
    if kind == "sammon" and pairs.weights is None:
        pairs = dataclasses.replace(pairs, weights=1 - np.eye(n))
    if_sparse = 4 if n_starts is None and init is None else 0
    if n_starts is None:
        n_starts = 1 if init is not None else usual_starts(n)
    n_starts = options.integer("n_starts", n_starts)
    if tolerance is None:
        tolerance = usual_tolerance(n)
    init = None if init is None else _read_start(init, pairs, k)
    closure, key = optimizer_closure(optimizer, (k, n)), options.key(key)
    watched = n * n * n_starts >= _LONG and not is_traced(pairs, init, closure, key, tolerance)
    with counter("step") if watched else contextlib.nullcontext() as ticket:
        fit = pairs.derive(
            _scale,
            k=k,
            init=init,
            relative=np.array(kind == "sammon"),
            primary=read_ties(ties) if kind == "ordinal" else None,  # type: ignore[arg-type]
            optimizer=optimizer,
            closure=closure,
            n_starts=np.array(n_starts, np.int32),
            if_sparse=np.array(if_sparse, np.int32),
            max_steps=options.count("max_steps", max_steps),
            tolerance=options.number("tolerance", tolerance, most=1),
            key=key,
            ticket=ticket,
        )
    return dataclasses.replace(
        fit,
        points=fit.points[:n],
        point_stress=fit.point_stress[:n],
        monotone=None if fit.monotone is None else fit.monotone[:n, :n],
        dissimilarities=pairs.values,
        kind=kind,
        ties=ties,
    )


def _read_start(init: Data, pairs: Dissimilarities, k: int) -> Array:
    if isinstance(init, str):
        raise FitError(f"init must be points or a map, not {init!r}. By default it is classical.")
    X = read_configuration(init, "init", pairs)
    if X.shape[1] != k:
        raise FitError(f"init has {plural(X.shape[1], 'column')}, but n_components is {k}.")
    if not is_traced(X) and not np.ptp(np.asarray(X)[: len(pairs)], axis=0).any():
        raise FitError("init puts every object in one place, which has no way down. Spread them.")
    return X


def _scale(
    pairs: Dissimilarities,
    k: int,
    init: jax.Array | None,
    relative: Array,
    primary: Array | None,
    optimizer: Any,
    **plan: Any,
) -> MDS:
    best = minimise(pairs, k, init, relative, primary, Plan(**plan), optimizer)
    total = best.parts.sum()
    return MDS(
        points=best.points,
        dissimilarities=None,  # type: ignore[arg-type]
        stress=jnp.where(relative, total, root(total)),
        point_stress=ratio(best.parts, total),
        monotone=best.disparities,
        n_starts=best.found.tried,
        n_best=best.found.reached,
        kind="",
        report=best.flags.report(),
    )


def _transform(data: tuple[MDS, jax.Array, jax.Array]) -> jax.Array:
    fit, new, weights = data
    D, points = jnp.asarray(fit.dissimilarities), jnp.asarray(fit.points)
    low = high = new = jnp.where(jnp.isnan(new), 0, new)
    stretch = jnp.ones_like(fit.stress)
    if fit.kind == "sammon":
        weights /= sammon_divisor(new, jnp.minimum(jnp.nan_to_num(D), 4 * abs(points).max()))
    if fit.monotone is not None:
        fitted = jnp.asarray(fit.monotone)
        low, high = monotone_bounds(new, D + 0 * fitted, fitted)  # without pairs of weight 0
        stretch /= 1 - fit.stress**2
    return place(points, low, high, weights, stretch)
