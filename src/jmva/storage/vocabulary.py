"""All that a saved file may name. Loading looks names up here, and never imports one."""

import datetime
import decimal
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import optax

from jmva.core.arrays import RECORDS
from jmva.core.names import Classes, Names
from jmva.numerics.distances import METRICS
from jmva.workflow.figures import Figures


class Codec(NamedTuple):
    """Takes a value apart into simpler ones, and builds it from them again."""

    parts: Callable[[Any], list[Any]]
    build: Callable[..., Any]


def _pandas(name: str) -> Callable[..., Any]:
    def build(*parts: Any) -> Any:
        import pandas as pd

        return getattr(pd, name)(*parts)

    return build


def _text(value: Any) -> list[str]:
    return [str(value)]


CODECS = {
    "list": Codec(list, lambda *items: list(items)),
    "tuple": Codec(list, lambda *items: items),
    "dict": Codec(lambda value: list(value.items()), lambda *items: dict(items)),
    "float": Codec(_text, float),  # JSON has no infinity or NaN
    "bytes": Codec(lambda value: [value.hex()], bytes.fromhex),
    "decimal.Decimal": Codec(_text, decimal.Decimal),
    "datetime.date": Codec(_text, datetime.date.fromisoformat),
    "datetime.time": Codec(_text, datetime.time.fromisoformat),
    "datetime.datetime": Codec(_text, datetime.datetime.fromisoformat),
    "datetime.timedelta": Codec(lambda t: [t.days, t.seconds, t.microseconds], datetime.timedelta),
    "pandas.Interval": Codec(lambda i: [i.left, i.right, i.closed], _pandas("Interval")),
    "pandas.Period": Codec(lambda period: [str(period), period.freqstr], _pandas("Period")),
    "pandas.Timedelta": Codec(_text, _pandas("Timedelta")),
    "pandas.Timestamp": Codec(_text, _pandas("Timestamp")),
}
"""Containers, and what else may name a column or a class, under their `type_name`."""


def type_name(value: Any) -> str:
    package = type(value).__module__.partition(".")[0]
    return f"{package}.{type(value).__name__}".removeprefix("builtins.")


@functools.cache
def _import_every_method() -> None:
    """A result is among the `RECORDS` only once its method has been imported."""
    inspect.getmembers(sys.modules["jmva"])


def records() -> dict[str, type]:
    """jmva's results and their parts."""
    _import_every_method()
    own = [kind for kind in RECORDS if kind.__module__.startswith("jmva.")]
    return {kind.__name__: kind for kind in (*own, Classes, Figures, Names)}


@functools.cache
def functions() -> dict[str, Any]:
    """The activations, metrics and optimiser constructors that a result may hold."""
    activations = {name: f for name, f in vars(jax.nn).items() if callable(f) and name[0] != "_"}
    optimizers = {
        name: f
        for name, f in inspect.getmembers(optax, inspect.isfunction)
        if "learning_rate" in inspect.signature(f).parameters
    }
    groups = {"jax.nn": activations, "metric": METRICS, "optax": optimizers}
    return {f"{group}.{name}": f for group, named in groups.items() for name, f in named.items()}
