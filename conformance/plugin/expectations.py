"""Hold a cell against the baseline, and say what pytest should make of it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from conformance.plugin.messages import MESSAGE
from conformance.plugin.options import Options
from conformance.reporting.explanation import explain_cell
from conformance.results.baseline import KnownFailure
from conformance.results.cells import COMPATIBLE, ERROR, FAIL, SKIP, Cell
from conformance.results.storage import cell_to_json


class Ruling(NamedTuple):
    cell: Cell
    outcome: str  # "passed", "failed", "xfailed" or "skipped"
    text: str
    surprise: str | None = None  # how the baseline is out of date


def is_known(cell: Cell, options: Options) -> bool:
    known = _entry_for(cell, options)
    return known is not None and known.explains(cell)


def _entry_for(cell: Cell, options: Options) -> KnownFailure | None:
    return KnownFailure(*options.known[cell.id]) if cell.id in options.known else None


def rule(cell: Cell, options: Options) -> Ruling:
    known = _entry_for(cell, options)
    if cell.status == SKIP:
        return Ruling(cell, "skipped", cell.message)
    if known is not None and known.explains(cell):
        return Ruling(replace(cell, known=known.reason), "xfailed", known.reason)
    if options.update_baseline and cell.status != ERROR:
        return Ruling(cell, "xfailed" if cell.status == FAIL else "passed", cell.message)
    if known is not None and cell.status in COMPATIBLE:
        surprise = f"{cell.id} is in the baseline, but no longer fails. Remove its entry."
        return Ruling(cell, "failed", surprise, surprise)
    if known is not None and cell.status == FAIL:
        surprise = f"{cell.id} is in the baseline as {known.cause}, but now fails as {cell.cause}."
        return Ruling(cell, "failed", f"{surprise}\n\n{explain_cell(cell)}", surprise)
    if cell.status in COMPATIBLE:
        return Ruling(cell, "passed", "")
    return Ruling(cell, "failed", explain_cell(cell))


def settle(report: Any, ruling: Ruling) -> None:
    """Fill in the report of a case that pytest did not see to its end."""
    report.when = "call"
    report.outcome = "skipped" if ruling.outcome == "xfailed" else ruling.outcome
    report.longrepr = ruling.text or None
    if ruling.outcome == "xfailed":
        report.wasxfail = ruling.text
    elif ruling.outcome == "skipped":
        report.longrepr = (report.location[0], 0, ruling.text)
    setattr(report, MESSAGE, {"cell": cell_to_json(ruling.cell), "surprise": ruling.surprise})
