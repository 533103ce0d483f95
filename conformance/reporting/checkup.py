"""What `check` returns: the matrix and the answers, for a terminal, a notebook or a directory."""

from __future__ import annotations

import html
import os
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from conformance.reporting import notebook, terminal
from conformance.reporting.directory import ANSWER_FILE, write_report
from conformance.reporting.escaping import fenced, markdown_text, wrap
from conformance.results.cells import BROKEN, Cell
from conformance.results.run import Results
from conformance.results.summary import NO_VERDICT, NOT_SAFE, SAFE, SAFE_WITH_FLOAT32, Answer

_WIDTH = 100
_WORDS = {SAFE: "safe as it is", NOT_SAFE: "not safe", NO_VERDICT: "no verdict"}


class Checkup:
    """`answers` holds an `Answer` for each mixed policy, and `cells` the matrix."""

    def __init__(
        self,
        results: Results,
        answers: Sequence[Answer],
        notes: Sequence[str] = (),
        *,
        preface: str = "",
        recipes_in_answers: bool = False,
    ) -> None:
        self.answers = {answer.policy: answer for answer in answers}
        self.cells: tuple[Cell, ...] = results.cells
        self._results, self._notes, self._preface = results, notes, preface
        # On a screen, a recipe is shown once, at the end.
        shown = (replace(c, workarounds=()) if recipes_in_answers else c for c in results.cells)
        self._shown = replace(results, cells=tuple(shown))

    @property
    def safe(self) -> bool:
        """Whether it is safe as it is under every policy, and no cell failed or lacks a verdict."""
        is_clean = not any(cell.status in BROKEN for cell in self.cells)
        return is_clean and all(answer.verdict == SAFE for answer in self.answers.values())

    def write(self, directory: str | os.PathLike[str]) -> None:
        """Write `results.json`, `matrix.md`, `answer.md`, bug reports and reproducers."""
        text = _answers_as_markdown(self.answers.values(), [self._preface, *self._notes])
        write_report(self._results, Path(directory), also={ANSWER_FILE: text})

    def __repr__(self) -> str:
        return render(self)

    def _repr_html_(self) -> str:
        preface = f"<p>{html.escape(self._preface)}</p>" * bool(self._preface)
        return preface + notebook.render(self._shown, self._answers_text())

    def _answers_text(self) -> str:
        return _answers_as_text(self.answers.values(), self._notes)


def render(
    checkup: Checkup, directory: str | None = None, width: int = 100, colour: bool = False
) -> str:
    preface = "".join(f"{line}\n" for line in wrap(checkup._preface, _WIDTH, "", "  "))
    matrix = terminal.render(checkup._shown, directory, width, colour)
    return "\n".join(filter(None, [preface, matrix, checkup._answers_text()]))


def _answers_as_text(answers: Iterable[Answer], notes: Iterable[str]) -> str:
    blocks = ["\n".join(line for note in notes for line in wrap(note, _WIDTH, "", "  "))]
    blocks += ["\n".join(_lines(answer)) for answer in answers]
    return "\n\n".join(filter(None, blocks))


def _answers_as_markdown(answers: Iterable[Answer], notes: Iterable[str]) -> str:
    blocks = ["# Is it safe in mixed precision?", *map(markdown_text, notes)]
    for answer in answers:
        blocks += [f"## {markdown_text(_headline(answer))}", *map(markdown_text, _details(answer))]
        blocks += [fenced(answer.recipe, "python")] if answer.recipe else []
    return "\n\n".join(filter(None, blocks)) + "\n"


def _lines(answer: Answer) -> Iterator[str]:
    yield from wrap(_headline(answer), _WIDTH, "", "  ")
    for detail in _details(answer):
        yield from wrap(detail, _WIDTH, "  ", "  ")
    if answer.recipe:
        yield f"\n{textwrap.indent(answer.recipe, '    ')}"


def _headline(answer: Answer) -> str:
    if answer.verdict != SAFE_WITH_FLOAT32:
        return f"{answer.policy}: {_WORDS[answer.verdict]}"
    return f"{answer.policy}: safe with these layers in float32: {', '.join(answer.layers)}"


def _details(answer: Answer) -> list[str]:
    details = [answer.reason or "", *answer.evidence]
    if answer.recipe is None:
        return details
    share = answer.matmul_share_16bit
    work = "" if share is None else f"{share:.0%} of matrix products run in 16 bits. "
    work += "So this policy saves little here. " * (share == 0)
    if answer.verdict == NOT_SAFE:
        return [*details, f"{work}It trained as in float32 when the loss was scaled like this:"]
    return [*details, f"{work}This makes the model that passed:"]
