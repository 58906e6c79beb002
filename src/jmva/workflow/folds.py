"""Dividing rows at random, keeping the shares of the classes."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe

from jmva.core import options
from jmva.core.arrays import Array, Data, is_traced, namespace
from jmva.core.devices import Layout
from jmva.core.errors import FitError, listing, warn
from jmva.core.labels import Labels, read_labels
from jmva.core.precision import Precision
from jmva.core.sample import Sample
from jmva.core.tables import require_aligned, take_rows


class Folds(NamedTuple):
    """The fold of each row in each repeat (repeats, n), and the number of rows in each fold."""

    labels: Array
    sizes: np.ndarray


def split(
    X: Data, y: Data, *, test_size: float = 0.2, n_classes: int | None = None, key: Any = 0
) -> tuple[Data, Data, Data, Data]:
    """Hold out rows at random, each class in proportion to its size.

    Args:
        X: Observations. The parts are the same kind of container, with rows in their own order.
        y: A class label for each row.
        test_size: The share of the rows to hold out, rounded up; or their number.
        n_classes: K, if `y` holds class indices; a traced `y` must.
        key: Seeds the choice.

    Returns:
        `X_train, X_test, y_train, y_test`.

    Example:
        >>> [len(part) for part in jmva.split(*jmva.datasets.breast_cancer())]
        [455, 114, 455, 114]
    """
    labels = read_labels(y, n_classes)
    n = len(labels)
    require_aligned(X, y, len(X), n)
    if isinstance(test_size, int | np.integer):
        m = int(test_size)
    else:
        m = math.ceil(round(n * float(options.number("test_size", test_size, most=1)), 6))
    if not 0 < m < n:
        raise FitError(
            f"test_size={test_size} holds out {m} of {n} rows, but both parts need some. "
            "Give a share between 0 and 1."
        )
    order = _shuffled_within(labels.indices, 1, key)[0]
    held = np.zeros(n, bool)
    held[((np.arange(m) + 0.5) * n / m).astype(int)] = True
    train, test = (namespace(order).sort(order[part]) for part in (~held, held))
    if not is_traced(order):
        lost = np.setdiff1d(labels.indices[test], labels.indices[train])
        if len(lost):
            names = listing([labels.classes.labels[k] for k in lost])
            warn(f"Every row of class {names} is in the test part. Collect more, or merge classes.")
    return take_rows(X, train), take_rows(X, test), take_rows(y, train), take_rows(y, test)


def read_folds(X: Data, sample: Sample, folds: Data, repeats: int, groups: Data, key: Any) -> Folds:
    """Make the folds that the arguments of `cross_validate` describe."""
    if not is_traced(sample.table.values) and Layout.of(sample.table.values):
        raise FitError("A fold may hold any row, so X must be in one place. Pass np.asarray(X).")
    n, labels = sample.shape[0], sample.labels
    assert labels is not None
    repeats = options.integer("repeats", repeats)
    if isinstance(folds, Iterator) or hasattr(folds, "get_n_splits") or _is_splits(folds):
        raise FitError(
            "folds must be a number, or a fold label for each row. To use scikit-learn's splits, "
            "label the test rows of split j with j."
        )
    if np.ndim(folds) > 0:
        if groups is not None:
            raise FitError("The fold labels already decide the folds. Leave groups out.")
        return _counted(_given(X, folds, n, repeats))
    count = options.integer("folds", folds, least=2)
    if groups is not None:
        members = read_labels(groups, name="groups")
        require_aligned(X, groups, n, len(members), name="groups")
        return _counted(_by_group(members, labels, count, repeats, key))
    if count > n:
        raise FitError(f"folds is {count}, but there are only {n} rows. Use fewer folds.")
    strata = labels.indices
    if sample.weights is not None:  # rows without weight must not take the place of others
        strata = namespace(strata, sample.weights).where(
            sample.weights > 0, strata, labels.n_classes
        )
    order = _shuffled_within(strata, repeats, key)
    dealt = namespace(order).argsort(order, axis=1) % count
    return Folds(dealt, np.tile(np.bincount(np.arange(n) % count), (repeats, 1)))


def _is_splits(folds: Data) -> bool:
    return isinstance(folds, list) and any(
        isinstance(pair, tuple) and np.ndim(pair[0]) for pair in folds[:1]
    )


def _given(X: Data, folds: Data, n: int, repeats: int) -> np.ndarray:
    if is_traced(folds):
        raise FitError("Fold labels fix shapes, so they cannot be traced. Close over them.")
    rows = [folds] if np.ndim(folds) == 1 else np.asarray(folds)
    if is_into_dataframe(folds) and len(folds) == n:  # a frame has one row for each observation
        rows = np.transpose(rows)
    if np.shape(rows)[1:] != (n,) or repeats not in (1, len(rows)):
        raise FitError(
            f"folds has shape {np.shape(folds)}, but should label each of the {n} rows in each "
            f"repeat: shape ({n},), or ({repeats if repeats > 1 else 'repeats'}, {n})."
        )
    require_aligned(X, folds, n, n, name="folds")
    labels = [read_labels(row, name="folds") for row in rows]
    counts = sorted({row.n_classes for row in labels})
    if len(counts) > 1 or counts[0] < 2:
        raise FitError(
            f"Every repeat needs the same number of folds, at least 2, but folds has {counts}."
        )
    return np.stack([row.indices for row in labels])


def _by_group(groups: Labels, y: Labels, count: int, repeats: int, key: Any) -> np.ndarray:
    """Place whole groups, the larger first, where they leave the classes most even."""
    if is_traced(y, key):
        raise FitError(
            "Folds of groups fix shapes, so y and key cannot be traced. Close over them."
        )
    if groups.n_classes < count:
        raise FitError(
            f"folds is {count}, but there are only {groups.n_classes} groups. Use fewer."
        )
    shares = np.zeros((groups.n_classes, y.n_classes))
    np.add.at(shares, (groups.indices, y.indices), 1 / np.bincount(y.indices)[y.indices])
    random = np.random.default_rng(options.key(key).tolist())
    placed = np.empty((repeats, groups.n_classes), int)
    for fold_of in placed:
        filled = np.zeros((count, y.n_classes))
        # Jittered sizes make the repeats differ.
        for group in np.argsort(-shares.sum(axis=1) * random.uniform(0.5, 1, len(shares))):
            fold_of[group] = np.lexsort((filled.sum(axis=1), filled @ shares[group]))[0]
            filled[fold_of[group]] += shares[group]
    return placed[:, groups.indices]


def _counted(labels: np.ndarray) -> Folds:
    return Folds(labels, np.stack([np.bincount(row) for row in labels]))


def _shuffled_within(strata: Array, repeats: int, key: Any) -> Array:
    """For each repeat, the row numbers ordered by stratum and at random within each."""
    words = options.key(key)
    precision = Precision.of((), words)
    with precision.scope():
        noise = precision.deliver(_noise(words, (repeats, len(strata))))
    xp = namespace(noise, strata)
    return xp.lexsort((noise, xp.broadcast_to(strata, noise.shape)))


@jax.jit(static_argnums=1)
def _noise(words: jax.Array, shape: tuple[int, int]) -> jax.Array:
    return jax.random.bits(options.as_key(words), shape, jnp.uint32)
