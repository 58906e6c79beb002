"""Every example in the docstrings and the manual runs, and prints what it shows."""

import doctest
import importlib
import pkgutil
import re
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import jmva

pytestmark = pytest.mark.examples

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
