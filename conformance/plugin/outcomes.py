"""Compare a cell with the baseline, and decide which outcome pytest reports for it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from conformance.core.settings import without_arguments
from conformance.core.wording import encodable
from conformance.plugin.messages import MESSAGE, Message
from conformance.plugin.options import Options
from conformance.reporting.escaping import printable
from conformance.reporting.explanation import explain_cell
from conformance.results.baseline import KnownFailure
from conformance.results.cells import COMPATIBLE, ERROR, FAIL, SKIP, Cell
from conformance.results.places import Place
from conformance.results.storage import cell_to_json


class CaseOutcome(NamedTuple):
    cell: Cell
    status: str  # "passed", "failed", "xfailed" or "skipped"
    text: str
    baseline_note: str | None = None  # how the baseline is out of date

    def message(self) -> Message:
        return Message(cell=cell_to_json(self.cell), baseline_note=self.baseline_note)


def is_known(cell: Cell, options: Options) -> bool:
    known = _entry_for(cell, options)
    return known is not None and known.explains(cell)


def _entry_for(cell: Cell, options: Options) -> KnownFailure | None:
    entry = options.known.get(without_arguments(cell.id))
    return None if entry is None else KnownFailure(**entry)


def outcome_of(cell: Cell, options: Options) -> CaseOutcome:
    cell = replace(cell, message=encodable(cell.message))
    known = _entry_for(cell, options)
    if cell.status == SKIP:
        return CaseOutcome(cell, "skipped", cell.message)
    if known is not None and known.explains(cell):
        return CaseOutcome(replace(cell, known=known.reason), "xfailed", known.reason)
    if options.update_baseline and cell.status != ERROR:
        return CaseOutcome(cell, "xfailed" if cell.status == FAIL else "passed", cell.message)
    if known is not None and cell.status in COMPATIBLE:
        note = f"{cell.id} is in the baseline, but no longer fails. Remove its entry."
        return CaseOutcome(cell, "failed", note, note)
    if known is not None and cell.status == FAIL:
        note = f"{cell.id} is in the baseline {_difference(known, cell)}"
        return CaseOutcome(cell, "failed", f"{note}\n\n{explain_cell(cell)}", note)
    if cell.status in COMPATIBLE:
        return CaseOutcome(cell, "passed", "")
    return CaseOutcome(cell, "failed", explain_cell(cell))


def _difference(known: KnownFailure, cell: Cell) -> str:
    if not known.has_cause_of(cell):
        return f"as {known.cause}, but now fails as {cell.cause}."
    return printable(
        f"at {known.place}, but now fails at another place: {Place.of(cell.location)}. "
        "To accept that, update the baseline."
    )


def correct_report(report: Any, outcome: CaseOutcome, options: Options) -> None:
    """Undo what a test's `except`, or a marker, did to the outcome of its case.

    An ordinary pytest run honours a marker or a skip, since neither shows as a pass.
    """
    is_hidden = report.skipped and outcome.status == "failed" and options.must_check
    if is_hidden or (report.passed and outcome.status != "passed"):
        vars(report).pop("wasxfail", None)
        fill_report(report, outcome)


def fill_report(report: Any, outcome: CaseOutcome) -> None:
    """Write the report of a case that pytest did not run to its end, as after a crash."""
    report.when = "call"
    report.outcome = "skipped" if outcome.status == "xfailed" else outcome.status
    report.longrepr = outcome.text or None
    if outcome.status == "xfailed":
        report.wasxfail = outcome.text
    elif outcome.status == "skipped":
        report.longrepr = (report.location[0], 0, outcome.text)
    setattr(report, MESSAGE, outcome.message())
