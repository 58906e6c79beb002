"""Binary and multinomial logistic regression."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.scipy.linalg import cho_solve
from jax.scipy.sparse.linalg import cg

from jmva.classification.likelihood import Likelihood
from jmva.classification.linear import LinearClassifier
from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, logarithm, pytree, with_derivative_of
from jmva.core.classifier import check_classes
from jmva.core.rows import Point, Rows
from jmva.core.sample import read_classified
from jmva.core.status import Flags, Status, flag
from jmva.core.summary import number
from jmva.descriptive.moments import require_covariances
from jmva.numerics.control import redo_if
from jmva.numerics.implicit import at_root
from jmva.numerics.moments import accumulate, class_counts, ungrouped
from jmva.numerics.optimise import (
    Position,
    descend,
    least_curvature,
    scale_by_newton,
    solve_convex,
)
from jmva.numerics.whiten import column_scale, whiten

_SAMPLE = 10_000  # rows; their covariance whitens as well as that of millions
_CHEAP_HESSIAN = 5e7  # products; below this, a few Newton steps beat many of L-BFGS
_LARGEST_HESSIAN = 3000  # parameters


@pytree
class Logistic(LinearClassifier):
    """A logistic regression.

    Attributes:
        deviance: -2 times the log likelihood, without the penalty.
        alpha: The ridge penalty.
    """

    deviance: Array
    alpha: Array

    @property
    def null_deviance(self) -> Array:
        """The deviance of the intercepts alone."""
        shares = self.counts / self.counts.sum(axis=-1, keepdims=True)
        return -2 * (self.counts * logarithm(shares + (shares == 0))).sum(axis=-1)

    @property
    def aic(self) -> Array:
        """The deviance plus twice the number of coefficients, whether or not they are penalised."""
        contrasts = (self.counts > 0).sum(axis=-1, dtype=self.counts.dtype) - 1
        return self.deviance + 2 * contrasts * (1 + self.n_features)

    def _summary(self) -> list[str]:
        ridge = f", ridge penalty {number(self.alpha)}" if self.alpha else ""
        return [
            self._title("Logistic regression") + ridge,
            self._log_odds_table(),
            f"Deviance {self.deviance:.2f}, null deviance {self.null_deviance:.2f}, "
            f"AIC {self.aic:.2f}",
        ]


def logistic(
    X: Data, y: Data, *, alpha: Any = 0.0, weights: Data = None, n_classes: int | None = None
) -> Logistic:
    """Fit log odds that are linear in X by maximum likelihood, as R's `glm` and `multinom` do.

    Optax minimises the negative log likelihood plus α/2 |β|², with intercepts unpenalised. Without
    a penalty the fit does not depend on units, and separated classes give a warning. It is
    differentiable in `X`, `weights` and `alpha`, through the condition that the gradient is 0.

    Args:
        X: Observations, shape (n, p).
        y: A class label for each row.
        alpha: The ridge penalty: scikit-learn's 1 / C, with the same probabilities for any K.
            It depends on units, so standardise first.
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
    return boundary.fit(_logistic, sample, pad=n > p, alpha=options.number("alpha", alpha))


def _logistic(rows: Rows, alpha: jax.Array) -> Logistic:
    counts = class_counts(rows)
    base = jnp.argmax(counts > 0).astype(jnp.int32)
    swap = jnp.arange(len(counts), dtype=jnp.int32).at[0].set(base).at[base].set(0)
    shares = lax.stop_gradient(counts[swap] / counts.sum())
    present = shares[1:] > 0
    # The intercepts alone have the Hessian C; with slopes it is about C ⊗ S.
    C = jnp.diag(jnp.where(present, shares[1:], 1)) - jnp.outer(shares[1:], shares[1:])
    mixing = whiten(C, jnp.zeros_like(shares[1:])).matrix.T
    ridge = alpha / (counts.sum() * jnp.mean(shares * (1 - shares)))
    origin, whitener, flags = _coordinates(*lax.stop_gradient((rows, ridge)))
    model = Likelihood(
        rows=dataclasses.replace(rows - origin, labels=swap[rows.labels]),
        alpha=alpha,
        present=present,
        mixing=mixing,
        whitener=whitener,
    )

    null = jnp.log(jnp.where(present, shares[1:] / shares[0], 1))
    start = jnp.zeros((len(null), 1 + rows.shape[1]), rows.dtype).at[:, 0].set(mixing.T @ C @ null)
    rarest = jnp.min(jnp.where(shares > 0, shares * (1 - shares), 1))
    end, outcome = _maximise(lax.stop_gradient(model), start, rarest)
    theta = at_root(_score, solve_convex, end.x, model, ())

    def unreadable() -> jax.Array:
        return ~jnp.isfinite(lax.stop_gradient(model.rows).sum(lambda b: jnp.sum(b.X**2, axis=0)))

    missing = redo_if(~jnp.isfinite(end.value), unreadable, jnp.zeros(rows.shape[1], bool))
    intercepts, slopes = model.coefficients(theta)
    misfit = with_derivative_of(end.value - model.penalty(end.x), model.misfit(theta))
    return Logistic(
        origin=origin,
        counts=counts,
        slopes=jnp.pad(slopes, ((1, 0), (0, 0)))[swap],
        biases=jnp.pad(jnp.where(present, intercepts, -jnp.inf), (1, 0))[swap],
        deviance=2 * counts.sum() * jnp.maximum(misfit, 0),
        alpha=alpha,
        report=(
            flags | check_classes(counts) | flag(Status.NOT_FINITE, missing) | outcome
        ).report(),
    )


