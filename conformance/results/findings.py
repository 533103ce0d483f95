"""One fault is one finding: group the cells that share a cause and a line."""

from __future__ import annotations

from dataclasses import dataclass

from conformance.core.files import slug
from conformance.results import causes
from conformance.results.cells import BROKEN, STATUSES, WARN, Cell
from conformance.results.run import Results


@dataclass(frozen=True)
class Finding:
    """`cells` starts with the main one, which shows the fault best and is the one described."""

    cells: tuple[Cell, ...]
    is_in_every_check: bool = False

    @property
    def main_cell(self) -> Cell:
        return self.cells[0]

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(cell.target for cell in self.cells))

    @property
    def unexpected(self) -> list[Cell]:
        """The cells that fail the run."""
        return [cell for cell in self.cells if cell.status in BROKEN and cell.known is None]

    @property
    def fix(self) -> str | None:
        return causes.USUAL_FIX.get(self.main_cell.cause or "")

    @property
    def name(self) -> str:
        """The stem of this finding's files."""
        return slug(self.main_cell.id)


def group_findings(results: Results) -> list[Finding]:
    """The findings of a run, worst first."""
    groups: dict[tuple[object, ...], list[Cell]] = {}
    for cell in results.cells:
        if cell.status in BROKEN or cell.status == WARN:
            groups.setdefault(fault_of(cell), []).append(cell)
    findings = [_finding(cells, results) for cells in groups.values()]
    return sorted(findings, key=lambda finding: STATUSES.index(finding.main_cell.status))


def fault_of(cell: Cell) -> tuple[object, ...]:
    """What the cells of one finding share."""
    if cell.location is not None:
        return (cell.library, cell.cause, str(cell.location))
    if cell.cause == causes.INPUT_CONTRACT:
        return (cell.library, cell.cause, cell.message)
    return (cell.library, cell.cause, cell.target, cell.status)


def _finding(cells: list[Cell], results: Results) -> Finding:
    def clearest_first(cell: Cell) -> tuple[int, bool, int]:
        has_script = cell.reproducer is not None and cell.reproducer.script is not None
        return (STATUSES.index(cell.status), not has_script, results.check_rank(cell.check))

    is_in_every_check = {cell.check for cell in cells} >= set(results.checks)
    return Finding(tuple(sorted(cells, key=clearest_first)), is_in_every_check)
