"""Matrices as users hold them."""

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import squareform
from support import assert_close

import jmva

FRAME, _ = jmva.datasets.eurodist(as_frame=True)
D, NAMES = FRAME.to_numpy(), list(FRAME)
N, ABOVE = len(D), ~np.tri(len(D), dtype=bool)
NUMBERED = pd.DataFrame(D, range(101, 101 + N), [str(i) for i in range(101, 101 + N)])

FORMS = {
    "integers": D.astype(int),
    "float32": D.astype("f4"),
    "Fortran order": np.asfortranarray(D),
    "lists": D.tolist(),
    "condensed": squareform(D),
    "lower triangle": np.tril(D),
    "upper triangle": np.triu(D),
    "blank above": np.where(ABOVE, np.nan, D),
    "blank below and on the diagonal": np.where(ABOVE, D, np.nan),
    "masked": np.ma.array(D, mask=ABOVE),
    "rows with the diagonal": [row[: i + 1] for i, row in enumerate(D.tolist())],
    "rows without it": [row[:i] for i, row in enumerate(D.tolist())][1:],
    "rows of the upper triangle": [row[i + 1 :] for i, row in enumerate(D.tolist())],
    "rounding": D * (1 + 1e-13 * (ABOVE - 0.5)) + 1e-12 * np.eye(N),
    "shuffled rows": FRAME.sample(frac=1, random_state=0),
    "shuffled triangle": FRAME.mask(ABOVE).sample(frac=1, random_state=0),
    "as R prints it": FRAME.mask(ABOVE).iloc[1:, :-1],
    "its mirror": FRAME.where(ABOVE).iloc[:-1, 1:],
    "nullable": FRAME.astype("Int64").mask(ABOVE),
    "no names": pd.DataFrame(D),
    "no names, shuffled": pd.DataFrame(D).iloc[::-1],
    "a permutation for names": pd.DataFrame(D, np.arange(N)[::-1]),
    "names in a column": FRAME.iloc[::-1].reset_index(),
    "numbers for names": NUMBERED.iloc[::-1],
    "those in a column": NUMBERED.iloc[::-1].reset_index(),
    "polars": pl.from_pandas(FRAME.iloc[::-1].reset_index()),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_matrix(form):
    assert_close(jmva.classical_mds(form).dissimilarities, D, rtol=1e-12)


def test_names_come_from_either_side():
    for frame in (FRAME.reset_index(drop=True), pd.DataFrame(D, NAMES), FORMS["as R prints it"]):
        assert jmva.classical_mds(frame).columns == tuple(NAMES)


def test_a_traced_triangle_or_vector(x64):
    lengths = jax.jit(lambda D: jmva.minimum_spanning_tree(D).lengths.sum())
    assert lengths(np.tril(D)) == lengths(squareform(D)) == 8521


def test_weights_starts_and_new_objects_are_aligned_by_name():
    W = (1 + FRAME) ** -1
    start = jmva.classical_mds(FRAME.iloc[::-1, ::-1])
    fit = jmva.metric_mds(FRAME, pair_weights=W.iloc[::-1, ::-1], init=start)
    plain = jmva.metric_mds(D, pair_weights=W.to_numpy(), init=start.points[::-1])
    assert_close(fit.points, plain.points)
    assert_close(
        jmva.stress(pd.DataFrame(fit.points, NAMES)[::-1], FRAME, pair_weights=W), fit.stress
    )
    for new in (FRAME.iloc[3:4, ::-1], FRAME.iloc[3][::-1], FRAME[3:4].reset_index(), D[3]):
        assert_close(fit.transform(new), plain.transform(D[3:4]))
    assert (
        jmva.procrustes(fit, jmva.metric_mds(FRAME.iloc[::-1, ::-1], pair_weights=W)).residual
        < 1e-6
    )


def test_the_callers_matrix_is_neither_changed_nor_shared():
    mine = D * (1 + 1e-9 * ABOVE)
    before, fit = mine.copy(), jmva.classical_mds(mine)
    assert (mine == before).all()
    assert not np.shares_memory(mine, fit.dissimilarities)


def changed(value, *entries):
    frame = FRAME.copy()
    for entry in entries:
        frame.iloc[entry] = value
    return frame


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (D[:, :5], r"square matrix, but has shape \(21, 5\).*jmva.distances"),
        (np.ones(7), "vector of 7 numbers"),
        ([[0]], "at least 2 objects"),
        (changed(9, (2, 5)), r"not symmetric: entry \('Brussels', 'Cologne'\) is 9, but .* is 206"),
        (changed(np.nan, (5, 2)), r"not symmetric: .* is 206, but .* is nan"),
        (changed(-9, (5, 2)), r"negative entry -9 at \('Cologne', 'Brussels'\).*use NaN"),
        (changed(np.inf, (2, 5), (5, 2)), r"infinite entry inf at \('Brussels', 'Cologne'\)"),
        (
            changed(np.nan, (2, 5), (5, 2)),
            r"missing \(NaN\) at \('Brussels', 'Cologne'\).*metric_mds",
        ),
        (changed(np.nan, (5, 2)).mask(ABOVE, 0), r"missing \(NaN\) at \('Brussels', 'Cologne'\)"),
        (changed(1, (4, 4)), r"diagonal: entry \('Cherbourg', 'Cherbourg'\) is 1"),
        (FRAME.rename(index={"Rome": "Roma"}), "index of D lacks the object 'Rome'"),
        (FRAME.rename(index={"Rome": "Paris"}), "repeats the name 'Paris'"),
        (np.corrcoef(D), "looks like similarities"),
    ],
)
def test_bad_matrices(data, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.classical_mds(data)


@pytest.mark.parametrize("fit", [jmva.metric_mds, jmva.ordinal_mds, jmva.minimum_spanning_tree])
def test_missing_pairs_that_cut_the_objects_apart(fit):
    apart, iberia = FRAME.copy(), ["Gibraltar", "Lisbon", "Madrid"]
    rest = FRAME.index.difference(iberia)
    apart.loc[iberia, rest] = apart.loc[rest, iberia] = np.nan
    with pytest.raises(
        jmva.FitError, match=r"2 groups.*'Athens'.*\('Gibraltar', 'Lisbon', 'Madrid'\)"
    ):
        fit(apart)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 21}, "21 objects span at most 20 dimensions"),
        ({"pair_weights": -D}, r"pair_weights has the negative entry .* \('Athens', 'Barcelona'\)"),
        ({"pair_weights": D[:5, :5]}, "D has 21 objects but pair_weights has 5"),
        ({"pair_weights": 0 * D}, "21 groups"),
        ({"init": D[:, :3]}, "init has 3 columns, but n_components is 2"),
        ({"init": np.ones((N, 2))}, "every object in one place"),
        ({"init": "random"}, "init must be points or a map"),
        ({"n_starts": 0}, "n_starts must be an integer"),
        ({"optimizer": "adam"}, "optimizer must come from Optax"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.sammon(FRAME, **options)


@pytest.mark.parametrize("mds", [jmva.metric_mds, jmva.ordinal_mds, jmva.sammon])
def test_nothing_but_zeros(mds):
    with pytest.raises(jmva.FitError, match="every dissimilarity 0"):
        mds(np.zeros((4, 4)))


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (D[:, :4], "a column for each of the 21"),
        (-D, "-3313 in row 0, for object 'Barcelona'"),
        (FRAME.drop(columns="Rome"), "D_new lacks the object 'Rome'"),
        (np.where(ABOVE, np.nan, D), "Row 0 of D_new has too few known"),
    ],
)
def test_bad_new_objects(new, message):
    with pytest.raises(jmva.FitError, match=message):
        jmva.metric_mds(FRAME).transform(new)
