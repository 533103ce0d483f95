"""Read what a docstring says of arguments and shapes. Its examples are parsed, never run."""

from __future__ import annotations

import ast
import re
import textwrap
from contextlib import suppress
from typing import Any, Iterator

_FENCED = re.compile(r"```(?:python)?\n(.*?)```", re.DOTALL)
_PROMPTED = re.compile(r"^ *(?:>>>|\.\.\.) ?(.*)$", re.MULTILINE)
_DIMENSION = r"[\w.*?]+(?: [\w]+)?"
_SHAPE = re.compile(rf"[(\[] ?({_DIMENSION},(?: ?{_DIMENSION},?)*) ?[)\]]")


def prose(docstring: str) -> str:
    return _PROMPTED.sub("", _FENCED.sub("", docstring))


def entry(docstring: str, name: str) -> str:
    """The text after `name:`, with the lines indented under it."""
    start = rf"^( *)(?:[-*] +|:param +)?`?{re.escape(name)}`?(?: \([^)\n]*\))? ?:"
    match = re.search(rf"{start}(.*(?:\n+\1 +\S.*)*)", prose(docstring), re.MULTILINE)
    return " ".join(match[2].split()) if match else ""


def shapes(text: str) -> list[tuple[str, ...]]:
    """Each shape in a description, as its dimensions' names."""
    found = (match.rstrip(",").split(",") for match in _SHAPE.findall(text))
    return [tuple(word.strip(" *?") or "..." for word in words) for words in found]


def ranks(text: str) -> list[int]:
    """The ranks that a description mentions, highest first: the lower ones lack a batch."""
    stated = {int(digit) for digit in re.findall(r"\b([1-6])\+?-?D\b", text)}
    return sorted(stated | {len(s) for s in shapes(text) if "..." not in s}, reverse=True)


def choices(text: str) -> list[str]:
    """The quoted words in a description or an error message."""
    return list(dict.fromkeys(re.findall(r"""["']([A-Za-z][\w-]*)["']""", text)))


def example_calls(docstring: str, callee: str) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    """The literal arguments of each call to `callee`. `...` stands for any other argument."""
    for call, constants in _calls(docstring):
        if getattr(call.func, "attr", getattr(call.func, "id", None)) == callee:
            keywords = {k.arg: _literal(k.value, constants) for k in call.keywords if k.arg}
            yield [_literal(node, constants) for node in call.args], keywords


def example_shapes(docstring: str) -> Iterator[tuple[int | None, ...]]:
    """The shapes of the arrays that the examples make. None is a batch of any size."""
    for call, constants in _calls(docstring):
        function = getattr(call.func, "attr", getattr(call.func, "id", ""))
        args = [_literal(node, constants) for node in call.args]
        named = [k.value for k in call.keywords if k.arg in ("shape", "size", "input_shape")]
        if named:
            shape = _literal(named[0], constants)
        elif function in ("rand", "randn"):
            shape = args
        elif function in ("Input", "ones", "zeros", "random", "normal", "uniform") and args:
            shape = args[0]
        else:
            continue
        if isinstance(shape, (list, tuple)) and shape and all(type(n) is int for n in shape):
            lacks_batch = function == "Input" or any(k.arg == "input_shape" for k in call.keywords)
            yield (None, *shape) if lacks_batch else tuple(shape)


def _calls(docstring: str) -> Iterator[tuple[ast.Call, dict[str, Any]]]:
    constants: dict[str, Any] = {}
    for block in (*_FENCED.findall(docstring), "\n".join(_PROMPTED.findall(docstring))):
        try:
            statements = ast.parse(textwrap.dedent(block)).body
        except (SyntaxError, ValueError):
            continue
        for statement in statements:
            yield from ((n, constants) for n in ast.walk(statement) if isinstance(n, ast.Call))
            if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
                constants[statement.targets[0].id] = _literal(statement.value, constants)


def _literal(node: ast.expr, constants: dict[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        return constants.get(node.id, ...)
    if isinstance(node, (ast.List, ast.Tuple)):
        items = [_literal(item, constants) for item in node.elts]
        return ... if ... in items else items if isinstance(node, ast.List) else tuple(items)
    with suppress(ValueError, TypeError, SyntaxError):
        return ast.literal_eval(node)
    return ...
