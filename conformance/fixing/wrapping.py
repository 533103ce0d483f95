"""Lay out the lines that an edit has made too long or has shifted, as a formatter would."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Mapping, Sequence

# The loosest first. A line is broken before these.
_OPERATORS = (("for",), ("if", "else"), ("or",), ("and",), ("+", "-"), ("*", "/", "//", "@"))
_OPERATOR = "|".join(re.escape(operator) for level in _OPERATORS for operator in level)
_TOKEN = re.compile(
    rf"""#.*|"(?:\\.|[^"])*"|'(?:\\.|[^'])*'|[][(){{}},]|(?<=\s)(?:{_OPERATOR})(?=\s)"""
)
_HEAD = re.compile(r"\s*(?:return|[\w.]+(?:, [\w.]+)* [-+*/]?=) ")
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


def laid_out(lines: Sequence[str], changed: Mapping[int, str]) -> dict[int, str]:
    """The new text for some of the lines. One that was beyond the file's width may stay so."""
    pieces, width = dict(changed), width_of(lines)
    for index in sorted(changed):
        old, new = (
            _Marks(text.rstrip("\n").rpartition("\n")[2]) for text in (lines[index], pieces[index])
        )
        if old.aligns_at and new.aligns_at:
            _shift(lines, pieces, index + 1, old.aligns_at, new.aligns_at)
    for index, piece in pieces.items():
        limit = max(width, len(lines[index].rstrip()))
        step = "\t" if piece.startswith("\t") else "    "
        own = [lines[index - 1] if index else "", *re.findall(".*\n|.+", piece)]
        pieces[index] = "".join(
            wrapped(line, limit, step, above) for above, line in zip(own, own[1:])
        )
    return pieces


def _shift(lines: Sequence[str], pieces: dict[int, str], start: int, old: int, new: int) -> None:
    """Arguments that stood under their opening bracket follow it."""
    for index in range(start, len(lines)) if len(_indent(lines[start])) == old != new else ():
        if not lines[index].startswith(" " * old):
            break
        piece = pieces.get(index, lines[index])
        pieces[index] = re.sub(f"(?m)^ {{{old}}}", " " * new, piece)


def wrapped(line: str, width: int, step: str, above: str = "") -> str:
    """`step` is one level of indentation, and `above` is the line before this one."""
    text, indent = line.rstrip("\n"), _indent(line)
    if len(text) <= width:
        return line
    marks, head = _Marks(text), _HEAD.match(text)
    code, comment = text[: marks.end], text[marks.end :]

    def inside(parts: Sequence[str], indent: str) -> str:
        return "".join(wrapped(f"{indent}{part}\n", width, step, "(") for part in parts)

    if marks.open:
        first, *rest = _split(text, marks.open[-1].commas)
        return (
            f"{indent}{first}\n{inside(rest, ' ' * marks.aligns_at)}" if marks.aligns_at else line
        )
    if marks.closes or above.rstrip().endswith(("(", "[", "{", ",")) or text.lstrip()[0] in "+-*/":
        for places in (marks.own.commas, marks.own.operators()):
            parts = _split(text, places)
            if len(parts) > 1:
                return inside(parts, indent)
    elif head and marks.own.operators():
        return f"{head[0]}({comment}\n{inside([code[head.end() :]], indent + step)}{indent})\n"
    fitting = [pair for pair in marks.pairs if pair.start < width and pair.end - pair.start > 1]
    if not fitting:
        return line
    pair = max(fitting, key=lambda pair: pair.end - pair.start)
    parts = [text[pair.start + 1 : pair.end].strip()]
    if len(indent + step + parts[0]) > width and pair.commas and "for" not in pair.words.values():
        parts = _split(f"{text[: pair.end]},", [pair.start + 1, *pair.commas])[1:]
    return f"{text[: pair.start + 1]}\n{inside(parts, indent + step)}{indent}{text[pair.end :]}\n"


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _split(text: str, places: Sequence[int]) -> list[str]:
    """A comment stays with the code before it."""
    places = [place for place in places if text[place:].strip()[:1] not in ("", "#")]
    parts = (text[start:end].strip() for start, end in zip([0, *places], [*places, None]))
    return [part for part in parts if part]


@dataclass
class _Bracket:
    """Columns: of a bracket, and of the places directly inside it at which a line can break."""

    start: int
    end: int = 0
    commas: list[int] = field(default_factory=list)
    words: dict[int, str] = field(default_factory=dict)

    def operators(self) -> list[int]:
        """Of those that bind most loosely."""
        levels = ([at for at, word in self.words.items() if word in level] for level in _OPERATORS)
        return next(filter(None, levels), [])


class _Marks:
    """The brackets of one line."""

    def __init__(self, text: str) -> None:
        self.own = _Bracket(-1)  # what the line begins in
        self.closes = False  # whether it closes that
        self.pairs: list[_Bracket] = []  # the outermost ones
        self.end = len(text)  # of its code
        stack = [self.own]
        for found in _TOKEN.finditer(text):
            if found[0] in "([{":
                stack.append(_Bracket(found.start()))
            elif found[0] == ",":
                stack[-1].commas.append(found.end())
            elif found[0] in ")]}" and len(stack) == 1:
                self.closes, stack = True, [_Bracket(-1)]
            elif found[0] in ")]}":
                pair = stack.pop()
                pair.end = found.start()
                self.pairs = [*(one for one in self.pairs if one.start < pair.start), pair]
            elif found[0].startswith("#"):
                self.end = len(text[: found.start()].rstrip())
            elif found[0][0] not in "\"'" and text[: found.start()].strip():
                stack[-1].words[found.start()] = found[0]
        self.open = stack[1:]
        is_hanging = not self.open or self.open[-1].start + 1 == self.end
        self.aligns_at = 0 if is_hanging else self.open[-1].start + 1  # what the next line would
