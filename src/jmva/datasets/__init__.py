"""Data sets that come with jmva. Their sources and licences are in CREDITS.md, beside this file."""

import csv
from importlib import resources
from typing import Any

import numpy as np

__all__ = ["breast_cancer", "eurodist", "iris"]


def breast_cancer(*, as_frame: bool = False) -> tuple[Any, Any]:
    """The Wisconsin diagnostic breast-cancer data: 30 features of the cell nuclei in 569 biopsies.

    From Wolberg, Mangasarian, Street and Street (1993), UCI Machine Learning Repository, CC BY 4.0.

    Args:
        as_frame: Whether to return a pandas frame and series, which have the names.

    Returns:
        `X`, shape (569, 30), and `y`, which is "B" for benign and "M" for malignant.

    Example:
        >>> X, y = jmva.datasets.breast_cancer()
        >>> X.shape, int((y == "M").sum())
        ((569, 30), 212)
    """
    return _load("wdbc.csv", "diagnosis", as_frame)


def iris(*, as_frame: bool = False) -> tuple[Any, Any]:
    """The lengths and widths of the sepals and petals of 150 irises, in centimetres.

    From Anderson (1935) and Fisher (1936), as in R's `datasets` package.

    Args:
        as_frame: Whether to return a pandas frame and series, which have the names.

    Returns:
        `X`, shape (150, 4), and `y`, the species.
    """
    return _load("iris.csv", "Species", as_frame)


def eurodist(*, as_frame: bool = False) -> tuple[Any, Any]:
    """The road distances between 21 European cities, in kilometres.

    From *The Cambridge Encyclopaedia*, as in R's `datasets` package.

    Args:
        as_frame: Whether to return the distances as a pandas frame, labelled with the cities.

    Returns:
        `D`, shape (21, 21), and the names of the cities.
    """
    D, names = _load("eurodist.csv", "name", as_frame)
    return (D.set_axis(D.columns) if as_frame else D), names


def _load(file: str, target: str, as_frame: bool) -> tuple[Any, Any]:
    header, *rows = csv.reader(resources.files(__name__).joinpath(file).read_text().splitlines())
    j = header.index(target)
    y = np.array([row.pop(j) for row in rows])
    X = np.array(rows, float)
    if not as_frame:
        return X, y
    import pandas as pd

    return pd.DataFrame(X, columns=header[:j] + header[j + 1 :]), pd.Series(y, name=target)
