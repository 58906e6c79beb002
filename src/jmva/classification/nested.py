"""The likelihood-ratio test of nested logistic regressions."""

import jax.numpy as jnp
import numpy as np

from jmva.classification.logistic import Logistic
from jmva.classification.training import check_training
from jmva.core import boundary
from jmva.core.arrays import Array, pytree
from jmva.core.errors import FitError, listing
from jmva.core.status import Flags, Status, flag
from jmva.core.summary import each, formatted, number, table
from jmva.descriptive.significance import Chi2Test, table_of_tests
from jmva.numerics.tails import log_chi2_tail


@pytree
class LikelihoodRatio(Chi2Test):
    """A test that the extra coefficients are 0. Its `statistic` is the deviance that they save.

    Attributes:
        deviances: Those of the smaller and the larger model.
        n_coefficients: How many each has.
    """

    deviances: Array
    n_coefficients: Array

    def _reference(self) -> dict[str, str]:
        return {"df": number(self.df)}

    def _wording(self) -> dict[Status, str]:
        return {
            Status.BAD_OPTION: "The deviances of penalised fits do not differ by a χ². Fit both "
            "with alpha=0 and firth=False, or use wald on the larger fit.",
            Status.OTHER_DATA: "The fits are not nested: their class counts differ, or the larger "
            "fits worse. Fit the same rows and weights, with some of the larger's columns.",
        }

    def _summary(self) -> list[str]:
        models = np.c_[
            self.n_coefficients, self.deviances, self.deviances + 2 * self.n_coefficients
        ]
        cells = [[number(k), *each(formatted, figures, ".2f")] for k, *figures in models]
        return [
            table_of_tests("Likelihood-ratio test", {"": self}, "χ²"),
            table("Models", cells, ["smaller", "larger"], ["coefficients", "deviance", "AIC"]),
        ]


def likelihood_ratio_test(fit: Logistic, other: Logistic | None = None) -> LikelihoodRatio:
    """Test whether a logistic regression fits better than one with only some of its columns.

    The fall in deviance is referred to χ², with a degree of freedom for each extra coefficient, as
    in R's `anova(smaller, larger, test = "LRT")`. It is differentiable in both fits.

    Args:
        fit: An unpenalised `logistic`.
        other: Another of the same rows, larger or smaller. By default, the intercepts alone.

    Example:
        >>> fit = jmva.logistic([0, 0, 1, 1], ["no", "yes", "no", "yes"], weights=[3, 1, 1, 3])
        >>> jmva.likelihood_ratio_test(fit)
        LikelihoodRatio(statistic=2.09299, p_value=0.1480)
    """
    fits = [fit] if other is None else [fit, other]
    if not all(isinstance(part, Logistic) for part in fits):
        raise FitError(f"This test compares results of logistic, not {listing(fits):.200}.")
    fits.sort(key=lambda part: -part.n_features)
    larger, smaller = fits[0], fits[-1]
    if other is not None and larger.n_features == smaller.n_features:
        raise FitError(
            "The fits have equally many columns, so neither is nested in the other. "
            "Compare their aic instead."
        )
    if larger.columns and (extra := [c for c in smaller.columns or () if c not in larger.columns]):
        raise FitError(
            f"The fits are not nested: only the smaller has the column {listing(extra)}. If it is "
            "a combination of the larger's columns, fit arrays instead of frames."
        )
    if larger._classes.labels != smaller._classes.labels:
        raise FitError("The fits have different classes. Fit both to the same y.")
    return boundary.combine(_likelihood_ratio, fits, larger.names)


def _likelihood_ratio(fits: list[Logistic]) -> LikelihoodRatio:
    larger, smaller = fits[0], fits[-1]
    deviance, p = (smaller.deviance, smaller.n_features) if fits[1:] else (larger.null_deviance, 0)
    contrasts = jnp.sum(larger.counts > 0, dtype=deviance.dtype) - 1
    saved, df = deviance - larger.deviance, contrasts * (larger.n_features - p)
    worse = saved < -(float(jnp.finfo(saved.dtype).eps) ** 0.5) * larger.counts.sum()
    penalised = jnp.array([jnp.any(fit.alpha > 0) | fit.firth for fit in fits])
    flags = (
        check_training(larger, smaller.counts, worse)
        | flag(Status.BAD_OPTION, penalised)
        | Flags(inherited=(smaller.report,))
    )
    saved = jnp.maximum(saved, 0)
    return LikelihoodRatio(
        statistic=saved,
        chi2=saved,
        df=df,
        log_p_value=log_chi2_tail(saved, df),
        deviances=jnp.stack([deviance, larger.deviance]),
        n_coefficients=contrasts * (1 + jnp.array([p, larger.n_features], saved.dtype)),
        report=flags.report(),
    )
