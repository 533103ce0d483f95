"""One fault is one finding: group the cells that share a line, and rank the groups."""

from __future__ import annotations

from dataclasses import dataclass, replace

from conformance.core.files import slug
from conformance.results import causes
from conformance.results.cells import BROKEN, STATUSES, WARN, Cell
from conformance.results.reach import reach
from conformance.results.run import Results

# At one line, these causes are one fault that shows differently under each policy or input.
_SAME_FAULT = {
    causes.UNSUPPORTED_DTYPE: causes.DTYPE_MISMATCH,
    causes.MISSING_KERNEL: causes.DTYPE_MISMATCH,
    causes.CONSTANT_OVERFLOW: causes.LOST_PRECISION,
    causes.EPSILON_UNDERFLOW: causes.LOST_PRECISION,
    causes.VALUE_OVERFLOW: causes.LOST_PRECISION,
    causes.VALUE_UNDERFLOW: causes.LOST_PRECISION,
}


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
    def lines(self) -> list[str]:
        return list(dict.fromkeys(str(cell.location) for cell in self.cells if cell.location))

    @property
    def unexpected(self) -> list[Cell]:
        """The cells that fail the run."""
        return [cell for cell in self.cells if cell.status in BROKEN and cell.known is None]

    @property
    def fix(self) -> str | None:
        return self.main_cell.fix or causes.USUAL_FIX.get(self.main_cell.cause or "")

    @property
    def name(self) -> str:
        """The stem of this finding's files."""
        return slug(self.main_cell.id)


def group_findings(results: Results) -> list[Finding]:
    """The findings of a run: the worst first, and among equals those that hit the most users."""
    by_line: dict[tuple[object, ...], list[Cell]] = {}
    for cell in results.cells:
        if cell.status in BROKEN or cell.status == WARN:
            cause = _SAME_FAULT.get(cell.cause or "", cell.cause) if cell.location else cell.cause
            by_line.setdefault(fault_of(replace(cell, cause=cause)), []).append(cell)
    # Lines that break on a value from the same place are mended there, all at once.
    by_root: dict[tuple[object, ...], list[Cell]] = {}
    for key, cells in by_line.items():
        origins = {cell.origin for cell in cells if cell.origin}
        by_root.setdefault((*key[:2], *origins) if len(origins) == 1 else key, []).extend(cells)
    findings = [_finding(cells, results) for cells in by_root.values()]
    targets = {(cell.library, cell.target) for cell in results.cells}

    def rank(finding: Finding) -> tuple[int, float]:
        return STATUSES.index(finding.main_cell.status), -reach(finding.cells, targets)

    return sorted(findings, key=rank)


def fault_of(cell: Cell) -> tuple[object, ...]:
    """What the cells of one fault share."""
    if cell.location is not None:
        return (cell.library, cell.cause, str(cell.location))
    if cell.cause in (causes.INPUT_CONTRACT, causes.LITTLE_GAIN):
        return (cell.library, cell.cause, cell.message)
    return (cell.library, cell.cause, cell.target, cell.status)


def _finding(cells: list[Cell], results: Results) -> Finding:
    def clearest_first(cell: Cell) -> tuple[int, bool, bool, int]:
        has_script = cell.reproducer is not None and cell.reproducer.script is not None
        # Where runs are merged, only some of a finding's cells may have been given a patch.
        lacks = (not has_script, cell.patch is None)
        return (STATUSES.index(cell.status), *lacks, results.check_rank(cell.check))

    is_in_every_check = {cell.check for cell in cells} >= set(results.checks)
    return Finding(tuple(sorted(cells, key=clearest_first)), is_in_every_check)
