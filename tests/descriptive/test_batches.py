"""Rows that come in batches or from a file give the fits of the same rows in memory."""

import dataclasses
import io
import tracemalloc
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.random import default_rng
from support import assert_close, blobs

import jmva
from jmva.core import buffers
from jmva.descriptive import batches

FRAME, SPECIES = jmva.datasets.iris(as_frame=True)
TABLE = FRAME.assign(species=SPECIES.astype(str))


def figures(m):
    return m.count, m.mean, m.covariance


def cut(array, *at):
    return np.split(array, at)


class Loader:
    """Can be iterated again and again, and fills the same array each time."""

    def __iter__(self):
        rows = np.empty((50, 4))
        for start in (0, 50, 100):
            rows[:] = FRAME[start : start + 50]
            yield [rows, SPECIES[start : start + 50]]


def parquet():
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pandas(TABLE), file)
    return pq.ParquetFile(file).iter_batches(40)


SOURCES = {
    "csv": lambda: (pd.read_csv(io.StringIO(TABLE.to_csv(index=False)), chunksize=7), "species"),
    "parquet": lambda: (parquet(), "species"),
    "polars": lambda: (pl.from_pandas(TABLE).iter_slices(60), "species"),
    "list of frames": lambda: ([TABLE[100:], TABLE[:100].iloc[:, ::-1]], "species"),
    "list of pairs": lambda: ([(FRAME[:9], SPECIES[:9]), (FRAME[9:], SPECIES[9:])],),
    "loader": lambda: (Loader(),),
}


@pytest.mark.parametrize("source", SOURCES)
def test_any_iterable_of_batches(source):
    got, want = jmva.moments(*SOURCES[source]()), jmva.moments(FRAME, SPECIES)
    assert_close(figures(got), figures(want))
    assert got.classes.tolist() == want.classes.tolist()
    assert got.columns == (None if source == "loader" else want.columns)


def test_other_fits_say_what_to_do_with_batches():
    with pytest.raises(jmva.FitError, match=r"X is an iterator. Pass its moments\(batches\)"):
        jmva.pca(iter([FRAME]))


def test_nested_lists_are_still_rows():
    assert jmva.moments([np.zeros(4), np.ones(4)]).count == 2
    assert jmva.moments([np.zeros((2, 4)), np.ones((3, 4))]).count == 5


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(batches, "_piece_length", lambda p: 32)
    monkeypatch.setattr(batches, "_PIECE", 0)


def test_late_classes_and_uneven_batches_need_few_programs(small_pieces, compilations):
    X, y = blobs(400, 3, 8)
    order = np.argsort(-y)
    X, y, w = X[order] + 1e6, np.array(list("abcdefgh"))[y[order]], np.arange(400) % 4 / 4

    def streamed(*at):
        return jmva.moments(zip(*(cut(part, *at) for part in (X, y, w)), strict=True))

    got = streamed(1, 3, 3, 170)
    assert got.classes.tolist() == list("abcdefgh")
    for k, label in enumerate(got.classes):
        rows, counts = X[y == label] - 1e6, w[y == label]
        scatter = np.cov(rows.T, aweights=counts, ddof=0) * counts.sum()
        assert_close(got.covariance[k], scatter / (counts.sum() - 1))
    assert len(compilations) <= 8  # a fit and a merge for each doubling of the classes
    compilations.clear()
    assert_close(figures(streamed(1, 2, 3, 170, 333, 390)), figures(got), rtol=0, atol=0)
    assert not compilations


def test_jax_batches_keep_their_dtype():
    X, y = blobs(64, 3, 2)
    parts = zip(map(jnp.asarray, cut(X, 32)), cut(1 - y, 32), strict=True)
    got = jmva.moments(parts)
    assert got.mean.dtype == np.float32
    assert_close(got.mean, [X[y == 1].mean(axis=0), X[y == 0].mean(axis=0)], atol=1e-6)


def test_float32_batches_are_judged_by_their_own_rounding():
    X = np.c_[FRAME.to_numpy()[:, :3], 1e3 + np.arange(150) % 2 * 6e-5].astype(np.float32)
    assert np.isnan(jmva.moments(cut(X, 70)).correlation[0, 3])
    assert np.isnan(jmva.moments(X).correlation[0, 3])


ROWS = np.ones((50, 3))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([ROWS, ROWS * [1, np.nan, 1]],), "missing .* row 50, column 1"),
        (([ROWS, ROWS[:, :2]],), "starts at row 50: X has 2 columns, but earlier batches have 3"),
        (([FRAME, TABLE.iloc[:, 1:].assign(species=1)],), "'species', but earlier batches"),
        (([(ROWS, ROWS[:, 0]), ROWS],), "Only some of the batches have classes"),
        (([(ROWS, [1, 2])],), "starts at row 0: X has 50 rows but y has 2"),
        (([(ROWS,) * 4],), "a tuple of 4"),
        (([ROWS, ROWS], np.ones(100)), "put y and weights in each batch"),
        (([ROWS], "species"), "Only a frame has a column 'species'"),
        (([FRAME], "species"), "lacks the column 'species'"),
        (([(ROWS, None, np.full(50, 0.01))] * 2,), "weights are counts"),
        (([ROWS[:0]],), "no rows"),
    ],
)
def test_bad_batches(arguments, message, small_pieces):
    with pytest.raises(jmva.FitError, match=message):
        jmva.moments(*arguments)


