"""Procrustes analysis: moving one configuration on to another."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, is_traced, namespace, pytree, ratio
from jmva.core.errors import FitError
from jmva.core.names import Names
from jmva.core.result import Model
from jmva.core.rows import Point, Rows
from jmva.core.sample import read_sample
from jmva.core.status import Status, flag
from jmva.core.summary import number, percent, plural, table
from jmva.core.tables import Table, require_aligned
from jmva.embedding.configuration import Configuration
from jmva.embedding.squares import in_order, read_points
from jmva.numerics.implicit import at_root
from jmva.numerics.moments import accumulate
from jmva.numerics.whiten import rounding


@pytree
class Procrustes(Model):
    """The motion `dilation * points @ rotation + translation`.

    Attributes:
        rotation: Orthogonal, so it may include a reflection.
        dilation: 1 unless `scale=True`.
        centre: The mean of the target, to which the mean of the points is moved.
        aligned: The points after the motion, in the order of the target's rows.
        residual: Their sum of squared distances from the target.
        total: The target's sum of squares about its mean.
    """

    rotation: Array
    dilation: Array
    centre: Point
    aligned: Array
    residual: Array
    total: Array

    @property
    def translation(self) -> Array:
        moved = (self.origin.value[..., :, None] * self.rotation).sum(axis=-2)
        return self.centre.value - self.dilation[..., None] * moved

    @property
    def disparity(self) -> Array:
        """`residual / total`. With `scale=True` it is the symmetric m², as in SciPy."""
        return ratio(self.residual, self.total, np.nan)

    @property
    def output_columns(self) -> tuple[str, ...]:
        """The names of the target's axes."""
        return tuple(f"axis {j + 1}" for j in range(self.aligned.shape[-1]))

    def transform(self, points: Data) -> Data:
        """Apply the same motion to other points."""
        return boundary.apply(
            _transform, self, points.points if isinstance(points, Configuration) else points
        )

    def _shape(self) -> dict[str, Any]:
        return {"n_objects": self.aligned.shape[-2], "n_components": self.aligned.shape[-1]}

    def _summary(self) -> list[str]:
        (n, k), R = self.aligned.shape, np.asarray(self.rotation)
        axes = self.output_columns
        reflected = len(R) == k and np.linalg.det(R) < 0
        return [
            f"Procrustes analysis: {plural(n, 'point')} in {plural(k, 'dimension')}",
            f"Residual sum of squares {number(self.residual)}, {percent(self.disparity)} of the "
            f"target's; dilation {number(self.dilation)}",
            table(
                "Rotation" + " and reflection" * int(reflected), R, self._headings, axes, digits=4
            ),
            table("Translation", self.translation[None], [""], axes),
        ]


def procrustes(
    target: Data, points: Data, *, scale: bool = True, weights: Data = None
) -> Procrustes:
    """Shift, turn, reflect and resize `points` to lie closest to `target`, as vegan's does.

    It is differentiable in both and in `weights`, also where singular values tie.

    Args:
        target: Shape (n, k), or a fitted map.
        points: The same objects. If both have names for their rows, they are matched by name.
            The one with fewer columns is taken to have zeros in the rest.
        scale: Whether to resize.
        weights: How many times each row of `target` was seen.

    Example:
        >>> jmva.procrustes([[0, 0], [2, 0], [0, 4]], [[5, 5], [5, 6], [3, 5]]).dilation.round(9)
        np.float64(2.0)
    """
    goal, objects = read_points(target, "target")
    moving, _ = read_points(points, "points", objects)
    n, k = len(goal.values), moving.values.shape[1]
    require_aligned(None, None, n, len(moving.values), "target", "points")
    for name, part in (("target", goal), ("points", moving)):
        if not is_traced(part.values):
            part.require_finite(name)
    both = Table(namespace(goal.values, moving.values).hstack([moving.values, goal.values]))
    sample = read_sample(both, weights=in_order(weights, objects, "weights"))
    try:
        fit = boundary.fit(_procrustes, sample, k=k, scale=options.switch("scale", scale))
    except FitError as error:
        if np.ptp(np.asarray(moving.values, float), axis=0).any():
            raise
        raise FitError("The points all coincide, so they have no size. Set scale=False.") from error
    return dataclasses.replace(fit, aligned=fit.aligned[:n], names=Names(moving.columns))


def _procrustes(rows: Rows, k: int, scale: bool) -> Procrustes:
    sums = accumulate(rows, "pooled")
    mean, S = sums.origin + sums.centre, sums.scatter
    width = max(k, len(S) - k)

    def widened(A: Array) -> jax.Array:
        return jnp.pad(A, [(0, 0)] * (A.ndim - 1) + [(0, width - A.shape[-1])])

    cross, size = widened(S[:k, k:]), jnp.trace(S[:k, :k])
    rotation = _nearest_orthogonal(widened(cross.T).T)[:k]
    dilation = jnp.vdot(rotation, cross) / size if scale else jnp.ones_like(size)
    Z, w, _ = (rows - mean).whole()
    moved, centre = dilation * Z[:, :k] @ rotation, jax.tree.map(lambda x: widened(x[k:]), mean)
    return Procrustes(
        origin=jax.tree.map(lambda x: x[:k], mean),
        rotation=rotation,
        dilation=dilation,
        centre=centre,
        aligned=centre.restore(moved),
        residual=w @ jnp.sum((moved - widened(Z[:, k:])) ** 2, axis=1),
        total=jnp.trace(S[k:, k:]),
        report=(sums.check() | flag(Status.NO_VARIANCE, scale & (size == 0))).report(),
    )


def _nearest_orthogonal(M: jax.Array) -> jax.Array:
    """The orthogonal R that maximises tr R'M. The derivative of `svd` would be NaN at ties."""
    M = ratio(M, lax.stop_gradient(abs(M).max()))
    U, values, Vt = jnp.linalg.svd(jnp.nan_to_num(lax.stop_gradient(M)))
    R = U @ Vt
    return R @ _cayley(at_root(_torque, _solve, jnp.zeros_like(M), R.T @ M, (values, Vt)))


def _solve(_: Any, b: jax.Array, hint: tuple[jax.Array, jax.Array]) -> jax.Array:
    """A turn between two singular vectors has the mean of their values as its curvature."""
    values, Vt = hint
    curvatures = (values[:, None] + values[None, :]) / 2
    curvatures *= curvatures > rounding(b.dtype) * values[0]  # such a turn moves nothing
    return (b + b.T) / 2 + Vt.T @ ratio(Vt @ (b - b.T) @ Vt.T / 2, curvatures) @ Vt


def _cayley(A: jax.Array) -> jax.Array:
    """A rotation for each skew-symmetric part of A."""
    identity, skew = jnp.eye(len(A), dtype=A.dtype), (A - A.T) / 4
    return jnp.linalg.solve(identity - skew, identity + skew)


def _torque(A: jax.Array, M: jax.Array) -> jax.Array:
    return jax.grad(lambda A: jnp.sum((A + A.T) ** 2) / 8 - jnp.vdot(_cayley(A), M))(A)


def _transform(fit: Procrustes, Z: jax.Array) -> jax.Array:
    return fit.centre.restore(fit.dilation * Z @ fit.rotation)
