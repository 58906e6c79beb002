"""Every example in the docstrings and the manual runs, and prints what it shows."""

import doctest
import importlib
import pkgutil
import re
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.utils import all_estimators

import jmva

pytestmark = pytest.mark.examples

ROOT = Path(__file__).parent.parent
MODULES = [importlib.import_module(m.name) for m in pkgutil.walk_packages(jmva.__path__, "jmva.")]
KNOWN = {"jmva": jmva, "np": np, "partial": partial}
DOCSTRINGS = [
    test
    for module in MODULES
    for test in doctest.DocTestFinder().find(module, globs=KNOWN)
    if test.examples
]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SNIPPET = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


def rows_of(page):
    """The cells in each row of a page's tables."""
    lines = [line for line in page.read_text().splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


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
    if page.name == "equivalents.md":
        calls = [call for *_, ours in rows_of(page) for call in re.findall("`(.*?)`", ours)]
        assert len(calls) > 40
        for call in calls:
            eval(call, scope)


def test_the_tables_of_estimators_are_complete():
    rows = [[cell.strip("`") for cell in row] for row in rows_of(ROOT / "docs" / "sklearn.md")]
    estimators = dict(all_estimators())
    for name in jmva.sklearn.__all__:
        ours, theirs = getattr(jmva.sklearn, name)().get_params(), estimators[name]().get_params()
        (listed,) = (row[1] for row in rows if row[0] == name and len(row) == 2)
        assert set(re.split("`[^`]*`", listed)) == set(ours)
        shown = {row[1]: row[2] for row in rows if row[0] == name and len(row) == 4}
        assert shown == {k: repr(x) for k, x in ours.items() if x != theirs.get(k, x)}
