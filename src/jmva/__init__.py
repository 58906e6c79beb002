"""Classical multivariate analysis in JAX: every fit is a pure function."""

import importlib
from typing import Any

import lazy_loader

# The public names are in __init__.pyi. Each is imported when it is first used.
_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    """`jmva.plot` and `jmva.sklearn` need extras, so `import *` leaves them out."""
    return importlib.import_module(f"jmva.{name}") if name in ("plot", "sklearn") else _public(name)
