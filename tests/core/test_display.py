"""HTML, `to_frame` and frames out of `transform`. The saved fits stand for every type of result."""

import dataclasses
import re
from functools import partial
from xml.etree import ElementTree

import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from saved.cases import FOLDER, FRAME, LABELS
from support import assert_close, blobs
from test_contract import NAMES, X, Y

import jmva
from jmva.storage.migrations import current_version

FILES = {path.stem: path for path in sorted(FOLDER.glob(f"format{current_version()}/*.jmva"))}
every = pytest.mark.parametrize("name", FILES)
PCA = partial(jmva.pca, scale=True, whiten=True)


def saved(name):
    return jmva.load(FILES[name])


def parsed(fit):
    return ElementTree.fromstring(fit._repr_html_())


@every
def test_html_has_each_word_that_print_shows(name):
    fit = saved(name)
    page = parsed(fit)
    assert page.find("table") is not None
    words = set(" ".join(page.itertext()).split())
    assert set(re.sub(r"(Step \d)\.", r"\1", str(fit)).split()) <= words


@every
def test_every_table_is_a_frame_of_numbers_rather_than_their_text(name):
    fit = saved(name)
    fit = fit.steps[-1] if isinstance(fit, jmva.PipelineFit) else fit
    for grid in fit._tables():
        frame = fit.to_frame(grid.caption)
        assert frame.shape == grid.values.shape
        texts = [cell for cell in frame.to_numpy(object).ravel() if isinstance(cell, str)]
        assert [text for text in texts if re.match(r"-?\d|undefined", text)] == []
        assert fit.to_frame(grid.caption, library="polars").height == len(frame)


def test_names_stay_text_in_html():
    columns = ["<script>alert(1)</script>", "a & b", "$x$", '"><i>', *NAMES[4:]]
    labels = np.array(["<b>", "</table>"])[Y % 2]
    frame = pd.DataFrame(X, columns=columns)
    page = parsed(jmva.pipeline(jmva.standardize, jmva.lda)(frame, labels))
    assert {node.tag for node in page.iter()}.isdisjoint({"script", "b", "i"})
    assert {*columns, *labels} <= {node.text for node in page.iter("th")}
    assert "Call </table> if" in page.findall("p")[-1].text
    assert "mathjax_ignore" in page.get("class")


def test_frames_have_the_names_and_every_digit():
    pca, lda, test = saved("pca"), saved("lda"), saved("hotelling")
    assert pca.to_frame().equals(pd.DataFrame(pca.components.T, NAMES, list(pca.output_columns)))
    assert (pca.to_frame("importance")["share"] == pca.explained_variance_ratio).all()
    assert (pca.to_frame("LOAD").to_numpy() == pca.loadings).all()
    assert lda.to_frame("class means").loc["c", "top"] == lda.means[2, 2]
    assert test.to_frame().loc[0, "p-value"] == pytest.approx(test.p_value, rel=1e-14, abs=0)
    assert saved("wald").to_frame().loc[("top", "b"), "z"] == saved("wald").z[1, 2]
    assert (saved("roc").to_frame()["tpr"] == saved("roc").tpr).all()
    assert (saved("sammon").to_frame()["share of stress"] == saved("sammon").point_stress).all()
    folds = saved("cross_validate")
    assert folds.to_frame("folds").loc[(0, 2), "recall of mid"] == folds.recall[0, 2, 1]
    assert np.isnan(saved("mardia").to_frame().loc["skewness", "z"])
    assert saved("pipeline").to_frame().equals(saved("pipeline").steps[-1].to_frame())


def test_frames_keep_the_type_of_names_and_are_the_callers_to_change():
    fit = jmva.standardize(pd.DataFrame(X, columns=range(10, 20)))
    frame = fit.to_frame()
    frame.loc[12, "scale"] = 0
    assert frame.index.tolist() == list(range(10, 20))
    assert fit.to_frame().loc[12, "scale"] == fit.scale[2] > 0
    assert jmva.confusion(Y > 0, Y > 1).to_frame().loc[True, False] == 16


def test_other_libraries_get_the_names_in_a_column():
    pca = saved("pca")
    assert pca.to_frame(library="polars")["name"].to_list() == NAMES
    assert pca.to_frame(library="pyarrow")["PC2"].to_pylist() == pca.components[1].tolist()


def test_a_frame_is_whole_where_print_and_html_are_cut():
    result = jmva.confusion(np.arange(50), np.arange(50))
    assert result.to_frame().shape == (50, 50)
    assert "... and 10 more columns" in result._repr_html_()
    many = dataclasses.replace(saved("optimum"), x=np.arange(100.0))
    assert many.to_frame().loc["x[99]", "value"] == 99


def test_what_has_no_table():
    fit = saved("pca")
    with pytest.raises(jmva.FitError, match=r"starts with 'scree'.*'Axes', 'Importance'"):
        fit.to_frame("scree")
    with pytest.raises(jmva.FitError, match="library must be one of"):
        fit.to_frame(library="excel")
    batch = jax.tree.map(lambda x: x[None], fit)
    with pytest.raises(jmva.FitError, match=r"batch=\(1,\)\) has no table"):
        batch.to_frame()
    assert parsed(batch).find("p").text == repr(batch)


def test_cross_validation_of_many_classes_shows_every_rate():
    result = jmva.cross_validate(jmva.majority, *blobs(48, 10, 12), folds=2)
    assert "more rows" not in str(result)
    assert_close(result.to_frame("mean rates")["recall"].to_numpy(), result.recall.mean((0, 1)))


@pytest.mark.parametrize(
    "fit", [PCA, jmva.pipeline(jmva.standardize, PCA)], ids=["pca", "pipeline"]
)
def test_pandas_keeps_its_index_there_and_back(fit):
    fit, rows = fit(FRAME), FRAME.set_axis([f"row {i % 40}" for i in range(48)])
    scores = fit.transform(X=rows.assign(extra="text"))
    assert scores.index.equals(rows.index)
    assert scores.columns.tolist() == [f"PC{j + 1}" for j in range(10)]
    assert (scores.to_numpy() == fit.transform(X)).all()
    pd.testing.assert_frame_equal(fit.inverse_transform(scores.iloc[:, ::-1]), rows)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_frames_come_back_in_their_own_library(convert):
    rows = convert(FRAME)
    fit = jmva.pipeline(jmva.standardize, jmva.lda)(rows, LABELS)
    scores = fit.transform(rows)
    assert type(scores) is type(rows)
    assert (np.asarray(scores["LD2"]) == fit.transform(X)[:, 1]).all()
    assert fit.transform(rows[:0]).shape == (0, 2)


def test_a_fit_without_names_uses_the_frames_own_or_its_headings():
    assert jmva.standardize(X).transform(FRAME).columns.tolist() == NAMES
    assert jmva.pipeline(jmva.standardize)(X).transform(FRAME).columns.tolist() == NAMES
    assert PCA(X).inverse_transform(FRAME).columns[-1] == "x9"


def test_a_traced_fit_gives_an_array_for_a_frame():
    assert jax.eval_shape(lambda fit: fit.transform(FRAME), saved("pca")).shape == (48, 10)


def test_a_users_step_gets_arrays_from_jmvas():
    class FirstTwo:
        def __init__(self, X):
            assert isinstance(X, np.ndarray)

        def transform(self, X):
            return X[:, :2]

    assert jmva.pipeline(jmva.standardize, FirstTwo)(FRAME).transform(FRAME).shape == (48, 2)
