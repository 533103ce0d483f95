"""What the rest of a package tells about a class: its other classes, and its own code."""

from __future__ import annotations

import abc
import ast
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

    def has_module(self, name: object) -> bool:
        return str(name).partition(".")[0] == self._name

    def mentions(self, word: str) -> int:
        """The number of its files that have the word."""
        pattern = re.compile(rf"\b{re.escape(word)}\b")
        return sum(word in text and bool(pattern.search(text)) for text in self._texts)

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
            if self.has_module(name):
                for attribute, value in list(getattr(module, "__dict__", {}).items()):
                    is_class = issubclass(type(value), type)  # a lazy object stays unloaded
                    if is_class and (value.__module__, value.__name__) == (name, attribute):
                        yield value


def _holds_settings(cls: type) -> bool:
    # The stand-in for a class whose dependency is missing may raise for any attribute.
    marks = (inspect.getattr_static(cls, n, None) for n in ("__dataclass_fields__", "get_config"))
    return any(mark is not None for mark in marks) or (
        _SETTINGS_CLASS.fullmatch(cls.__name__) is not None and type(cls) in (type, abc.ABCMeta)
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


def dotted(node: ast.AST) -> str:
    """The text of a name such as `self.size`."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return str(getattr(node, "id", ""))


def constant_key(node: ast.Subscript) -> str | int | None:
    index = node.slice if isinstance(node.slice, ast.Constant) else getattr(node.slice, "value", 0)
    key = index.value if isinstance(index, ast.Constant) else None  # Python 3.8 wraps an index
    return key if isinstance(key, (str, int)) else None


@functools.lru_cache(maxsize=1024)
def function_tree(function: Any) -> ast.FunctionDef | None:
    """None if there is no source to read."""
    with suppress(OSError, TypeError, SyntaxError, ValueError):
        first = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        return first if isinstance(first, ast.FunctionDef) else None
    return None
