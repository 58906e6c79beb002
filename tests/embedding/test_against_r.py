from pathlib import Path

import numpy as np
import pytest
from answers import case, cases, read
from scipy.spatial.distance import squareform

import jmva


def dissimilarities(case):
    """As R's file has them, with the names in a column."""
    if case.data["kind"] == "table":
        return jmva.distances(case.table()[0])
    return read(Path(case.data["file"]).stem)


@pytest.mark.parametrize("case", cases("cmdscale", "cmdscale", "worked_examples"))
def test_classical(case):
    fit = jmva.classical_mds(dissimilarities(case), add_constant=case.params["add"])
    got = {"points": fit.points, "eigenvalues": fit.spectrum(), "gof": fit.goodness_of_fit()}
    case.check(
        got | {"n_negative": np.sum(fit.spectrum() < 0), "additive_constant": fit.additive_constant}
    )


def test_classical_step_by_step():
    example = case("worked_examples", "five_points_cmdscale_steps")
    D = dissimilarities(example)
    points = jmva.classical_mds(D).points
    example.check(
        {
            "squared_distances": D**2,
            "B": points @ points.T,
            "coordinates_1d": points[:, :1],
            "squared_distances_1d": jmva.distances(points[:, :1], metric="sqeuclidean"),
        }
    )


def test_bray_curtis():
    example = case("cmdscale", "dune_bray_curtis")
    D = jmva.distances(example.table()[0], metric="braycurtis")
    example.check({"lower_triangle_by_column": squareform(D)})


@pytest.mark.parametrize("case", cases("stress", "stress"))
def test_stress(case):
    data = case.outputs["configuration"], dissimilarities(case)
    got = {
        f"stress1_{ties}": jmva.stress(*data, kind="ordinal", ties=ties)
        for ties in ("primary", "secondary")
    }
    case.check(got | {"sammon_stress": jmva.stress(*data, kind="sammon")})


@pytest.mark.parametrize("key", [0, 1, 2])
@pytest.mark.parametrize("case", cases("nmds", "nmds") + cases("sammon", "sammon"))
def test_the_default_call_reaches_the_best_of_500_starts(case, key):
    D, ties = dissimilarities(case), case.params.get("ties")
    fit = jmva.ordinal_mds(D, ties=ties, key=key) if ties else jmva.sammon(D, key=key)
    case.check({"best_stress": fit.stress})
    case.check({"best_stress": jmva.stress(fit, D, kind=fit.kind, ties=ties or "primary")})
    assert 1 < fit.n_best <= fit.n_starts


@pytest.mark.parametrize("case", cases("mst", "mst"))
def test_spanning_tree(case):
    tree = jmva.minimum_spanning_tree(dissimilarities(case))
    lengths = np.sort(tree.lengths)
    case.check({"total_length": lengths.sum(), "sorted_lengths": lengths, "edges": tree.edges})


@pytest.mark.parametrize("case", cases("procrustes", "procrustes"))
def test_procrustes(case):
    pair = [read("usarrests")[case.data[side]] for side in ("x", "x2")]
    if case.params["symmetric"]:
        assert jmva.procrustes(*pair).disparity == pytest.approx(case.outputs["ss"], rel=1e-10)
        pair = [(X - X.mean()) / np.linalg.norm(X - X.mean()) for X in pair]
    fit = jmva.procrustes(*pair, scale=case.params["scale"])
    names = ("rotation", "dilation", "translation")
    got = {name: getattr(fit, name) for name in names} | {"ss": fit.residual}
    case.check(got | {"fitted": fit.aligned})
    case.check(got | {"fitted": fit.transform(pair[1].iloc[:, ::-1])})
