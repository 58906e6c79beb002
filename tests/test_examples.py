"""Every script in examples/ runs, prints its figures and draws its pictures."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"

# Patterns in what it prints, and how many pictures it draws.
EXPECTED = {
    "beta_blocker": (["8.032102", "0.040463", "D² = 1.46038"], 1),
    "breast_cancer": (
        [
            "357 benign",
            "44.27%.*18.97%.*72.64%",
            " 205 .* 1,025 .* 81 ",
            r"(\d ± \d[^\n]*\d ± \d[^\n]*\n.*?){16}Best: ",
            "Figures are in /",
        ],
        5,
    ),
    "eurodist": ([r"Metric +0.07216.*\nOrdinal .* 0.05801 .*\nSammon .* 0.00940"], 2),
    "feature_map": ([r"[23]\d.\d% on the columns", r"9[7-9].\d% on the learned"], 1),
    "hotelling_power": ([r"0.0 +0.05\d +0.004 +0.050", r"1.0 +0.55\d +0.008 +0.552"], 1),
    "influential_rows": ([r"122 +M +0.91° +0.95°"], 1),
    "iris": ([r"-11.43636 Sepal.Length \+ 14.14303 Sepal.Width >= -18.73906", "3 of 150"], 3),
    "lda_against_qda": ([r"fresh +-0.0001.*training +0.0001.*fresh +0.002"], 1),
    "several_machines": (["has read 47,001 rows", "Classes: low medium top"], 0),
    "structure": ([r"PCA +\d.\d%.*GTM +\d.\d%", "2 factors, varimax"], 3),
    "sparse_pca": (["penalty 0: 30 columns explain 44.3%", "penalty 4: 12 columns"], 1),
}


@pytest.mark.examples
@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_example(script, capsys, tmp_path, monkeypatch):
    patterns, pictures = EXPECTED[script.stem]
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    plt.close("all")
    printed = capsys.readouterr().out
    assert [pattern for pattern in patterns if not re.search(pattern, printed, re.DOTALL)] == []
    assert len(list(tmp_path.glob("figures/*.png"))) == pictures
