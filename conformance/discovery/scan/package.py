"""What the rest of a package tells about a class: its other classes, and its own code."""

from __future__ import annotations

import ast
import dataclasses
import functools
import hashlib
import inspect
import re
import sys
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Any, Iterator, Mapping

from conformance.discovery.importing import RESERVED
from conformance.discovery.scan import docstrings

_SETTINGS_CLASS = re.compile(r".*(Config(uration)?|Param(eter)?s|Options|Settings|Spec|Args)")
_MOST_FILES = 8


class Package:
    """`taken` holds the scanned classes, by the names under which the suite imports them."""

    def __init__(self, name: str, layer_base: type, taken: Mapping[str, type]) -> None:
        self._name, self.layer_base = name.partition(".")[0], layer_base
        found: dict[str, set[type]] = {}
        for cls in self._defined_classes():
            found.setdefault(cls.__name__, set()).add(cls)
        # These may be built as arguments. Any other class might read a file or start a download.
        self.classes: dict[str, type] = {
            name: cls
            for name, (cls, *others) in found.items()
            if not others and name not in RESERVED and taken.get(name, cls) is cls
            if issubclass(cls, layer_base) or _holds_settings(cls)
        }

    @property
    def digest(self) -> str:
        """It changes whenever the package's Python code does."""
        return hashlib.sha256("".join(self._texts).encode()).hexdigest()[:16]

    def code_that_calls(self, class_name: str) -> Iterator[ast.AST]:
        """Files and the examples in their docstrings, with the package's tests last."""
        pattern = re.compile(rf"(?<!class )\b{re.escape(class_name)}\(")
        texts = [text for text in self._texts if class_name in text and pattern.search(text)]
        for text in texts[:_MOST_FILES]:
            yield from _trees(text)

    @functools.cached_property
    def _texts(self) -> list[str]:
        root: Any = sys.modules[self._name]
        paths = [p for folder in getattr(root, "__path__", ()) for p in Path(folder).rglob("*.py")]
        paths = paths or [Path(getattr(root, "__file__", None) or "")]
        texts = []
        for path in sorted(paths, key=lambda path: ("test" in path.name, path)):
            with suppress(OSError):
                texts.append(path.read_text("utf-8-sig", "replace"))
        return texts

    def _defined_classes(self) -> Iterator[type]:
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] == self._name:
                for attribute, value in list(getattr(module, "__dict__", {}).items()):
                    is_class = issubclass(type(value), type)  # a lazy object stays unloaded
                    if is_class and (value.__module__, value.__name__) == (name, attribute):
                        yield value


def _holds_settings(cls: type) -> bool:
    return (
        dataclasses.is_dataclass(cls)
        or hasattr(cls, "get_config")
        or _SETTINGS_CLASS.fullmatch(cls.__name__) is not None
    )


@functools.lru_cache(maxsize=64)
def _trees(text: str) -> list[ast.AST]:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return []
    kinds = (ast.Module, ast.ClassDef, ast.FunctionDef)
    texts = (ast.get_docstring(node) or "" for node in ast.walk(tree) if isinstance(node, kinds))
    return [tree, *(example for text in texts for example in docstrings.examples(text))]


@functools.lru_cache(maxsize=256)
def function_tree(function: Any) -> ast.FunctionDef | None:
    """None if there is no source to read."""
    with suppress(OSError, TypeError, SyntaxError, ValueError):
        first = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        return first if isinstance(first, ast.FunctionDef) else None
    return None
