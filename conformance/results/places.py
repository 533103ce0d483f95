"""Decide whether two failures are at the same place, although the code around them was edited.

A place is a file, a function and the text of a line. It has no line number, as any edit moves that.
"""

from __future__ import annotations

import ast
import re
import warnings
from typing import NamedTuple, Sequence

from conformance.results.cells import Location

_TOKEN = re.compile(r"""#.*|"[^"]*"|'[^']*'|\w+|\S""")
# What formatters add and take away when they wrap a line.
_LAYOUT = frozenset("(),\\")


class Place(NamedTuple):
    """A part that is not known matches any."""

    file: str | None = None
    function: str | None = None
    source: str | None = None

    @classmethod
    def of(cls, location: Location | None) -> Place:
        return cls(location.file, location.function, location.source) if location else cls()

    def matches(self, other: Place) -> bool:
        return (
            _end_alike(_path(self.file), _path(other.file))
            and _end_alike(_names(self.function), _names(other.function))
            and (not self.source or not other.source or _is_same_line(self.source, other.source))
        )

    def __str__(self) -> str:
        parts = (self.source and f"`{self.source}`", self.function, self.file)
        return " in ".join(filter(None, parts))


def _end_alike(first: Sequence[str], second: Sequence[str]) -> bool:
    return all(one == other for one, other in zip(reversed(first), reversed(second)))


def _path(file: str | None) -> list[str]:
    """Its start depends on pytest's root, and on whether the library is installed."""
    return file.split("/") if file else []


def _names(function: str | None) -> list[str]:
    """Before Python 3.11 there is only the last name, and from 3.12 no `<listcomp>`."""
    return [name for name in (function or "").split(".") if name.isidentifier()]


def _is_same_line(first: str, second: str) -> bool:
    """Of a statement that has been wrapped, one line is a piece of what was the whole."""
    shorter, longer = sorted((first, second), key=lambda line: len(_words(line)))
    piece, whole = _words(shorter), _words(longer)
    return piece == whole or (piece in whole and not _is_statement(shorter))


def _words(line: str) -> str:
    """The line without its comment, its layout and its choice of quotes."""
    tokens = (token for token in _TOKEN.findall(line) if token[0] != "#" and token not in _LAYOUT)
    return " ".join(("", *tokens, "")).replace("'", '"')


def _is_statement(line: str) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            body = ast.parse(line).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the last two: too deep
        return False
    # `axis=1,` and `a + b` parse too, but are what a wrapped call has on its inner lines.
    return bool(body) and not isinstance(body[0], ast.Expr) and not line.endswith(",")
