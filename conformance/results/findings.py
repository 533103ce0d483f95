"""One fault is one finding: group the cells that share a cause and a line."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable

from conformance.core.files import slug
from conformance.results import causes
from conformance.results.cells import BROKEN, STATUSES, WARN, Cell, check_rank, display_order


@dataclass(frozen=True)
class Finding:
    """`cells` starts with the one that shows the fault best, which speaks for the rest."""

    cells: tuple[Cell, ...]

    @property
    def lead(self) -> Cell:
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
        return causes.USUAL_FIX.get(self.lead.cause or "")

    @property
    def name(self) -> str:
        """The stem of this finding's files."""
        return slug(self.lead.id)


def group_findings(cells: Iterable[Cell]) -> list[Finding]:
    """The findings among the cells, worst first."""
    groups: dict[tuple[object, ...], list[Cell]] = {}
    faulty = (cell for cell in cells if cell.status in BROKEN or cell.status == WARN)
    for cell in sorted(faulty, key=display_order):
        groups.setdefault(_fault(cell), []).append(cell)
    findings = [Finding(tuple(sorted(group, key=_clarity))) for group in groups.values()]
    return sorted(findings, key=lambda finding: STATUSES.index(finding.lead.status))


def _fault(cell: Cell) -> tuple[object, ...]:
    if cell.location is not None:
        return (cell.library, cell.cause, str(cell.location))
    if cell.cause == causes.INPUT_CONTRACT:
        return (cell.library, cell.cause, cell.message)
    return (cell.library, cell.cause, cell.target, cell.status)


def _clarity(cell: Cell) -> tuple[int, bool, int]:
    has_script = cell.reproducer is not None and cell.reproducer.script is not None
    return (STATUSES.index(cell.status), not has_script, check_rank(cell.check))