def _score(theta: jax.Array, model: Likelihood) -> jax.Array:
    return model.value_and_grad(theta)[1]


def _coordinates(rows: Rows, ridge: jax.Array) -> tuple[Point, jax.Array, Flags]:
    """A centre and a whitener for S + ridge, and whether the data determines the coefficients."""
    (n, p), total = rows.shape, rows.weights.sum()

    def estimate(rows: Rows) -> tuple[Point, jax.Array, jax.Array]:
        sums = accumulate(ungrouped(rows), "pooled" if n > p else "diagonal")
        S, origin = sums.scatter / jnp.maximum(sums.counts[0], 1e-30), sums.origin + sums.centre
        if n <= p:
            scale, _ = column_scale(S + ridge, jnp.zeros_like(S))
            return origin, 1 / scale, jnp.full(p, ridge == 0)
        # Any penalty at all must give a factor, however collinear the columns are.
        added = jnp.where(ridge > 0, ridge + 1e-4 * S.diagonal(), 0)
        A, _, constant, collinear = whiten(S + jnp.diag(added), sums.grain * (ridge == 0))
        return origin, A, constant | collinear

    origin, A, redundant = estimate(rows.thinned(_SAMPLE))
    if n > _SAMPLE:  # a rare indicator may be constant in the sample alone
        origin, A, redundant = redo_if(
            redundant.any(), lambda: estimate(rows), (origin, A, redundant)
        )
    too_few = redundant.any() & (jnp.minimum(total, jnp.sum(rows.weights > 0)) <= p)
    flags = flag(Status.TOO_FEW_ROWS, too_few, count=jnp.minimum(total, n), needed=p + 1)
    return origin, A, flags | flag(Status.NOT_IDENTIFIED, redundant)


def _maximise(model: Likelihood, theta: jax.Array, rarest: jax.Array) -> tuple[Position, Flags]:
    """Use L-BFGS where Hessians are dear, and Newton's method where they are cheap or needed.

    Classes are separated if some direction raises the likelihood for ever. The rows that it moves
    are then fitted almost perfectly, so the curvature along it vanishes with the gradient. A
    solution whose least curvature is well above that is a true maximum.
    """
    n, d = model.rows.shape[0], theta.size
    start = Position(theta, *model.value_and_grad(theta))
    if n * d * d <= _CHEAP_HESSIAN:
        end, converged, flat = _newton(model, start, rarest)
    elif d > _LARGEST_HESSIAN:
        end, converged, flat = _lbfgs(model, start, rarest, max_steps=5000, sample=n)
    else:
        quick = _lbfgs(model, start, rarest, max_steps=60 + d // 8, sample=_SAMPLE)
        doubtful = (~quick[1] | quick[2]) & jnp.isfinite(start.value)
        end, converged, flat = redo_if(doubtful, lambda: _newton(model, quick[0], rarest), quick)
    return end, flag(Status.SEPARATION, flat) | flag(Status.NOT_CONVERGED, ~converged & ~flat)


def _newton(model: Likelihood, start: Position, rarest: jax.Array) -> tuple[Position, Any, Any]:
    eps = float(jnp.finfo(start.x.dtype).eps)
    small = eps**0.75
    penalty = model.penalty_hessian()

    def unfinished(here: Position, state: Any) -> jax.Array:
        # The first bound is reached only when even one separated row is fitted to within `small`.
        floor = (4 * eps) ** 2 * (here.x.size + jnp.sum(here.x**2))
        return state.decrement > small * rarest / model.rows.shape[0] + floor

    newton = scale_by_newton(lambda theta: model.hessian(theta) + penalty)
    end, state = descend(model.value_and_grad, start, newton, unfinished, max_steps=200)
    curvature = least_curvature(lambda b: cho_solve((state.factor, True), b), end.x.ravel())
    return end, ~unfinished(end, state), (model.alpha == 0) & (curvature < eps**0.65)


def _lbfgs(
    model: Likelihood, start: Position, rarest: jax.Array, max_steps: int, sample: int
) -> tuple[Position, Any, Any]:
    tolerance = max(1e-8, 25 * float(jnp.finfo(start.x.dtype).eps))

    def unfinished(here: Position, _: Any) -> jax.Array:
        return jnp.linalg.norm(here.grad) > tolerance

    end, _ = descend(model.value_and_grad, start, optax.scale_by_lbfgs(), unfinished, max_steps)

    def flat() -> jax.Array:
        # Whatever is curved in some of the rows is curved in all of them.
        part = model.thinned(sample)
        hessian = jax.linearize(lambda theta: _score(theta, part), end.x)[1]

        def solve(b: jax.Array) -> jax.Array:
            z, _ = cg(hessian, b, tol=0, atol=1e-3, maxiter=max_steps)
            return z * (jnp.linalg.norm(hessian(z) - b) < 1e-2)

        bound = 2 * tolerance * jnp.sqrt(part.rows.shape[0] / rarest)
        return least_curvature(solve, end.x) < bound

    return end, ~unfinished(end, None), redo_if(model.alpha == 0, flat, jnp.asarray(False))
