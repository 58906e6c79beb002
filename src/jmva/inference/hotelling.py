"""Hotelling's T² test on one mean vector, or on the difference of two."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jmva.core import boundary, options
from jmva.core.arrays import Array, Data, is_faint, is_traced, pytree, ratio, static
from jmva.core.buffers import Borrowed
from jmva.core.errors import FitError
from jmva.core.names import Names
from jmva.core.rows import Point, Rows
from jmva.core.status import Flags, Status, flag
from jmva.core.summary import number, plural, table
from jmva.descriptive import labelled
from jmva.descriptive.ellipsoid import Ellipsoid, ellipsoid_of
from jmva.descriptive.moments import Moments, require_covariances, sums_of, width_of
from jmva.descriptive.normal import too_few_rows
from jmva.descriptive.significance import FTest, figure, table_of_tests
from jmva.inference.samples import read_samples
from jmva.numerics.moments import Sums, diagonal
from jmva.numerics.tails import f_quantile, log_f_tail
from jmva.numerics.whiten import noise_variance, whiten

METHODS = ("simultaneous", "bonferroni", "individual")


@pytree
class Hotelling(FTest):
    """A test that the q means in `estimate` have the values `mu`. Its `statistic` is T².

    Attributes:
        estimate: The mean, or that of X minus that of Y, after any contrast; shape (q,).
        mu: Its value under the null hypothesis.
        counts: The size of each sample, or the number of pairs.
        covariances: Independent parts that add up to the covariance V of `estimate`: one for each
            sample if their covariances are unequal, and otherwise one in all.
        freedoms: The degrees of freedom of each part.
        direction: a = S⁻¹(estimate - mu), the combination whose t statistic is largest; that t is
            √T². S is `covariance`.
    """

    estimate: Array
    mu: Array
    counts: Array
    covariances: Array
    freedoms: Array
    direction: Array
    paired: bool = static()
    contrasted: bool = static()
    reference: str = static()

    @property
    def df(self) -> Any:
        """The pair for F, or the one number for χ²."""
        return self.df1[()] if self.reference == "chi2" else (self.df1[()], self.df2[()])

    @property
    def squared_distance(self) -> Array:
        """Mahalanobis's D²: T² / n, or T² (1/n₁ + 1/n₂)."""
        return self.statistic * (1 / self.counts).sum(axis=-1)

    @property
    def covariance(self) -> Array:
        """The sample or pooled covariance; if they are unequal, V / (1/n₁ + 1/n₂)."""
        return self.covariances.sum(axis=-3) / (1 / self.counts).sum(axis=-1)[..., None, None]

    @property
    def standard_error(self) -> Array:
        """That of each entry of `estimate`."""
        return diagonal(self.covariances).sum(axis=-2) ** 0.5

    def intervals(
        self, level: Any = 0.95, *, method: str = "simultaneous", combinations: Data = None
    ) -> tuple[Array, Array]:
        """Confidence intervals (low, high) for the entries of `estimate`.

        Args:
            level: The confidence.
            method: "simultaneous" intervals hold for all linear combinations at once, even those
                that the data suggest. "bonferroni" intervals hold for those asked for, and are
                shorter if they are few. "individual" t intervals hold one at a time.
            combinations: Shape (m, q), for intervals on these combinations of `estimate` instead.
        """
        boundary.require_single(self)
        q = self.estimate.shape[-1]
        A = np.eye(q) if combinations is None else combinations
        A, _ = labelled.read_combinations(A, "combinations", self.columns, q)
        method = options.choice("method", method, METHODS)
        tests = np.array(float(len(A) if method == "bonferroni" else 1))
        together = np.array(method == "simultaneous")
        level = options.level(level)
        return boundary.evaluate(_intervals, self, A=A, level=level, tests=tests, together=together)

    def ellipsoid(self, level: Any = 0.95) -> Ellipsoid:
        """The confidence region: every `mu` that the test does not reject at 1 - level."""
        return boundary.combine(_ellipsoid, [self], self.names, level=options.level(level))

    def _reference(self) -> dict[str, str]:
        return {"df": number(self.df1)} if self.reference == "chi2" else FTest._reference(self)

    def _wording(self) -> dict[Status, str]:
        q = self.estimate.shape[-1]
        noun = "contrast" if self.contrasted else "column"
        subject = "The difference in " + noun if self.paired else noun.capitalize()
        within = " within the samples" * (self.counts.shape[-1] == 2)
        return {
            Status.TOO_FEW_ROWS: too_few_rows(q),
            Status.TOO_FEW_IN_CLASS: f"A sample has too few rows for {plural(q, 'variable')}: it "
            "has {count} and needs at least {needed}. Add rows, or use fewer variables.",
            Status.SINGULAR: f"{subject} {{column}} is constant or collinear with those before "
            f"it{within}, so the covariance is singular, not positive definite. Drop that {noun}.",
        }

    def _summary(self) -> list[str]:
        headings = self.names.headings(len(self.estimate))
        design = "one sample" if len(self.counts) == 1 else "two samples"
        sizes = f"{design} of {' and '.join(map(number, self.counts))} rows"
        notes = [
            plural(self.counts[0], "pair") if self.paired else sizes,
            *["unequal covariances"] * (len(self.freedoms) == 2),
            *["large-sample χ²"] * (self.reference == "chi2"),
        ]
        what = "difference" if self.paired or len(self.counts) == 2 else "mean"
        estimates = np.c_[self.estimate, self.mu, self.standard_error, self.direction]
        ends = np.column_stack([*self.intervals(), *self.intervals(method="bonferroni")])
        # Enough decimals for three digits of the least standard error, if that is not too many.
        digits = 2 - int(np.floor(np.log10(self.standard_error.min())))
        methods = [f"{name} {end}" for name in ("T²", "Bonferroni") for end in ("low", "high")]
        return [
            table_of_tests(f"Hotelling's T² test: {', '.join(notes)}", {"": self}, "T²"),
            table(
                f"Estimates, at D² = {figure(self.squared_distance)} from the null",
                estimates,
                headings,
                [what, "null", "standard error", "direction"],
            ),
            table(
                "Simultaneous 95% intervals",
                ends,
                headings,
                methods,
                digits=digits * (0 < digits < 9),
            ),
        ]


