"""What the processes of a `jax.distributed` job must tell each other before they can fit."""

import functools
import json
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from jmva.core.errors import FitError
from jmva.core.labels import union
from jmva.core.names import Classes


def exchange(message: Any) -> list[Any]:
    """Send something that JSON can hold to every process, and return what each has sent."""
    if jax.process_count() == 1:
        return [message]
    text = json.dumps(message).encode()
    longest = int(process_allgather(np.int32(len(text))).max())
    padded = np.frombuffer(text.ljust(1 << longest.bit_length()), np.uint8)
    return [json.loads(row.tobytes()) for row in process_allgather(padded)]


def as_message(classes: Classes) -> Any:
    kinds = str | int | float
    if jax.process_count() > 1 and not all(isinstance(x, kinds) for x in classes.labels):
        raise FitError("Labels that several processes share must be text or numbers. Convert y.")
    dtype = classes.dtype  # the name of NumPy's variable-width text is not one that it reads
    return classes.labels, dtype.kind if dtype.kind == "T" else dtype.str, classes.order


def all_classes(messages: list[Any]) -> Classes:
    """The classes that any process has."""
    each = [
        Classes(tuple(labels), np.dtype(dtype), order and tuple(order))
        for labels, dtype, order in messages
    ]
    return functools.reduce(union, each)
