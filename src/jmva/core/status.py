"""Failure as data: kernels set bits, and an ordinary call turns them into errors or warnings."""

import dataclasses
import enum
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jmva.core.arrays import Array, namespace, pytree
from jmva.core.devices import on_every_device
from jmva.core.errors import FitError, warn
from jmva.core.names import Names


class Status(enum.IntFlag):
    """The bits of `fit.status`. Where several are set, the lowest is the root cause."""

    OK = 0

    BAD_OPTION = 1 << 0
    BAD_WEIGHT = 1 << 1
    BAD_LABEL = 1 << 2
    WEIGHTS_NOT_COUNTS = 1 << 3
    NOT_FINITE = 1 << 4
    ONE_CLASS = 1 << 5
    PRIORS_ON_EMPTY_CLASSES = 1 << 6
    TOO_FEW_ROWS = 1 << 7
    TOO_FEW_IN_CLASS = 1 << 8
    NOT_SYMMETRIC = 1 << 9
    NOT_A_COVARIANCE = 1 << 10
    NO_VARIANCE = 1 << 11
    CONSTANT_WITHIN_CLASSES = 1 << 12
    CONSTANT_IN_CLASS = 1 << 13
    COLLINEAR_WITHIN_CLASSES = 1 << 14
    COLLINEAR_IN_CLASS = 1 << 15
    NOT_IDENTIFIED = 1 << 16
    DIVERGED = 1 << 17
    NOT_DISSIMILARITIES = 1 << 18
    DISCONNECTED = 1 << 19
    SINGULAR = 1 << 20
    OTHER_DATA = 1 << 21
    INFEASIBLE = 1 << 22
    UNBOUNDED = 1 << 23

    CONSTANT_COLUMN = 1 << 24
    SEPARATION = 1 << 25
    NOT_CONVERGED = 1 << 26
    NOTHING_LEARNED = 1 << 27
    COLLAPSED = 1 << 28
    PENALISED = 1 << 29
    BAD_REPLICATES = 1 << 30


ERRORS = (1 << 24) - 1
"""The bits that spoil a fit. Those above are warnings."""

