"""Copy the classes and functions that a test file defines, with everything that they refer to."""

from __future__ import annotations

import ast
import builtins
import contextlib
import inspect
import sys
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, Iterator, Mapping, Sequence

import numpy as np

from conformance.backends import keras_adapter
from conformance.core.trees import leaves
from conformance.reproducers.source import syntax
from conformance.reproducers.source.syntax import Edit, File, Unwritable, replacing

if TYPE_CHECKING:
    from conformance.reproducers.source.writer import SourceWriter

Namespace = Mapping[str, Any]


class DeclarationCopier:
    def __init__(self, writer: SourceWriter) -> None:
        self._writer = writer
        self._names: dict[object, tuple[str, Any]] = {}  # holds the value, so that its id lasts

    def copy(self, value: Any) -> str | None:
        """An expression for a class or function of a test file; None for any other value."""
        if id(value) in self._names:
            return self._names[id(value)][0]
        if inspect.isclass(value):
            return self._class(value)
        function = _undecorated(value)
        if function is None or not self._writer.origins.is_declaration(function.__globals__):
            return None
        file = syntax.read(function.__code__.co_filename)
        node = file.function(function.__code__)
        is_decorated = bool(getattr(node, "decorator_list", None))
        if function is not value and not is_decorated:
            return None  # wrapped somewhere else
        if isinstance(node, ast.Lambda):
            text = file.text(node, self._edits(file, node, function.__globals__, [function]))
            return f"({text})" if "\n" in text else text
        return self._define(value, file, node, function.__globals__, [function])

    def declared_array(self, array: Any) -> str | None:
        """An array that is too large to write out may be short in the test file's own words."""
        for namespace in self._writer.origins.declaring_namespaces():
            for name, value in [item for item in namespace.items() if item[0][:2] != "__"]:
                for path, leaf in _arrays_in(value, np.ndim(array)):
                    if np.array_equal(leaf, array):
                        home = (syntax.read(namespace["__file__"]), namespace)
                        return self._bind(name, value, home) + path
        return None

    def _class(self, cls: type) -> str | None:
        members = (getattr(m, "__func__", getattr(m, "fget", m)) for m in vars(cls).values())
        methods = [
            function
            for function in map(_undecorated, members)
            if function
            and function.__module__ == cls.__module__
            and function.__code__.co_filename == function.__globals__.get("__file__")
        ]
        module = sys.modules.get(cls.__module__)
        namespace = methods[0].__globals__ if methods else getattr(module, "__dict__", None)
        if namespace is None or not self._writer.origins.is_declaration(namespace):
            return None
        file = syntax.read(namespace.get("__file__", ""))
        node = file.class_(cls.__name__, (method.__code__.co_firstlineno for method in methods))
        edits = []
        if "<locals>" in cls.__qualname__:  # the variables that its body read are gone
            pairs: list[tuple[Any, Any]] = list(zip(node.bases, cls.__bases__))
            for statement in node.body:
                if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
                    pairs.append((statement.value, vars(cls).get(statement.targets[0].id)))
            edits = list(self._by_value(pairs))
        return self._define(cls, file, node, namespace, methods, edits)

    def _define(
        self,
        value: Any,
        file: File,
        node: Any,
        namespace: Namespace,
        functions: Sequence[FunctionType],
        edits: Sequence[Edit] = (),
    ) -> str:
        name = self._writer.new_name(node.name)
        self._names[id(value)] = (name, value)
        try:
            edits = [
                *self._edits(file, node, namespace, functions, edits),
                file.renaming(node, name),
            ]
        except Unwritable:
            del self._names[id(value)]
            raise
        self._writer.definitions.append(file.text(node, edits))
        return name

    def _edits(
        self,
        file: File,
        node: Any,
        namespace: Namespace,
        functions: Sequence[FunctionType],
        given: Sequence[Edit] = (),
    ) -> list[Edit]:
        """Make each name that the node uses mean in the script what it means here."""
        edits, cells = [*given, *file.without_annotations(node)], {}
        for function in functions:
            for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
                with contextlib.suppress(ValueError):  # never filled
                    cells[name] = cell.cell_contents
            declared = inspect.signature(function, follow_wrapped=False).parameters
            own = node if isinstance(node, syntax.FUNCTIONS) else file.function(function.__code__)
            edits += self._by_value([(d, declared[n].default) for n, d in syntax.defaults(own)])
        attributes = {}
        for inner in ast.walk(node):
            if isinstance(inner, ast.Attribute):
                attributes[inner.value] = inner
            elif isinstance(inner, (ast.Import, ast.ImportFrom)):
                for module, _, _ in syntax.imports(inner):
                    self._writer.make_importable(module)
        for use in syntax.free_names(node):
            if any(edit.start <= syntax.start(use) < edit.end for edit in edits):
                continue
            if use.id not in cells and use.id not in namespace:
                continue  # built in, or never looked up
            value = cells[use.id] if use.id in cells else namespace[use.id]
            is_module = isinstance(value, ModuleType)
            if is_module and use in attributes and self._writer.origins.is_declaration(vars(value)):
                member = attributes[use]
                edits.append(
                    replacing(member, self._bind(member.attr, getattr(value, member.attr)))
                )
                continue
            name = self._bind(use.id, value, None if use.id in cells else (file, namespace))
            if name != use.id:
                edits.append(replacing(use, name))
        return edits

    def _by_value(self, pairs: Sequence[tuple[Any, Any]]) -> Iterator[Edit]:
        for node, value in pairs:
            if any(not hasattr(builtins, use.id) for use in syntax.free_names(node)):
                with contextlib.suppress(Unwritable):  # its source may yet do
                    yield replacing(node, self._writer.expression(value))

    def _bind(self, wish: str, value: Any, home: tuple[File, Namespace] | None = None) -> str:
        """The script's name for a variable. `home` is given if the variable is a global."""
        key = (wish, id(value))
        if key not in self._names:
            text = self._source_of(wish, value, home)
            if not text.isidentifier() or text in ("True", "False", "None"):
                name = self._writer.new_name(wish)
                self._writer.definitions.append(f"{name} = {text}")
                text = name
            self._names[key] = (text, value)
        return self._names[key][0]

    def _source_of(self, name: str, value: Any, home: tuple[File, Namespace] | None) -> str:
        if home is None:
            return self._writer.expression(value)
        if isinstance(value, ModuleType):  # its own name can be a private one
            return self._as_imported(name, home[0]) or self._writer.expression(value)
        start = _start_of_state(name, value, home[0])
        if start is not None:
            return home[0].text(start, [])
        try:
            return self._writer.expression(value)
        except Unwritable:
            text = self._as_imported(name, home[0]) or self._as_assigned(name, *home)
            if text is None:
                raise
            return text

    def _as_imported(self, name: str, file: File) -> str | None:
        found = None
        for statement in file.tree.body:
            if isinstance(statement, (ast.Import, ast.ImportFrom)):
                for module, member, alias in syntax.imports(statement):
                    if (alias or member or module) == name:
                        found = self._writer.imported(module, member, name)
                    elif not (alias or member) and module.startswith(f"{name}."):
                        found = self._writer.imported(name)
                        self._writer.require(f"import {module}")
        return found

    def _as_assigned(self, name: str, file: File, namespace: Namespace) -> str | None:
        values = [
            statement.value
            for statement in file.tree.body
            if isinstance(statement, ast.Assign)
            and [getattr(target, "id", None) for target in statement.targets] == [name]
        ]
        if len(values) != 1 or not _gives_the_same_arrays(values[0], namespace[name], namespace):
            return None
        text = file.text(values[0], self._edits(file, values[0], namespace, ()))
        return f"({text})" if "\n" in text else text


