"""A file's syntax tree, and a rewrite that touches nothing but the nodes that it names."""

from __future__ import annotations

import ast
import functools
import itertools
from typing import Collection, Iterator, Sequence, TypeVar

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from conformance.core.errors import ignoring_warnings
from conformance.fixing.changes import Splice, lines_of

Node = cst.CSTNode
Wanted = TypeVar("Wanted", bound=Node)
_LAYOUT = (cst.BaseParenthesizableWhitespace, cst.TrailingWhitespace, cst.EmptyLine, cst.Comma)
_NEVER_RUN = (cst.Annotation, cst.Decorator, cst.Parameters, cst.FormattedString)
_NO_VALUES = (cst.Import, cst.ImportFrom, cst.Global, cst.Nonlocal, cst.Del, cst.MatchPattern)
_VALUES = (
    cst.Name,
    cst.Attribute,
    cst.Call,
    cst.BinaryOperation,
    cst.UnaryOperation,
    cst.Subscript,
    cst.IfExp,
    cst.Float,
    cst.Integer,
)


def parse(text: str, lines: Collection[int] | None = None) -> Code:
    """With `lines`, the tree has only the classes and functions around them. LibCST is slow."""
    shown = lines_of(text)
    with ignoring_warnings():
        statements = ast.parse(text).body if lines is not None else []
    for node in statements:
        if isinstance(node, (ast.ClassDef, ast.FunctionDef)):
            first = min(part.lineno for part in (node, *node.decorator_list))
            last = node.end_lineno or first
            if not any(first <= line <= last for line in lines or ()):
                shown[first - 1 : last] = ["\n"] * (last - first + 1)
    return _code(text, "".join(shown))


@functools.lru_cache(maxsize=16)
def _code(text: str, shown: str) -> Code:
    return Code(text, cst.parse_module(shown))


class Code:
    def __init__(self, text: str, module: cst.Module) -> None:
        self.text, self.lines, self.module = text, lines_of(text), module
        wrapper = MetadataWrapper(self.module, unsafe_skip_copy=True)
        self._positions = wrapper.resolve(PositionProvider)
        self._starts = [0, *itertools.accumulate(map(len, self.lines))]
        self._children: dict[Node, list[Node]] = {}
        self.parents: dict[Node, Node] = {}
        pending: list[Node] = [self.module]
        while pending:
            node = pending.pop()
            children = [child for child in node.children if not isinstance(child, _LAYOUT)]
            self._children[node] = children
            self.parents.update(dict.fromkeys(children, node))
            pending += children

    def span(self, node: Node) -> tuple[int, int]:
        """Without any parentheses around it."""
        start, end = self._positions[node].start, self._positions[node].end
        return self._starts[start.line - 1] + start.column, self._starts[end.line - 1] + end.column

    def text_of(self, node: Node) -> str:
        return self.text[slice(*self.span(node))]

    def lines_at(self, node: Node) -> range:
        return range(self._positions[node].start.line, self._positions[node].end.line + 1)

    def start_of_line(self, line: int) -> int:
        return self._starts[line - 1]

    def indent_of(self, node: Node) -> str:
        line = self.lines[self.lines_at(node).start - 1]
        return line[: len(line) - len(line.lstrip())]

    def walk(self, node: Node) -> Iterator[Node]:
        yield node
        for child in self._children[node]:
            yield from self.walk(child)

    def all(self, kind: type[Wanted], node: Node) -> list[Wanted]:
        return [found for found in self.walk(node) if isinstance(found, kind)]

    def ancestors(self, node: Node) -> Iterator[Node]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def around(self, kind: type[Wanted], node: Node) -> Wanted | None:
        return next((outer for outer in self.ancestors(node) if isinstance(outer, kind)), None)

    def is_within(self, node: Node, outer: Node) -> bool:
        return node is outer or outer in self.ancestors(node)

    def statement_of(self, node: Node) -> Node:
        """The simple statement that holds the node, or the `if`, `for` or `def` that it heads."""
        kinds = (cst.BaseSmallStatement, cst.BaseCompoundStatement)
        return next(outer for outer in (node, *self.ancestors(node)) if isinstance(outer, kinds))

    def statement_at(self, line: int) -> Node | None:
        kinds = (cst.BaseSmallStatement, cst.BaseCompoundStatement)
        found = [n for n in self.parents if isinstance(n, kinds) and line in self.lines_at(n)]
        return min(found, key=lambda node: len(self.text_of(node)), default=None)

    def values(self, node: Node) -> Iterator[cst.BaseExpression]:
        """The expressions that are evaluated in a node, each after those inside it."""
        if isinstance(node, _NEVER_RUN + _NO_VALUES):
            return
        for child in self._children[node]:
            if not _is_only_a_name(child, node):
                yield from self.values(child)
        if isinstance(node, _VALUES):
            yield node


