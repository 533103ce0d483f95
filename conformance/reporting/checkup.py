"""What `check` returns: the matrix and the answers, for a terminal, a notebook or a directory."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Sequence

from conformance.core.files import write_atomically
from conformance.reporting import notebook, terminal
from conformance.reporting.answering import answers_as_markdown, answers_as_text
from conformance.reporting.directory import write_report
from conformance.results.answers import SAFE, Answer
from conformance.results.cells import BROKEN, Cell
from conformance.results.document import Results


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
        is_clean = not any(cell.status in BROKEN for cell in self.cells)
        return is_clean and all(answer.verdict == SAFE for answer in self.answers.values())

    def write(self, directory: str | os.PathLike[str]) -> None:
        """Write `results.json`, `matrix.md`, `answer.md`, bug reports and reproducers."""
        write_report(self._results, Path(directory))
        text = answers_as_markdown(self.answers.values(), self._notes)
        write_atomically(Path(directory, "answer.md"), text)

    def __repr__(self) -> str:
        return render(self)

    def _repr_html_(self) -> str:
        return notebook.render(self._shown, self._ending())

    def _ending(self) -> str:
        return answers_as_text(self.answers.values(), self._notes)


def render(
    checkup: Checkup, directory: str | None = None, width: int = 100, colour: bool = False
) -> str:
    return f"{terminal.render(checkup._shown, directory, width, colour)}\n{checkup._ending()}"
