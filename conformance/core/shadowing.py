"""Leave the name `conformance` to a project that has a module of that name itself."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

NAME = "conformance"
OWN_NAME = "keras_conformance"


def take_or_leave_name(module: ModuleType) -> None:
    """Finish `import conformance`, which has found us, as it would go if we were not installed."""
    spec = _projects_spec()
    if spec is not None and spec.origin and spec.loader:
        sys.modules[NAME] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[NAME])
    else:
        # A directory with no __init__.py may hold only targets or reports, so we share the name.
        directories = spec.submodule_search_locations if spec else None
        module.__path__ = [*(directories or ()), *import_module(OWN_NAME).__path__]


def projects_module() -> str | None:
    """The file of the project's own `conformance`, if `import conformance` gives that."""
    spec = getattr(sys.modules.get(NAME), "__spec__", None) or _projects_spec()
    file: str | None = spec.origin if spec else None
    return file if file and not _holds_us(Path(file).parent.parent) else None


def is_ours(module: str) -> bool:
    top = module.partition(".")[0]
    return top == OWN_NAME or (top == NAME and projects_module() is None)


def import_statement() -> str:
    """How code that we write for this project imports us."""
    return f"import {OWN_NAME} as {NAME}" if projects_module() else f"import {NAME}"


def _projects_spec() -> ModuleSpec | None:
    # Our own directory may come first, as it does before an editable install of the project.
    path = [entry for entry in sys.path if not _holds_us(Path(entry))]
    finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
    specs = list(filter(None, (finder.find_spec(NAME, path) for finder in finders)))
    return min(specs, key=lambda spec: spec.origin is None, default=None)


def _holds_us(directory: Path) -> bool:
    return os.path.exists(directory / OWN_NAME / "__init__.py")
