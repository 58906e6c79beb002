"""What the pictures of rows in a plane share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jmva.core.arrays import Data
from jmva.core.errors import FitError
from jmva.core.labels import Labels, read_labels
from jmva.core.names import Classes, Names
from jmva.core.tables import read_table, require_aligned
from jmva.descriptive.labelled import read_positions
from jmva.plot.canvas import plain

_MARKERS = "o^sDvPX"  # beside ten colours, these tell 70 classes apart


def two_columns(names: Names, p: int, columns: Any) -> tuple[np.ndarray, list[str]]:
    """The positions and headings of the columns to draw: those chosen, or the only two."""
    positions = np.arange(p) if columns is None else read_positions(columns, names.columns, p)
    if len(positions) != 2:
        raise FitError(
            f"This picture has two axes, not {len(positions)}. Choose two columns, by name or "
            "position, as in columns=[0, 1]."
        )
    return positions, [plain(names.headings(p)[j]) for j in positions]


def read_plane(X: Data, columns: Any) -> tuple[np.ndarray, list[str]]:
    """Two columns of the data, and their headings."""
    table = read_table(X)
    positions, headings = two_columns(Names(table.columns), table.values.shape[1], columns)
    return np.asarray(table.values, float)[:, positions], headings


def labels_of(X: Data, y: Data, n: int, classes: Classes | None = None) -> Labels | None:
    """The labels, if there are any, of the n rows of X; among a fit's classes if it has some."""
    if y is None:
        return None
    labels = read_labels(y)
    require_aligned(X, y, n, len(labels))
    return labels.among(classes) if classes else labels


def scatter(ax: Axes, Z: np.ndarray, labels: Labels | None, alpha: float = 0.7) -> None:
    """Draw rows of two columns, with a colour and a marker for each class."""
    style: dict[str, Any] = {"s": 18 if len(Z) < 2000 else 4, "alpha": alpha, "linewidths": 0}
    if labels is None:
        ax.scatter(*Z.T, **style)
        return
    marks = [
        ax.scatter(*Z[labels.indices == k].T, marker=_MARKERS[k % 7], color=colour(k), **style)
        for k in range(labels.n_classes)
    ]
    legend(ax, marks, labels.classes.labels)


def legend(ax: Axes, marks: list[Any], names: Any, **options: Any) -> None:
    ax.legend(marks, list(map(plain, names)), ncols=1 + len(marks) // 8, **options)


def colour(k: int) -> str:
    return f"C{k % 10}"