def hotelling(
    X: Data,
    Y: Data = None,
    *,
    mu: Data = None,
    contrast: Data = None,
    paired: bool = False,
    equal_covariance: bool = True,
    reference: str = "f",
    weights: Data = None,
) -> Hotelling:
    """Test whether a mean vector, or the difference of two, equals `mu`.

    T² = d'V⁻¹d, where d is the estimate minus `mu` and V the estimate's covariance: S / n for one
    sample, and the pooled S (1/n₁ + 1/n₂) for two. If V has ν degrees of freedom and d has q
    entries, T² (ν - q + 1) / (νq) follows F(q, ν - q + 1). The result is differentiable in the
    data, `weights`, `mu` and `contrast`.

    Args:
        X: Observations, shape (n, p), or their `Moments`; or the `Moments` of two classes.
        Y: A second sample, or its `Moments`. The columns of frames are matched by name.
        mu: The mean of X, or of X minus Y, under the null hypothesis; by default 0. Labels are
            matched to the columns.
        contrast: C, shape (q, p), to test Cμ = `mu` instead, where `mu` has length q.
        paired: Whether row i of X and row i of Y belong together.
        equal_covariance: If False, V = S₁/n₁ + S₂/n₂, with the ν of Krishnamoorthy and Yu (2004).
            For one variable that is Welch's test.
        reference: "f", or "chi2" to refer T² itself to its large-sample limit χ²(q).
        weights: How many times each row, or pair of rows, was seen. For two samples, a pair.

    Example:
        >>> treated = jmva.Moments.from_summary([130.8, 86.7], [[52.6, 49.1], [49.1, 64.4]], 11)
        >>> control = jmva.Moments.from_summary([138.2, 91.4], [[48.9, 48.3], [48.3, 59.3]], 11)
        >>> jmva.hotelling(control, treated)
        Hotelling(statistic=8.0321, p_value=0.04046)
    """
    paired = options.switch("paired", paired)
    pooled = options.switch("equal_covariance", equal_covariance)
    parts = read_samples(X, Y, weights, paired)
    p, columns = width_of(parts[0]), parts[0].names.columns or parts[-1].names.columns
    require_covariances(p, len(parts))
    q, names = p, Names(columns)
    if contrast is not None:
        contrast, columns = labelled.read_combinations(contrast, "contrast", columns, p)
        labelled.require_independent(contrast, "contrast")
        q, names = len(contrast), Names(columns or _name_contrasts(contrast, names.headings(p)))
        if columns is None and hasattr(mu, "keys") and list(mu.keys()) != list(range(q)):
            raise FitError(
                f"With a contrast, mu is the value of each of its {plural(q, 'row')}, not of each "
                "column. Pass a list, or give the contrast as a frame whose index has mu's labels."
            )
    return boundary.combine(
        _hotelling,
        parts,
        names,
        mu=np.zeros((2, q)) if mu is None else labelled.read_point(mu, "mu", columns, q),
        C=contrast,
        paired=paired,
        pooled=pooled,
        reference=options.choice("reference", reference, ("f", "chi2")),
    )


