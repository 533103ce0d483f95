"""Copy functions of the run-time into a script, by name, with everything that they refer to.

The run-time's modules import frameworks, so they are read as text and never imported.
"""

from __future__ import annotations

import ast
import functools
from pathlib import Path
from typing import Any, Callable, NamedTuple

from conformance.backends import keras_adapter, stepping
from conformance.numerics import weights
from conformance.reproducers.source import syntax

_DIRECTORY = Path(__file__).parents[1] / "runtime"
_NOT_IMPORTED = ("__future__", "typing", "conformance")  # annotations, and the run-time itself


class Function(NamedTuple):
    source: str  # without annotations
    refers_to: list[str]


class Runtime:
    """The functions that a script may call on one generation of Keras and one framework."""

    def __init__(self, generation: int, framework: str) -> None:
        self.functions: dict[str, Function] = {}
        self.imports: dict[str, tuple[str, str | None]] = {}  # a module and a member, by name
        modules = ("judging", "any_keras", f"keras{generation}", f"on_{framework}")
        shared = [Path(weights.__file__), Path(stepping.__file__)]
        if framework == "torch":
            shared.append(Path(stepping.__file__).parent / "torch" / "scans.py")
        for path in (*shared, *(_DIRECTORY / f"{name}.py" for name in modules)):
            file = syntax.File(path.read_text("utf-8"))
            for node in file.tree.body:
                if isinstance(node, ast.FunctionDef):
                    self.functions[node.name] = _function(file, node)
                elif isinstance(node, (ast.Import, ast.ImportFrom)):
                    for home, member, alias in syntax.imports(node):
                        if not home.startswith(_NOT_IMPORTED):
                            self.imports[alias or member or home] = (home, member)

    def copy(self, name: str, copied: dict[str, str], require: Callable[..., object]) -> None:
        """Add the function's source to `copied`, after that of the functions that it calls."""
        if name in self.imports:
            require(*self.imports[name])
        elif name in self.functions and name not in copied:
            for other in self.functions[name].refers_to:
                self.copy(other, copied, require)
            copied[name] = self.functions[name].source


@functools.lru_cache(maxsize=None)
def load_runtime() -> Runtime:
    return Runtime(keras_adapter().generation, keras_adapter().framework_name)


def _function(file: syntax.File, node: Any) -> Function:
    names = [use.id for use in syntax.free_names(node) if use.id != node.name]
    return Function(file.text(node, file.without_annotations(node)), names)
