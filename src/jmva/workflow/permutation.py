"""Permutation tests."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from jmva.core import options
from jmva.core.arrays import Array, Data, namespace, pytree, spoil, static
from jmva.core.errors import FitError
from jmva.descriptive.significance import HypothesisTest, table_of_tests
from jmva.workflow.replicates import Replicated
from jmva.workflow.runner import on_mesh
from jmva.workflow.statistic import Statistic

ALTERNATIVES = ("greater", "less", "two-sided")


@pytree
class PermutationTest(HypothesisTest, Replicated):
    """A test against the statistic's own values with y shuffled.

    Attributes:
        replicates: Those values; NaN where one failed.
    """

    replicates: Array
    alternative: str = static()

    def _reference(self) -> dict[str, str]:
        return {"alternative": self.alternative}

    def _summary(self) -> list[str]:
        return [table_of_tests(f"Permutation test: {self._count('permutation')}", {"": self})]


def permutation_test(
    statistic: Callable[..., Any],
    X: Data,
    y: Data,
    *,
    n_resamples: int = 9999,
    alternative: str = "greater",
    batch_size: int | None = None,
    mesh: Mesh | None = None,
    key: Any = 0,
) -> PermutationTest:
    """Test whether y is independent of X, by shuffling y.

    The p-value is (1 + b) / (1 + n_resamples), where b shuffles are at least as extreme as the
    data. So it is never 0, and the test never rejects more often than its level.

    Args:
        statistic: `statistic(X, y)`, which returns one number. If it returns a test, such as
            `box_m`, a smaller p-value of that test is the more extreme, whatever `alternative` is.
        X: Observations.
        y: Labels, or any other values that go with the rows.
        n_resamples: How many shuffles to make.
        alternative: Which values are extreme: "greater", as suits T² or an accuracy; "less";
            or "two-sided", which doubles the smaller tail, as suits a difference.
        batch_size: How many shuffles one call makes. It does not change them.
        mesh: A JAX mesh, whose devices share the shuffles between them. It does not change them.
        key: Seeds the shuffles.

    Example:
        >>> X, y = jmva.datasets.iris()
        >>> round(float(jmva.permutation_test(jmva.box_m, X, y, n_resamples=999).p_value), 6)
        0.001
    """
    count = options.integer("n_resamples", n_resamples)
    alternative = options.choice("alternative", alternative, ALTERNATIVES)
    if y is None:
        raise FitError("y is missing. Pass the values that are to be shuffled.")
    whole = Statistic.of(statistic, *on_mesh(X, y, mesh))
    observed, extremity = _read(whole.estimate)
    plan = np.arange(len(whole), dtype=np.int32), options.key(key)
    values, failed, report = whole.over(_shuffle, plan, count, "permutation", batch_size)
    replicates, others = (x.reshape(count) for x in _numbers(values))
    xp = namespace(extremity, others)
    # Shuffles that give the same value may round it differently.
    sizes = xp.where(xp.isfinite(others), abs(others), 0).mean()
    rounding = max(2e-14, float(np.finfo(others.dtype).eps))
    slack = rounding * (xp.where(xp.isinf(extremity), 0, abs(extremity)) + sizes)
    greater, less = (
        ((1 + (beyond & ~failed).sum()) / (1 + (~failed).sum())).astype(others.dtype)
        for beyond in (others >= extremity - slack, others <= extremity + slack)
    )
    two_sided = xp.minimum(2 * xp.minimum(greater, less), 1)
    alternative = "by p-value" if isinstance(whole.estimate, HypothesisTest) else alternative
    p = {"less": less, "two-sided": two_sided}.get(alternative, greater)
    return PermutationTest(
        statistic=observed,
        log_p_value=spoil(xp.log(p), xp.isnan(extremity) | failed.all()),
        replicates=replicates,
        failed=failed,
        alternative=alternative,
        report=report,
    )


def _numbers(value: Any) -> tuple[Array, Array]:
    """The statistic, and what to rank it by."""
    if isinstance(value, HypothesisTest):
        return value.statistic, -value.log_p_value
    return value * 1.0, value * 1.0


def _read(value: Any) -> tuple[Array, Array]:
    value, test = (value.statistic, value) if isinstance(value, HypothesisTest) else (value, None)
    if getattr(value, "size", None) != 1:
        shown = f"shape {value.shape}" if hasattr(value, "shape") else f"{value!r:.60}"
        raise FitError(f"statistic must return one number or one test, not {shown}. Choose one.")
    observed, extremity = (x.reshape(()) for x in _numbers(test or value))
    if isinstance(extremity, np.ndarray | np.generic) and np.isnan(extremity):
        raise FitError("statistic is NaN on the data. Check them for missing values.")
    return observed, extremity


def _shuffle(plan: tuple[jax.Array, jax.Array], i: jax.Array) -> tuple[None, jax.Array]:
    rows, key = plan
    return None, jax.random.permutation(jax.random.fold_in(options.as_key(key), i), rows)