def _name_contrasts(C: Array, headings: list[str]) -> tuple[str, ...]:
    formulas = [] if is_traced(C) else [labelled.formula(row, headings) for row in C]
    readable = formulas and max(map(len, formulas)) <= 40
    return tuple(formulas if readable else (f"contrast {i}" for i in range(len(C))))


def _hotelling(
    parts: list[Any], mu: Array, C: Array | None, paired: bool, pooled: bool, reference: str
) -> Hotelling:
    mean, counts, scatters, grain, flags = _summarise(parts, paired)
    if C is not None:
        variances = diagonal(scatters).sum(axis=0) / counts.sum()
        grain = jnp.sqrt(lax.stop_gradient(noise_variance(C.T, variances, grain)))
        mean = Point.at(C @ mean.high) + C @ mean.low
        scatters = jnp.einsum("qp,kpr,sr->kqs", C, scatters, C)
    null, q, shares = labelled.as_point(mu), len(grain), 1 / counts
    if pooled or len(counts) == 1:
        freedoms = (counts - 1).sum(keepdims=True)
        parts_of_V = scatters.sum(axis=0, keepdims=True) * (shares.sum() / freedoms[0])
        least, needed = 1, q + len(counts)
    else:
        freedoms = counts - 1
        parts_of_V = scatters * (shares / freedoms)[:, None, None]
        least, needed = q + 1, 0
    A, _, constant, collinear = whiten(parts_of_V.sum(axis=0), grain * jnp.sqrt(shares.sum()))
    z = A @ (mean - null).value
    nu = freedoms[0] if len(freedoms) == 1 else _effective_freedom(A, parts_of_V, freedoms)
    df1 = jnp.full_like(nu, q)
    df2 = nu - q + 1 if reference == "f" else jnp.full_like(nu, jnp.inf)
    f = z @ z / _f_to_t2(df1, df2)
    squares = diagonal(scatters).sum(axis=0)
    flags |= (
        flag(
            Status.NOT_FINITE, ~jnp.isfinite(squares + mean.value) | is_faint(squares, counts.sum())
        )
        | flag(Status.TOO_FEW_ROWS, counts.sum() < needed, count=counts.sum(), needed=needed)
        | flag(Status.TOO_FEW_IN_CLASS, counts < least, count=counts, needed=least)
        | flag(Status.SINGULAR, constant | collinear)
    )
    return Hotelling(
        statistic=z @ z,
        f=f,
        df1=df1,
        df2=df2,
        log_p_value=log_f_tail(f, df1, df2),
        estimate=mean.value,
        mu=null.value,
        counts=counts,
        covariances=parts_of_V,
        freedoms=freedoms,
        direction=z @ A * shares.sum(),
        paired=paired,
        contrasted=C is not None,
        reference=reference,
        report=flags.report(),
    )


