"""How the records of each version of the saved format become those of the next.

A file names each record by its class alone, so modules may move freely. Any other change to what a
saved class is called or holds needs a step at the end of `STEPS`, which also raises the version.
"""

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]
Step = Callable[[str, Fields], tuple[str, Fields]]
"""Takes the name and the fields of any record. The records inside it are already up to date."""

STEPS: list[Step] = []
"""`STEPS[0]` leads from version 1 to version 2."""


def current_version() -> int:
    return 1 + len(STEPS)


def migrate(name: str, fields: Fields, version: int) -> tuple[str, Fields]:
    """A record that was written in `version`, as this release has it."""
    for step in STEPS[version - 1 :]:
        name, fields = step(name, fields)
    return name, fields
