"""Find a definition in its file and rewrite parts of it, and lay out the lines of a script."""

from __future__ import annotations

import ast
import dis
import functools
import linecache
import re
import textwrap
from keyword import iskeyword
from types import CodeType
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Tuple

Position = Tuple[int, int]  # a line, and a column in UTF-8 bytes

FUNCTIONS = (ast.FunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LINTER_COMMENT = re.compile(r" +# (?:type: ignore|noqa)\b[^\n\"']*$", re.MULTILINE)
# These depend on the code around a lambda, not on the lambda.
_INCIDENTAL_OPS = ("NOP", "PUSH_NULL", "EXTENDED_ARG", "PRECALL")
_WIDTH = 88


class Unwritable(Exception):
    """Why there is no script, as a clause such as "the source of f is not available"."""

    def __init__(self, reason: str, *, needs_live_objects: bool = False, hint: str = "") -> None:
        super().__init__(reason)
        self.needs_live_objects = needs_live_objects  # which exist only in this process
        self.hint = hint  # for someone who declares targets


class Edit(NamedTuple):
    start: Position
    end: Position
    text: str


class File:
    def __init__(self, text: str) -> None:
        self.tree = ast.parse(text)
        self._lines = text.encode().splitlines(keepends=True)

    def function(self, code: CodeType) -> Any:
        found = [
            node
            for node in ast.walk(self.tree)
            if isinstance(node, FUNCTIONS)
            and start(node)[0] == code.co_firstlineno
            and getattr(node, "name", "<lambda>") == code.co_name
        ]
        if len(found) > 1:
            found = [node for node in found if self._compiles_to(node, code)]
        if not found:
            raise Unwritable(f"the definition of {code.co_name} is not in its file")
        return found[0]

    def class_(self, name: str, method_lines: Iterable[int]) -> ast.ClassDef:
        found = [n for n in ast.walk(self.tree) if isinstance(n, ast.ClassDef) and n.name == name]
        for line in method_lines:
            found = [node for node in found if node.lineno <= line <= end(node)[0]] or found
        if len(found) != 1:
            raise Unwritable(f"the class {name} has no one definition in its file")
        return found[0]

    def text(self, node: Any, edits: Iterable[Edit] = ()) -> str:
        """The node's source, edited and moved to the left margin. An outer edit wins."""
        pieces, position = [], start(node)
        for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end[0], -edit.end[1])):
            if position <= edit.start and edit.end <= end(node):
                pieces += [self._between(position, edit.start), edit.text]
                position = edit.end
        text = "".join(pieces) + self._between(position, end(node))
        line = self._lines[start(node)[0] - 1].decode()
        margin = line[: len(line) - len(line.lstrip())]
        return _LINTER_COMMENT.sub("", text.replace(f"\n{margin}", "\n"))

    def renaming(self, node: Any, name: str) -> Edit:
        line = self._lines[node.lineno - 1]
        column = re.search(rb"\b(?:def|class)\s+", line).end()  # type: ignore[union-attr]
        return Edit((node.lineno, column), (node.lineno, column + len(node.name.encode())), name)

    def without_annotations(self, root: Any) -> Iterator[Edit]:
        """They can name the harness's types, or ones that only a type checker imports."""
        for node in ast.walk(root):
            if not isinstance(node, ast.FunctionDef):
                continue
            default_of = dict(defaults(node))
            for parameter in parameters(node):
                if parameter.annotation is not None:
                    after = (parameter.lineno, parameter.col_offset + len(parameter.arg.encode()))
                    default = default_of.get(parameter.arg)
                    before = self._between(end(parameter), start(default)) if default else ""
                    is_plain = before.strip() == "="
                    yield (
                        Edit(after, start(default), "=")
                        if is_plain
                        else Edit(after, end(parameter), "")
                    )
            if node.returns is not None:
                line, column = start(node.returns)
                arrow = self._lines[line - 1].rfind(b" ->", 0, column)
                if arrow >= 0:
                    yield Edit((line, arrow), end(node.returns), "")

    def _between(self, first: Position, last: Position) -> str:
        lines = self._lines[first[0] - 1 : last[0]]
        lines[-1] = lines[-1][: last[1]]
        return b"".join(lines)[first[1] :].decode()

    def _compiles_to(self, node: Any, code: CodeType) -> bool:
        source = f"lambda {', '.join(code.co_freevars)}: ({self.text(node)})"
        compiled = compile(source, "", "eval")
        for _ in range(2):
            compiled = [c for c in compiled.co_consts if isinstance(c, CodeType)][-1]
        return _fingerprint(compiled) == _fingerprint(code)


def read(path: str) -> File:
    text = "".join(linecache.getlines(path))
    if not text:
        raise Unwritable("part of it was not defined in a file")
    return _parse(text)