def _summarise(parts: list[Any], paired: bool) -> tuple[Point, Any, Any, Any, Flags]:
    """The mean or the difference of two, each sample's count and scatter, and their rounding."""
    grain: Any = 0
    inherited = tuple(part.report for part in parts if isinstance(part, Moments))
    if paired:
        differences, grain = _differences(*parts)
        parts = [differences]
    sums: list[Sums] = [sums_of(part, "by_class")[0] for part in parts]
    counts, means, scatters, grains = (
        jnp.concatenate([getattr(part, field) for part in sums])
        for field in ("counts", "means", "scatter", "grains")
    )
    first, last = sums[0].origin, sums[-1].origin
    mean = first + means[0] if len(counts) == 1 else first.plus(-last) + (means[0] - means[1])
    return mean, counts, scatters, grain + grains.max(axis=0), Flags(inherited=inherited)


@pytree
class _Difference(Borrowed):
    """One tall matrix less another, formed a block at a time."""

    less: Borrowed

    def slice(self, start: Any, size: int) -> jax.Array:
        return Borrowed.slice(self, start, size).astype(float) - self.less.slice(start, size)

    def __getitem__(self, index: Any) -> jax.Array:
        return Borrowed.__getitem__(self, index).astype(float) - self.less[index]


def _differences(first: Rows, second: Rows) -> tuple[Rows, jax.Array]:
    """The first rows minus the second, and the rounding that they inherit from both."""
    a, b = first.values, second.values
    values: Any
    if isinstance(a, Borrowed) and isinstance(b, Borrowed):
        values = _Difference(**vars(a), less=b)
    else:
        values = (first - first.shift).whole().X - (second - second.shift).whole().X
    used = first.thinned(32).weights[:, None] > 0
    grain = sum(
        rows.resolution * jnp.max(abs(rows.thinned(32).whole().X) * used, axis=0)
        for rows in (first, second)
    )
    differences = dataclasses.replace(first, values=values, shift=first.shift.plus(-second.shift))
    return differences, lax.stop_gradient(jnp.asarray(grain))


def _effective_freedom(A: jax.Array, parts: jax.Array, freedoms: jax.Array) -> jax.Array:
    """Krishnamoorthy and Yu's ν, from each sample's share of the whitened covariance."""
    shares, q = jnp.einsum("qp,kpr,sr->kqs", A, parts, A), len(A)
    sizes = jnp.sum(shares**2, axis=(1, 2)) + diagonal(shares).sum(axis=1) ** 2
    return q * (q + 1) / jnp.sum(sizes / freedoms)


def _f_to_t2(df1: Any, df2: Any) -> Any:
    """νq / (ν - q + 1), which tends to q."""
    return df1 * (1 + (df1 - 1) / df2)


def _intervals(
    test: Hotelling, A: jax.Array, level: jax.Array, tests: jax.Array, together: jax.Array
) -> tuple[jax.Array, jax.Array]:
    parts = jnp.einsum("mp,kpq,mq->mk", A, test.covariances, A)
    variances = parts.sum(axis=1)
    # Welch's degrees of freedom, which for one part are its own.
    alone = 1 / (ratio(parts, variances[:, None], 1.0) ** 2 @ (1 / test.freedoms))
    alone = alone[: 1 if len(test.freedoms) == 1 else None]
    df1 = jnp.where(together, test.df1, 1)
    df2 = jnp.where(together | (test.reference == "chi2"), test.df2, alone)
    bound = _f_to_t2(df1, df2) * f_quantile(jnp.log1p(-level) - jnp.log(tests), df1, df2)
    centre, margin = A @ test.estimate, jnp.sqrt(bound * variances)
    return centre - margin, centre + margin


def _ellipsoid(parts: list[Hotelling], level: jax.Array) -> Ellipsoid:
    (test,) = parts
    bound = _f_to_t2(test.df1, test.df2) * f_quantile(jnp.log1p(-level), test.df1, test.df2)
    V = jnp.sum(test.covariances, axis=0)
    return ellipsoid_of(test.estimate, V, bound, level, test.report)
