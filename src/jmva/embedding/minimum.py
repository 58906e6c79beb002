"""The kernel of stress-based scaling: the minimum, its derivatives, and what is reported of it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jmva.core.arrays import Array, spoil
from jmva.core.status import Flags, Status, flag
from jmva.embedding.dissimilarities import Dissimilarities
from jmva.embedding.search import Found, Plan, classical_start, search
from jmva.embedding.stress import disparities, rank, row_sums, sammon_divisor
from jmva.numerics import eigen
from jmva.numerics.implicit import at_root
from jmva.numerics.optimise import solve_convex
from jmva.numerics.stress import Coordinates, Misfit


class Minimum(NamedTuple):
    """Points (n, k), and each one's part of the squared stress."""

    points: jax.Array
    parts: jax.Array
    disparities: jax.Array | None
    found: Found
    flags: Flags


def minimise(
    pairs: Dissimilarities,
    k: int,
    init: jax.Array | None,
    relative: Array,
    primary: Array | None,
    plan: Plan,
    optimizer: Any,
) -> Minimum:
    """Minimise raw stress, or Sammon's if `relative`, or stress-1 if `primary` is not None."""
    D, W, present = pairs.filled, pairs.weights, jnp.asarray(pairs.present)
    if W is not None:
        used, sparse = D * (W > 0), 2 * (W > 0).sum() < present.sum() * (present.sum() - 1)
        plan = plan._replace(n_starts=jnp.maximum(plan.n_starts, sparse * plan.if_sparse))
        # Much heavier weights would drown the others in the rounding of the gradient.
        shares = sammon_divisor(D, used) / lax.stop_gradient(used.max())
        W = W / jnp.where(relative, jnp.maximum(shares, jnp.finfo(D.dtype).eps ** 0.6), 1)
    ranking = None if primary is None else rank(pairs, primary)
    misfit, unit = Misfit.of(D, W, present, ranking)  # type: ignore[arg-type]

    fixed = lax.stop_gradient(misfit)
    basis = fixed.coordinates()
    if init is None:
        first = classical_start(lax.stop_gradient(D), None if W is None else W == 0, present, k)
    else:
        first = lax.stop_gradient(init.T / abs(init).max())
    found = search(fixed, basis, first, init is not None, lax.stop_gradient(plan), optimizer)
    Y = at_root(
        _stationarity, solve_convex, basis.of(found.points), (misfit, basis, found.points), ()
    )
    X = basis.points(Y)
    # The size of an ordinal map is arbitrary, so it is given that of the dissimilarities.
    X = on_principal_axes(X if ranking is None else misfit.rescaled(X), present)

    W = misfit.weights
    fitted = None if ranking is None else disparities(X.T, W, ranking) * unit
    parts = row_sums(X.T * unit, D if fitted is None else fitted, W, unit)[:, 0]
    parts /= misfit.n * (misfit.n - 1 if W is None else 1)
    flags = pairs.check_connected()
    flags |= flag(Status.NO_VARIANCE, ~(unit > 0) & ~flags.report().failed)
    flags |= flag(Status.BAD_OPTION, (unit > 0) & jnp.isnan(found.value))  # a traced start
    flags |= flag(Status.NOT_CONVERGED, ~found.converged)
    if fitted is not None:
        flags |= flag(Status.COLLAPSED, fixed.is_collapsed(found.points))
        fitted = fitted if W is None else spoil(fitted, (W == 0) & ~jnp.eye(len(W), dtype=bool))
    return Minimum(X * unit, parts, fitted, found, flags)


def _stationarity(Y: jax.Array, problem: tuple[Misfit, Coordinates, jax.Array]) -> jax.Array:
    """The gradient of stress, plus that of a penalty on the rigid motions that leave it flat."""
    misfit, basis, solution = problem
    present, n = misfit.present, misfit.n

    def motion(X: jax.Array) -> jax.Array:
        turn = X @ solution.T
        squares = jnp.sum((turn - turn.T) ** 2) + jnp.sum((X @ present) ** 2)
        return (squares / n + jnp.sum(X**2 @ (1 - present))) / 2

    X = basis.points(Y)
    pin = jax.grad(motion)(X - solution)
    return basis.slope(misfit.value_and_grad(X)[1] + pin)


def on_principal_axes(X: jax.Array, w: jax.Array) -> jax.Array:
    """A configuration (k, n) as centred points (n, k) with uncorrelated columns, given weights."""
    X = ((X - (X @ w / w.sum())[:, None]) * (w > 0)[None, :]).T
    X = X @ leading_axes((w[:, None] * X).T @ X, X.shape[1])
    return X * eigen.signs(X)


def leading_axes(S: jax.Array, k: int) -> jax.Array:
    """The first k eigenvectors of the small scatter matrix of a configuration."""
    values, V = jnp.linalg.eigh(jnp.nan_to_num(lax.stop_gradient(S)))
    axes = eigen.Axes(V[:, ::-1], jnp.diag(values[::-1]))
    return eigen.leading(S, axes, k, S.diagonal())[1]
