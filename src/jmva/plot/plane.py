"""What the pictures of rows in a plane share."""

from typing import Any

import numpy as np

from jmva.core.arrays import Data
from jmva.core.errors import FitError
from jmva.core.labels import Labels, read_labels
from jmva.core.names import Classes, Names
from jmva.core.tables import read_table, require_aligned
from jmva.descriptive.labelled import read_positions
from jmva.plot.canvas import plain


def two_columns(names: Names, p: int, columns: Any) -> tuple[np.ndarray, list[str]]:
    """The positions and headings of the columns to draw: those chosen, or the only two."""
    positions = np.arange(p) if columns is None else read_positions(columns, names.columns, p)
    if len(positions) != 2:
        raise FitError(
            f"This picture has two axes, not {len(positions)}. Choose two columns, by name or "
            "position, as in columns=[0, 1]."
        )
    return positions, [plain(names.headings(p)[j], 45) for j in positions]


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
