"""All that lies between a public function and its kernel.

A kernel sees only arrays. Here the caller's data gets its precision, the kernel is compiled, its
status becomes an exception or a warning, and the names go back on.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec

from jmva.core import buffers, portable
from jmva.core.arrays import Data, is_floating, is_traced, spoil
from jmva.core.chunks import in_chunks
from jmva.core.devices import Layout, placed
from jmva.core.errors import FitError
from jmva.core.names import Names
from jmva.core.packing import Packed, pack, received, unpack
from jmva.core.precision import Precision
from jmva.core.programs import compiled
from jmva.core.result import Model, Result, anonymous
from jmva.core.rows import Rows
from jmva.core.sample import Sample, are_shares, read_rows, require_finite
from jmva.core.shards import Shards
from jmva.core.staging import Closure, stage
from jmva.core.status import Flags, Report, Status, flag
from jmva.core.tables import Table
from jmva.core.watch import observe

R = TypeVar("R", bound=Result)
Kernel = Callable[..., Any]

_APPLIED = 8192  # rows at once, since a kernel may make many numbers of each
_PLAIN = 1 << 15  # numbers, from which rows without weights are worth a program of their own
_CLOSURE = "closure"  # a static option that only tells programs apart, and reaches no kernel


def fit(
    kernel: Callable[..., R],
    sample: Sample,
    *,
    pad: bool = True,
    closure: Closure | None = None,
    **options: Any,
) -> R:
    """Return `kernel(rows, **options)`.

    Args:
        kernel: A function of `Rows`.
        sample: The caller's data.
        pad: Whether rows of weight 0 may be added, so that similar sizes share one program.
        closure: What any functions among the options read from outside themselves.
        options: Those that are arrays are traced, and the others are static.
    """
    precision = Precision.of(sample.table.values, sample.labels, sample.weights, closure, options)
    result = _fit(
        kernel,
        precision,
        _rows(sample, precision, pad),
        options | {_CLOSURE: closure and closure.fingerprint},
    )
    return _finish(result, sample.names, [sample])


def derive(
    kernel: Callable[..., R],
    data: Any,
    names: Names,
    closure: Closure | None = None,
    **options: Any,
) -> R:
    """Return `kernel(data, **options)`, where `data` is a pytree of arrays or results, not rows."""
    precision = Precision.of(data, closure, options)
    options[_CLOSURE] = closure and closure.fingerprint
    return _finish(_fit(kernel, precision, _prepared(data, precision), options), names)


def combine(
    kernel: Callable[..., R],
    parts: Sequence[Sample | Result],
    names: Names,
    *,
    pad: bool = True,
    closure: Closure | None = None,
    **options: Any,
) -> R:
    """Return `kernel(parts, **options)` in one program, with `Rows` in place of each sample."""
    samples = [part for part in parts if isinstance(part, Sample)]
    results = [part for part in parts if isinstance(part, Result)]
    for result in results:
        require_single(result)
    values, rest = [s.table.values for s in samples], [(s.labels, s.weights) for s in samples]
    precision = Precision.of(values or results, results, rest, closure, options)
    data = [
        _rows(part, precision, pad) if isinstance(part, Sample) else _prepared(part, precision)
        for part in parts
    ]
    outcome = _fit(kernel, precision, data, options | {_CLOSURE: closure and closure.fingerprint})
    return _finish(outcome, names, samples)


def total(kernel: Kernel, sample: Sample, **options: Any) -> Any:
    """Return the plain number `kernel(rows, **options)`."""
    require_finite(sample.table, sample.name)
    precision = Precision.of(sample.table.values, sample.labels, sample.weights, options)
    rows = _rows(sample, precision, pad=True)
    return received(_start(_evaluating, kernel, precision, rows, options))[()]


def require_single(result: Result) -> None:
    if result.status.shape:
        raise FitError(f"{result!r} is a batch of fits. Map its methods over it with jax.vmap.")


def evaluate(
    kernel: Kernel,
    data: Any,
    *,
    writable: bool = True,
    closure: Closure | None = None,
    **options: Any,
) -> Any:
    """Return the plain arrays `kernel(data, **options)`. On the host, writable ones are copies."""
    precision = Precision.of(data, closure, options)
    options[_CLOSURE] = closure and closure.fingerprint
    arrays = received(_start(_evaluating, kernel, precision, _prepared(data, precision), options))
    return jax.tree.map(np.array, arrays) if precision.on_host and writable else arrays


def apply(
    kernel: Kernel,
    model: Model,
    X: Data,
    *,
    scores: Any = None,
    in_numpy: portable.Reach | None = None,
    **options: Any,
) -> Any:
    """Return `kernel(model, X - model.origin, **options)`, which has a result for each row.

    Args:
        kernel: It is called on a block of rows at a time.
        model: A fit.
        X: New rows. The columns of a frame are matched by name.
        scores: If `X` is the model's own output, and so is not to be centred, the number or the
            names of its columns.
        in_numpy: If the kernel also runs on NumPy arrays, "few"; or "linear" if besides it only
            multiplies the rows by a matrix, with `@` or `portable.inner`.
        options: As in `fit`.
    """
    require_single(model)
    name, expected = ("Z", scores) if scores else ("X", model.columns or model.n_features)
    table = read_expected(X, name, expected)
    n, p = table.values.shape
    if in_numpy and portable.suits(model, table.values, options, in_numpy):
        return portable.apply(functools.partial(kernel, model, **options), model, table, scores)
    closure = model._closure()
    precision = Precision.of(table.values, model, closure, options)
    bare = _prepared(model, precision)
    options |= {"centre": not scores, _CLOSURE: closure and closure.fingerprint}

    def start(values: Any) -> Any:
        part = dataclasses.replace(table, values=values)
        rows = _rows(Sample(part, None, None), precision, pad=True)
        return _start(_applying, kernel, precision, (bare, rows), options)

    if n == 0:
        out, _ = received(start(np.zeros((1, p))))
        return jax.tree.map(lambda part: part[:0], out)
    if isinstance(table.values, Shards):
        out, finite = received(start(table.values))
        out, finite = jax.tree.map(table.values.own, out), np.asarray(finite)
    else:
        out, finite = in_chunks(start, table.values) if precision.on_host else start(table.values)
    if not is_traced(out, finite) and not finite:
        require_finite(table, name)
        raise FitError(f"{name} has values too large for {precision.dtype}. Rescale the data.")
    return out


def read_expected(X: Data, name: str, expected: Any) -> Table:
    """Read rows for a fit, given the number or the names of its columns."""
    columns, width = (None, expected) if isinstance(expected, int) else (expected, len(expected))
    table = read_rows(X, name, columns)
    n, p = table.values.shape
    if p != width:
        remedy = "Write one row as a list of one list." if (p, n) == (1, width) else ""
        raise FitError(
            f"{name} has {p} column{'s' * (p != 1)}, but the fit expects {width}. "
            + (remedy or "Pass the same columns, in the same order.")
        )
    return table


def _rows(sample: Sample, precision: Precision, pad: bool) -> Rows:
    n, p = sample.shape
    values: Any
    weights: Any
    labels: Any
    values, (shift, resolution) = precision.split(sample.table)
    weights, labels = sample.weights, None if sample.labels is None else sample.labels.indices
    unweighted = weights is None
    if isinstance(values, Shards):
        values, weights, unweighted = values.array, values.weights, values.unweighted
    layout = Layout.of(values)
    if layout is None:  # otherwise each device makes its own
        weights = np.ones(n, precision.dtype) if weights is None else weights
        labels = np.zeros(n, np.int32) if labels is None else labels
    if not precision.on_host:
        weights = precision.cast(weights)
    elif isinstance(values, np.ndarray) and values.size >= buffers.SMALL:
        values = buffers.Borrowed.of(values)
    elif isinstance(values, np.ndarray):
        length = buffers.padded_length(n) if pad else n
        values = buffers.pad(values.astype(float, copy=False), length, fill=values[0])
        weights, labels = buffers.pad(weights, length), buffers.pad(labels, length)
    return Rows(
        values=values,
        shift=shift,
        weights=weights,
        labels=labels,
        resolution=resolution,
        n_classes=1 if sample.labels is None else sample.labels.n_classes,
        unweighted=unweighted and n * p >= _PLAIN,
        layout=layout,
    )


def _completed(part: Any) -> Any:
    """Inside a program, put the weights and classes of sharded rows beside their values."""
    if not isinstance(part, Rows) or part.layout is None:
        return part
    n = part.shape[0]
    weights = jnp.ones(n, part.dtype) if part.weights is None else part.weights
    labels = jnp.zeros(n, jnp.int32) if part.labels is None else part.labels
    weights, labels = jax.lax.with_sharding_constraint((weights, labels), part.layout.spec)
    return dataclasses.replace(part, weights=weights, labels=labels)


def _prepared(data: Any, precision: Precision) -> Any:
    def strip(part: Any) -> Any:
        return anonymous(part) if isinstance(part, Result) else part

    return precision.cast(jax.tree.map(strip, data, is_leaf=lambda x: isinstance(x, Result)))


def _finish(result: R, names: Names, samples: Sequence[Sample] = ()) -> R:
    result = observe(dataclasses.replace(result, names=names))
    if is_traced(result):
        return result
    if int(result.status) & Status.NOT_FINITE.value:
        for sample in samples:
            require_finite(sample.table, sample.name)
    return result.check()


def _fit(kernel: Kernel, precision: Precision, data: Any, options: Any) -> Any:
    role = _evaluating if precision.on_host else _fitting
    return received(_start(role, kernel, precision, data, options))


def _start(role: Kernel, kernel: Kernel, precision: Precision, data: Any, options: Any) -> Any:
    # With a leading axis a scalar is a constant of the caller's jaxpr, not part of its structure.
    arrays = {name: x[None] for name, x in options.items() if isinstance(x, np.ndarray | jax.Array)}
    fixed = tuple((name, x) for name, x in options.items() if name not in arrays)
    inputs: Any = data, precision.cast(arrays)
    inputs = pack(inputs) if precision.on_host else inputs
    size = inputs.size if precision.on_host else 0
    with precision.scope():
        return compiled(_program(role, kernel), precision, size, (1,))(inputs, fixed)


@functools.cache
def _program(role: Kernel, kernel: Kernel) -> Kernel:
    def program(inputs: Any, fixed: Any) -> Any:
        packed, static = isinstance(inputs, Packed), {k: x for k, x in fixed if k != _CLOSURE}
        inputs = unpack(inputs) if packed else inputs

        def call(inputs: Any) -> Any:
            data, arrays = inputs
            data = jax.tree.map(_completed, data, is_leaf=lambda part: isinstance(part, Rows))
            # Unasked, a GPU rounds float32 products to three digits. Host data is in float64,
            # where asking gains nothing and slows the CPU's products with a vector.
            with jax.default_matmul_precision("default" if packed else "highest"):
                return role(kernel, data, **{name: x[0] for name, x in arrays.items()}, **static)

        # Staging keeps JAX's cached float32 copies of arrays from a caller's functions.
        run: Any = stage(call, inputs) if packed and dict(fixed).get(_CLOSURE) else call
        # A result for each row stays beside its row, and anything else goes to every device.
        if role is _applying and (layout := inputs[0][1].layout):
            return placed(run, inputs, (layout.spec, PartitionSpec()))
        outputs = placed(run, inputs, PartitionSpec())
        return pack(outputs) if packed else outputs

    program.__name__ = kernel.__name__.lstrip("_")
    return program


def _fitting(kernel: Kernel, data: Any, **options: Any) -> Result:
    """A traced fit cannot raise, so it makes the readers' checks, and NaN of a failure."""
    result, flags = kernel(data, **options), flag(Status.BAD_OPTION, _any_nan(options))
    for rows in data if isinstance(data, list) else [data]:
        if isinstance(rows, Rows):
            w, y = rows.weights, rows.labels
            flags |= _flag_rows(Status.BAD_WEIGHT, ~(jnp.isfinite(w) & (w >= 0)), rows)
            flags |= _flag_rows(Status.BAD_LABEL, (y < 0) | (y >= rows.n_classes), rows)
            flags |= flag(Status.WEIGHTS_NOT_COUNTS, are_shares(w))
    report = result.report | flags.report()
    return spoil(dataclasses.replace(result, report=report), report.failed)


