"""The package `conformance`, under a name that no project has a module of.

A project may have its own `conformance`, and pytest loads the plugin before that can be known. So
the files in conformance/ always run as `keras_conformance.*`, and `conformance.*` are aliases for
those modules. A process therefore has one copy of each class, whichever name it imports.

PYTEST_DONT_REWRITE: or pytest would warn that `conformance run` has already imported this.
"""

from __future__ import annotations

import builtins
import sys
from importlib import import_module
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from conformance import *  # noqa: F403

_ALIAS = "conformance"
_SOURCE = Path(__file__).absolute().parent.with_name(_ALIAS)


def _own_name(name: str) -> str:
    top, dot, rest = name.partition(".")
    return f"{__name__}{dot}{rest}" if top == _ALIAS else name


def _import(name: str, globals: Any = None, *arguments: Any, **options: Any) -> ModuleType:
    """In our own files, `conformance` means us. Code that they pass to `exec` is not ours."""
    is_ours = str((globals or {}).get("__package__")).partition(".")[0] == __name__
    return builtins.__import__(_own_name(name) if is_ours else name, globals, *arguments, **options)


_BUILTINS = {**vars(builtins), "__import__": _import}


class _Loader:
    """No subclass of SourceFileLoader, because pytest replaces those to rewrite assertions."""

    def __init__(self, name: str, path: str) -> None:
        self._source = SourceFileLoader(name, path)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if name == _own_name(name):
            vars(module)["__builtins__"] = _BUILTINS
            self._source.exec_module(module)
        else:
            sys.modules[name] = import_module(_own_name(name))


def _finder_for(directory: str) -> FileFinder:
    if _SOURCE not in (Path(directory), *Path(directory).parents):
        raise ImportError  # which tells Python to try its next hook
    loader: Any = _Loader
    return FileFinder(directory, (loader, [".py"]))


__path__ = [str(_SOURCE)]
sys.path_hooks.insert(0, _finder_for)
sys.path_importer_cache.pop(str(_SOURCE), None)
SourceFileLoader(__name__, str(_SOURCE / "__init__.py")).exec_module(sys.modules[__name__])
