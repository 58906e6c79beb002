import numpy as np
import pandas as pd
from support import blobs

import jmva
from jmva.core.summary import table


def test_columns_choose_their_own_format():
    text = table("T", [[1, 0.5, 2e-7, np.nan], [1200, 12.25, 3.0, 1.0]], ["a", "long"], "wxyz")
    assert text.splitlines() == [
        "T",
        "          w       x          y          z",
        "a         1   0.500  2.000e-07  undefined",
        "long  1,200  12.250      3.000          1",
    ]


def test_wide_tables_wrap_and_large_ones_say_what_they_cut():
    X, y = blobs(400, 45, 14)
    frame = pd.DataFrame(X, columns=[f"a rather long name {j}" for j in range(45)])
    text = str(jmva.lda(frame, [f"class number {k}" for k in y]))
    assert max(map(len, text.splitlines())) <= 100
    assert "... and 5 more rows\n... and 2 more columns" in text


def test_long_headings_take_several_lines_where_that_saves_a_panel():
    lines = table("T", np.eye(5), "abcde", [f"standard error of column {j}" for j in range(5)])
    assert lines.splitlines()[1:4] == [
        " " + "  standard" * 5,
        " " + "  error of" * 5,
        " " + "".join(f"  column {j}" for j in range(5)),
    ]


def test_a_summary_has_the_callers_names():
    fit = jmva.lda(*jmva.datasets.iris(as_frame=True))
    assert repr(fit) == "LDA(n_features=4, n_classes=3)"
    assert "Petal.Width    0.246       1.326      2.026" in str(fit)
    assert "share  99.12%  0.88%" in str(fit)