def _flag_rows(status: Status, bad: Any, rows: Rows) -> Flags:
    """Of rows on several devices, only the number of the first culprit is gathered."""
    if rows.layout is None:
        return flag(status, bad)
    culprit = jnp.zeros(4, jnp.int32).at[0].set(jnp.argmax(bad).astype(jnp.int32))
    return Flags(inherited=(Report(code=Report.of(status, bad.any()).code, culprit=culprit),))


def _evaluating(kernel: Kernel, data: Any, **options: Any) -> Any:
    return kernel(data, **options)


def _applying(kernel: Kernel, data: tuple[Model, Rows], centre: bool, **options: Any) -> Any:
    model, rows = data
    unusable = model.report.failed | _any_nan(options)

    def block(model: Model, Z: jax.Array) -> Any:
        # A product finds a NaN or an infinity several times faster than a test of each entry.
        finite = jnp.isfinite(Z @ jnp.full(Z.shape[1], 2.0**-40, Z.dtype))

        def mark(part: jax.Array) -> jax.Array:
            bad = (unusable | ~finite).reshape(-1, *[1] * (part.ndim - 1))
            return spoil(part, bad) if is_floating(part) else jnp.where(bad, -1, part)

        return jax.tree.map(mark, kernel(model, Z, **options)), finite

    def each(rows: Rows, model: Model) -> Any:
        return None, rows.map(functools.partial(block, model), most=_APPLIED)

    _, (out, finite) = (rows - model.origin if centre else rows).apart(each, model)
    return out, finite.all() | unusable


def _any_nan(options: dict[str, Any]) -> Any:
    arrays = [x for x in options.values() if isinstance(x, jax.Array)]
    return jnp.array([False, *(jnp.isnan(x).any() for x in arrays)]).any()
