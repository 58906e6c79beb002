"""The notebooks show what they would show today, and the manual builds without a warning."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from release.notebooks import NOTEBOOKS, executed

import jmva

pytestmark = pytest.mark.release


def shown(notebook):
    """The text and tables of each output, and whether it is a picture."""
    outputs = [output for cell in notebook["cells"] for output in cell.get("outputs", [])]
    parts = [output.get("data", output) for output in outputs]
    return ["".join(x.get("text") or x.get("text/html", "")) or "image/png" in x for x in parts]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_gives_its_stored_outputs(path):
    stored = shown(json.loads(path.read_text()))
    assert len(stored) >= 5
    assert shown(executed(path)) == stored


def test_the_manual_builds_and_its_reference_has_every_public_name(tmp_path):
    docs = Path(__file__).parents[2] / "docs"
    subprocess.run([sys.executable, "-m", "sphinx", "-q", "-W", docs, tmp_path], check=True)
    reference = "".join(page.read_text() for page in (tmp_path / "reference").glob("*.html"))
    modules = [jmva, jmva.datasets, jmva.objectives, jmva.plot, jmva.sklearn]
    names = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    missing = {name for name in names if f'id="{name}"' not in reference}
    assert missing <= {module.__name__ for module in modules}
