"""Break the lines that an edit has made too long, at their brackets, as a formatter would."""

from __future__ import annotations

import re
from typing import Sequence

_TOKEN = re.compile(r"""#.*|"(?:\\.|[^"])*"|'(?:\\.|[^'])*'|[][(){},]""")
_USUAL_WIDTHS = (80, 88, 100, 120)
_SHARE_OF_LONG_LINES = 0.01  # such as those that hold an address
_SHORT_FILE = 100  # lines, too few to show a narrow limit


def width_of(lines: Sequence[str]) -> int:
    """The usual limit that the file keeps to."""
    for width in _USUAL_WIDTHS[len(lines) < _SHORT_FILE :]:
        too_long = sum(len(line.rstrip()) > width for line in lines)
        if too_long <= _SHARE_OF_LONG_LINES * len(lines):
            return width
    return _USUAL_WIDTHS[-1]


def wrapped(line: str, width: int, step: str, above: str = "") -> str:
    """`step` is one level of indentation, and `above` is the line before this one."""
    text = line.rstrip("\n")
    if len(text) <= width:
        return line
    indent = text[: len(text) - len(text.lstrip())]
    outer_commas, brackets = _marks(text, above.rstrip().endswith(("(", "[", "{", ",")))
    if outer_commas:
        parts = _split(text, [-1, *outer_commas, len(text)])
        return "".join(wrapped(f"{indent}{part}\n", width, step) for part in parts)
    fitting = [marks for marks in brackets if marks[0] < width and marks[-1] - marks[0] > 1]
    if not fitting:
        return line
    opening, *commas, closing = max(fitting, key=lambda marks: marks[-1] - marks[0])
    parts = [text[opening + 1 : closing].strip()]
    if len(indent + step + parts[0]) > width:
        parts = _split(text, [opening, *commas, closing - 1])
    inner = "".join(wrapped(f"{indent}{step}{part}\n", width, step) for part in parts)
    return f"{text[: opening + 1]}\n{inner}{indent}{text[closing:]}\n"


def _split(text: str, ends: Sequence[int]) -> list[str]:
    parts = (text[start + 1 : end + 1].strip() for start, end in zip(ends, ends[1:]))
    return [part for part in parts if part]


def _marks(text: str, is_inside: bool) -> tuple[list[int], list[list[int]]]:
    """Columns: of the commas in a bracket that a line above opened, and of the line's own brackets.

    Each of those is an outermost pair, with its commas in between.
    """
    pairs: list[list[int]] = []
    stack: list[list[int]] = [[]]
    outer_commas: list[int] = []
    for found in _TOKEN.finditer(text):
        if found[0] in "([{":
            stack.append([found.start()])
        elif found[0] == ",":
            stack[-1].append(found.start())
        elif found[0] in ")]}" and len(stack) == 1:
            outer_commas = outer_commas or list(stack[0])
        elif found[0] in ")]}":
            marks = [*stack.pop(), found.start()]
            pairs = [*(pair for pair in pairs if pair[0] < marks[0]), marks]
    commas = [column for column in stack[0] if text[column + 1 :].strip()[:1] not in ("", "#")]
    return outer_commas or (commas if is_inside else []), pairs
