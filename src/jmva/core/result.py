"""The base of every result."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np

from jmva.core import options
from jmva.core.arrays import Array, cosmetic, is_traced, namespace, pytree
from jmva.core.errors import FitError, listing
from jmva.core.frames import LIBRARIES, frame_of, framed
from jmva.core.markup import as_html
from jmva.core.names import Classes, Names
from jmva.core.rows import Point
from jmva.core.staging import Closure
from jmva.core.status import Report, Status
from jmva.core.summary import Grid


@pytree
class Result:
    """An immutable pytree of estimates. `repr` is one line, and `print` gives a labelled table."""

    report: Report
    names: Names = cosmetic(Names())

    def __init_subclass__(cls) -> None:
        """Whatever transforms rows answers a frame with a frame."""
        for name in {"transform", "inverse_transform"} & set(vars(cls)):
            setattr(cls, name, framed(vars(cls)[name]))

    @property
    def status(self) -> Array:
        """A bit mask of `Status` flags, 0 if all is well."""
        return self.report.code

    @property
    def columns(self) -> tuple[Any, ...] | None:
        """The names of the columns, if the data was a frame."""
        return self.names.columns

    def check(self) -> Self:
        """Raise or warn as an ordinary call would have, for a result of `jit` or `vmap`."""
        if is_traced(self.report):
            raise TypeError("check() cannot raise under a transformation. Call it afterwards.")
        self.report.announce(self.names, self._wording)
        return self

    def to_frame(self, title: str | None = None, *, library: str = "pandas") -> Any:
        """One of the result's tables, whole and at full precision, with its row and column names.

        Args:
            title: The first words of the title that `print` shows, in any case. By default, the
                main table, such as the axes of a PCA or the points of a map.
            library: "pandas", where the rows' names are the index; or "polars" or "pyarrow",
                where they are a first column of text.
        """
        library = options.choice("library", library, LIBRARIES)
        if is_traced(self) or np.ndim(self.status):
            raise FitError(
                f"{self!r} has no table. Take one fit after the transformation; from a batch, "
                "with jax.tree.map(lambda x: x[0], fits)."
            )
        if self.report.failed:
            self.check()
        tables = sorted(self._tables(), key=lambda grid: not grid.main)
        start = "" if title is None else str(title).casefold()
        for grid in tables:
            if grid.caption.casefold().startswith(start):
                return frame_of(grid, library)
        titles = listing([grid.caption for grid in tables], most=12)
        raise FitError(f"No table's title starts with {title!r}. Choose from {titles}.")

    def _tables(self) -> list[Grid]:
        """What `to_frame` can give: the summary's tables, to which a subclass may add."""
        return [part for part in self._summary() if isinstance(part, Grid)]

    def _directions(self) -> Array | None:
        """The axes (k, m), in rows, whose signs and order the data does not fix; or None."""
        return None

    def _turned(self, order: Array, signs: Array) -> Self:
        """The same fit with `signs[j]` times axis `order[j]` as axis j. Both may be batched."""
        raise NotImplementedError

    def _signed_like(self, other: "Result") -> Self:
        ours, theirs = self._directions(), other._directions()
        if (
            ours is None
            or theirs is None
            or type(other) is not type(self)
            or ours.shape != theirs.shape
        ):
            return self
        agreement = (ours * theirs).sum(axis=-1)
        signs = namespace(agreement).where(agreement < 0, -1, 1).astype(ours.dtype)
        return self._turned(np.arange(len(signs)), signs)

    def _wording(self) -> dict[Status, str]:
        """Messages for the flags whose usual cause or remedy does not fit this method."""
        return {}

    def _shape(self) -> dict[str, Any]:
        """The sizes that `repr` shows, read from trailing axes so that batches work."""
        raise NotImplementedError

    def _summary(self) -> list[str]:
        """The paragraphs that `print` shows for one successful, concrete fit."""
        raise NotImplementedError

    def __repr__(self) -> str:
        if not hasattr(self.status, "shape"):  # a tree of axes or the like, not of arrays
            return f"{type(self).__name__}(...)"
        parts = self._shape()
        if self.status.shape:
            parts["batch"] = self.status.shape
        if not is_traced(self):
            codes = np.ravel(self.status)
            if causes := int(np.bitwise_or.reduce(codes & -codes)):
                parts["status"] = Status(causes).name
        listed = [f"{name}={value}" for name, value in parts.items()] + ["traced"] * is_traced(self)
        return f"{type(self).__name__}({', '.join(listed)})"

    def __str__(self) -> str:
        return "\n\n".join(self._paragraphs())

    def _repr_html_(self) -> str:
        return as_html(self._paragraphs())

    def _paragraphs(self) -> list[str]:
        if is_traced(self) or np.ndim(self.status) or self.report.failed:
            return [repr(self)]
        caution = [f"Warning: {Status(int(self.status)).name}"] if self.status else []
        return self._summary() + caution


@pytree
class Model(Result):
    """A result that describes p columns, relative to a point among the data.

    Attributes:
        origin: That point. It keeps more digits than the dtype, so an offset costs no precision.
    """

    origin: Point

    @property
    def n_features(self) -> int:
        return self.origin.high.shape[-1]

    def _closure(self) -> Closure | None:
        """What any function of the caller's that the model holds is reading now."""
        return None

    @property
    def _headings(self) -> list[str]:
        return self.names.headings(self.n_features)


def turn_columns(A: Array, order: Array, signs: Any = None) -> Any:
    """Reorder the columns of a matrix or a batch of them, and change their signs."""
    turned = namespace(A, order).take_along_axis(A, order[..., None, :], axis=-1)
    return turned if signs is None else turned * signs[..., None, :]


def classes_of(result: Result, n_classes: int) -> Classes:
    """The labels of a result's classes, which are their indices if it was given no others."""
    return result.names.classes or Classes.of(np.arange(n_classes))


def anonymous(result: Any) -> Any:
    """A result without its cosmetic fields, as kernels see it."""
    return dataclasses.replace(result, **_cosmetic_defaults(result.__class__))


@functools.cache
def _cosmetic_defaults(cls: Any) -> dict[str, Any]:
    return {f.name: f.default for f in dataclasses.fields(cls) if f.metadata.get("cosmetic")}
