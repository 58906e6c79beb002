import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "figures", "pictures"),
    [
        ("beta_blocker", ["8.032102", "0.040463", "D² = 1.46038"], 1),
        ("iris", ["-11.43636 Sepal.Length + 14.14303 Sepal.Width >= -18.73906", "3 of 150"], 3),
    ],
)
def test_example(name, figures, pictures, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{name}.py"))
    plt.close("all")
    printed = capsys.readouterr().out
    assert [figure for figure in figures if figure not in printed] == []
    assert len(list(tmp_path.glob("figures/*.png"))) == pictures
