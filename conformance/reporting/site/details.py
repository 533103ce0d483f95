"""What the page loads on demand: each target's cells, the list of findings, and the history."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, Iterator, Mapping, Sequence

from conformance.reporting.escaping import one_line
from conformance.reporting.explanation import how_verified
from conformance.reporting.markdown import bug_report
from conformance.reporting.site.data import Json, Table, TargetRun, measured, summary_of
from conformance.reporting.site.snippets import plain_keras, with_install_line
from conformance.results.cells import WARN, Cell, CellKey
from conformance.results.findings import Finding, group_findings
from conformance.results.history import History
from conformance.results.run import Results
from conformance.results.storage import cell_to_json

_CELLS_LISTED = 50  # of a finding, in the file of each of its targets


class _Fault:
    """A finding, with what all of its cells share worked out once."""

    def __init__(self, number: int, finding: Finding) -> None:
        self.number, self.finding = number, finding

    def as_shown_by(self, cell: Cell) -> Finding:
        return replace(self.finding, cells=(cell, *self._samples))

    @cached_property
    def _samples(self) -> list[Cell]:
        """Enough cells to name each check, policy, target and line, out of maybe thousands."""
        first: dict[tuple[int, object], Cell] = {}
        for cell in self.finding.cells:
            for fact in enumerate((cell.check, cell.policy, cell.target, str(cell.location))):
                first.setdefault(fact, cell)
        return list({cell.key: cell for cell in first.values()}.values())

    @cached_property
    def outline(self) -> Json:
        cells, main = self.finding.cells, self.finding.main_cell
        return {
            "cells": [cell.id for cell in cells[:_CELLS_LISTED]],
            "count": len(cells),
            "hasScript": bool(main.reproducer and main.reproducer.script),
            "hasPatch": bool(main.patch),
        }


def collect_details(
    environments: Sequence[Results], targets: Sequence[TargetRun], history: History
) -> Iterator[tuple[str, Any]]:
    """Each with the name of its file."""
    numbers = {(t.results.environment.label, t.library, t.name): n for n, t in enumerate(targets)}
    faults: dict[str, dict[CellKey, _Fault]] = {}
    rows: list[Json] = []
    outcomes, messages = Table(), Table()
    for results in environments:
        label = results.environment.label
        faults[label] = {}
        for finding in group_findings(results):
            fault = _Fault(len(rows), finding)
            faults[label].update((cell.key, fault) for cell in finding.cells)
            # The clearest cell for each thing that the list can be filtered by.
            members: dict[object, Cell] = {}
            for cell in finding.cells:
                members.setdefault((cell.row, cell.status), cell)
            failures = [cell for cell in finding.cells if cell.status != WARN]
            packed = [
                [
                    numbers[label, cell.library, cell.target],
                    outcomes[summary_of(cell)],
                    messages[one_line(cell.message, 300), str(cell.location or "")],
                ]
                for cell in members.values()
            ]
            is_known = bool(failures) and all(cell.known is not None for cell in failures)
            rows.append({"members": packed, "known": is_known})
    yield "findings", {"rows": rows, "outcomes": list(outcomes), "messages": list(messages)}
    yield "history", _history(history)
    for number, target in enumerate(targets):
        yield str(number), _target(target, faults[target.results.environment.label])


def _target(target: TargetRun, faults: Mapping[CellKey, _Fault]) -> Json:
    own = (faults[cell.key] for cell in target.cells if cell.key in faults)
    paragraphs = Table()
    return {
        "is": [target.results.environment.label, target.library, target.name],
        "cells": [_cell(cell, target, faults.get(cell.key), paragraphs) for cell in target.cells],
        "paragraphs": list(paragraphs),
        "findings": {fault.number: fault.outline for fault in own},
    }


def _cell(cell: Cell, target: TargetRun, fault: _Fault | None, paragraphs: Table) -> Json:
    """Without what is empty, and what its target says."""

    def packed(text: str) -> list[int]:
        """The scripts and bug reports of a target's cells differ in only a few paragraphs."""
        return [paragraphs[paragraph] for paragraph in text.split("\n\n")]

    shown = with_install_line(cell) if cell.workarounds else cell
    data: Json = {**cell_to_json(shown), "library": None, "target": None}
    for written, way in zip(data.get("workarounds", ()), cell.workarounds):
        written["checks"] = f"{how_verified(way).capitalize()}."
    if cell.reproducer and cell.reproducer.script:
        data["reproducer"]["script"] = packed(cell.reproducer.script)
    if fault is not None:
        finding = fault.as_shown_by(shown)
        data["finding"] = str(fault.number)
        data["fix"] = finding.fix
        data["plainKeras"] = plain_keras(cell, target.cells)
        data["bugReport"] = packed(bug_report(finding, target.results.environment))
    return {key: value for key, value in data.items() if value}


def _history(history: History) -> list[Json]:
    """The newest first, each with the versions of its day: today's, with later upgrades undone."""
    installed = {label: dict(known.versions) for label, known in history.environments.items()}
    entries = []
    for entry in reversed(history.entries):
        versions: dict[str, Any] = installed.setdefault(entry.environment, {})
        when = measured(entry.measured_at)
        entries.append({**vars(entry), "measured_at": when, "installed": dict(versions)})
        versions.update((name, before) for name, before, _ in entry.versions)
    return entries
