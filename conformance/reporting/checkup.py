"""What `check` returns: the matrix and the answers, for a terminal, a notebook or a directory."""

from __future__ import annotations

import html
import os
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Iterator, Sequence

from conformance.files import write_atomically
from conformance.reporting import terminal
from conformance.reporting.bug_report import fenced
from conformance.reporting.directory import write_report
from conformance.reporting.escaping import markdown_text
from conformance.reporting.explanation import explain_finding, printable
from conformance.reporting.overview import conditions, overview, policies_of
from conformance.results.answers import NO_VERDICT, NOT_SAFE, SAFE, SAFE_WITH_FLOAT32, Answer
from conformance.results.cells import ERROR, FAIL, PASS, SKIP, WARN, Cell
from conformance.results.document import Results
from conformance.results.findings import group_findings

_WIDTH = 100
_WORDS = {SAFE: "safe as it is", NOT_SAFE: "not safe", NO_VERDICT: "no verdict"}
_COLOURS = {PASS: "#2da44e", WARN: "#bf8700", FAIL: "#e5484d", ERROR: "#a371f7", SKIP: "#8c959f"}


class Checkup:
    """`answers` holds an `Answer` for each mixed policy, and `cells` the matrix."""

    def __init__(
        self,
        results: Results,
        answers: Sequence[Answer],
        notes: Sequence[str] = (),
        *,
        recipes_in_answers: bool = False,
    ) -> None:
        self.answers = {answer.policy: answer for answer in answers}
        self.cells: tuple[Cell, ...] = results.cells
        self._results, self._notes = results, notes
        # On a screen, a recipe is shown once, at the end.
        shown = (replace(c, workarounds=()) if recipes_in_answers else c for c in results.cells)
        self._shown = replace(results, cells=tuple(shown))

    @property
    def safe(self) -> bool:
        """Whether it is safe as it is under every policy, and no cell failed or lacks a verdict."""
        is_clean = not any(cell.status in (FAIL, ERROR) for cell in self.cells)
        return is_clean and all(answer.verdict == SAFE for answer in self.answers.values())

    def write(self, directory: str | os.PathLike[str]) -> None:
        """Write `results.json`, `matrix.md`, `answer.md`, bug reports and reproducers."""
        write_report(self._results, Path(directory))
        blocks = ["# Is it safe in mixed precision?", *map(markdown_text, self._notes)]
        for answer in self.answers.values():
            blocks += [f"## {markdown_text(_headline(answer))}", markdown_text(_detail(answer))]
            blocks += [fenced(answer.recipe, "python")] if answer.recipe else []
        write_atomically(Path(directory, "answer.md"), "\n\n".join(filter(None, blocks)) + "\n")

    def __repr__(self) -> str:
        return render(self)

    def _repr_html_(self) -> str:
        policies = policies_of(self._results)
        left = 'style="text-align:left{}"'.format
        rows = ["".join(f"<th {left('')}>{name}</th>" for name in ("Target", *policies))]
        for targets in overview(self._results).values():
            for name, entries in targets.items():
                row = f"<td {left('')}>{html.escape(name)}</td>"
                for entry in map(entries.get, policies):
                    colour = f";color:{_COLOURS[entry.status]}" if entry else ""
                    row += f"<td {left(colour)}>{entry or ''}</td>"
                rows.append(row)
        findings = map(explain_finding, group_findings(self._shown.cells))
        text = "\n\n".join(["\n".join(conditions(self._results)), *findings, _ending(self)])
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<table>{table}</table><pre>{html.escape(text)}</pre>"


def render(
    checkup: Checkup, directory: str | None = None, width: int = _WIDTH, colour: bool = False
) -> str:
    return f"{terminal.render(checkup._shown, directory, width, colour)}\n{_ending(checkup)}"


def _ending(checkup: Checkup) -> str:
    blocks = ["\n".join(line for note in checkup._notes for line in _wrapped(note, ""))]
    blocks += ["\n".join(_lines(answer)) for answer in checkup.answers.values()]
    return "\n\n".join(filter(None, blocks))


def _lines(answer: Answer) -> Iterator[str]:
    yield from _wrapped(_headline(answer), "")
    yield from _wrapped(_detail(answer), "  ")
    if answer.recipe:
        yield f"\n{textwrap.indent(answer.recipe, '    ')}"


def _headline(answer: Answer) -> str:
    if answer.verdict != SAFE_WITH_FLOAT32:
        return f"{answer.policy}: {_WORDS[answer.verdict]}"
    return f"{answer.policy}: safe with these layers in float32: {', '.join(answer.layers)}"


def _detail(answer: Answer) -> str:
    share = answer.matmul_share_16bit
    work = "" if share is None else f"{share:.0%} of matrix products run in 16 bits. "
    if answer.recipe is None:
        return answer.reason or ""
    return f"{work}This makes the model that passed:"


def _wrapped(text: str, indent: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
