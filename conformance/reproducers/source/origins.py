"""Decide whether code is imported by a script or copied into it, and under which name."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
from pathlib import Path
from typing import Any, Mapping

from conformance.core.builtin_suites import builtin_suites
from conformance.core.shadowing import is_ours
from conformance.core.targets import Target
from conformance.models import portable
from conformance.reproducers.source.syntax import Unwritable

_TEST_FILE = re.compile(r"test_.*|.*_test|conftest")
_TEST_DIRECTORIES = {"test", "tests"}
_INSTALL_DIRECTORIES = {"site-packages", "dist-packages"}


class CodeOrigins:
    """A library is imported, so that mending it mends the script. Declarations are copied."""

    def __init__(self, root: Path, test_file: Path | None) -> None:
        self._root, self._test_file = root, test_file
        suites = (suite.path for suite in builtin_suites().values())
        # The build of a model's layer calls `portable`, so that is part of its declaration.
        self._declaring = {test_file, Path(portable.__file__), *suites}

    def is_declaration(self, namespace: Mapping[str, Any]) -> bool:
        """Whether these are the globals of a test module, a suite or the like."""
        name, file = str(namespace.get("__name__")), namespace.get("__file__")
        if name == "__main__" or getattr(sys.modules.get(name), "__dict__", 0) is not namespace:
            return True  # there is no name to import it by
        if not file:
            return False
        path = Path(file)
        if path in self._declaring:
            return True
        top = name.partition(".")[0]
        if _INSTALL_DIRECTORIES & set(path.parts) or is_ours(name):
            return False
        inside = path.relative_to(self._root).parts if self._root in path.parents else ()
        return bool(
            _TEST_FILE.fullmatch(path.stem)
            or _TEST_DIRECTORIES & {*inside, top}
            or any(value is Target or type(value) is Target for value in namespace.values())
        )

    def declaring_namespaces(self) -> list[Mapping[str, Any]]:
        """The globals of each loaded test module and suite."""
        found = []
        for _, module in sorted(sys.modules.copy().items()):
            namespace = getattr(module, "__dict__", {})
            path = Path(str(namespace.get("__file__")))
            if path in self._declaring or (self._is_local(path) and self.is_declaration(namespace)):
                found.append(namespace)
        return found

    def set_up_files(self) -> list[Path]:
        """The test file, and the project's conftest files that apply to it."""
        if self._test_file is None:
            return []
        above = (d for d in self._test_file.parents if self._root in (d, *d.parents))
        paths = (self._test_file, *(directory / "conftest.py" for directory in above))
        return [path for path in paths if path.suffix == ".py" and path.is_file()]

    def _is_local(self, path: Path) -> bool:
        is_installed = _INSTALL_DIRECTORIES & set(path.parts) or Path(sys.prefix) in path.parents
        return self._root in path.parents and not is_installed

    def require_importable(self, module: str) -> None:
        top = module.partition(".")[0]
        if is_ours(module):
            raise Unwritable("it uses conformance itself", needs_live_objects=True)
        if top in ("pytest", "_pytest"):
            raise Unwritable(f"it uses {top} itself")
        if module in sys.modules and self.is_declaration(vars(sys.modules[module])):
            raise Unwritable(f"it needs the test module {module} as a whole")

    def search_path(self, module: str) -> str | None:
        """Where a script finds a module of the project, which need not be installed."""
        top = sys.modules.get(module.partition(".")[0])
        file = getattr(top, "__file__", None)
        if file:
            path = Path(file).parent if Path(file).stem == "__init__" else Path(file)
        else:
            path = Path(next(iter(getattr(top, "__path__", ())), ""))
        return path.parent.relative_to(self._root).as_posix() if self._is_local(path) else None


def public_name(value: Any) -> tuple[str, str] | None:
    """The shortest module that exports the value, and its dotted name there."""
    module = getattr(value, "__module__", None)
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    if not isinstance(name, str):
        return None
    parts = module.split(".") if isinstance(module, str) else ["numpy"]  # a ufunc has no module
    for length in range(1, len(parts) + 1):
        home = ".".join(parts[:length])
        with contextlib.suppress(Exception):  # a lazy module may raise anything
            if functools.reduce(getattr, name.split("."), sys.modules[home]) is value:
                return home, name
    return None
