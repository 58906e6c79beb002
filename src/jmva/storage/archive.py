"""Writing and reading saved files."""

import importlib.metadata
import json
import os
import secrets
import shutil
import zipfile
from pathlib import Path
from typing import IO, Any

import jax
import numpy as np

from jmva.core.arrays import is_traced
from jmva.core.errors import FitError
from jmva.storage.encoding import UnknownName, decode, dtype_name, encode
from jmva.storage.migrations import current_version

_CONTENTS = "jmva.json"


def save(path: str | os.PathLike[str], fit: Any) -> None:
    """Write a result to one file, which this and every later release of jmva can `load`.

    The file is a ZIP archive of JSON and `.npy` arrays, with no pickle and no code. It takes the
    place of any old file only once it is complete.

    Args:
        path: The file, whose name is used as it is. The usual ending is ".jmva".
        fit: Any result, a fitted pipeline, or a dict, list or tuple of them. One that holds a
            function or a step of your own is an error.

    Example:
        >>> jmva.save("iris.jmva", jmva.lda(*jmva.datasets.iris()))
        >>> jmva.load("iris.jmva").predict([[6.0, 2.9, 4.5, 1.5]]).tolist()
        ['versicolor']
    """
    target = _read_path(path, "save(path, fit)").resolve()
    arrays: list[Any] = []
    tree = encode(fit, arrays)
    if is_traced(arrays):
        raise FitError("A traced result has no values yet. Save it after the transformation.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {target.parent} to save in. Make it first.")
    draft = target.with_name(f".{secrets.token_hex(8)}.draft")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            _write(file, tree, arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. No code in the file is run, and predictions keep every bit.

    JAX arrays come back as JAX arrays on the default device. But if any has 64 bits while
    `jax_enable_x64` is off, they all come back as NumPy arrays, so that nothing is rounded.

    Args:
        path: The file. One that is damaged, foreign or in a newer format raises `FitError`.
    """
    with _read_path(path, "load(path)").open("rb") as file:
        zipped = file.read(2) == b"PK"
        try:
            if not zipped or _CONTENTS not in (archive := zipfile.ZipFile(file)).namelist():
                raise FitError(f"{path} is not a saved jmva result. Pass a file that save wrote.")
            return _read(archive, path)
        except (FitError, ImportError, MemoryError):
            raise
        except Exception as error:
            raise FitError(
                f"{path} is truncated or damaged ({error}). Copy or save it again."
            ) from error


def _read_path(path: Any, call: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise FitError(f"path must name a file, not {path!r:.60}. Write {call}.")
    return Path(path).expanduser()


def _write(file: IO[bytes], tree: Any, arrays: list[Any]) -> None:
    contents = {
        "version": current_version(),
        "release": importlib.metadata.version("jmva"),
        "arrays": [{"dtype": dtype_name(x.dtype), "kind": _kind(x)} for x in arrays],
        "fit": tree,
    }
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_CONTENTS), json.dumps(contents, allow_nan=False))
        for j, array in enumerate(arrays):
            with archive.open(f"{j}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def _kind(array: Any) -> str:
    return "jax" if isinstance(array, jax.Array) else "scalar" if np.isscalar(array) else "numpy"


def _read(archive: zipfile.ZipFile, path: Any) -> Any:
    contents = json.loads(archive.read(_CONTENTS))
    version, writer = contents["version"], f"{path} was written by jmva {contents['release']}"
    if version > current_version():
        raise FitError(
            f"{writer} in format {version}, which is newer than this release reads "
            f"({current_version()}). Upgrade jmva."
        )
    try:
        return decode(contents["fit"], _read_arrays(archive, contents["arrays"]), version)
    except UnknownName as name:
        raise FitError(f"{writer}, and holds a {name}, which is unknown. Upgrade jmva.") from None


def _read_arrays(archive: zipfile.ZipFile, entries: list[dict[str, str]]) -> list[Any]:
    dtypes = [np.dtype(entry["dtype"]) for entry in entries if entry["kind"] == "jax"]
    on_device = all(jax.dtypes.canonicalize_dtype(dtype) == dtype for dtype in dtypes)
    arrays: list[Any] = []
    for j, entry in enumerate(entries):
        with archive.open(f"{j}.npy") as member:
            # The view restores dtypes such as bfloat16, which `.npy` holds as raw bytes.
            array = np.lib.format.read_array(member, allow_pickle=False).view(entry["dtype"])
            if member.read(1):  # reaching the end also tests the checksum
                raise ValueError(f"array {j} is longer than its header says")
        array.flags.writeable = False
        if entry["kind"] == "jax" and on_device:
            arrays.append(jax.device_put(array))
        else:
            arrays.append(array[()] if entry["kind"] == "scalar" else array)
    return arrays
