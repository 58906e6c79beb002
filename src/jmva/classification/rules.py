"""Rules that are given rather than fitted: for known populations, or by their coefficients."""

import dataclasses
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jmva.classification.linear import LinearClassifier
from jmva.classification.populations import classes_in_order, on_columns, read_populations
from jmva.classification.quadratic import QuadraticClassifier
from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, is_traced, pytree, static
from jmva.core.errors import FitError, listing
from jmva.core.names import Classes, Names
from jmva.core.rows import Point
from jmva.core.status import Flags, Status, flag
from jmva.core.summary import each, formatted, plural, table
from jmva.descriptive import labelled
from jmva.descriptive.normal import Normal
from jmva.numerics.regions import Polynomials


@pytree
class MLRule(QuadraticClassifier):
    """The rule with the least probability of error among known normal populations.

    Attributes:
        equal: Whether the covariances are known to be equal, which traced ones are not.
    """

    equal: bool = static(default=False)

    def cut_points(self) -> np.ndarray:
        """For one variable, the values at which the call changes, ascending. Not traceable."""
        if self.n_features != 1:
            raise FitError("Only a rule on one variable has cut points. Use restricted(column).")
        Q, g, h = jax.tree.map(np.ravel, jax.tree.map(np.asarray, self._quadratics()))
        scores = np.c_[Q, g, h][np.isfinite(h)]
        roots = [root for a, b in itertools.combinations(scores, 2) for root in np.roots(a - b)]
        cuts = np.unique([root.real for root in roots if not root.imag])
        calls = (scores @ np.vander(_between(cuts), 3).T).argmax(axis=0)
        return cuts[calls[1:] != calls[:-1]] + np.asarray(self.origin.value)

    def _quadratics(self) -> Polynomials:
        return QuadraticClassifier._polynomials(self)

    def _polynomials(self) -> Polynomials:
        return self._quadratics()._replace(Q=None) if self.equal else self._quadratics()

    def _summary(self) -> list[str]:
        labels, p = self._classes.labels, self.n_features
        title = (
            f"Maximum-likelihood rule: {plural(len(labels), 'population')}, {plural(p, 'variable')}"
        )
        parts = [
            title,
            table("Classes", self.priors[:, None], labels, ["prior"]),
            table("Class means", self.means.T, self._headings, labels, main=True),
            self._deviations_table(),
        ]
        if len(labels) == 2 and (self.equal or p <= 3):
            parts.append(self.equation())
        if p == 1:
            cuts = self.cut_points()
            ends = each(formatted, [-np.inf, *cuts, np.inf], ".7g")
            calls = self.predict(_between(cuts))
            parts.append(table("Calls", np.c_[ends[:-1], ends[1:]], calls, ["from", "to"]))
        return parts


@pytree
class LinearRule(LinearClassifier):
    """A rule whose log odds are `coef @ x + intercept`."""

    def _summary(self) -> list[str]:
        title = (
            f"Linear rule: {plural(len(self.counts), 'class')}, {plural(self.n_features, 'column')}"
        )
        return [
            title,
            self._log_odds_table(),
            *([self.equation()] if len(self.counts) == 2 else []),
        ]