def test_a_file_is_read_in_slices_and_left_as_it_was(tmp_path, small_pieces):
    X, y = blobs(400, 3, 2)
    w = default_rng(0).integers(3, size=400)
    np.save(tmp_path / "X.npy", X)
    for mode, labels in (("r", y), ("r+", pd.Series(y)), ("c", list(y))):
        file = np.load(tmp_path / "X.npy", mmap_mode=mode)
        if mode != "r":
            file[200] = X[200] = X[200] + 1  # with "c", a change that is only in memory
        got = jmva.moments(file, labels, weights=w)
        assert_close(got.covariance[1], np.cov(X[y == 1].T, fweights=w[y == 1]))
        assert_close(np.array(file), X, rtol=0, atol=0)
    with pytest.raises(jmva.FitError, match="400 rows but y has 399"):
        jmva.moments(file, y[1:])
    with pytest.raises(jmva.FitError, match="weights has shape"):
        jmva.moments(file, weights=w[1:])


def test_pages_of_a_file_are_given_back(tmp_path):
    file = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", float, (5000, 1000))
    file[:] = 2
    before = psutil.Process().memory_info().rss
    buffers.release(np.asarray(file)[100:, 1:])
    assert before - psutil.Process().memory_info().rss > 0.9 * file.nbytes
    assert (file == 2).all()


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Half-precision rows that share a file with their labels, and the same rows in memory."""
    X, y = blobs(14_000, 40, 2, apart=0.1)
    path = tmp_path_factory.mktemp("rows") / "table.npy"
    np.save(path, np.c_[y, X].astype(np.float16))
    file = np.load(path, mmap_mode="r")
    return file[:, 1:], file[:, 0], np.array(file[:, 1:], float)


def test_logistic_regression_reads_a_file_where_it_lies(stored):
    X, y, copy = stored
    fit = jmva.logistic(X, y, alpha=1.0)
    residuals = y - fit.predict_proba(X)[:, 1]
    assert_close(residuals @ copy, fit.coef[0], atol=1e-3)  # the gradient is 0
    tracemalloc.start()
    jmva.logistic(X, y, alpha=1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_an_mlp_of_a_file_is_that_of_its_rows(stored):
    X, y, copy = stored
    fit = partial(jmva.mlp, hidden=(4,), epochs=1)
    assert_close(fit(X, y).layers, fit(copy, y).layers)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "view", [np.s_[:], np.s_[3:, 1:], np.s_[::2, ::3], np.s_[::-1], np.s_[:, :1]]
)
def test_every_view_of_a_file_is_borrowed_faithfully(order, view, tmp_path, x64):
    np.save(tmp_path / "X.npy", np.arange(420, dtype=np.int16).reshape(60, 7, order=order))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")[view]
    rows = buffers.Borrowed.of(X)
    assert np.shares_memory(rows.window, X) == (min(X.strides) > 0)
    got = jax.jit(lambda rows: (rows.slice(len(X) - 5, 5), rows[np.array([7, 0])]))(rows)
    assert_close(got, (X[-5:], X[[7, 0]]), rtol=0, atol=0)


def test_what_rows_without_weight_hold_does_not_reach_a_merge():
    whole = jmva.moments(FRAME)
    empty = jmva.moments(FRAME * 0 + 1e36)
    nothing = dataclasses.replace(empty.sums, counts=0 * empty.sums.counts)
    empty = dataclasses.replace(empty, sums=nothing)
    for merged in (empty + whole, whole + empty):
        assert_close((merged.mean, merged.correlation), (whole.mean, whole.correlation))


def test_dates_stay_dates_when_classes_come_late():
    days = np.array(["2020-01-01", "2020-01-02", "2020-01-03"], "M8[ns]")
    moments = jmva.moments((FRAME[50 * k : 50 * k + 50], np.repeat(days[k], 50)) for k in range(3))
    assert moments.classes.dtype == days.dtype
    assert (moments.classes == days).all()


def test_a_column_of_labels_may_have_any_name_and_one_frame_will_do():
    want = jmva.moments(FRAME, SPECIES).mean
    assert_close(jmva.moments(TABLE, "species").mean, want)
    assert_close(jmva.moments([TABLE.set_axis(range(5), axis=1)], 4).mean, want)


def test_batches_that_could_be_read_in_two_ways_are_refused():
    for rows in (FRAME.to_numpy(), FRAME.to_numpy().tolist()):
        with pytest.raises(jmva.FitError, match="one row or one column"):
            jmva.moments(iter(rows))
    with pytest.raises(jmva.FitError, match="names a column, but the batches are tuples"):
        jmva.moments([(TABLE, np.ones(150))], "species")
