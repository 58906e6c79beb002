import pandas as pd
import pytest
from answers import read

import jmva


@pytest.mark.parametrize(
    ("load", "file"), [(jmva.datasets.iris, "iris"), (jmva.datasets.breast_cancer, "wdbc")]
)
def test_the_data_is_what_r_was_given(load, file):
    (X, y), (frame, series), want = load(), load(as_frame=True), read(file)
    labels = want.pop(series.name)
    pd.testing.assert_series_equal(series, labels)
    pd.testing.assert_frame_equal(frame, want)
    assert (X.tolist(), y.tolist()) == (want.to_numpy().tolist(), series.tolist())


def test_eurodist():
    (D, names), (frame, _) = jmva.datasets.eurodist(), jmva.datasets.eurodist(as_frame=True)
    assert (read("eurodist").iloc[:, 1:].to_numpy() == D).all()
    assert list(frame.index) == list(frame.columns) == names.tolist()
    assert frame.loc["Athens", "Rome"] == 817
