"""Odd but plausible data, beside the same numbers in a form that any formula can take."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

# Each new shape compiles every method again.
SHAPES = [(24, 3), (7, 1), (3, 5), (1, 3)]


def read_only(X):
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


def native(X):
    return X.astype(X.dtype.newbyteorder("="))


LAYOUTS = {
    "plain": lambda X: X,
    "read-only": read_only,
    "by column": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "masked": np.ma.masked_array,
    "objects": lambda X: X.astype(object),
    "lists": lambda X: X.tolist(),
    "pandas": lambda X: pd.DataFrame(native(X)),
    "polars": lambda X: pl.DataFrame(native(X).tolist(), orient="row"),
}
FLAWS = {
    "none": lambda Z: Z,
    "ties": lambda Z: np.round(Z),
    "duplicate rows": lambda Z: Z[np.arange(len(Z)) // 2],
    "one row repeated": lambda Z: Z[[0] * len(Z)],
    "a duplicate column": lambda Z: np.c_[Z[:, :-1], Z[:, 0]],
    "a constant column": lambda Z: np.c_[Z[:, :-1], np.full(len(Z), 0.1)],
    "indicators": lambda Z: np.c_[np.eye(3)[np.arange(len(Z)) % 3, :2], Z][:, : Z.shape[1]],
    "zeros": lambda Z: 0 * Z,
    "an offset": lambda Z: Z + 1e4,
    "an outlier": lambda Z: np.r_[1e3 * Z[:1], Z[1:]],
}
DTYPES = {
    "float32": lambda Z: Z.astype("f4"),
    "float16": lambda Z: Z.astype("f2"),
    "int64": lambda Z: (Z * 1e12).astype("i8"),
    "int8": lambda Z: (Z * 40).clip(-128, 127).astype("i1"),
    "uint8": lambda Z: (Z * 60 + 128).clip(0, 255).astype("u1"),
    "bool": lambda Z: Z > 0,
    "big-endian": lambda Z: Z.astype(">f8"),
}
CLASSES = [("a", "b"), (False, True), (-(2**40), 2**40), (0.5, 1.5)]
EXPONENTS = [0, 150, -150, 100, -100, 30, -30, 8, -8]


@dataclasses.dataclass(repr=False)
class Odd:
    """`X` and `y` go to jmva.

    Attributes:
        values: The numbers in X, as plain float64.
        k: The index, 0 or 1, of each label.
        regular: Whether there is nothing wrong with the data but its form and its units.
    """

    X: Any
    y: Any
    values: np.ndarray
    k: np.ndarray
    regular: bool
    layout: Any
    story: str

    def __post_init__(self):
        # Powers of two, so that dividing by them rounds nothing.
        self.units = 2.0 ** np.frexp(abs(self.values).max(axis=0))[1]
        self.unit = 2.0 ** np.frexp(abs(self.values).max())[1]
        self.Z, self.U = self.values / self.units, self.values / self.unit
        self.n, self.p = self.values.shape

    def __repr__(self):
        return self.story


def odd_data(shapes, seed):
    """Every choice comes from the seed, which is all that it takes to repeat a failure."""
    random = np.random.default_rng(seed)

    def pick(choices):
        return list(choices)[random.integers(len(choices))]

    n, p = pick([*shapes, shapes[0], shapes[0]])
    flaw, layout, k = pick(["none", pick(FLAWS)]), pick(LAYOUTS), np.arange(n) % 2
    Z = FLAWS[flaw](random.normal(size=(n, p)) + 0.5 * k[:, None])
    form = pick([pick(EXPONENTS), [pick(EXPONENTS) for _ in range(p)], pick(DTYPES)])
    if isinstance(form, str):
        X = DTYPES[form](Z)
    else:
        X = Z / max(1, abs(Z).max()) * 10.0 ** np.array(form)
    y = np.array(pick(CLASSES))[k]
    regular = (n, p) == SHAPES[0] and flaw == "none" and form != "bool"
    story = f"seed {seed}: {n} by {p}, flaw: {flaw}, form: {form}, layout: {layout}, y {y[:2]}"
    return Odd(LAYOUTS[layout](X.copy()), y, X.astype(float), k, regular, LAYOUTS[layout], story)
