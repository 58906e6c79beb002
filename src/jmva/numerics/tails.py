"""Tail probabilities of F, χ² and the normal, as logarithms, and their quantiles.

The density of log F is log-concave with its mode at 0. So from any point it falls smoothly on the
side away from the mode, at a rate set by its slope and curvature there, and one fixed quadrature
rule integrates it. No series has to converge and no gamma functions have to cancel, so the cost
and accuracy are the same at any degrees of freedom from 1 up, and autodiff works in all arguments.
χ² is the limit of F, and a squared normal is χ².
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

# The trapezoid rule after t = exp(s - exp(-s)), for integrands on t > 0 that fall exponentially.
_STEP = 1 / 16
_GRID = np.arange(-56, 72) * _STEP
_NODES = np.exp(_GRID - np.exp(-_GRID))
_WEIGHTS = _STEP * _NODES * (1 + np.exp(-_GRID))


def log_f_tail(f: Any, df1: Any, df2: Any) -> jax.Array:
    """log P(F > f), element by element. `df2` may be infinite."""
    f, df1, df2 = jnp.broadcast_arrays(f, df1, df2)
    limits = jnp.finfo(f.dtype)
    a, b = df1 / 2, jnp.minimum(df2 / 2, float(limits.max) ** 0.7)
    u = jnp.log(jnp.clip(f, limits.tiny, limits.max / 4))
    upper = u >= 0

    # Outwards from u, and both ways from the mode to find the whole area.
    starts = jnp.stack([u, 0 * u, 0 * u])
    sides = jnp.stack([jnp.where(upper, 1, -1), jnp.ones_like(u), -jnp.ones_like(u)])
    beyond, right, left = _area(a[None], b[None], starts, sides)
    outer = _rise(a, b, a / (a + b), b / (a + b), 0, u) + jnp.log(beyond / (left + right))
    tail = jnp.where(upper, outer, jnp.log1p(-jnp.exp(jnp.where(upper, -1, outer))))
    return jnp.where(f <= 0, 0, jnp.where(f == jnp.inf, -jnp.inf, tail))


def log_chi2_tail(chi2: Any, df: Any) -> jax.Array:
    """log P(χ² > chi2)."""
    return log_f_tail(chi2 / df, df, jnp.inf)


def log_normal_tails(z: Any) -> jax.Array:
    """log P(|Z| > |z|)."""
    return log_chi2_tail(z**2, 1.0)


@jnp.vectorize
def f_quantile(log_tail: Any, df1: Any, df2: Any) -> jax.Array:
    """The f at which `log_f_tail` is `log_tail`."""

    def gap(u: jax.Array) -> jax.Array:
        """Nearly linear in log f at both ends, which suits Newton's method."""
        return jnp.log(log_f_tail(jnp.exp(u), df1, df2) / log_tail)

    def newton(gap: Any, u: jax.Array) -> jax.Array:
        def step(state: Any) -> Any:
            u, _, count = state
            value, slope = jax.jvp(gap, (u,), (jnp.ones_like(u),))
            return u - jnp.clip(value, -8, 4) / slope, abs(value), count + 1

        close = float(jnp.finfo(u.dtype).eps) ** 0.5
        return lax.while_loop(lambda s: (s[1] > close) & (s[2] < 100), step, (u, u + 1, 0))[0]

    start = jnp.zeros_like(log_tail)
    return jnp.exp(lax.custom_root(gap, start, newton, lambda line, y: y / line(start + 1)))


def chi2_quantile(log_tail: Any, df: Any) -> jax.Array:
    """The χ² at which `log_chi2_tail` is `log_tail`."""
    return df * f_quantile(log_tail, df, jnp.inf)


def _area(a: jax.Array, b: jax.Array, start: jax.Array, side: jax.Array) -> jax.Array:
    """The area on one side of `start` under the density of log F, scaled to be 1 there."""
    odds = start + jnp.log(a) - jnp.log(b)
    x, y = jax.nn.sigmoid(odds), jax.nn.sigmoid(-odds)
    slope = jnp.where(start >= 0, b * x, -a * y) * jnp.expm1(-abs(start))
    width = lax.stop_gradient(1 / (abs(slope) + jnp.sqrt((a + b) * x * y)))
    nodes, weights = (jnp.asarray(rule, start.dtype) for rule in (_NODES, _WEIGHTS))
    steps = jnp.clip(jnp.tensordot(side * width, nodes, 0), -80, 80)
    a, b, x, y, slope = (part[..., None] for part in (a, b, x, y, slope))
    heights = jnp.exp(_rise(a, b, x, y, slope, steps))
    return width * (heights @ weights)


def _rise(a: Any, b: Any, x: Any, y: Any, slope: Any, step: jax.Array) -> jax.Array:
    """The change in the log density over a step in log F, from the beta variable x = 1 - y."""
    # F and 1 / F mirror each other. Working from the smaller of x and y keeps the terms small.
    s, t = jnp.where(x <= y, x, y), jnp.where(x <= y, step, -step)
    bend = jnp.log1p(s * jnp.expm1(t)) - s * t
    # Those terms cancel over the short steps of large degrees of freedom, unlike their series.
    v, skew = s * (1 - s), (1 - 2 * s) * t
    series = v * t**2 / 2 * (1 + skew / 3 + t**2 * ((1 - 6 * v) / 12 + (1 - 12 * v) * skew / 60))
    short = abs(t) < 2 * float(jnp.finfo(t.dtype).eps) ** 0.2
    return slope * step - (a + b) * jnp.where(short, series, bend)