_parse = functools.lru_cache(maxsize=8)(File)


def start(node: Any) -> Position:
    decorators = getattr(node, "decorator_list", None)
    return (decorators[0].lineno if decorators else node.lineno, node.col_offset)


def end(node: Any) -> Position:
    return (node.end_lineno, node.end_col_offset)


def replacing(node: Any, text: str) -> Edit:
    return Edit(start(node), end(node), text)


def parameters(node: Any) -> list[ast.arg]:
    a = node.args
    return [p for p in (*a.posonlyargs, *a.args, a.vararg, *a.kwonlyargs, a.kwarg) if p]


def defaults(node: Any) -> Iterator[tuple[str, Any]]:
    a = node.args
    positional = [*a.posonlyargs, *a.args][::-1]
    pairs = (*zip(positional, a.defaults[::-1]), *zip(a.kwonlyargs, a.kw_defaults))
    return ((parameter.arg, default) for parameter, default in pairs if default is not None)


def imports(statement: Any) -> Iterator[tuple[str, str | None, str | None]]:
    """The module, the member and the alias of each name. A relative import is of a test module."""
    for entry in statement.names:
        if isinstance(statement, ast.Import):
            yield entry.name, None, entry.asname
        elif not statement.level:
            yield statement.module, entry.name, entry.asname


def free_names(node: Any, bound: frozenset[str] = frozenset()) -> Iterator[ast.Name]:
    """The uses of names that the node does not bind itself, annotations aside."""
    children: list[Any] = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Name) and node.id not in bound:
        yield node
    elif isinstance(node, FUNCTIONS):
        outer = [*getattr(node, "decorator_list", ()), *(default for _, default in defaults(node))]
        for child in outer:
            yield from free_names(child, bound)
        children = node.body if isinstance(node.body, list) else [node.body]
        bound |= {parameter.arg for parameter in parameters(node)} | _bound_in(children)
    elif isinstance(node, _COMPREHENSIONS):
        bound |= _bound_in([generator.target for generator in node.generators])
    elif isinstance(node, ast.ClassDef):
        for child in children:
            is_method = isinstance(child, ast.FunctionDef)
            attributes = _bound_in(node.body) if child in node.body else set()
            for name in free_names(child, bound):
                in_method_body = is_method and name.lineno > child.lineno
                if in_method_body or name.id not in attributes:
                    yield name
        return
    for child in children:
        yield from free_names(child, bound)


def _bound_in(nodes: Iterable[Any]) -> set[str]:
    names: set[str] = set()
    shared: set[str] = set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.Global):
            shared.update(node.names)
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef, ast.ExceptHandler)) and node.name:
            names.add(node.name)
        if not isinstance(node, (*FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)):
            pending += ast.iter_child_nodes(node)
    return names - shared


def _fingerprint(code: CodeType) -> list[Any]:
    def operand(step: dis.Instruction) -> Any:
        if isinstance(step.argval, CodeType):
            return _fingerprint(step.argval)
        # Before Python 3.11, an inner function's qualified name is a constant of the outer one.
        is_name = "<locals>" in repr(step.argval)
        return None if is_name or step.opcode in (*dis.hasjrel, *dis.hasjabs) else repr(step.argval)

    steps = (step for step in dis.get_instructions(code) if step.opname not in _INCIDENTAL_OPS)
    return [code.co_varnames, *((s.opname.replace("METHOD", "ATTR"), operand(s)) for s in steps)]


def call_source(callee: str, args: Iterable[str], kwargs: Mapping[str, str]) -> str:
    """From arguments that are source already. A keyword may be any text."""
    named = (
        f"{key}={text}" if key.isidentifier() and not iskeyword(key) else f"**{{{key!a}: {text}}}"
        for key, text in kwargs.items()
    )
    return f"{callee}({', '.join([*args, *named])})"


def indented(lines: Iterable[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")


def folded(statement: str) -> str:
    """Put the arguments of a long statement's last call on lines of their own."""
    if len(statement) <= _WIDTH or "\n" in statement or not statement.endswith(")"):
        return statement
    masked = re.sub(
        r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')""", lambda m: "_" * len(m[0]), statement
    )
    depth, cuts = 0, [len(statement) - 1]
    for index in reversed(range(len(statement))):
        depth += (masked[index] in ")]}") - (masked[index] in "([{")
        if depth == 0 or (depth == 1 and masked[index] == ","):
            cuts.insert(0, index)
        if depth == 0:
            break
    parts = [statement[a + 1 : b].strip() for a, b in zip(cuts, cuts[1:])]
    one_line = ", ".join(parts)
    body = [one_line] if len(one_line) <= _WIDTH or "lambda" in masked else [f"{p}," for p in parts]
    return f"{statement[: cuts[0] + 1]}\n{indented(body)}\n)" if len(parts) > 1 else statement
