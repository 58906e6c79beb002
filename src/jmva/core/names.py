"""The caller's names for columns and classes."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmva.core.errors import FitError, listing
from jmva.core.summary import Written


@dataclasses.dataclass(frozen=True)
class Classes:
    """Class labels in their order, in a form that can be static under `jit`.

    Attributes:
        order: All the categories of a categorical, which place classes that appear later.
    """

    labels: tuple[Hashable, ...]
    dtype: np.dtype[Any]
    order: tuple[Hashable, ...] | None = None

    @classmethod
    def of(cls, labels: NDArray[Any]) -> "Classes":
        return cls(tuple(labels.tolist()), labels.dtype)

    def __len__(self) -> int:
        return len(self.labels)

    def array(self) -> NDArray[Any]:
        return np.fromiter(self.labels, self.dtype)

    def index(self, label: Any, role: str) -> int:
        """The position of a label that the caller gave as `role`."""
        if label not in self.labels:
            raise FitError(
                f"{role} names {label!r}, which is not a class. Use one of {listing(self.labels)}."
            )
        return self.labels.index(label)


@dataclasses.dataclass(frozen=True)
class Names:
    """Column names, which only frames have, and class labels."""

    columns: tuple[Hashable, ...] | None = None
    classes: Classes | None = None

    def column(self, j: int) -> str:
        """How a message refers to column j."""
        return str(j) if self.columns is None else repr(self.columns[j])

    def label(self, k: int) -> str:
        """How a message refers to class k."""
        return str(k) if self.classes is None else repr(self.classes.labels[k])

    def headings(self, p: int) -> list[str]:
        """How tables and pictures refer to the p columns."""
        if self.columns is None:
            return [f"x{j}" for j in range(p)]
        return [Written.of(column, str(column)) for column in self.columns]
