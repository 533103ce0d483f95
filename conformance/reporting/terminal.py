"""The matrix for a terminal, with the findings below it."""

from __future__ import annotations

import textwrap
import unicodedata
from itertools import zip_longest
from typing import Iterator, Mapping, NamedTuple, Sequence

from conformance.reporting.escaping import printable, wrap
from conformance.reporting.explanation import (
    describe_notes,
    describe_run,
    explain_briefly,
    explain_finding,
    policies_of,
    table_rows,
)
from conformance.results.cells import ERROR, FAIL, PASS, SKIP, WARN
from conformance.results.findings import group_findings
from conformance.results.run import Results

_HEADING = "heading"
# Bold, green, yellow, bold red, bold magenta and dim.
_STYLES = {_HEADING: "1", PASS: "32", WARN: "33", FAIL: "1;31", ERROR: "1;35", SKIP: "2"}
_NARROWEST, _WIDEST = 100, 130
_GAP = "  "
_WIDEST_NAME = 50


class _Styled(NamedTuple):
    text: str
    style: str = ""  # an ANSI code, such as "1;31"

    def __str__(self) -> str:
        return f"\x1b[{self.style}m{self.text}\x1b[0m" if self.style and self.text else self.text


def render(results: Results, directory: str | None, width: int, colour: bool) -> str:
    width = min(max(width, _NARROWEST), _WIDEST)
    styles = _STYLES if colour else dict.fromkeys(_STYLES, "")
    lines = [*_lay_out(list(_rows(results, styles)), width), ""]
    lines += map(printable, describe_run(results))
    for finding in group_findings(results):
        heading, *body = (
            explain_briefly(finding, width)
            if finding.main_cell.status == WARN
            else explain_finding(finding, directory, width)
        ).splitlines()
        lines += ["", str(_Styled(heading, styles[finding.main_cell.status])), *body]
    notes = [line for note in describe_notes(results) for line in wrap(note, width, "  ", "    ")]
    lines += ["", str(_Styled("Notes on passes", styles[_HEADING])), *notes] if notes else []
    if directory is not None:
        lines += ["", f"Wrote {directory}/results.json and {directory}/matrix.md"]
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _rows(results: Results, styles: Mapping[str, str]) -> Iterator[list[_Styled]]:
    policies = policies_of(results)
    yield [_Styled(name, styles[_HEADING]) for name in ("Target", *policies)]
    for library, targets in table_rows(results).items():
        yield [_Styled(printable(results.environment.with_version(library)), styles[_HEADING])]
        for name, entries in targets.items():
            shown = map(entries.get, policies)
            cells = (_Styled(str(one), styles[one.status]) if one else _Styled("") for one in shown)
            yield [_Styled(f"  {printable(name)}"), *cells]


def _lay_out(rows: Sequence[Sequence[_Styled]], width: int) -> Iterator[str]:
    """The first column holds names, which are cut short. The others wrap to fit the width.

    rich could do this, but importing it would slow down every run.
    """
    columns = zip_longest(*rows, fillvalue=_Styled(""))
    widths = [max(_width(cell.text) for cell in column) for column in columns]
    widths[0] = min(widths[0], _WIDEST_NAME)
    for _ in range(sum(widths) + len(_GAP) * (len(widths) - 1) - width):
        widths[max(range(1, len(widths)), key=lambda column: (widths[column], column))] -= 1
    for row in rows:
        stacks = [[_shortened(row[0].text, widths[0])]]
        stacks += [_wrapped(cell.text, room) for cell, room in zip(row[1:], widths[1:])]
        for texts in zip_longest(*stacks, fillvalue=""):
            yield _GAP.join(
                str(_Styled(text, cell.style)) + " " * (room - _width(text))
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
