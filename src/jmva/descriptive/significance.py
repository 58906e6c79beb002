"""What every significance test has in common."""

import math
from collections.abc import Mapping
from typing import Any

import jax
from jax.scipy.special import ndtri

from jmva.core import boundary, options
from jmva.core.arrays import Array, cosmetic, is_traced, namespace, pytree
from jmva.core.result import Result
from jmva.core.summary import Grid, Written, formatted, number, table


@pytree
class HypothesisTest(Result):
    """A statistic, and the probability of one as extreme if the null hypothesis holds.

    Attributes:
        log_p_value: Its natural logarithm, which does not underflow.
    """

    statistic: Array
    log_p_value: Array
    title: str = cosmetic("Test")

    @property
    def p_value(self) -> Array:
        return namespace(self.log_p_value).exp(self.log_p_value)

    def _reference(self) -> dict[str, str]:
        """The cells that say what the statistic was referred to."""
        raise NotImplementedError

    def _shape(self) -> dict[str, Any]:
        if is_traced(self) or self.statistic.ndim:
            return {}
        return {"statistic": f"{self.statistic:.6g}", "p_value": p_text(self.log_p_value)}

    def _summary(self) -> list[str]:
        return [table_of_tests(self.title, {"": self})]


@pytree
class FTest(HypothesisTest):
    """A test whose statistic is turned into `f`, on `df1` and `df2` degrees of freedom."""

    f: Array
    df1: Array
    df2: Array

    @property
    def df(self) -> Any:
        return self.df1[()], self.df2[()]

    def _reference(self) -> dict[str, str]:
        return {"F": figure(self.f), "df1": number(self.df1), "df2": number(self.df2)}


@pytree
class Chi2Test(HypothesisTest):
    """A test whose statistic is turned into `chi2`, on `df` degrees of freedom."""

    chi2: Array
    df: Array

    def _reference(self) -> dict[str, str]:
        return {"χ²": figure(self.chi2), "df": number(self.df)}


@pytree
class ZTest(HypothesisTest):
    """A two-sided test whose statistic is turned into a standard normal `z`."""

    z: Array

    def _reference(self) -> dict[str, str]:
        return {"z": figure(self.z)}


def table_of_tests(
    title: str, tests: Mapping[str, HypothesisTest], symbol: str = "statistic"
) -> Grid:
    """Lay out tests, one in each row."""
    references = [test._reference() for test in tests.values()]
    columns = list(dict.fromkeys(name for cells in references for name in cells))
    rows = [
        [figure(test.statistic), *(cells.get(c, "") for c in columns), p_text(test.log_p_value)]
        for test, cells in zip(tests.values(), references, strict=True)
    ]
    return table(title, rows, tests, [symbol, *columns, "p-value"])


def figure(value: Any) -> Written:
    """Write a statistic to six digits."""
    return formatted(value, "z,.6g")


def p_text(log_p_value: Any) -> Written:
    """Write a p-value to four digits, however small it is."""
    log_p = float(log_p_value)
    if not -1e12 < log_p < -700:
        return formatted(math.exp(log_p), "#.4g")
    exponent, fraction = divmod(log_p / math.log(10), 1)
    return Written.of(math.exp(log_p), f"{10**fraction:.3f}e{exponent:.0f}")


def normal_interval(estimate: Array, standard_error: Array, level: Any) -> tuple[Array, Array]:
    """The large-sample interval, estimate ± z × standard error."""
    return boundary.evaluate(
        _normal_interval, (estimate, standard_error), level=options.level(level)
    )


def _normal_interval(pair: tuple[jax.Array, jax.Array], level: jax.Array) -> tuple[Array, Array]:
    estimate, standard_error = pair
    margin = -ndtri((1 - level) / 2) * standard_error
    return estimate - margin, estimate + margin
