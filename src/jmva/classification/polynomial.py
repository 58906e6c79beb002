"""Rules with linear or quadratic boundaries: their equations and their chances of error."""

import functools
import textwrap
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.classification.populations import on_columns, read_populations
from jmva.core import boundary, options
from jmva.core.arrays import Array, namespace, pytree
from jmva.core.classifier import Classifier
from jmva.core.errors import FitError, listing
from jmva.core.result import Result, classes_of
from jmva.core.status import Flags
from jmva.core.summary import WIDTH, each, formatted, table
from jmva.descriptive.labelled import formula
from jmva.descriptive.normal import Normal
from jmva.numerics import regions
from jmva.numerics.regions import Polynomials


@pytree
class Misclassification(Result):
    """How often a rule makes each call, if the classes are normal.

    Attributes:
        rates: `rates[i, j]` is the probability that a true class i is called j.
        standard_error: That of each rate from simulation; only rounding if it is exact.
        priors: How often each class occurs.
    """

    rates: Array
    standard_error: Array
    priors: Array

    @property
    def total(self) -> Array:
        """The probability of a wrong call."""
        xp, priors = namespace(self.rates), self.priors[..., None]
        wrong = xp.broadcast_to(~np.eye(self.rates.shape[-1], dtype=bool), self.rates.shape)
        return (priors * xp.where(wrong & (priors > 0), self.rates, 0)).sum(axis=(-2, -1))

    def _shape(self) -> dict[str, Any]:
        return {"n_classes": self.rates.shape[-1]}

    def _summary(self) -> list[str]:
        labels, error = classes_of(self, len(self.rates)).labels, np.nanmax(self.standard_error)
        cells = each(formatted, self.rates, ".6f")
        how = f"simulated, with standard errors up to {error:.1g}" if error > 1e-12 else "exact"
        return [
            table("Probability of each call (truth in rows)", cells, labels, labels),
            f"Probability of error {self.total:.6g} ({how})",
        ]


@pytree
class PolynomialClassifier(Classifier):
    """A classifier that calls the class with the greatest linear or quadratic score."""

    def error_rates(
        self, populations: Any = None, *, n_draws: int | None = None, key: Any = 0
    ) -> Array:
        """The probability that a true class i is called j, shape (K, K), for normal classes.

        It is exact for one variable, for a linear rule with two classes (Φ(-Δ/2) at equal priors)
        or with collinear means, and for one mean with proportional covariances. Otherwise it is
        simulated, with the standard errors that `misclassification` gives. It is differentiable.

        Args:
            populations: The true `Normal` of each class, in their order or as a mapping from
                labels. Named variables that the rule does not use are ignored. By default, those
                that the rule assumes, which flatters a fitted rule. One `Normal` gives shape (K,).
            n_draws: How many points to simulate. By default 4,096 to 147,456, by dimension.
            key: The seed.
        """
        if isinstance(populations, Normal):
            return self._assess_on([populations], n_draws, key).rates[0].copy()
        return self.misclassification(populations, n_draws=n_draws, key=key).rates.copy()

    def misclassification(
        self, populations: Any = None, *, n_draws: int | None = None, key: Any = 0
    ) -> Misclassification:
        """`error_rates`, with their standard errors and the total probability of error."""
        if populations is None:
            return self._assess_on([], n_draws, key)
        (normals, given), labels = read_populations(populations), self._classes.labels
        if len(normals) != len(labels) or (given and set(given.labels) != set(labels)):
            raise FitError(f"populations must hold one Normal for each of {listing(labels)}.")
        return self._assess_on([populations[c] for c in labels] if given else normals, n_draws, key)

    def equation(self) -> str:
        """The rule between two classes, as text. For LDA it is Fisher's function."""
        boundary.require_single(self)
        labels, x = self._classes.labels, self._headings
        if len(labels) != 2:
            raise FitError(f"A rule among {len(labels)} classes has no one equation. Fit two.")
        scores = jax.tree.map(np.asarray, self._polynomials().against(1).at(-self.origin.value))
        terms, factors = list(x), scores.g[0]
        if scores.Q is not None:
            i, j = np.triu_indices(len(x))
            terms[:0] = [
                f"{x[a]}²" if a == b else f"{x[a]}·{x[b]}" for a, b in zip(i, j, strict=True)
            ]
            factors = np.r_[scores.Q[0][i, j] * (2 - (i == j)), factors]
        inequality = f"{formula(factors, terms, digits=7)} >= {scores.h[1] - scores.h[0]:z.7g}"
        text = f"Call {labels[0]} if {inequality}, and otherwise {labels[1]}."
        return textwrap.fill(text, WIDTH, subsequent_indent="  ", break_on_hyphens=False)

    def _polynomials(self) -> Polynomials:
        """Scores of centred rows, of which the greatest is the call."""
        raise NotImplementedError

    def _assumed(self) -> tuple[Array, Array, Array]:
        """The rule's own means, about the origin, and stacks of its covariances and whiteners."""
        raise FitError(
            f"{type(self).__name__} assumes no distribution for the classes. Pass populations, "
            "a Normal for each."
        )

    @property
    def _priors(self) -> Array:
        return self.counts / self.counts.sum()

    def _assess_on(self, normals: list[Normal], n_draws: Any, key: Any) -> Misclassification:
        parts = [self, *(on_columns(P, self.columns, self.n_features) for P in normals)]
        n_draws = None if n_draws is None else options.integer("n_draws", n_draws, least=32)
        return boundary.combine(
            _misclassify, parts, self.names, n_draws=n_draws, key=options.key(key)
        )


def _misclassify(parts: list[Any], n_draws: int | None, key: jax.Array) -> Misclassification:
    rule, *normals = parts
    if normals:
        means = jnp.stack([(P.origin - rule.origin).value for P in normals])
        S, A = jnp.stack([P.covariance for P in normals]), jnp.stack([P.whitener for P in normals])
    else:
        means, S, A = rule._assumed()
    scores = rule._polynomials().against(0)

    def calls(i: jax.Array) -> tuple[jax.Array, jax.Array]:
        # x = SA'z. Slopes go through the two factors far sooner than those are multiplied out.
        centred, k = scores.at(means[i]), i % len(S)
        factors = [S[k], A[k].T] if scores.Q is None else [jnp.inner(S[k], A[k])]
        standard = functools.reduce(Polynomials.along, factors, centred)
        return regions.probabilities(standard, options.as_key(key), n_draws)

    rates, errors = lax.map(calls, jnp.arange(len(means)))
    if not normals:  # a class with no weight has no population
        rates, errors = (jnp.where(rule.counts[:, None] > 0, x, jnp.nan) for x in (rates, errors))
    report = Flags(inherited=tuple(part.report for part in parts)).report()
    return Misclassification(rates=rates, standard_error=errors, priors=rule._priors, report=report)