def _is_only_a_name(child: Node, parent: Node) -> bool:
    """Such as what is assigned to, or the keyword of an argument."""
    if isinstance(parent, cst.AugAssign):
        return False  # its target is read too
    return any(child is getattr(parent, role, None) for role in _NAMING_ROLES)


_NAMING_ROLES = ("attr", "keyword", "target", "name", "asname")


def argument(call: cst.Call, keyword: str) -> cst.Arg | None:
    return next((arg for arg in call.args if arg.keyword and arg.keyword.value == keyword), None)


def callee(node: Node | None) -> str:
    """The last name of what a call calls, such as "matmul"."""
    function = node.func if isinstance(node, cst.Call) else None
    function = function.attr if isinstance(function, cst.Attribute) else function
    return function.value if isinstance(function, cst.Name) else ""


def is_plain(node: Node | None) -> bool:
    """Whether it is a name, or an attribute of one."""
    return isinstance(node.value if isinstance(node, cst.Attribute) else node, cst.Name)


def name_for(node: Node) -> str:
    """What to call a local copy of a name or an attribute."""
    name = node.attr if isinstance(node, cst.Attribute) else node
    return name.value.strip("_") if isinstance(name, cst.Name) else "value"


def parameters(function: cst.FunctionDef) -> Sequence[cst.Param]:
    given = function.params
    return (*given.posonly_params, *given.params, *given.kwonly_params)


