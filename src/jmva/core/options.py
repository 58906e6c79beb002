"""Checking options.

A concrete value that is out of range raises at once. A traced one becomes NaN, which the boundary
reports as `Status.BAD_OPTION`.
"""

import math
from collections.abc import Collection, Mapping
from typing import Any

import jax
import numpy as np
from narwhals.stable.v2.dependencies import is_pandas_dataframe, is_pandas_series

from jmva.core.arrays import Array, Data, is_traced, namespace, spoil
from jmva.core.errors import FitError, listing
from jmva.core.names import Classes
from jmva.core.tables import read_numbers

RANGES = {
    "alpha": (0, None),
    "learning_rate": (0, None),
    "priors": (0, 1),
    "shrinkage": (0, 1),
    "stretch": (0, None),
}
"""Where jmva's own continuous options lie, for whatever varies them."""


def number(name: str, value: Any, *, most: float = math.inf, positive: bool = False) -> Array:
    """A scalar from 0 to `most`, as an array so that it can be swept and differentiated."""
    if not isinstance(value, int | float | np.number | np.ndarray | jax.Array) or np.ndim(value):
        raise _invalid(name, _amount(most, positive), value)
    return amounts(name, value, most=most, positive=positive)


def amounts(name: str, value: Any, *, most: float = math.inf, positive: bool = False) -> Array:
    """An array of such numbers."""
    x = _floats(value, name)
    valid = (x > 0 if positive else x >= 0) & (x <= most) & (x < math.inf)
    return _checked(x, valid.all(), name, _amount(most, positive))


def level(value: Any) -> Array:
    """The probability that an interval or a region is to hold."""
    wanted = "a probability between 0 and 1, such as 0.95"
    x = _floats(value, "level")
    if x.ndim:
        raise _invalid("level", wanted, value)
    return _checked(x, (x > 0) & (x < 1), "level", wanted)


def integer(name: str, value: Any, *, least: int = 1) -> int:
    """A whole number that fixes a shape or a number of steps."""
    if is_traced(value):
        raise FitError(f"{name} fixes a shape, so it cannot be traced. Pass a Python integer.")
    value = value.item() if getattr(value, "shape", None) == () else value
    whole = isinstance(value, int) and not isinstance(value, bool)
    if not whole or value < least:
        raise _invalid(name, f"an integer that is {least} or more", value)
    return int(value)


def count(name: str, value: Any) -> Array:
    """A number of starts or steps, as an array so that another number needs no new program."""
    return np.array(min(integer(name, value), 2**31 - 1), np.int32)


def choice(name: str, value: Any, choices: Collection[Any]) -> Any:
    """One of a few constants."""
    if not isinstance(value, str | int | np.bool_ | np.integer | None) or value not in choices:
        raise _invalid(name, f"one of {listing(list(choices), most=12)}", value)
    return next(known for known in choices if known == value)


def switch(name: str, value: Any) -> bool:
    return choice(name, value, (False, True))


def priors(value: Data, classes: Classes) -> Array | None:
    """A probability for each class: a sequence in their order, or a mapping from their labels."""
    if value is None:
        return None
    if isinstance(value, Mapping) or is_pandas_series(value):
        value = _by_label(dict(value), classes, "priors")
    x = _floats(value, "priors")
    wanted = (
        f"{len(classes)} probabilities that sum to 1, one for each of {listing(classes.labels)}"
    )
    if x.shape != (len(classes),):
        raise _invalid("priors", wanted, x)
    # Wide enough for thirds typed to four places; the fit rescales them.
    return _checked(x, (x >= 0).all() & (abs(x.sum() - 1) <= 5e-4), "priors", wanted)


def costs(value: Data, classes: Classes) -> Array | None:
    """A matrix of the costs of calling a true class i class j. A frame is matched by label."""
    if value is None:
        return None
    if is_pandas_dataframe(value):
        rows = _by_label(value.to_dict("index"), classes, "costs")
        value = [_by_label(row, classes, "costs") for row in rows]
    x, K = _floats(value, "costs"), len(classes)
    wanted = f"a {K} by {K} matrix of finite numbers, with the true classes in its rows"
    if x.shape != (K, K):
        raise _invalid("costs", wanted, x)
    return _checked(x, namespace(x).isfinite(x).all(), "costs", wanted)


def counts(value: Data, K: int) -> Array:
    """The number of rows in each of K classes; one number serves for all."""
    x = _floats(value, "count")
    wanted = "a number of rows, 1 or more" + f", or {K} of them" * (K > 1)
    if x.shape not in ((), (K,)):
        raise _invalid("count", wanted, x)
    x = _checked(x, ((x >= 1) & (x < math.inf)).all(), "count", wanted)
    return namespace(x).broadcast_to(x, (K,))


def key(value: Any) -> Array:
    """The two words of a random key, from an integer or a JAX key."""
    if isinstance(value, int | np.integer):
        return np.array(divmod(int(value) % 2**64, 2**32), np.uint32)
    if isinstance(value, jax.Array | np.ndarray):
        if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
            value = jax.random.key_data(value)
        elif value.shape == () and value.dtype.kind in "iu":
            value = jax.random.key_data(jax.random.key(value))
        if value.shape == (2,) and value.dtype == np.uint32:
            return value if is_traced(value) else np.array(value)
    raise _invalid("key", "an integer or one JAX key", value)


def as_key(words: Any) -> jax.Array:
    """The JAX key that has these words."""
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def _amount(most: float, positive: bool) -> str:
    if most < math.inf:
        return f"a number from 0 to {most}"
    return "a positive number" if positive else "a number that is 0 or more"


def _by_label(entries: dict[Any, Any], classes: Classes, name: str) -> list[Any]:
    if set(entries) != set(classes.labels):
        raise FitError(
            f"{name} is labelled {listing(list(entries))}, but the classes are "
            f"{listing(classes.labels)}. Use those labels, or a list in their order."
        )
    return [entries[label] for label in classes.labels]


def _floats(value: Data, name: str) -> Array:
    x = read_numbers(value, name)
    return x * 1.0 if is_traced(x) else np.array(x, float)


def _checked(x: Array, valid: Any, name: str, wanted: str) -> Array:
    if is_traced(x):
        return spoil(x, ~valid)
    if not valid:
        raise _invalid(name, wanted, x)
    return x


def _invalid(name: str, wanted: str, value: Any) -> FitError:
    shown = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return FitError(f"{name} must be {wanted}, not {shown!r:.200}.")
