"""What LDA and QDA share: normal populations estimated from moments, with or without a row."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jmva.classification.gaussian import GaussianClassifier
from jmva.classification.training import HeldOut, check_training, held_out
from jmva.core import options
from jmva.core.arrays import (
    Array,
    Data,
    is_traced,
    pytree,
    quotient,
    ratio,
    root,
    with_derivative_of,
)
from jmva.core.classifier import check_classes
from jmva.core.rows import Block, Rows
from jmva.core.sample import Sample
from jmva.core.status import ERRORS, Flags, Report, Status, flag
from jmva.descriptive.moments import Moments, require_covariances, width_of
from jmva.numerics.control import redo_if
from jmva.numerics.moments import Sums, accumulate, diagonal
from jmva.numerics.whiten import column_scale, rounding


@pytree
class Discriminant(GaussianClassifier):
    """A classifier whose populations were estimated.

    Attributes:
        shrinkage: How far the covariances were shrunk.
    """

    shrinkage: Array

    def leave_one_out(self, X: Data, y: Data, *, weights: Data = None) -> Array:
        """The class probabilities (n, K) of each training row, from the fit to all the others.

        As in R, the priors stay those of this fit. Without shrinkage it is one pass in closed form;
        with it, each row costs a factorisation. A row of weight w is left with w - 1, or 0.

        Args:
            X: The rows that this was fitted to.
            y: Their labels.
            weights: Their weights.
        """
        shrunk = None if is_traced(self.shrinkage) else bool(self.shrinkage.any())
        return held_out(_leave_one_out, self, X, y, weights, shrunk=shrunk)

    def _scores_without(self, Z: jax.Array, own: jax.Array, taken: jax.Array) -> jax.Array:
        """The log scores (K, m) of rows once their weight is taken from an unshrunk fit.

        They are NaN where that leaves a singular covariance.

        Args:
            Z: The centred rows.
            own: A mask (K, m) of their classes.
            taken: The weight that each gives up.
        """
        raise NotImplementedError

    def _refit(self, moments: Moments) -> "Discriminant":
        """The same method, with these priors, on other moments."""
        raise NotImplementedError


def read_options(
    data: Sample | Moments, priors: Data, shrinkage: Any, *, pooled: bool
) -> dict[str, Any]:
    classes = data.names.classes
    assert classes is not None
    require_covariances(width_of(data), 1 if pooled else len(classes))
    return {
        "priors": options.priors(priors, classes),
        "shrinkage": options.number("shrinkage", shrinkage, most=1),
    }


def usable_priors(priors: Array | None, counts: Array) -> tuple[jax.Array, Flags]:
    """The given priors, or else the class shares, over the classes that have weight."""
    priors = counts if priors is None else priors * (counts > 0)
    report = check_classes(counts) | flag(Status.PRIORS_ON_EMPTY_CLASSES, priors.sum() == 0)
    return jnp.asarray(priors / priors.sum()), report


def shrink(W: Array, shrinkage: Array, total: Array, sums: Sums) -> tuple[jax.Array, jax.Array]:
    """(1 - s) W + s c diag(T), where c is the mean of diag(W) / diag(T).

    Args:
        W: A covariance within classes.
        shrinkage: s.
        total: The total sum of squares of each column.
        sums: What they came from.

    Returns:
        That matrix, and one to invert. There, if s > 0, a column that is constant over all rows
        has variance 1, which leaves it without effect.
    """
    _, constant = column_scale(total / sums.counts.sum(), sums.grain)
    total = total * ~constant
    c = ratio(quotient(W.diagonal(), total).sum(), jnp.sum(~constant, dtype=W.dtype))
    shrunk = (1 - shrinkage) * W + shrinkage * jnp.diag(c * total)
    filler = jnp.where(constant & (shrinkage > 0), 1 + 1e6 * sums.grain**2, 0)
    return shrunk, shrunk + jnp.diag(filler)


def least_remainder(S: Array, A: Array) -> jax.Array:
    """The share of S, along some direction, that is only rounding once a row is taken from it."""
    inflation = jnp.sum(A**2 * diagonal(S)[..., None, :], axis=(-2, -1))
    return rounding(S.dtype) + 8 * jnp.finfo(S.dtype).eps * inflation


def _leave_one_out(parts: list[Any], shrunk: bool | None) -> HeldOut:
    fit, rows = parts
    rows, K = rows - fit.origin, len(fit.counts)

    def downdated() -> jax.Array:
        def scores(block: Block) -> jax.Array:
            own = jnp.arange(K)[:, None] == block.y[None, :]
            return fit._scores_without(block.X, own, jnp.minimum(block.w, 1)).T

        return rows.map_blocks(scores, most=8192)

    if shrunk is None:
        fixed = lax.stop_gradient((fit, rows))
        scores = redo_if(
            fit.shrinkage > 0, lambda: _refitted(*fixed), lax.stop_gradient(downdated())
        )
        scores = with_derivative_of(scores, _refitted(fit, rows))
    else:
        scores = _refitted(fit, rows) if shrunk else downdated()

    singular = ~jnp.isfinite(scores.max(axis=1))
    return HeldOut.of(scores, _check_rows(fit, rows, singular))


def _check_rows(fit: Discriminant, rows: Rows, singular: jax.Array) -> Flags:
    """Flags if the centred rows have other class means than the fit, or else if any is singular."""

    def totals(block: Block) -> tuple[jax.Array, jax.Array, jax.Array]:
        weighted = (
            jax.nn.one_hot(block.y, len(fit.counts), dtype=rows.dtype, axis=0) * block.w[None]
        )
        return weighted.sum(axis=1), weighted @ block.X, block.w @ abs(block.X)

    counts, sums, sizes = rows.sum(totals)
    allowed = 1e-3 * sizes / counts.sum() + 4 * rows.resolution * jnp.abs(fit.origin.value)
    moved = (abs(sums - counts[:, None] * fit.offsets) > jnp.outer(counts, allowed)).any()
    return (
        flag(Status.NOT_FINITE, ~jnp.isfinite(sizes))
        | check_training(fit, counts, moved)
        | flag(Status.SINGULAR, singular & ~moved)
    )


def _refitted(fit: Discriminant, rows: Rows) -> jax.Array:
    """The log scores (n, K) of each row, from a new fit to the sums less that row."""
    sums = accumulate(rows, "by_class")

    @jax.checkpoint
    def scores(row: Block) -> jax.Array:
        own = jax.nn.one_hot(row.y, len(sums.counts), dtype=row.w.dtype)
        taken, z = own * jnp.minimum(row.w, 1), (row.X - sums.origin.value)[None, :]
        # A subtraction leaves the rounding of what it took away.
        grains = abs(z - sums.means) * root(rounding(z.dtype) * ratio(taken, sums.counts))[:, None]
        less = Sums(
            origin=sums.origin,
            counts=-taken,
            means=z,
            scatter=0 * sums.scatter,
            grains=lax.stop_gradient(grains),
        )
        new = fit._refit(
            Moments(sums=sums + less, grouped=True, report=Report.of(Status.OK, False))
        )
        failed = (new.status & (ERRORS - Status.ONE_CLASS.value)) != 0
        return jnp.where(
            failed, jnp.nan, new._log_scores(row.X[None, :] - new.origin.value[None, :])[:, 0]
        )

    return rows.map_blocks(lambda block: lax.map(scores, block))
