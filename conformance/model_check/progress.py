"""What a model check has told so far, which is all that is left of one that is cut short."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import Callable, Sequence

from conformance.reporting.checkup import Checkup
from conformance.results.cells import Cell, CellKey
from conformance.results.run import Declared, Results
from conformance.results.summary import NO_VERDICT, Answer


def show_progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


class Progress:
    """After a crash the check starts again, and tells much of it a second time."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self.checkup: Checkup | None = None  # the last news of a check that ends well
        self._show = show
        self._lines: set[str] = set()
        self._cells: dict[CellKey, Cell] = {}
        self._results: Results | None = None  # without cells

    def listen(self, news: str | Cell | Results | Checkup) -> None:
        if isinstance(news, Checkup):
            self.checkup = news
        elif isinstance(news, Results):
            self._results = news
        elif isinstance(news, Cell):
            self._cells[news.key] = news
        elif news not in self._lines:
            self._lines.add(news)
            self._show(news)

    def so_far(self, reason: str, policies: Sequence[str]) -> Checkup | None:
        """The finished cells, with no verdict. None if there are none."""
        if self._results is None or not self._cells:
            return None
        cells = tuple(self._cells.values())
        declared = tuple(dict.fromkeys(Declared(cell.target, cell.library) for cell in cells))
        results = replace(self._results, cells=cells, declared=declared, interrupted=True)
        return Checkup(results, [Answer(p, NO_VERDICT, reason=reason) for p in policies])
