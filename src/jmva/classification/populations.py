"""Reading the normal populations that a rule is made from, or tried on."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from jmva.core.errors import FitError, listing
from jmva.core.names import Classes
from jmva.core.summary import plural
from jmva.descriptive.normal import Normal


def read_populations(populations: Any) -> tuple[list[Normal], Classes | None]:
    """The `Normal`s of a sequence, or of a mapping together with its labels in their own order."""
    labelled = isinstance(populations, Mapping)
    normals = list(populations.values()) if labelled else populations
    if not isinstance(normals, list | tuple) or not all(isinstance(P, Normal) for P in normals):
        raise FitError(
            f"populations must be a list of Normals, or a mapping from labels to them, not "
            f"{populations!r:.80}. Make each with Normal(mean, covariance) or normal(X)."
        )
    return list(normals), classes_in_order(list(populations)) if labelled else None


def classes_in_order(labels: list[Hashable]) -> Classes:
    """Classes that keep the order in which they were written, as a categorical's do."""
    plain = np.array(labels) if all(map(np.isscalar, labels)) else np.zeros(0)
    if plain.tolist() != labels:
        plain = np.fromiter(labels, object)
    return Classes(tuple(plain.tolist()), plain.dtype, order=tuple(plain.tolist()))


def on_columns(population: Normal, columns: tuple[Hashable, ...] | None, p: int) -> Normal:
    """The population of just these p variables, matched by name if both sides have names."""
    if columns and population.columns and population.columns != columns:
        if missing := [column for column in columns if column not in population.columns]:
            raise FitError(
                f"A population lacks the variable {listing(missing)}; it has "
                f"{listing(population.columns)}. Give them all the same columns."
            )
        return population.marginal(columns)
    if population.n_features != p:
        raise FitError(
            f"A population has {plural(population.n_features, 'variable')}, but the rule has {p}. "
            "Choose the same ones with marginal(columns)."
        )
    return population
