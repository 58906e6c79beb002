"""What goes wrong between a CSV file and a fit."""

import io

import pandas as pd
import polars as pl
import pytest
from test_contract import NAMES, X

import jmva

NINE = pd.DataFrame(X[:, 1:], columns=NAMES[1:])


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_row_numbers_that_became_a_column(read):
    with pytest.warns(jmva.FitWarning, match="looks like the row numbers of a file"):
        jmva.standardize(read(io.StringIO(NINE.to_csv())))
    assert jmva.standardize(read(io.StringIO(NINE.set_axis(X[:, 0]).to_csv()))).n_features == 10


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_a_mark_for_missing_that_made_a_column_text(read):
    with pytest.raises(jmva.FitError, match=r"'a' of X holds text.*has '\?' among numbers"):
        jmva.standardize(read(io.StringIO("a\n1\n-2.5\n?\n3e4\n")))
    with pytest.raises(jmva.FitError, match="encode it as numbers"):
        jmva.standardize(read(io.StringIO("a\nred\ngreen\n")))


def test_the_name_of_a_column_in_place_of_the_labels():
    with pytest.raises(jmva.FitError, match=r"not name a column\. Pass data\['type'\]"):
        jmva.lda(X, "type")
