"""Host data that has been dealt to all the devices of one machine or several."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import jax
import numpy as np

from jmva.core.arrays import Array

IN_ONE_PLACE = (
    "This needs all the rows in one place, but shard() has spread them over the devices. "
    "Pass the rows themselves."
)


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Shards:
    """The rows of all the processes, as `shard` returns them. Fits take it in place of `X`.

    Attributes:
        array: Equal parts, each process's filled up at its end.
        weights: The caller's, and 0 for that padding.
        count: How many rows there are without it.
        mine: Where this process's rows are.
    """

    array: jax.Array
    weights: jax.Array
    unweighted: bool
    columns: tuple[Hashable, ...] | None
    count: int
    mine: slice

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    def __len__(self) -> int:
        return len(self.array)

    def own(self, results: Array) -> np.ndarray:
        """Of a result for each row, those for the rows of this process."""
        if isinstance(results, np.ndarray) or results.is_fully_replicated:
            return np.array(results)[self.mine]
        parts = sorted(results.addressable_shards, key=lambda part: part.index[0].start)
        return np.concatenate([part.data for part in parts])[: self.mine.stop - self.mine.start]

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError(IN_ONE_PLACE)

    def __getitem__(self, _: Any) -> Any:
        raise TypeError(IN_ONE_PLACE)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Shards have no {name!r}. {IN_ONE_PLACE}")

    def __repr__(self) -> str:
        devices = self.array.sharding.num_devices
        return f"Shards(n_rows={self.count}, n_features={self.shape[1]}, n_devices={devices})"
