"""Lay out a table for a terminal, in a small part of the time that it takes to import rich."""

from __future__ import annotations

import textwrap
import unicodedata
from itertools import zip_longest
from typing import Iterator, NamedTuple, Sequence

_GAP = "  "
_WIDEST_NAME = 50


class Styled(NamedTuple):
    text: str
    style: str = ""  # an ANSI code, such as "1;31"

    def __str__(self) -> str:
        return f"\x1b[{self.style}m{self.text}\x1b[0m" if self.style and self.text else self.text


def lay_out(rows: Sequence[Sequence[Styled]], width: int) -> Iterator[str]:
    """The first column holds names, which are cut short. The others wrap to fit the width."""
    columns = zip_longest(*rows, fillvalue=Styled(""))
    widths = [max(_width(cell.text) for cell in column) for column in columns]
    widths[0] = min(widths[0], _WIDEST_NAME)
    for _ in range(sum(widths) + len(_GAP) * (len(widths) - 1) - width):
        widths[max(range(1, len(widths)), key=lambda column: (widths[column], column))] -= 1
    for row in rows:
        stacks = [[_shortened(row[0].text, widths[0])]]
        stacks += [_wrapped(cell.text, room) for cell, room in zip(row[1:], widths[1:])]
        for texts in zip_longest(*stacks, fillvalue=""):
            yield _GAP.join(
                str(Styled(text, cell.style)) + " " * (room - _width(text))
                for text, cell, room in zip(texts, row, widths)
            ).rstrip()


def _wrapped(text: str, room: int) -> list[str]:
    return [text] if len(text) <= room else textwrap.wrap(text, room)


def _shortened(text: str, room: int) -> str:
    if _width(text) <= room:
        return text
    text = text[:room]
    while _width(text) >= room:
        text = text[:-1]
    return text + "…"


def _width(text: str) -> int:
    """East Asian characters take two places, and combining marks none."""
    if text.isascii():
        return len(text)
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(one) in ("W", "F") else 1 for one in spacing)