class Rewrite:
    """Of two texts that are put around one node, the later goes outside."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self._splices: list[tuple[tuple[int, ...], Splice]] = []
        self._unwrapped: set[Node] = set()
        self.uncast: set[str] = set()  # the operands of the casts that it removes

    def _add(self, start: int, end: int, text: str, *order: int) -> None:
        self._splices.append(((start, *order), Splice(start, end, text)))

    def wrap(self, node: Node, before: str, after: str) -> None:
        (start, end), count = self.code.span(node), len(self._splices)
        self._add(start, start, before, 2, start - end, -count)
        self._add(end, end, after, 0, end - start, count)

    def wrap_lines(self, node: Node, function: str, last: str) -> None:
        """Make a node of several lines the first argument of a call, one level further in."""
        indent = self.code.indent_of(node)
        step = "\t" if indent.startswith("\t") else "    "
        self.wrap(node, f"{function}(\n{indent}{step}", f",\n{indent}{step}{last},\n{indent})")
        for start in map(self.code.start_of_line, self.code.lines_at(node)[1:]):
            self._add(start, start, step, 1)

    def drop_parentheses(self, node: cst.BaseExpression) -> None:
        """For a node that becomes an argument. Those that let it span lines stay."""
        (start, end), text = self.code.span(node), self.code.text
        is_tight = node.lpar and text[start - 1] == "(" and text[end] == ")"
        if is_tight and node not in self._unwrapped:
            self._unwrapped.add(node)
            self._add(start - 1, start, "", 3)
            self._add(end, end + 1, "", 3)

    def replace(self, node: Node, text: str) -> None:
        """Of two texts for one node, the later holds."""
        span = self.code.span(node)
        self._splices = [entry for entry in self._splices if entry[1][:2] != span]
        self._add(*span, text, 3)

    def remove_cast(self, cast: cst.Call) -> None:
        """What is left gets parentheses if it needs them."""
        code, inner, parent = self.code, cast.args[0].value, self.code.parents[cast]
        (start, end), (inner_start, inner_end) = code.span(cast), code.span(inner)
        is_bare = isinstance(inner, (cst.Name, cst.Attribute, cst.Call, cst.Subscript))
        is_bare |= isinstance(parent, (cst.Arg, cst.Element, cst.BaseSmallStatement))
        is_bare |= isinstance(getattr(inner, "operator", None), cst.Multiply) and isinstance(
            getattr(parent, "operator", None), (cst.Add, cst.Subtract)
        )
        is_bare &= isinstance(inner, cst.Call) or len(code.lines_at(inner)) == 1
        self._add(start, inner_start, "" if is_bare else "(", 3)
        self._add(inner_end, end, "" if is_bare else ")", 3)
        self.uncast.add(code.text_of(inner))

    def name_result(self, statement: cst.Return, name: str) -> None:
        """Turn `return` into an assignment."""
        start = self.code.span(statement)[0]
        self._add(start, start + len("return"), f"{name} =", 3)

    def set_argument(self, call: cst.Call, keyword: str, text: str) -> None:
        given = argument(call, keyword)
        if given is not None:
            return self.replace(given.value, text)
        starred = next((arg for arg in call.args if arg.star == "**"), None)
        if starred is not None:
            return self.wrap(starred, f"{keyword}={text}, ", "")
        return self.add_argument(call, f"{keyword}={text}")

    def add_argument(self, call: cst.Call, text: str) -> None:
        if call.args:
            self.append(call.args[-1], call.args[-1].value, text)
        else:
            end = self.code.span(call)[1] - 1
            self._add(end, end, text, 1)

    def append(self, last: Node, value: cst.BaseExpression, text: str) -> None:
        """Add to a list of arguments or entries, on a line of its own if the last has one."""
        code = self.code
        end = code.span(value.rpar[-1] if value.rpar else value)[1]
        start = code.span(last)[0]
        is_alone = not code.text[code.start_of_line(code.lines_at(last).start) : start].strip()
        if is_alone and code.text.startswith(",\n", end):
            self._add(end + 1, end + 1, f"\n{code.indent_of(last)}{text},", 1)
        else:
            self._add(end, end, f",\n{code.indent_of(last)}{text}" if is_alone else f", {text}", 1)

    def line_before(self, statement: Node, text: str, *, is_first: bool = False) -> None:
        start = self.code.start_of_line(self.code.lines_at(statement).start)
        indent = self.code.indent_of(statement)
        lines = "".join(f"{indent if line else ''}{line}\n" for line in text.splitlines())
        self._add(start, start, lines, 1, -1 if is_first else len(self._splices))

    def line_after(self, statement: Node, text: str) -> None:
        end = self.code.start_of_line(self.code.lines_at(statement).stop) - 1
        indent = self.code.indent_of(statement)
        lines = "".join(f"\n{indent}{line}" for line in text.splitlines())
        self._add(end, end, lines, 1, len(self._splices))

    def remove_lines(self, statement: Node) -> None:
        lines = self.code.lines_at(statement)
        self._add(self.code.start_of_line(lines.start), self.code.start_of_line(lines.stop), "", 3)

    def splices(self) -> list[Splice]:
        """In order, and without those inside a part that is replaced as a whole."""
        kept: list[Splice] = []
        for _, splice in sorted(self._splices):
            if not kept or splice.start >= kept[-1].end:
                kept.append(splice)
        return kept