def ml_rule(populations: Any, *, priors: Data = None) -> MLRule:
    """Call the known population whose density, times its prior, is highest.

    The boundaries are linear if the covariances are equal, and otherwise quadratic. The rule's
    `error_rates()` are the least that any rule can have in total. It is differentiable in the
    populations and `priors`.

    Args:
        populations: Two or more `Normal`s, which are classes 0, 1, ...; or a mapping from labels
            to them, whose order is that of the classes. Named variables are matched.
        priors: Their probabilities, in that order or as a mapping from labels. By default, equal.

    Example:
        >>> rule = jmva.ml_rule({"low": jmva.Normal(2, 4), "high": jmva.Normal(5, 1)})
        >>> rule.predict([3, 5, 9]).tolist(), rule.cut_points().round(3).tolist()
        (['low', 'high', 'low'], [3.582, 8.418])
    """
    normals, classes = read_populations(populations)
    if len(normals) < 2:
        raise FitError(f"A rule needs at least two populations, not {len(normals)}. Pass more.")
    classes = classes or Classes.of(np.arange(len(normals)))
    widest = max(normals, key=lambda P: (P.n_features, P.columns is not None))
    normals = [on_columns(P, widest.columns, widest.n_features) for P in normals]
    equal = not is_traced(normals) and all(
        np.array_equal(P.covariance, normals[0].covariance) for P in normals
    )
    names = Names(widest.columns, classes)
    rule = boundary.combine(_ml_rule, normals, names, priors=options.priors(priors, classes))
    return dataclasses.replace(rule, equal=equal)


def linear_rule(
    coef: Data, intercept: Data = 0.0, *, classes: Sequence[Hashable] | None = None
) -> LinearRule:
    """Call the second class where `coef @ x + intercept` is above 0, and otherwise the first.

    `error_rates(populations)` then gives its chances of error, and is differentiable in both.

    Args:
        coef: Shape (p,); or (K - 1, p) for the log odds of each later class against the first.
            The labels of a mapping, series or frame name the columns.
        intercept: A number, or K - 1 of them.
        classes: The K labels, in order. By default 0, 1, ...

    Example:
        >>> population = jmva.Normal([0, 0], [[1, 0], [0, 1]])
        >>> jmva.linear_rule([3, 4], -5).error_rates(population).round(4).tolist()
        [0.8413, 0.1587]
    """
    slopes, columns = labelled.read_labelled(coef, "coef")
    slopes = slopes.reshape(1, -1) if slopes.ndim < 2 else slopes
    if slopes.ndim > 2 or not slopes.size:
        raise FitError(f"coef has shape {slopes.shape}, but must have shape (p,) or (K - 1, p).")
    K = len(slopes) + 1
    labels = list(range(K) if classes is None else classes)
    if len(labels) != K or len(set(labels)) != K:
        raise FitError(f"classes must give {K} different labels, not {listing(labels)}.")
    biases = labelled.read_point(intercept, "intercept", None, K - 1).sum(axis=0)
    names = Names(None if columns is None else tuple(columns), classes_in_order(labels))
    return boundary.derive(_linear_rule, (slopes, biases), names)


def _between(cuts: np.ndarray) -> np.ndarray:
    """A point in each of the intervals that the cuts leave."""
    reach = 1 + abs(cuts).max(initial=0)
    ends = np.r_[-2 * reach, cuts, 2 * reach]
    return (ends[1:] + ends[:-1]) / 2


def _ml_rule(normals: list[Normal], priors: Array | None) -> MLRule:
    origin = normals[0].origin
    counts = jnp.ones(len(normals), origin.low.dtype)
    priors = counts if priors is None else priors
    return MLRule(
        origin=origin,
        counts=counts,
        priors=priors / priors.sum(),
        offsets=jnp.stack([(P.origin - origin).value for P in normals]),
        spreads=jnp.stack([P.covariance for P in normals]),
        whiteners=jnp.stack([P.whitener for P in normals]),
        log_determinants=jnp.stack([P.log_determinant for P in normals]),
        report=Flags(inherited=tuple(P.report for P in normals)).report(),
    )


def _linear_rule(coefficients: tuple[jax.Array, jax.Array]) -> LinearRule:
    slopes, biases = coefficients
    unusable = ~jnp.isfinite(slopes.sum() + biases.sum())
    return LinearRule(
        origin=Point.at(jnp.zeros_like(slopes[0])),
        counts=jnp.ones(len(slopes) + 1, slopes.dtype),
        slopes=jnp.pad(slopes, ((1, 0), (0, 0))),
        biases=jnp.pad(biases, (1, 0)),
        report=flag(Status.BAD_OPTION, unusable).report(),
    )
