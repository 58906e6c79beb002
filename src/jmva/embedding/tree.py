"""The minimum spanning tree."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np

from jmva.core.arrays import Array, Data, pytree
from jmva.core.result import Result
from jmva.core.status import Flags, Status, flag
from jmva.core.summary import number, plural, table
from jmva.embedding.dissimilarities import Dissimilarities, read_dissimilarities
from jmva.numerics.graphs import grow_tree


@pytree
class SpanningTree(Result):
    """The shortest set of links that joins all the objects.

    Attributes:
        edges: The objects i < j of each link, shape (n - 1, 2), sorted; -1 after a failure.
        lengths: Their dissimilarities.
    """

    edges: Array
    lengths: Array

    def _shape(self) -> dict[str, Any]:
        return {"n_objects": 1 + self.lengths.shape[-1]}

    def _summary(self) -> list[str]:
        names, order = self.columns or range(len(self.edges) + 1), np.argsort(-self.lengths)
        links = [f"{names[i]} – {names[j]}" for i, j in np.asarray(self.edges)[order].tolist()]
        return [
            f"Minimum spanning tree: {plural(len(names), 'object')}, "
            f"total length {number(self.lengths.sum())}",
            table("Links, longest first", self.lengths[order, None], links, ["length"]),
        ]


def minimum_spanning_tree(D: Data) -> SpanningTree:
    """Join the objects with the least total dissimilarity, by Prim's algorithm.

    Drawn on a map, it shows which neighbours the map has pulled apart. The lengths are
    differentiable in `D`. Where ties allow several trees, the order of the objects decides.

    Args:
        D: Dissimilarities. NaN is a pair that cannot be linked, and 0 is a link of length 0.

    Example:
        >>> jmva.minimum_spanning_tree([[0, 5, 1], [5, 0, 2], [1, 2, 0]]).edges.tolist()
        [[0, 2], [1, 2]]
    """
    pairs = read_dissimilarities(D, copies=2)
    tree, links = pairs.derive(_tree), len(pairs) - 1
    return dataclasses.replace(tree, edges=tree.edges[:links], lengths=tree.lengths[:links])


def _tree(pairs: Dissimilarities) -> SpanningTree:
    tree, n = grow_tree(pairs.lengths), len(pairs)
    i, j = jnp.minimum(tree.joined, tree.parents)[1:], jnp.maximum(tree.joined, tree.parents)[1:]
    order = jnp.lexsort((j, jnp.where(pairs.present[j] > 0, i, n)))
    i, j = i[order], j[order]
    apart = flag(Status.DISCONNECTED, (tree.groups > 0) & (pairs.present > 0))
    report = (apart | Flags(inherited=(pairs.report,))).report()
    return SpanningTree(
        edges=jnp.where(report.failed, -1, jnp.stack([i, j], axis=1)),
        lengths=jnp.asarray(pairs.values)[i, j],
        report=report,
    )
