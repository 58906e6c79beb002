"""A result as a JSON tree that points into a list of arrays, and back."""

import dataclasses
import math
from typing import Any

import jax
import numpy as np

from jmva.core.errors import FitError
from jmva.storage.migrations import migrate
from jmva.storage.vocabulary import CODECS, functions, records, type_name


class UnknownName(LookupError):
    """A file names something that this release does not have."""


def encode(value: Any, arrays: list[Any], where: str = "fit") -> Any:
    """Describe a value in JSON's terms, appending its arrays to `arrays`.

    Messages call the value `where`.
    """
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, np.str_ | np.bytes_):
        return encode(value.item(), arrays, where)
    if isinstance(value, jax.Array | np.ndarray | np.generic):
        if not _is_plain(value):
            raise FitError(
                f"{where} is an array of objects, keys, records or variable-width text, or has a "
                "mask, and would not come back as it is. Convert it to plain numbers or text."
            )
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, np.dtype):
        return {"dtype": dtype_name(value)}
    if (kind := type_name(value)) in CODECS:
        parts = enumerate(CODECS[kind].parts(value))
        return {"type": kind, "parts": [encode(x, arrays, f"{where}[{j}]") for j, x in parts]}
    if records().get(name := type(value).__name__) is type(value):
        fields = {k: getattr(value, k) for k in _field_names(type(value)) or vars(value)}
        return {
            "record": name,
            "fields": {k: encode(x, arrays, f"{where}.{k}") for k, x in fields.items()},
        }
    for name, function in functions().items():
        if function is value:
            return {"function": name}
    raise FitError(_unsavable(value, where))


def decode(node: Any, arrays: list[Any], version: int) -> Any:
    """Undo `encode`, for a tree that was written in some version of the format."""
    match node:
        case None | bool() | int() | float() | str():
            return node
        case {"array": index}:
            return arrays[index]
        case {"dtype": name}:
            return np.dtype(name)
        case {"function": name}:
            return _known(functions(), name)
        case {"type": name, "parts": parts}:
            return _known(CODECS, name).build(*(decode(x, arrays, version) for x in parts))
        case {"record": name, "fields": fields}:
            fields = {k: decode(x, arrays, version) for k, x in fields.items()}
            name, fields = migrate(name, fields, version)
            kind = _known(records(), name)
            if odd := set(fields).symmetric_difference(_field_names(kind) or fields):
                raise ValueError(f"its {name} differs in the fields {sorted(odd)}")
            return kind(**fields)
    raise ValueError(f"it has the entry {node!r:.60}")


def dtype_name(dtype: np.dtype[Any]) -> str:
    """What `np.dtype` takes to give this dtype again."""
    return {"T": "T", "V": dtype.name}.get(dtype.kind, dtype.str)


def _is_plain(array: Any) -> bool:
    known = isinstance(array.dtype, np.dtype) and array.dtype.kind not in "OT"
    return known and array.dtype.names is None and not np.ma.isMaskedArray(array)


def _field_names(kind: type) -> list[str]:
    """Empty for `Figures`, which may have any."""
    return [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []


def _known(table: dict[str, Any], name: str) -> Any:
    if name not in table:
        raise UnknownName(name)
    return table[name]


def _unsavable(value: Any, where: str) -> str:
    if hasattr(value, "get_params"):
        return f"{where} is an estimator, not a result. Pickle it, or save jmva's own `result_`."
    if callable(value) and where == "fit":
        return f"{value!r:.60} is a function, not a result. Call it on data, and save that."
    if callable(value):
        return (
            f"{where} is the function {getattr(value, '__name__', value)!s:.60}, and a saved file "
            "holds no code. Save a result whose metric is given by name and whose activation is "
            "from jax.nn, or use pickle if you trust the file."
        )
    return (
        f"{where} is a {type_name(value)}, which cannot be saved without its code. Use jmva's own "
        "steps, plain labels, and dicts, lists or tuples of arrays; or else pickle."
    )
