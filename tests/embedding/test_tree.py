import numpy as np
from numpy.random import default_rng
from scipy.sparse.csgraph import minimum_spanning_tree
from support import assert_close

import jmva

X = default_rng(0).normal(size=(12, 2))


def test_a_spanning_tree_links_duplicates_and_skips_missing_pairs():
    D = jmva.distances(np.r_[X, X[:1]])
    D[1, 2:9] = D[2:9, 1] = np.nan
    tree = jmva.minimum_spanning_tree(D)
    assert [0, 12] in tree.edges.tolist()
    assert_close(tree.lengths, D[*tree.edges.T])
    assert_close(tree.lengths.sum() + 12, minimum_spanning_tree(np.nan_to_num(D + 1)).sum())
