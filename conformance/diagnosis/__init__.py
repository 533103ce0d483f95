"""Explain a cell that did not pass: its cause, its line, a reproducer and workarounds."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable

from conformance.diagnosis.culprit import Culprit, find_culprit
from conformance.diagnosis.lines import Lines
from conformance.engine.bench import Bench
from conformance.engine.outcome import Outcome
from conformance.results import causes
from conformance.results.cells import Cell


def explain(cell: Cell, outcome: Outcome, bench: Bench, lines: Lines, test_id: str) -> Cell:
    """Each step only adds to the cell, and one that breaks is noted and passed over."""

    def blame(cell: Cell, culprit: Culprit) -> Cell:
        return replace(
            cell,
            cause=outcome.cause or culprit.cause or causes.UNKNOWN,
            location=lines.locate(culprit.frames, culprit.sublayer) or cell.location,
            evidence=culprit.evidence and lines.scrub(culprit.evidence),
        )

    raised = outcome.crash.raised if outcome.crash else None
    known = Culprit(
        None, *((raised.frames, raised.sublayer) if raised else (outcome.frames, outcome.sublayer))
    )
    steps: list[Callable[[Cell], Cell]] = [
        lambda cell: blame(cell, known),
        lambda cell: blame(cell, find_culprit(outcome, bench, lines) or known),
    ]
    for step in steps:
        try:
            cell = step(cell)
        except Exception as error:
            note = lines.scrub(f"Part of the diagnosis broke: {error!r}"[:300])
            cell = replace(cell, measurements={**cell.measurements, "diagnosis_error": note})
    return cell
