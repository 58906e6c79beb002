"""The numbers in a statistic's value, whether that is an array, a pytree or a fit."""

import dataclasses
import types
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jmva.core.arrays import is_floating, namespace, root
from jmva.core.errors import FitError, listing
from jmva.core.result import Result
from jmva.core.summary import Grid, table
from jmva.workflow.pipeline import PipelineFit

_NOT_ESTIMATES = ("classes", "columns", "status")
_HEADLINES = ("estimate", "statistic", "explained_variance", "loadings", "intercept", "coef", "x")


class Figures(types.SimpleNamespace):
    """One figure, such as a standard error, for each numeric attribute of a fit.

    It is no fit itself: the standard error of `loadings` does not follow from those of its parts.
    """

    def __repr__(self) -> str:
        return f"Figures({', '.join(vars(self))})"


jax.tree_util.register_pytree_with_keys(
    Figures,
    lambda self: (
        [(jax.tree_util.GetAttrKey(k), x) for k, x in vars(self).items()],
        (*vars(self),),
    ),
    lambda names, values: Figures(**dict(zip(names, values, strict=True))),
)


def is_fit(node: Any) -> bool:
    return isinstance(node, Result | PipelineFit)


def figures(value: Any) -> Any:
    """The same pytree with floating leaves, and with `Figures` in place of each fit."""

    def convert(node: Any) -> Any:
        if isinstance(node, PipelineFit):
            return Figures(steps=figures(node.steps))
        if not isinstance(node, Result):
            return node if is_floating(node) else node * 1.0
        kind = type(node)
        names = [field.name for field in dataclasses.fields(node)]
        names += [name for name in dir(kind) if isinstance(getattr(kind, name), property)]
        found = {name: _attribute(node, name) for name in names if name[0] != "_"}
        return Figures(**{name: figures(x) for name, x in found.items() if x is not None})

    return jax.tree.map(convert, value, is_leaf=is_fit)


def as_arrays(value: Any, name: str) -> Any:
    """What a caller's function returned, with an array for each number, list or frame."""

    def convert(leaf: Any) -> Any:
        array = leaf if isinstance(leaf, jax.Array) else np.asarray(leaf)
        if array.dtype.kind not in "fiub" and not is_floating(array):
            raise FitError(f"{name} must return real numbers or a fit, not {leaf!r:.60}.")
        return array

    value = tuple(value) if hasattr(value, "_extra_fields") else value  # a result of scipy.stats
    if not jax.tree.leaves(value):
        raise FitError(f"{name} must return real numbers or a fit, not {value!r:.60}.")
    return jax.tree.map(convert, value)


def table_of(title: str, name: str, columns: Mapping[str, Any]) -> Grid:
    """Lay out pytrees of the same shape side by side, with a row for each number."""
    trees = [jax.tree.leaves_with_path(_headlines(tree)) for tree in columns.values()]
    rows: list[str] = []
    for path, leaf in trees[0]:
        stem = jax.tree_util.keystr(path, simple=True, separator=".")
        stem = name if not path else f"{name}.{stem}" if stem[0].isdigit() else stem
        rows += [f"{stem}{list(at) if at else ''}" for at in np.ndindex(leaf.shape)]
    cells = [np.concatenate([np.ravel(leaf) for _, leaf in tree]) for tree in trees]
    return table(title, np.transpose(cells), rows, columns)


def note_on(value: Any) -> list[str]:
    """What else can be read, if the value is a fit."""
    names = list(vars(value)) if isinstance(value, Figures) else []
    return [f"There are figures for {listing(sorted(names), most=30)}."] * bool(names)


def masked_moments(values: Any, failed: Any) -> tuple[Any, ...]:
    """Over the replicates that did not fail: the mean, the deviation and the mean's error."""
    axis, xp = failed.ndim - 1, namespace(values, failed)
    used = ~failed.reshape(*failed.shape, *[1] * (values.ndim - failed.ndim))
    count = used.sum(axis=axis, keepdims=True).astype(values.dtype)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = xp.where(used, values, 0).sum(axis=axis, keepdims=True) / count
        squares = xp.where(used, xp.where(used, values, 0) - mean, 0) ** 2
        variance = squares.sum(axis=axis, keepdims=True) / (count - 1)
        return tuple(x.squeeze(axis)[()] for x in (mean, root(variance), root(variance / count)))


def _attribute(fit: Result, name: str) -> Any:
    """An attribute that holds floating arrays or fits, and otherwise None."""
    if name in _NOT_ESTIMATES:
        return None
    try:
        with np.errstate(all="ignore"):
            value = getattr(fit, name)
    except FitError:
        return None
    if not is_fit(value) and not isinstance(value, tuple | jax.Array | np.ndarray | np.generic):
        return None
    leaves = jax.tree.leaves(value, is_fit)
    numeric = all(is_fit(x) or (hasattr(x, "dtype") and is_floating(x)) for x in leaves)
    return value if leaves and numeric else None


def _headlines(tree: Any) -> Any:
    def choose(node: Any) -> Any:
        if not isinstance(node, Figures):
            return node
        chosen = [name for name in _HEADLINES if hasattr(node, name)] or list(vars(node))
        return Figures(**{name: _headlines(getattr(node, name)) for name in chosen})

    return jax.tree.map(choose, tree, is_leaf=lambda node: isinstance(node, Figures))
