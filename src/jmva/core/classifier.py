"""The interface that every classifier shares."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, is_traced, namespace, pytree
from jmva.core.errors import FitError
from jmva.core.names import Classes
from jmva.core.portable import Reach
from jmva.core.result import Model, classes_of
from jmva.core.status import Flags, Status, flag
from jmva.core.summary import sizes

_FEW_CLASSES = 16  # with more, the exponentials take longer than the product


@pytree
class Classifier(Model):
    """A fitted classifier. A subclass supplies `_log_scores`.

    Attributes:
        counts: The total weight of each class, shape (K,). A class with none gets probability 0.
    """

    counts: Array

    @property
    def classes(self) -> NDArray[Any]:
        """The labels as they were given: sorted, or in a categorical's own order."""
        return self._classes.array()

    def predict(self, X: Data, *, costs: Data = None) -> NDArray[Any]:
        """The label of the most probable class, or of the one with the least expected cost.

        Args:
            X: New rows, shape (m, p). The columns of a frame are matched by name.
            costs: `costs[i, j]` is the cost of calling a true class i class j.
        """
        index = self.predict_index(X, costs=costs)
        if is_traced(index):
            raise FitError("Labels cannot be traced. Under a transformation, use predict_index.")
        if self.report.failed:
            self.check()
        return self.classes[np.asarray(index)]

    def predict_index(self, X: Data, *, costs: Data = None) -> Array:
        """The traceable form of `predict`: positions in `classes`, or -1 after a failure."""
        return self._apply(_predict_index, X, costs=options.costs(costs, self._classes))

    def predict_proba(self, X: Data) -> Array:
        """The probability of each class, shape (m, K)."""
        return self._apply(_predict_proba, X)

    def predict_log_proba(self, X: Data) -> Array:
        """The logarithms of `predict_proba`, which do not underflow."""
        return self._apply(_predict_log_proba, X)

    def classify(self, X: Data, *, costs: Data = None) -> tuple[Array, Array]:
        """`predict_index` and `predict_log_proba` for the price of one."""
        return self._apply(_classify, X, costs=options.costs(costs, self._classes))

    def _apply(self, kernel: boundary.Kernel, X: Data, **options: Any) -> Any:
        reach: Reach = "linear" if self.counts.shape[-1] <= _FEW_CLASSES else "few"
        return boundary.apply(
            kernel, self, X, in_numpy=reach if self._is_linear else None, **options
        )

    @property
    def _is_linear(self) -> bool:
        return False

    def _log_scores(self, Z: jax.Array) -> jax.Array:
        """Log probabilities of centred rows, up to a term for each row; shape (K, m).

        Classes lead so that sums over them run along contiguous rows.
        """
        raise NotImplementedError

    def _assess(self, Z: jax.Array) -> tuple[jax.Array, jax.Array | None]:
        """The log scores, and ranks that settle ties if the first class is not to win them."""
        return self._log_scores(Z), None

    @property
    def _classes(self) -> Classes:
        return classes_of(self, self.counts.shape[-1])

    def _shape(self) -> dict[str, Any]:
        return {"n_features": self.n_features, "n_classes": self.counts.shape[-1]}

    def _title(self, method: str) -> str:
        return f"{method}: {sizes(self.counts, self.n_features)}"


def check_classes(counts: Array) -> Flags:
    """Flags if all the weight is in one class."""
    present = counts > 0
    return flag(Status.ONE_CLASS, present & (present.sum() == 1))


def _predict_proba(fit: Classifier, Z: jax.Array) -> Array:
    return _shares(fit._log_scores(Z)).T


def _predict_log_proba(fit: Classifier, Z: jax.Array) -> Array:
    return _log_shares(fit._log_scores(Z)).T


def _predict_index(fit: Classifier, Z: jax.Array, costs: Array | None) -> Array:
    return _calls(*fit._assess(Z), costs)


def _classify(fit: Classifier, Z: jax.Array, costs: Array | None) -> tuple[Array, Array]:
    scores, ranks = fit._assess(Z)
    return _calls(scores, ranks, costs), _log_shares(scores).T


def _calls(scores: Array, ranks: Array | None, costs: Array | None) -> Array:
    merit = scores if costs is None else -costs.T @ _shares(scores)
    if ranks is not None:
        rounding = 16 * jnp.finfo(scores.dtype).eps * (1 if costs is None else jnp.abs(costs).max())
        merit = jnp.where(merit >= merit.max(axis=0, keepdims=True) - rounding, -ranks, -jnp.inf)
    # As argmax, which is several times slower along this axis.
    classes, beaten = np.arange(len(merit), dtype=np.int32), merit < merit.max(0, keepdims=True)
    return (classes[:, None] + beaten * np.int32(len(merit))).min(axis=0)


def _shares(scores: Array) -> Array:
    odds = namespace(scores).exp(_below_best(scores))
    return odds / odds.sum(axis=0, keepdims=True)


def _log_shares(scores: Array) -> Array:
    xp, scores = namespace(scores), _below_best(scores)
    return scores - xp.log(xp.exp(scores).sum(axis=0, keepdims=True))


def _below_best(scores: Array) -> Array:
    best = scores.max(axis=0, keepdims=True)
    return scores - (jax.lax.stop_gradient(best) if is_traced(best) else best)
