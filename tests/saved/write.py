"""Save each case that has no file in the current format. Existing files are never rewritten."""

import json
import sys
from pathlib import Path

import jmva
from jmva.storage.migrations import current_version

sys.path.insert(0, str(Path(__file__).parent.parent))

from saved.cases import CASES, FOLDER, answers

for name, make in CASES.items():
    path = FOLDER / f"format{current_version()}" / f"{name}.jmva"
    if not path.exists():
        fit = make()
        path.parent.mkdir(exist_ok=True)
        path.with_suffix(".json").write_text(json.dumps(answers(fit)) + "\n")
        jmva.save(path, fit)
        print("wrote", path)