_MESSAGES = {
    Status.BAD_OPTION: "A traced option is outside its range. "
    "Call the function outside the transformation to have it named.",
    Status.BAD_WEIGHT: "The weight of row {i} is negative, missing or infinite. "
    "Weights are counts: use 0 to leave a row out.",
    Status.BAD_LABEL: "The class index of row {i} is out of range. "
    "With n_classes=K, y must hold 0 to K - 1.",
    Status.WEIGHTS_NOT_COUNTS: "The weights sum to 1 or less, but weights are counts: 2 means "
    "that a row was seen twice. Rescale them to sum to the number of observations.",
    Status.NOT_FINITE: "Column {column}{others} has values that are missing, infinite, or too "
    "small or too large to square. Drop or impute such rows, or rescale the column.",
    Status.ONE_CLASS: "Only class {label} has any rows with weight. "
    "Pass rows from at least two classes.",
    Status.PRIORS_ON_EMPTY_CLASSES: "Every class with a prior above 0 has no rows with weight. "
    "Give some of the prior to a class that has.",
    Status.TOO_FEW_ROWS: "Too few rows: this fit needs at least {needed} and has {count} "
    "(weights count as rows). Add rows, or ask for less: fewer columns or neighbours, "
    "shrinkage in lda, or alpha in logistic.",
    Status.TOO_FEW_IN_CLASS: "Class {label} has too few rows for a covariance of its own: it "
    "needs at least {needed} and has {count}. Add rows, set shrinkage=0.1 or use lda.",
    Status.NOT_SYMMETRIC: "The matrix is not symmetric: entry ({i}, {j}) differs from ({j}, {i}). "
    "Correct it, or if only one triangle was typed, mirror it with S + S.T - diag(diag(S)).",
    Status.NOT_A_COVARIANCE: "The covariance has a negative eigenvalue, so it is not positive "
    "definite and no data could have produced it. "
    "Check its entries, and give them with more digits.",
    Status.SINGULAR: "Column {column} is constant or collinear with the columns before it, so the "
    "covariance is singular, not positive definite. Drop that column.",
    Status.OTHER_DATA: "These are not the rows that the fit was made from. "
    "Pass the same X, y and weights as to the fit.",
    Status.PENALISED: "The ridge penalty biases the estimates, so these tests and intervals are "
    "not calibrated. Fit with alpha=0, and with firth=True if the classes are separated.",
    Status.NO_VARIANCE: "Every column is constant, or every dissimilarity 0, so there is no "
    "variance to explain. Check that the rows are not copies of each other.",
    Status.CONSTANT_WITHIN_CLASSES: "Column {column}{others} is constant within every class, so "
    "the pooled covariance is singular. Drop it or set shrinkage=0.1.",
    Status.CONSTANT_IN_CLASS: "Column {column} is constant within class {label}, so the "
    "covariance of that class is singular. Drop it or set shrinkage=0.1.",
    Status.COLLINEAR_WITHIN_CLASSES: "Column {column} is collinear with the columns before it, "
    "so the pooled covariance is singular. Drop it or set shrinkage=0.1.",
    Status.COLLINEAR_IN_CLASS: "Column {column} is collinear with the columns before it in class "
    "{label}, so the covariance of that class is singular. Drop it or set shrinkage=0.1.",
    Status.NOT_IDENTIFIED: "Column {column} is constant or collinear with the columns before it, "
    "so its coefficient is not determined. Drop it or add a ridge penalty with alpha=1.0.",
    Status.DIVERGED: "Training diverged: the loss ended far above its start, or is not finite. "
    "Lower the learning rate (learning_rate=).",
    Status.NOT_DISSIMILARITIES: "Entry ({i}, {j}) of the dissimilarities or of their weights "
    "is negative, infinite, missing, asymmetric or on the diagonal. Call the function outside the "
    "transformation to have the cause named.",
    Status.DISCONNECTED: "So many pairs are missing that no chain joins object {column} to the "
    "first. Supply a dissimilarity between their groups, or map each alone.",
    Status.INFEASIBLE: "No point was found that meets the constraints, so they may be infeasible. "
    "Check that they do not contradict each other, or start nearer to them.",
    Status.UNBOUNDED: "The objective is unbounded: it goes on improving as x grows without limit. "
    "Add a constraint or a penalty, or check whether it should be minimised or maximised. If its "
    "optimum is over 1e15 times the size of x0, start nearer.",
    Status.BAD_REPLICATES: "Some replicates failed, and are left out (see n_failed), or gave a "
    "warning. Call the function outside the transformation to have the cause named.",
    Status.CONSTANT_COLUMN: "Column {column}{others} is constant, up to rounding, so it keeps "
    "scale 1. It carries no information and can be dropped.",
    Status.SEPARATION: "The classes show complete or quasi-complete separation, so the likelihood "
    "has no maximum and the size of the coefficients means nothing. "
    "Set firth=True, or add a ridge penalty, such as alpha=1.0.",
    Status.NOT_CONVERGED: "The solver stopped before it converged, so the estimates are "
    "approximate. Use float64 data, a larger alpha in logistic, solver='eigh' in pca, or in "
    "scaling more max_steps or the default optimizer.",
    Status.COLLAPSED: "The solution may be degenerate: groups of different objects have collapsed "
    "to points, which fits the order perfectly and hides all within them. Scale each group alone, "
    "or use metric_mds.",
    Status.NOTHING_LEARNED: "The network gives every row the same probabilities. Unless the "
    "columns say nothing about the classes, lower alpha or change the learning rate.",
}


