"""Read what a docstring says of arguments and shapes. Its examples are parsed, never run."""

from __future__ import annotations

import ast
import re
import textwrap
from contextlib import suppress
from typing import Any, Iterator

_FENCED = re.compile(r"```(?:python)?\n(.*?)```", re.DOTALL)
_PROMPTED = re.compile(r"^ *(?:>>>|\.\.\.) ?(.*)$", re.MULTILINE)
_LITERAL_BLOCK = re.compile(r"( *)\S.*\n((?:\n|\1 +\S.*\n?)+)")
_INPUT_HEADING = re.compile(
    r"^[#* ]*Input(?:s| [Ss]hapes?)?[* ]*(?::[* ]*(.*))?$(?:\n *-{3,})?", re.MULTILINE
)
_NEXT_HEADING = re.compile(
    r"^ *(?:[#* ]*(?:Output|Return|Arg|Param|Attribute|Example|Raise|Reference|Call)[\w ]{0,12}"
    r"[* ]*(?::|$)|:\w+[ :])",
    re.MULTILINE,
)
_OPTIONAL_BATCH = re.compile(r"\(\[(\w+),?\],? ?([^()]*)\)")
_DIMENSION = r"[\w.*?]+(?: [\w]+)?"
_SHAPE = re.compile(rf"[(\[] ?({_DIMENSION},(?: ?{_DIMENSION},?)*) ?[)\]]")
_LIST_OF_NAMES = re.compile(r"(?i)(?!.*shape)(an? )?(list|tuple)\b")


def prose(docstring: str) -> str:
    return _PROMPTED.sub("", _FENCED.sub("", docstring))


def entry(docstring: str, name: str) -> str:
    """The text after `name:`, with the lines indented under it."""
    start = rf"^( *)(?:[-*] +|:param +)?`?{re.escape(name)}`?(?: \([^)\n]*\))? ?:"
    match = re.search(rf"{start}(.*(?:\n+\1 +\S.*)*)", prose(docstring), re.MULTILINE)
    return " ".join(match[2].split()) if match else ""


def input_section(docstring: str) -> str:
    """The text under a heading such as "Input shape", with its line breaks."""
    text = prose(docstring)
    heading = _INPUT_HEADING.search(text)
    if heading is None:
        return ""
    return (heading[1] or "") + _NEXT_HEADING.split(text[heading.end() :], maxsplit=1)[0]


def items(text: str) -> list[str]:
    """The entries of a list, or else the clauses of a paragraph that each end with a shape."""
    entries = [" ".join(entry.split()) for entry in re.split(r"(?m)^ *(?:[-*]|\d\.) +", text)]
    entries = [entry for entry in entries if shapes(entry) and not _LIST_OF_NAMES.match(entry)]
    if len(entries) != 1:
        return entries
    ends = [0, *(match.end() for match in _SHAPE.finditer(entries[0]))]
    return [entries[0][start:end] for start, end in zip(ends, ends[1:])]


def has_optional_batch(text: str) -> bool:
    return _OPTIONAL_BATCH.search(text) is not None


def shapes(text: str) -> list[tuple[str, ...]]:
    """Each shape in a description, as its dimensions' names. `([batch], n)` stands for two."""
    text = _OPTIONAL_BATCH.sub(r"(\2,) (\1, \2)", text)
    found = (match.rstrip(",").split(",") for match in _SHAPE.findall(text))
    return [tuple(word.strip(" *?") or "..." for word in words) for words in found]


def ranks(text: str) -> list[int]:
    """The ranks that a description mentions, highest first: the lower ones lack a batch."""
    stated = {int(digit) for digit in re.findall(r"\b([1-6])\+?-?D\b", text)}
    return sorted(stated | {len(s) for s in shapes(text) if "..." not in s}, reverse=True)


def choices(text: str) -> list[str]:
    """The quoted words in a description or an error message."""
    return list(dict.fromkeys(re.findall(r"""["']([A-Za-z][\w-]*)["']""", text)))


def examples(docstring: str) -> Iterator[ast.Module]:
    """Each block of code that can be parsed."""
    blocks = [*_FENCED.findall(docstring), "\n".join(_PROMPTED.findall(docstring))]
    rest = prose(docstring)
    starts = (match.start() for match in re.finditer(r"(?m)^.*(::|Examples?:|python)$", rest))
    blocks += [match[2] for match in (_LITERAL_BLOCK.match(rest, at) for at in starts) if match]
    for block in filter(str.strip, blocks):
        with suppress(SyntaxError, ValueError):
            yield ast.parse(textwrap.dedent(block))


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
    for example in examples(docstring):
        for statement in example.body:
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
