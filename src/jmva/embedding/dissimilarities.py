"""Checking dissimilarities and their weights, and handing them to a kernel."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.core import boundary, buffers
from jmva.core.arrays import Array, Data, is_traced, namespace, pytree
from jmva.core.errors import FitError, listing
from jmva.core.names import Names
from jmva.core.result import Result
from jmva.core.status import Flags, Report, Status, flag
from jmva.embedding.squares import read_pairs
from jmva.numerics.control import redo_if
from jmva.numerics.graphs import grow_tree

R = TypeVar("R", bound=Result)

PADDED = 256
"""Up to this many objects are padded, so that similar sizes share one program."""

_ASYMMETRY = 1e-5  # relative; loose enough for a matrix that was once held in float32


@pytree
class Dissimilarities(Result):
    """A symmetric matrix with 0 on its diagonal, as kernels receive it.

    Attributes:
        values: NaN for a missing pair, and 0 for padding.
        weights: The caller's, with 0 for missing pairs and padding. None if all are known to be 1.
        present: 1 for each object, and 0 for padding.
    """

    values: Array
    weights: Array | None
    present: Array

    def __len__(self) -> int:
        return len(self.present)

    @property
    def filled(self) -> jax.Array:
        """The values with 0 for what is missing."""
        D = jnp.asarray(self.values)
        return D if self.weights is None else jnp.where(jnp.isnan(D), 0, D)

    @property
    def lengths(self) -> jax.Array:
        """The values, infinite for a pair that has no weight."""
        D = jnp.asarray(self.values)
        return D if self.weights is None else jnp.where(self.weights > 0, D, jnp.inf)

    def check_connected(self) -> Flags:
        apart = jnp.zeros(len(self), bool)
        if self.weights is not None:
            # An object that is paired with every other one joins them all.
            sparse = (self.weights > 0).sum(axis=1).max() < self.present.sum() - 1
            lengths = lax.stop_gradient(self.lengths)
            apart = redo_if(sparse, lambda: grow_tree(lengths).groups > 0, apart)
        flags = flag(Status.DISCONNECTED, apart & (self.present > 0))
        return flags | Flags(inherited=(self.report,))

    def padded(self) -> "Dissimilarities":
        """Small matrices all have weights, so that one program serves with them and without."""
        n = len(self)
        if n > PADDED:
            return self
        weights = 1 - np.eye(n) if self.weights is None else self.weights
        arrays: Any = {"values": self.values, "weights": weights, "present": self.present}
        if self.on_host:
            arrays = {name: pad(array, array.ndim) for name, array in arrays.items()}
        return dataclasses.replace(self, **arrays)

    @property
    def on_host(self) -> bool:
        return isinstance(self.values, np.ndarray) and not is_traced(self.weights)

    def derive(self, kernel: Callable[..., R], **options: Any) -> R:
        """Return `kernel(self.padded(), **options)`, whose padding is for the caller to cut off."""
        try:
            return boundary.derive(kernel, self.padded(), self.names, **options)
        except FitError:
            self._require_connected()
            raise

    def _require_connected(self) -> None:
        if self.weights is None:
            return
        groups = np.asarray(boundary.evaluate(_groups, self.padded()))[: len(self)]
        if groups.any():
            names = np.fromiter(self.columns or range(len(self)), object)
            shown = [f"({listing(names[groups == g].tolist())})" for g in range(groups.max() + 1)]
            raise FitError(
                f"Missing pairs, or pairs of weight 0, cut the objects into {len(shown)} groups "
                f"with nothing between them: {', '.join(shown[:6])}{', ...' * (len(shown) > 6)}. "
                "Supply some dissimilarities between the groups, or take each group alone."
            ) from None


def read_dissimilarities(
    D: Data, pair_weights: Data = None, *, copies: int = 3, complete: str = ""
) -> Dissimilarities:
    """Read and check a matrix. Under a transformation, what is wrong goes in its report.

    Args:
        D: The caller's dissimilarities.
        pair_weights: The caller's weights.
        copies: How many matrices of this size the work will hold.
        complete: If missing pairs are an error, its remedy.
    """
    table = read_pairs(D, "D", copies=copies)
    n, names = len(table.values), Names(table.columns)
    values, gaps, report = _tidied(table.values, "D", names, complete)
    present, weights = np.ones(n), None
    if pair_weights is not None:
        weights = read_pairs(pair_weights, "pair_weights", table.columns).values
        if len(weights) != n:
            raise FitError(f"D has {n} objects but pair_weights has {len(weights)}. Match them.")
        xp = namespace(values, weights)
        # Weights such as 1 / D are infinite or NaN just where they do not count.
        weights = xp.where(xp.isnan(values) | np.eye(n, dtype=bool), 0, weights)
        weights, _, other = _tidied(weights, "pair_weights", names, "Use 0 to leave a pair out.")
        report |= other
    elif not complete and (is_traced(gaps) or gaps):
        xp = namespace(values)
        weights = (~xp.isnan(values) & ~xp.eye(n, dtype=bool)).astype(values.dtype)
    return Dissimilarities(
        values=values, weights=weights, present=present, report=report, names=names
    )


def pad(array: Array, axes: int = 1) -> Array:
    """Pad the leading axes, which run over objects, with zeros."""
    n = len(array)
    extra = buffers.padded_length(n) - n if n <= PADDED else 0
    widths = [(0, extra)] * axes + [(0, 0)] * (array.ndim - axes)
    return namespace(array).pad(array, widths) if extra else array


def _tidied(matrix: Array, name: str, names: Names, complete: str) -> tuple[Array, Any, Report]:
    """The symmetric matrix, whether it has gaps, and what is wrong with it."""
    n, whole = len(matrix), np.array(bool(complete))
    if isinstance(matrix, np.ndarray):
        matrix = matrix.astype(float, copy=False)
        if (plain := _copy_if_plain(matrix)) is not None:
            return plain, False, Report.of(Status.OK, False)
    data = pad(matrix, 2) if isinstance(matrix, np.ndarray) else matrix
    values, gaps, report = boundary.evaluate(_tidy, data, writable=False, whole=whole)
    if not is_traced(report) and report.failed:
        i, j = np.asarray(report.culprit[:2]).tolist()
        raise FitError(_fault(np.asarray(matrix, float), i, j, name, names, complete))
    return (values[:n, :n] if len(values) > n else values), gaps, report


@np.errstate(invalid="ignore", over="ignore")
def _copy_if_plain(M: np.ndarray) -> np.ndarray | None:
    """Most matrices need nothing mended, and seeing that while copying saves a compiled pass."""
    if M.diagonal().any():
        return None
    copy = buffers.aligned(M.shape)
    copy[:] = M.T if M.flags.f_contiguous else M
    for i in range(0, len(M), 32):
        upper, lower = copy[i : i + 32, i:], copy[i:, i : i + 32].T
        gap = abs(upper - lower)
        if (widest := gap.max()) == 0 <= upper.min():
            continue
        if not (widest < np.inf and (gap <= _ASYMMETRY * upper).all()):
            return None
        upper[:] = lower[:] = (upper + lower) / 2
    copy.flags.writeable = False
    return copy


def _tidy(M: jax.Array, whole: jax.Array) -> tuple[jax.Array, jax.Array, Report]:
    values = _symmetric(M.astype(jnp.result_type(M * 1.0)), whole)
    bad = jnp.isinf(values)
    i = jnp.where(bad.diagonal().any(), bad.diagonal().argmax(), bad.any(axis=1).argmax())
    j = jnp.where(bad[i, i], i, bad[i].argmax())
    code = Report.of(Status.NOT_DISSIMILARITIES, bad[i, j]).code
    culprit = jnp.array([i, j, 0, 0], jnp.int32)
    return values, jnp.isnan(values).any(), Report(code=code, culprit=culprit)


def _symmetric(M: jax.Array, whole: jax.Array) -> jax.Array:
    """Mirror a lone triangle, average away rounding, and make what cannot be used infinite."""
    n, fixed = len(M), lax.stop_gradient(M)
    i, j = jnp.arange(n)[:, None], jnp.arange(n)[None, :]
    above, below = (~((abs(fixed) > 0) & side).any() for side in (i < j, i > j))
    lower_only = above & (~below | jnp.isnan(fixed[0, 1]))
    upper_only = below & ~lower_only
    a = jnp.where(jnp.where(i > j, upper_only, lower_only), M.T, M)
    b = jnp.where(jnp.where(i > j, lower_only, upper_only), M, M.T)

    some = abs(fixed[:: 1 + n // 64, :: 1 + n // 61])
    typical = jnp.exp(jnp.mean(jnp.log(some), where=jnp.isfinite(some) & (some > 0)))
    slack, mean = _ASYMMETRY / 10 * jnp.nan_to_num(typical), a / 2 + b / 2
    agree = (abs(a - b) <= _ASYMMETRY * abs(mean) + slack) & (mean >= -slack)
    sound = jnp.where(i == j, ~(abs(a) > slack), agree | (jnp.isnan(a) & jnp.isnan(b) & ~whole))
    return jnp.where(sound, jnp.where((i == j) | (mean < 0), 0, mean), jnp.inf)


def _fault(M: np.ndarray, i: int, j: int, name: str, names: Names, complete: str) -> str:
    """Say what is wrong with the entry that the kernel has found."""
    if not (M[i, j] < 0 or np.isinf(M[i, j])) and (M[j, i] < 0 or np.isinf(M[j, i])):
        i, j = j, i
    value, entry = M[i, j], f"({names.column(i)}, {names.column(j)})"
    if i == j:
        return (
            f"{name} has a non-zero diagonal: entry {entry} is {value:g}. This looks like "
            "similarities, not dissimilarities. Convert them, for example with sqrt(2 - 2 S) if "
            "the diagonal is 1; for observations, take jmva.distances(X)."
        )
    if value < 0 or np.isinf(value):
        return (
            f"{name} has the {'negative' if value < 0 else 'infinite'} entry {value:g} at {entry}. "
            f"Correct it, or to leave the pair out, use {'NaN' if name == 'D' else 0}."
        )
    one_sided = not (np.triu(M, 1) > 0).any() or not (np.tril(M, -1) > 0).any()
    if np.isnan([value, M[j, i]]).sum() >= 2 - one_sided:
        return f"{name} is missing (NaN) at {entry}. {complete}"
    return (
        f"{name} is not symmetric: entry {entry} is {value:.8g}, but ({names.column(j)}, "
        f"{names.column(i)}) is {M[j, i]:.8g}. Correct one, or average them with "
        f"({name} + {name}.T) / 2."
    )


def _groups(pairs: Dissimilarities) -> jax.Array:
    return grow_tree(pairs.lengths).groups
