"""Classical scaling, or principal coordinates."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, namespace, pytree, ratio, root, spoil
from jmva.core.result import turn_columns
from jmva.core.status import Report, Status
from jmva.core.summary import number, percent, plural, table
from jmva.embedding.configuration import Configuration, read_dimensions
from jmva.embedding.dissimilarities import PADDED, Dissimilarities, read_dissimilarities
from jmva.numerics import eigen
from jmva.numerics.implicit import at_root
from jmva.numerics.optimise import solve_convex
from jmva.numerics.principal import principal_axes
from jmva.numerics.strips import InnerProducts
from jmva.numerics.whiten import rounding

_SUMMARISED = 1000  # objects whose whole spectrum a summary can afford
_ROUNDED = 1e-6  # of the largest eigenvalue; what float32 or six typed digits can leave
_COMPLETE = "Classical scaling needs every pair. Use metric_mds, which takes missing ones."


@pytree
class ClassicalMDS(Configuration):
    """Principal coordinates: the leading eigenvectors of B = -H D² H / 2, times √λ.

    Attributes:
        eigenvalues: The k largest, with no divisor. An axis whose eigenvalue is not positive is 0.
        additive_constant: What was added to each dissimilarity: 0 unless `add_constant=True`.
    """

    eigenvalues: Array
    additive_constant: Array

    def spectrum(self) -> Array:
        """All n eigenvalues, descending, in time n³. Negative ones mean that D is not Euclidean."""
        return self._spectrum(self.dissimilarities)

    def goodness_of_fit(self) -> Array:
        """The sum of the k eigenvalues as a share of Σ|λ| and of Σ max(λ, 0), as in R."""
        return self._shares(self.spectrum())

    def transform(self, D_new: Data) -> Array:
        """Place new objects by Gower's formula (1968), from their dissimilarities (m, n).

        The additive constant is added to those that are not 0, since 0 stands for the same object.
        """
        return self._place(_gower, self._read_new(D_new, "D_new", _COMPLETE))

    def _turned(self, order: Array, signs: Array) -> "ClassicalMDS":
        values = turn_columns(self.eigenvalues[..., None, :], order)[..., 0, :]
        return dataclasses.replace(Configuration._turned(self, order, signs), eigenvalues=values)

    def _spectrum(self, D: Array) -> Array:
        pairs = Dissimilarities(values=D, weights=None, present=np.ones(len(D)), report=self.report)
        return boundary.evaluate(_spectrum, (pairs.padded(), self.additive_constant))[: len(D)]

    def _shares(self, spectrum: Array) -> Array:
        xp = namespace(spectrum)
        totals = xp.stack([xp.abs(spectrum).sum(), xp.maximum(spectrum, 0).sum()])
        return ratio(spectrum[: self.n_components].sum(), totals)

    def _summary(self) -> list[str]:
        stride = -(-self.n_objects // _SUMMARISED)
        spectrum = np.asarray(self._spectrum(self.dissimilarities[::stride, ::stride]))
        negative, sample = spectrum[spectrum < 0], f" of a sample of {len(spectrum)}" * (stride > 1)
        if spectrum[-1] < -_ROUNDED * spectrum[0]:
            verdict = (
                f"The dissimilarities are not Euclidean: {len(negative)} of the {len(spectrum)} "
                f"eigenvalues{sample} {'is' if len(negative) == 1 else 'are'} negative.\nThe "
                f"lowest is {number(negative[-1])}, and together they are "
                f"{percent(-negative.sum() / abs(spectrum).sum())} of Σ|λ|."
            )
        else:
            verdict = f"The dissimilarities{sample} are Euclidean: no eigenvalue is truly negative."
        if stride == 1:
            shares = map(percent, self._shares(spectrum))
            verdict += "\nGoodness of fit: {} of Σ|λ|, {} of the positive λ.".format(*shares)
        if (positive := np.count_nonzero(self.eigenvalues > 0)) < self.n_components:
            verdict += f"\nWith only {plural(positive, 'positive eigenvalue')}, later axes are 0."
        added = f", with {number(self.additive_constant)} added" * bool(self.additive_constant)
        return [
            self._title("Classical scaling") + added,
            table("Axes", self.eigenvalues[:, None], self.output_columns, ["eigenvalue"]),
            verdict,
            self._points_table(),
        ]


def classical_mds(D: Data, *, n_components: int = 2, add_constant: bool = False) -> ClassicalMDS:
    """Find the points whose inner products best match those that D implies, as R's `cmdscale` does.

    For Euclidean distances they are the principal component scores. The axes are those of the
    largest eigenvalues, not the largest in size, and are differentiable in `D`.

    Args:
        D: Dissimilarities: a square matrix, a labelled frame, one triangle, or SciPy's vector.
        n_components: k.
        add_constant: Whether to add the least constant that makes them Euclidean (Cailliez, 1983).

    Example:
        >>> jmva.classical_mds([[0, 1, 3], [1, 0, 2], [3, 2, 0]], n_components=1).points.round(3)
        array([[-1.333],
               [-0.333],
               [ 1.667]])
    """
    pairs = read_dissimilarities(D, complete=_COMPLETE)
    k = read_dimensions(n_components, len(pairs))
    fit = pairs.derive(_classical, k=k, add=options.switch("add_constant", add_constant))
    return dataclasses.replace(fit, points=fit.points[: len(pairs)], dissimilarities=pairs.values)


def _classical(pairs: Dissimilarities, k: int, add: bool) -> ClassicalMDS:
    D, present = jnp.asarray(pairs.values), pairs.present
    constant = _cailliez(D, present) if add else jnp.zeros((), D.dtype)
    B = InnerProducts.of(_raised(D, constant, present) if add else D, present)
    sizes = B.sizes()
    # "auto" would set aside room to decompose B too, and fresh pages take as long as the climb.
    solver = "lagrangian" if len(D) > max(PADDED, 50 * k) else "auto"
    axes, converged = principal_axes(B.matrix(), sizes, k, solver)
    values, V = eigen.leading(B, axes, k, sizes)
    values = _without_rounding(values, sizes)
    return ClassicalMDS(
        points=V * eigen.signs(V) * root(values)[None, :] * B.unit,
        dissimilarities=None,  # type: ignore[arg-type]
        eigenvalues=values * B.unit**2,
        additive_constant=constant,
        report=pairs.report | Report.of(Status.NOT_CONVERGED, ~converged),
    )


def _raised(D: Array, constant: Array, present: Any) -> Any:
    return D + constant * (jnp.outer(present, present) - jnp.diag(present))


def _without_rounding(values: jax.Array, sizes: jax.Array) -> jax.Array:
    return jnp.where(abs(values) <= rounding(values.dtype) * sizes.sum(), 0, values)


def _cailliez(D: jax.Array, present: Any) -> jax.Array:
    """The least c ≥ 0 for which B(D + c) has no negative eigenvalue.

    For any centred v, v'B(D + c)v is a quadratic in c whose last root is at most the answer.
    Taking v from the lowest eigenvalue each time converges quadratically, and needs no
    eigenvalues of Cailliez's unsymmetric matrix of order 2n.
    """

    def improve(state: Any) -> Any:
        c, v, _ = state
        B = InnerProducts.of(_raised(fixed, c, present), present)
        sizes = B.sizes()
        # The constant vector and the padding are moved well away from the eigenvalue sought.
        aside = jnp.outer(present, present) / present.sum() + 3 * jnp.diag(1 - present)
        axes = principal_axes(-B.matrix() - sizes.sum() * aside, sizes, 1, "auto")[0]
        negative = _without_rounding(axes.values[0], sizes) > 0
        v = jnp.where(negative, axes.vectors[:, 0], v)
        better = _last_root(v, fixed)
        return better, v, negative & (better > c)

    unit = InnerProducts.of(D, present).unit
    fixed = lax.stop_gradient(D / unit)
    start = jnp.zeros((), D.dtype), jnp.zeros_like(present), jnp.asarray(True)
    v = lax.while_loop(lambda state: state[2], improve, start)[1]
    v = at_root(_at_the_last_root, solve_convex, v, (D / unit, present, v), ())
    return unit * _last_root(v, D / unit)


def _last_root(v: jax.Array, D: jax.Array) -> jax.Array:
    linear, size = v @ D @ v, v @ v
    return ratio(linear + root(linear**2 + size * (v @ D**2 @ v)), size)


def _at_the_last_root(v: jax.Array, problem: tuple[jax.Array, ...]) -> jax.Array:
    """Zero where v has the highest last root of all centred vectors, and its length is held."""
    D, present, solution = problem

    def centred(v: jax.Array) -> jax.Array:
        return (v - v @ present / present.sum()) * present

    held = solution * ((v - solution) @ solution) + (v - centred(v))
    return held - jax.grad(lambda v: _last_root(centred(v), D))(v)


def _spectrum(data: tuple[Dissimilarities, jax.Array]) -> jax.Array:
    pairs, constant = data
    B = InnerProducts.of(_raised(pairs.values, constant, pairs.present), pairs.present)
    values = _without_rounding(jnp.linalg.eigvalsh(B.matrix())[::-1], B.sizes()) * B.unit**2
    return spoil(values, pairs.report.failed)


def _gower(data: tuple[ClassicalMDS, jax.Array]) -> jax.Array:
    fit, new = data
    largest = jax.lax.stop_gradient(jnp.max(fit.dissimilarities))
    unit = jnp.where(largest > 0, largest, 1)  # so that no square leaves the range
    D, new, c = fit.dissimilarities / unit, new / unit, fit.additive_constant / unit
    means = jnp.mean(_raised(D, c, jnp.ones_like(new[0])) ** 2, axis=0)
    shares = jnp.full_like(means, 1 / len(means))
    projection = projection_of(fit.points / unit, shares)
    return unit * gower((new + c * (new > 0)) ** 2, means, shares, projection)


def gower(squares: jax.Array, mean_squares: Array, shares: Array, projection: Any) -> jax.Array:
    """Place objects by their squared dissimilarities to some others, which have these weights."""
    gaps = mean_squares[None, :] - squares
    return (gaps - (gaps @ shares)[:, None]) @ projection  # centring keeps a far object accurate


def projection_of(points: Array, shares: Array) -> jax.Array:
    """The matrix by which `gower` places objects among these principal coordinates."""
    return ratio(shares[:, None] * points, 2 * (shares @ points**2)[None, :])


def weighted_coordinates(D: jax.Array, shares: jax.Array, k: int) -> tuple[jax.Array, jax.Array]:
    """Principal coordinates of objects with weights that sum to 1, and whether they converged."""
    unit = InnerProducts.of(D, shares).unit
    A, roots = (D / unit) ** 2 / 2, root(shares)
    half = A @ shares - shares @ A @ shares / 2
    B, sizes = (half[:, None] + half[None, :] - A) * roots[None, :], shares * (A @ shares)
    axes, converged = principal_axes(roots[:, None] * B, sizes, k, "auto")
    values, V = eigen.leading(roots[:, None] * B, axes, k, sizes)
    points = B @ ratio(V, root(_without_rounding(values, sizes))[None, :]) * (shares > 0)[:, None]
    return points * unit, converged
