"""Read a line of the target's source, to call its operands what its author calls them."""

from __future__ import annotations

import ast
import functools
import linecache
import sys
from contextlib import suppress
from typing import Any, Iterator, Mapping

from conformance.backends.trace import Frame, Op
from conformance.core.errors import ignoring_warnings

_LONGEST = 60
_OPERATORS: Mapping[type, tuple[str, ...]] = {
    ast.Add: ("add", "addv2"),
    ast.Sub: ("sub",),
    ast.Mult: ("mul",),
    ast.Div: ("realdiv", "div"),
    ast.Pow: ("pow", "square", "integer_pow"),
    ast.MatMult: ("matmul", "batchmatmulv2", "dot_general", "mm", "bmm"),
}


class Statement:
    """The statement that holds a line. Without its source, it has nothing in it."""

    def __init__(self, line: Frame | None) -> None:
        self._line = line
        self._source = "".join(linecache.getlines(line.file)) if line else ""
        around = (
            node
            for node in _statements(self._source)
            if line and node.lineno <= line.line <= (node.end_lineno or 0)
        )
        self._node = max(around, key=lambda node: (node.lineno, node.col_offset), default=None)
        parts = ast.iter_child_nodes(self._node) if self._node else ()
        # Of an `if` or a `for`, only the heading counts.
        self._nodes = [n for part in parts if isinstance(part, ast.expr) for n in ast.walk(part)]

    @property
    def result(self) -> str | None:
        """The name that it assigns to."""
        node = self._node
        if isinstance(node, ast.Assign):
            return self._text(node.targets[0])
        return self._text(node.target) if isinstance(node, (ast.AugAssign, ast.AnnAssign)) else None

    def values(self, scope: Mapping[str, Any]) -> dict[str, Any]:
        """What each number, name and attribute in it stands for, by its text."""
        found: dict[str, Any] = {}
        inner: set[ast.AST] = set()
        for node in self._nodes:
            if node in inner or isinstance(getattr(node, "ctx", None), ast.Store):
                continue
            with suppress(Exception):  # it is something else, or its property raises
                value, text = _value_of(node, scope), self._text(node)
                inner.update(ast.walk(node))
                found.update({text: value} if text else {})
        return found

    def module_scope(self) -> dict[str, Any]:
        modules = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
        file = self._line.file if self._line else ""
        return dict(next((scope for scope in modules if scope.get("__file__") == file), {}))

    def expression_of(self, op: Op) -> str | None:
        """The call or the operator that ran the op, if only one could have."""
        below = op.frames[op.frames.index(self._line) + 1 :] if self._line in op.frames else ()
        # The outermost function is the one that the line names.
        functions = [frame.function.rpartition(".")[2] for frame in below]
        for name in (*functions, op.sublayer.rpartition(".")[2], op.name.lower()):
            calls = [node for node in self._nodes if _calls(node, name)]
            if calls:
                return self._text(calls[0]) if len(calls) == 1 else None
        operators = list(self._operators(op))
        return self._text(operators[0]) if len(operators) == 1 else None

    def _operators(self, op: Op) -> Iterator[ast.AST]:
        for node in (self._node, *self._nodes):
            names = _OPERATORS.get(type(getattr(node, "op", None)), ())
            if node is not None and op.name.lower() in names:
                yield node

    def _text(self, node: ast.AST) -> str | None:
        text = " ".join((ast.get_source_segment(self._source, node) or "").split())
        text = text.replace("( ", "(").replace(" )", ")")
        return text if 0 < len(text) <= _LONGEST and "#" not in text else None


@functools.lru_cache(maxsize=8)
def _statements(source: str) -> list[ast.stmt]:
    try:
        with ignoring_warnings():
            return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]
    except (SyntaxError, ValueError):  # the file has changed since it was imported
        return []


def _calls(node: ast.AST, name: str) -> bool:
    function = node.func if isinstance(node, ast.Call) else None
    return name in (getattr(function, "attr", None), getattr(function, "id", None))


def _value_of(node: ast.AST, scope: Mapping[str, Any]) -> Any:
    """Raises if the node is more than a look-up or a literal."""
    if isinstance(node, ast.Name):
        return scope[node.id]
    if isinstance(node, ast.Attribute):
        return getattr(_value_of(node.value, scope), node.attr)
    if isinstance(node, ast.Subscript):
        holder = _value_of(node.value, scope)
        index: Any = node.slice
        index = index.value if type(index).__name__ == "Index" else index  # before Python 3.9
        if isinstance(holder, (list, tuple, Mapping)):
            return holder[_value_of(index, scope)]
    return ast.literal_eval(node)
