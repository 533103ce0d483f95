"""The data in the page: a small index for the lists, and details that are parsed on demand."""

from __future__ import annotations

from typing import Any, Dict, Mapping, Sequence

from conformance.core.files import slug
from conformance.core.policies import POLICIES
from conformance.reporting.escaping import one_line
from conformance.reporting.explanation import how_verified
from conformance.reporting.markdown import bug_report
from conformance.results.cells import WARN, Cell, CellKey, deciding_cell
from conformance.results.findings import Finding, group_findings
from conformance.results.history import History
from conformance.results.libraries import Library
from conformance.results.run import Results
from conformance.results.storage import FILE_NAME, cell_to_json
from conformance.results.summary import rows_of

Json = Dict[str, Any]


def results_path(label: str) -> str:
    """Where a site keeps an environment's merged results."""
    return f"results/{slug(label)}/{FILE_NAME}"


def collect_data(
    environments: Sequence[Results], libraries: Sequence[Library], history: History
) -> tuple[Json, dict[str, Any]]:
    """The index, and the details by the id of their element."""
    releases: dict[tuple[str, str], Json] = {}
    for library in libraries:
        current = {one.environment for one in library.current}
        for one in library.installations:
            release = {"version": one.version, "current": one.environment in current}
            releases[library.name, one.environment] = release

    targets: list[Json] = []
    findings: list[Json] = []
    details: dict[str, Any] = {"history": [vars(entry) for entry in reversed(history.entries)]}
    for results in environments:
        label = results.environment.label
        finding_of: dict[CellKey, int] = {}
        for finding in group_findings(results):
            number = len(findings)
            finding_of.update((cell.key, number) for cell in finding.cells)
            release = releases[finding.main_cell.library, label]
            findings.append({"env": label, **release, **_finding_row(finding)})
            details[f"finding-{number}"] = _finding_details(finding, results)
        gaps = {(declared.target, policy) for declared, policy, _ in results.gaps}
        for (library_name, name), cells in _cells_by_target(results).items():
            details[f"target-{len(targets)}"] = [_cell_details(c, finding_of) for c in cells]
            place = {"env": label, "library": library_name, "name": name}
            row = _target_row(cells, finding_of, gaps)
            targets.append({**place, **releases[library_name, label], **row})
    return {"targets": targets, "findings": findings, "checks": _checks(environments)}, details


def _checks(environments: Sequence[Results]) -> list[str]:
    """Every check, in the order of the run that has the most."""
    fullest_first = sorted(environments, key=lambda results: -len(results.checks))
    listed = (check for results in fullest_first for check in results.checks)
    seen = (cell.check for results in environments for cell in results.cells)
    return list(dict.fromkeys([*listed, *seen]))


def _cells_by_target(results: Results) -> dict[tuple[str, str], list[Cell]]:
    grouped: dict[tuple[str, str], list[Cell]] = {}
    for cell in results.cells:
        grouped.setdefault((cell.library, cell.target), []).append(cell)
    for declared, _, _ in results.gaps:
        if declared.library is not None:
            grouped.setdefault((declared.library, declared.target), [])
    return grouped


def _cell_details(cell: Cell, finding_of: Mapping[CellKey, int]) -> Json:
    """Cells are most of the page, so each leaves out what is empty and what its target says."""
    data = {key: value for key, value in cell_to_json(cell).items() if value}
    data.pop("library", None)
    data.pop("target", None)
    for written, way in zip(data.get("workarounds", ()), cell.workarounds):
        written["checks"] = f"{how_verified(way).capitalize()}."
    return {**data, "finding": finding_of[cell.key]} if cell.key in finding_of else data


def _target_row(
    cells: Sequence[Cell], finding_of: Mapping[CellKey, int], gaps: set[tuple[str, str]]
) -> Json:
    """`worst` has the deciding cell of each policy and mode. The page has no rule of its own."""
    overall = [deciding_cell(c for c in cells if c.policy == policy) for policy in POLICIES]
    return {
        "worst": [
            {
                "policy": cell.policy,
                "check": cell.check,
                "mode": cell.mode,
                "status": cell.status,
                "cause": cell.cause,
                "partial": (cell.target, cell.policy) in gaps,
                "overAllModes": cell in overall,
            }
            for cell in filter(None, map(deciding_cell, rows_of(cells).values()))
        ],
        "findings": sorted({finding_of[cell.key] for cell in cells if cell.key in finding_of}),
    }


def _finding_row(finding: Finding) -> Json:
    main = finding.main_cell
    failures = [cell for cell in finding.cells if cell.status != WARN]
    return {
        "library": main.library,
        "status": main.status,
        "cause": main.cause,
        "message": one_line(main.message, 300),
        "where": str(main.location or ""),
        "mainCell": main.id,
        "targets": finding.targets,
        "policies": sorted({cell.policy for cell in finding.cells}),
        "modes": sorted({cell.mode for cell in finding.cells}),
        "known": bool(failures) and all(cell.known is not None for cell in failures),
    }


def _finding_details(finding: Finding, results: Results) -> Json:
    return {
        "fix": finding.fix,
        "cells": [cell.id for cell in finding.cells],
        "bugReport": bug_report(finding, results.environment),
    }
