"""Binary and multinomial logistic regression."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jmva.classification.firth import Jeffreys, maximise_jeffreys
from jmva.classification.likelihood import Likelihood, score
from jmva.classification.linear import LinearClassifier
from jmva.classification.maximum import maximise
from jmva.classification.training import read_training
from jmva.classification.wald import Wald, wald_tests
from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, logarithm, pytree, static, with_derivative_of
from jmva.core.classifier import check_classes
from jmva.core.errors import require_memory
from jmva.core.rows import Rows
from jmva.core.sample import read_classified
from jmva.core.status import Status, flag
from jmva.core.summary import number
from jmva.descriptive.labelled import read_amounts
from jmva.descriptive.moments import require_covariances
from jmva.numerics.control import redo_if
from jmva.numerics.implicit import at_root
from jmva.numerics.moments import class_counts
from jmva.numerics.optimise import solve_convex
from jmva.numerics.whiten import whiten


@pytree
class Logistic(LinearClassifier):
    """A logistic regression.

    Attributes:
        deviance: -2 times the log likelihood, without the penalty.
        alpha: The ridge penalty.
        firth: Whether the likelihood had Firth's penalty.
    """

    deviance: Array
    alpha: Array
    firth: bool = static()

    @property
    def null_deviance(self) -> Array:
        """The deviance of the intercepts alone."""
        shares = self.counts / self.counts.sum(axis=-1, keepdims=True)
        return -2 * (self.counts * logarithm(shares + (shares == 0))).sum(axis=-1)

    @property
    def aic(self) -> Array:
        """The deviance plus twice the number of coefficients, whether or not they are penalised."""
        return self.deviance + 2 * self._n_coefficients

    @property
    def df_residual(self) -> Array:
        """The number of rows less the number of coefficients."""
        return self.counts.sum(axis=-1) - self._n_coefficients

    def wald(self, X: Data, y: Data, *, weights: Data = None) -> Wald:
        """Standard errors, z tests, odds ratios and intervals, as in R's `summary(glm(...))`.

        They come from the inverse of the autodiff Hessian of the log likelihood, also after
        Firth's correction. A ridge penalty is added to that Hessian, and gives a warning.

        Args:
            X: The rows that this was fitted to.
            y: Their labels.
            weights: Their weights.
        """
        _require_hessian(self.counts.shape[-1], self.n_features)
        return boundary.combine(wald_tests, [self, read_training(self, X, y, weights)], self.names)

    @property
    def _n_coefficients(self) -> Array:
        contrasts = (self.counts > 0).sum(axis=-1, dtype=self.counts.dtype) - 1
        return contrasts * (1 + self.n_features)

    def _wording(self) -> dict[Status, str]:
        clash = "firth=True is a penalty of its own, and needs alpha=0. Use one or the other."
        return {Status.BAD_OPTION: clash} if self.firth else {}

    def _summary(self) -> list[str]:
        size = "for each column" if self.alpha.ndim else number(self.alpha)
        ridge = f", ridge penalty {size}" if self.alpha.any() else ""
        return [
            self._title("Logistic regression") + ridge + ", Firth's correction" * self.firth,
            self._log_odds_table(),
            f"Deviance {self.deviance:.2f}, null deviance {self.null_deviance:.2f}, "
            f"AIC {self.aic:.2f}",
        ]


def logistic(
    X: Data,
    y: Data,
    *,
    alpha: Any = 0.0,
    firth: bool = False,
    weights: Data = None,
    n_classes: int | None = None,
) -> Logistic:
    """Fit log odds that are linear in X by maximum likelihood, as R's `glm` and `multinom` do.

    Optax minimises the negative log likelihood plus α/2 |β|², with intercepts unpenalised. Without
    a penalty the fit does not depend on units, and separated classes give a warning. It is
    differentiable in `X`, `weights` and `alpha`, through the condition that the gradient is 0.

    Args:
        X: Observations, shape (n, p).
        y: A class label for each row.
        alpha: The ridge penalty: scikit-learn's 1 / C, with the same probabilities for any K.
            It depends on units, so standardise first. A vector gives each column its own.
        firth: Whether to add half the log determinant of the information to the log likelihood
            (Firth, 1993). That reduces bias, gives finite estimates for separated classes, and
            does not depend on units.
        weights: How many times each row was seen.
        n_classes: K, if `y` holds class indices; a traced `y` must.

    Example:
        >>> fit = jmva.logistic([0, 0, 1, 1], ["no", "yes", "no", "yes"], weights=[3, 1, 1, 3])
        >>> fit.predict_proba([1]).round(6).tolist()
        [[0.25, 0.75]]
    """
    sample = read_classified(X, y, weights=weights, n_classes=n_classes)
    n, p = sample.shape
    if n > p:
        require_covariances(p, 1)
    if firth := options.switch("firth", firth):
        _require_hessian(len(sample.names.classes or ()), p)
    alpha = read_amounts(alpha, "alpha", sample.table.columns, p)
    return boundary.fit(_logistic, sample, pad=n > p, alpha=alpha, firth=firth)


def _require_hessian(K: int, p: int) -> None:
    size = (K - 1) * (1 + p)
    require_memory(6 * size**2, f"The Hessian of {size:,} coefficients", "Use fewer columns.")


def _logistic(rows: Rows, alpha: jax.Array, firth: bool) -> Logistic:
    counts = class_counts(rows)
    base = jnp.argmax(counts > 0).astype(jnp.int32)
    swap = jnp.arange(len(counts), dtype=jnp.int32).at[0].set(base).at[base].set(0)
    shares = lax.stop_gradient(counts[swap] / counts.sum())
    present = shares[1:] > 0
    # The intercepts alone have the Hessian C; with slopes it is about C ⊗ S.
    C = jnp.diag(jnp.where(present, shares[1:], 1)) - jnp.outer(shares[1:], shares[1:])
    mixing = whiten(C, jnp.zeros_like(shares[1:])).matrix.T
    ridge = alpha / (counts.sum() * jnp.mean(shares * (1 - shares)))
    rows = dataclasses.replace(rows, labels=swap[rows.labels])
    null = mixing.T @ C @ jnp.log(jnp.where(present, shares[1:] / shares[0], 1))
    start = jnp.pad(null[:, None], ((0, 0), (0, rows.shape[1])))
    rarest = jnp.min(jnp.where(shares > 0, shares * (1 - shares), 1))
    kind = Jeffreys if firth else Likelihood
    model = kind(rows=rows, alpha=alpha, present=present, mixing=mixing, whitener=mixing)
    problem = lax.stop_gradient((model, start, ridge, rarest))
    best = maximise_jeffreys(*problem[:2]) if firth else maximise(*problem)
    origin, end = best.origin, best.end
    model = dataclasses.replace(model, rows=rows - origin, whitener=best.whitener)
    theta = at_root(score, solve_convex, end.x, model, ())

    def unreadable() -> jax.Array:
        return ~jnp.isfinite(lax.stop_gradient(model.rows).sum(lambda b: jnp.sum(b.X**2, axis=0)))

    missing = redo_if(~jnp.isfinite(end.value), unreadable, jnp.zeros(rows.shape[1], bool))
    intercepts, slopes = model.coefficients(theta)
    misfit = model.misfit(theta)
    if not firth:  # the climb has found it already
        misfit = with_derivative_of(end.value - model.penalty(end.x), misfit)
    seen = jnp.minimum(counts.sum(), jnp.sum(rows.weights > 0))
    needed = 1 + rows.shape[1]
    flags = (
        check_classes(counts)
        | flag(Status.BAD_OPTION, firth & jnp.any(alpha > 0))
        | flag(Status.NOT_FINITE, missing)
        | flag(
            Status.TOO_FEW_ROWS, best.redundant.any() & (seen < needed), count=seen, needed=needed
        )
        | flag(Status.NOT_IDENTIFIED, best.redundant)
        | flag(Status.SEPARATION, best.flat)
        | flag(Status.NOT_CONVERGED, ~best.converged & ~best.flat)
    )
    return Logistic(
        origin=origin,
        counts=counts,
        slopes=jnp.pad(slopes, ((1, 0), (0, 0)))[swap],
        biases=jnp.pad(jnp.where(present, intercepts, -jnp.inf), (1, 0))[swap],
        deviance=2 * counts.sum() * jnp.maximum(misfit, 0),
        alpha=alpha,
        firth=firth,
        report=flags.report(),
    )
