"""Dealing host data to all the devices of one machine or several."""

from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jmva.core import processes
from jmva.core.arrays import Data, is_traced
from jmva.core.errors import FitError, listing
from jmva.core.labels import Labels
from jmva.core.precision import HOST
from jmva.core.sample import Sample, read_part, require_counts
from jmva.core.shards import Shards


def shard(X: Data, y: Data = None, *, weights: Data = None) -> Any:
    """Spread rows over all the devices, so that fits run on them together.

    Under `jax.distributed` every process calls it with its own rows, in any number, and then makes
    the same fits in the same order. The rows are still host data: fits are in float64, and come
    back as NumPy, the same in every process. Predictions are for the process's own rows.

    Args:
        X: This process's observations, shape (n, p). Frames are matched by column name.
        y: Their labels. A process need not have every class.
        weights: How many times each row was seen. Fits read them from the sharded `X`.

    Returns:
        `X`, or `(X, y)`, to pass in place of the originals.

    Example:
        >>> X, y = jmva.shard(*jmva.datasets.iris())
        >>> jmva.lda(X, y).counts.tolist()
        [50.0, 50.0, 50.0]
    """
    sample, reports = _read_everywhere(X, y, weights)
    devices = sorted(jax.devices(), key=lambda device: device.process_index)
    n, me, held = sample.shape[0], jax.process_index(), jax.local_device_count()
    each = -(-max(report["n"] for report in reports) // held)
    start = me * held * each
    sharding = NamedSharding(Mesh(devices, ("rows",)), PartitionSpec("rows"))

    def dealt(array: Any, dtype: Any, columns: Any = ...) -> jax.Array:
        def part(index: Any) -> np.ndarray:
            first = (index[0].start or 0) - start
            rows, filled = array[first : first + each], np.zeros((each, *array.shape[1:]), dtype)
            filled[: len(rows)] = rows[:, columns]
            if n and array.ndim == 2:  # padding that lies among the data
                filled[len(rows) :] = array[0, columns]
            return filled

        with HOST.scope():
            shape = each * len(devices), *array.shape[1:]
            return jax.make_array_from_callback(shape, sharding, part)

    order: Any
    columns, order = sample.table.columns, ...
    if columns and (first := reports[0]["columns"]) != (own := reports[me]["columns"]):
        order = list(map(own.index, first))
        columns = tuple(columns[j] for j in order)
    narrow = all(report["narrow"] for report in reports if report["n"])
    rows = Shards(
        array=dealt(sample.table.values, np.float32 if narrow else float, order),
        weights=dealt(np.broadcast_to(1.0, n) if weights is None else sample.weights, float),
        unweighted=not any(report["weighted"] for report in reports),
        columns=columns,
        count=sum(report["n"] for report in reports),
        mine=slice(start, start + n),
    )
    if y is None:
        return rows
    classes = processes.all_classes([report["classes"] for report in reports if report["n"]])
    indices = sample.labels.among(classes).indices if sample.labels else np.zeros(0)
    return rows, Labels(indices=dealt(np.asarray(indices), np.int32), classes=classes)


def _read_everywhere(X: Data, y: Data, weights: Data) -> tuple[Sample, list[Any]]:
    """This process's rows, and a report from each. If any cannot go on, they all raise."""
    if is_traced(X, y, weights) or isinstance(X, Shards):
        raise FitError("shard() takes host data, once. Under jit, use jax.device_put beforehand.")
    try:
        sample = read_part(np.asarray(X) if isinstance(X, jax.Array) else X, y, weights)
        sample.table.require_finite()
        report = _report(sample, labelled=y is not None)
    except FitError as error:
        report = {"error": str(error)}
    reports = processes.exchange(report)
    for i, report in enumerate(reports):
        if fault := report.get("error") or _disagreement(report, reports[0]):
            raise FitError(f"In process {i}: " * (len(reports) > 1) + fault)
    if not any(report["n"] for report in reports):
        raise FitError("X has no rows. Check the filter or file that it came from.")
    require_counts(sum(r["total"] for r in reports), max(r["largest"] for r in reports))
    return sample, reports


def _report(sample: Sample, labelled: bool) -> dict[str, Any]:
    (n, p), columns, labels = sample.shape, sample.table.columns, sample.labels
    weights = np.ones(min(n, 1)) if sample.weights is None else sample.weights
    return {
        "n": n,
        "p": p,
        "columns": [repr(column) for column in columns or ()],
        "narrow": bool(sample.table.values.dtype == np.float32),
        "labelled": labelled,
        "classes": processes.as_message(labels.classes) if labels else None,
        "weighted": sample.weights is not None,
        "total": float(weights.sum()),
        "largest": float(weights.max(initial=0)),
    }


def _disagreement(report: dict[str, Any], first: dict[str, Any]) -> str:
    def columns(report: dict[str, Any]) -> str:
        return listing([name.strip("'") for name in report["columns"]]) or f"{report['p']} columns"

    if report["p"] != first["p"] or set(report["columns"]) != set(first["columns"]):
        return f"X has {columns(report)}, but in process 0 {columns(first)}. Select the same."
    if report["labelled"] != first["labelled"]:
        return "y is given in some processes and not in others. Pass it in all or none."
    return ""