def _start_of_state(name: str, value: Any, file: File) -> ast.expr | None:
    """The `{}`, `None` or `0` that a cache or a counter began as, before the checks' builds."""
    outside = (s for s in file.tree.body if not isinstance(s, (ast.ClassDef, *syntax.FUNCTIONS)))
    uses = [s for s in outside if any(getattr(n, "id", None) == name for n in ast.walk(s))]
    if len(uses) != 1 or not isinstance(uses[0], (ast.Assign, ast.AnnAssign)):
        return None
    start = uses[0].value
    if start is None or file.text(start, []) not in ("{}", "[]", "None", "0"):
        return None
    is_rebound = any(isinstance(n, ast.Global) and name in n.names for n in ast.walk(file.tree))
    holds_tensors = any(keras_adapter().is_tensor(leaf) for _, leaf in leaves(value))
    return start if is_rebound or holds_tensors else None


def _arrays_in(value: Any, rank: int) -> Iterator[tuple[str, Any]]:
    """Those of this rank in a nest, and the rows of a stack of them, each with its index."""
    for path, leaf in leaves(value) if isinstance(value, (np.ndarray, list, tuple, dict)) else ():
        if isinstance(leaf, np.ndarray) and leaf.ndim == rank:
            yield path, leaf
        elif isinstance(leaf, np.ndarray) and leaf.ndim == rank + 1:
            yield from ((f"{path}[{index}]", row) for index, row in enumerate(leaf))


def _gives_the_same_arrays(node: Any, value: Any, namespace: Namespace) -> bool:
    """An unseeded draw, or an array that was changed later, would make another script of it."""
    arrays = {path: leaf for path, leaf in leaves(value) if isinstance(leaf, np.ndarray)}
    if not arrays:
        return True
    again = dict(leaves(eval(compile(ast.Expression(node), "", "eval"), dict(namespace))))
    return all(np.array_equal(again.get(path, ()), array) for path, array in arrays.items())


def _undecorated(value: Any) -> FunctionType | None:
    if not callable(value) or inspect.ismethod(value):
        return None
    function = inspect.unwrap(value)
    return function if isinstance(function, FunctionType) else None