@pytree
class Report:
    """What went wrong in a fit, if anything. Reports combine with `|`.

    Attributes:
        code: The bit mask.
        culprit: For the lowest bit, its row or class, its column, and two counts.
    """

    code: Array
    culprit: Array

    @classmethod
    def of(cls, status: Status, raised: Any) -> "Report":
        """A report without a culprit, for results that need no kernel."""
        xp = namespace(raised)
        return cls(
            code=xp.where(raised, int(status), 0).astype(np.int32), culprit=np.zeros(4, np.int32)
        )

    @property
    def failed(self) -> Array:
        return (self.code & ERRORS) != 0

    def __or__(self, other: Self) -> "Report":
        mine, theirs = self.code & -self.code, other.code & -other.code
        keep = (theirs == 0) | ((mine != 0) & (mine <= theirs))
        culprit = namespace(keep).where(keep, self.culprit, other.culprit)
        return Report(code=self.code | other.code, culprit=culprit)

    def announce(self, names: Names, wording: Callable[[], Mapping[Status, str]] = dict) -> None:
        """Raise the first error in a batch of reports, or else issue the first warning.

        `wording` gives messages to use in place of the usual ones.
        """
        codes = np.asarray(self.code)
        if not codes.any():
            return
        failed = np.asarray(self.failed)
        affected = failed if failed.any() else codes != 0
        first = tuple(np.argwhere(affected)[0].tolist())
        cause = Status(int(codes[first] & -codes[first]))
        template = wording().get(cause, _MESSAGES[cause])
        message = _describe(template, np.asarray(self.culprit)[first].tolist(), names)
        if first:
            message = (
                f"In {affected.sum()} of {codes.size} fits, first at index {list(first)}: {message}"
            )
        if failed.any():
            raise FitError(message)
        warn(message)


def first_trouble(reports: Report) -> Report:
    """Along the first axis of a stack of reports, the first error, or else the first warning."""
    xp = namespace(reports.code)
    first = xp.argmax(2 * reports.failed + (reports.code != 0), axis=0, keepdims=True)
    return Report(
        code=xp.take_along_axis(reports.code, first, axis=0)[0],
        culprit=xp.take_along_axis(reports.culprit, first[..., None], axis=0)[0],
    )


def _describe(template: str, culprit: list[int], names: Names) -> str:
    i, j, count, needed = culprit
    return template.format(
        i=i,
        j=j,
        count=count,
        needed=needed,
        label=names.label(i) if "{label}" in template else "",
        column=names.column(j) if "{column}" in template else "",
        others=f" (like {count - 1} more)" if count > 1 else "",
    )


@dataclasses.dataclass(frozen=True)
class Flags:
    """A kernel's checks, gathered with `|` and judged together, which compiles to little."""

    checks: tuple[tuple[Status, jax.Array, Any, Any], ...] = ()
    inherited: tuple[Report, ...] = ()

    def __or__(self, other: Self) -> "Flags":
        return Flags(self.checks + other.checks, self.inherited + other.inherited)

    def report(self) -> Report:
        if not self.checks:
            return functools.reduce(operator.or_, self.inherited)
        checks = sorted(self.checks, key=lambda check: check[0])
        raised = on_every_device(jnp.concatenate([where.ravel() for _, where, _, _ in checks]))
        bits = jnp.concatenate(
            [jnp.full(where.size, int(bit), jnp.int32) for bit, where, *_ in checks]
        )
        code = jnp.bitwise_or.reduce(bits * raised)
        first, culprits = jnp.argmax(raised), jnp.sum(raised & (bits == code & -code))
        culprit, start = [jnp.int32(0)] * 4, 0
        for _, where, count, needed in checks:
            at = first - start
            i, j = divmod(at, where.shape[1]) if where.ndim == 2 else (at, at)
            own = i, j, culprits if count is None else jnp.ravel(count)[at], needed
            culprit = [
                jnp.where(at >= 0, jnp.int32(a), b) for a, b in zip(own, culprit, strict=True)
            ]
            start += where.size
        report = Report(code=code, culprit=jnp.stack(culprit))
        return functools.reduce(operator.or_, self.inherited, report)


def flag(status: Status, where: Any, *, count: Any = None, needed: Any = 0) -> Flags:
    """Set `status` if any of `where` is true, with the first such entry as the culprit.

    Args:
        status: The bit to set.
        where: A scalar, a mask of rows, classes or columns, or a mask of classes by columns.
        count: What the culprit has, shaped like `where`. By default, the number of culprits.
        needed: What it should have had.
    """
    return Flags(((status, jnp.asarray(where), count, needed),))
