"""A wheel, an sdist and an install from git each run the study, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.release

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_each_kind_of_install_runs_the_study(tmp_path):
    """They share one new environment, in which jmva alone is installed again."""
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    (wheel,), (sdist,) = tmp_path.glob("*.whl"), tmp_path.glob("*.tar.gz")
    with zipfile.ZipFile(wheel) as archive:
        files = [name for name in archive.namelist() if ".dist-info/" not in name]
    assert all(name.startswith("jmva/") for name in files)
    assert {name.removeprefix("jmva/") for name in files if not name.endswith(".py")} == {
        "__init__.pyi",
        "py.typed",
        *(f"datasets/{name}" for name in ("CREDITS.md", "eurodist.csv", "iris.csv", "wdbc.csv")),
    }

    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    python, study = tmp_path / "venv/bin/python", ROOT / "examples/breast_cancer.py"
    shutil.copy(study, tmp_path)
    for source in (f"{wheel}[plot]", sdist, f"git+{ROOT.as_uri()}"):
        run(python, "-m", "pip", "install", "--no-compile", source, cwd=tmp_path)
        where = run(python, "-c", "import jmva; print(jmva.__file__)", cwd=tmp_path)
        assert where.startswith(str(tmp_path / "venv"))
        printed = run(python, study.name, cwd=tmp_path)
        assert "72.64%" in printed
        assert "Best: n_neighbors=" in printed
        assert len(list(tmp_path.glob("figures/*.png"))) == 5
        shutil.rmtree(tmp_path / "figures")
        run(python, "-m", "pip", "uninstall", "--yes", "jmva", cwd=tmp_path)
