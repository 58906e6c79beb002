"""Every example in the docstrings, the manual and examples/ runs, and prints what it shows."""

import doctest
import importlib
import pkgutil
import re
import runpy
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import jmva

ROOT = Path(__file__).parent.parent
MODULES = [importlib.import_module(m.name) for m in pkgutil.walk_packages(jmva.__path__, "jmva.")]
DOCSTRINGS = [
    test
    for module in MODULES
    for test in doctest.DocTestFinder().find(module, globs={"jmva": jmva, "partial": partial})
    if test.examples
]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SNIPPET = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("test", DOCSTRINGS, ids=lambda test: test.name)
def test_docstring(test):
    assert doctest.DocTestRunner().run(test).failed == 0


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text()], ids=lambda p: p.name
)
def test_page(page, capsys):
    scope = {"__name__": "page"}
    for code, shown in SNIPPET.findall(page.read_text()):
        exec(code, scope)
        assert capsys.readouterr().out == shown


def test_the_map_of_europe(capsys, tmp_path):
    runpy.run_path(str(ROOT / "examples" / "eurodist.py"))
    printed = capsys.readouterr().out
    assert re.search(r"Metric +0.07216.*\nOrdinal .* 0.05801 .*\nSammon .* 0.00940", printed)
    assert len(list((tmp_path / "figures").glob("*.png"))) == 2


def test_the_breast_cancer_study(capsys, tmp_path):
    runpy.run_path(str(ROOT / "examples" / "breast_cancer.py"))
    printed = capsys.readouterr().out
    for figure in (
        "357 benign",
        "44.27%",
        "18.97%",
        "72.64%",
        " 205 ",
        " 1,025 ",
        " 81 ",
        "Best: ",
    ):
        assert figure in printed
    assert len(re.findall(r"\d ± \d.*\d ± \d", printed)) == 16
    assert str(tmp_path / "figures") in printed
    assert len(list((tmp_path / "figures").glob("*.png"))) == 5
