"""The Markdown that GitHub shows on the page of a workflow run."""

from __future__ import annotations

import os
from typing import Iterable, Iterator

from conformance.reporting.escaping import markdown_text
from conformance.results.cells import ERROR, FAIL, Cell
from conformance.results.document import Results
from conformance.results.findings import Finding, group_findings
from conformance.results.scores import Score, score_libraries
from conformance.vocabulary import POLICIES

SIZE_LIMIT = 1024 * 1024  # GitHub drops a larger summary whole.
_CUT = b"\n\n**Cut short at GitHub's size limit.** The report directory has the rest.\n"
_CELLS_NAMED = 6


def append_to_summary(blocks: Iterable[str]) -> None:
    """Add whole blocks to this step's summary, for as long as they fit."""
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if not path:
        return
    with open(path, "ab") as summary:
        room = SIZE_LIMIT - summary.tell() - len(_CUT)
        if room < 0:
            return
        for block in blocks:
            encoded = f"{block}\n".encode("utf-8", "replace")
            room -= len(encoded)
            if room < 0:
                summary.write(_CUT)
                return
            summary.write(encoded)


def unexpected_cells(finding: Finding) -> list[Cell]:
    """The cells that fail the run."""
    return [cell for cell in finding.cells if cell.status in (FAIL, ERROR) and cell.known is None]


def name_cells(cells: Iterable[Cell]) -> str:
    ids = [cell.id for cell in cells]
    rest = len(ids) - _CELLS_NAMED
    return ", ".join(ids[:_CELLS_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def summarize(results: Results) -> Iterator[str]:
    """The most important blocks come first, as the last ones may be cut."""
    environment = results.environment
    yield f"\n## Mixed precision on {markdown_text(environment.label)}\n"
    facts = (
        f"Keras {environment.keras}, {environment.backend} on {environment.device}, "
        f"Python {environment.python}, seed {results.seed}."
    )
    yield f"Ran with {markdown_text(facts)}\n"
    if results.partial:
        yield "**This run is partial:** some declared cells did not run.\n"
    yield f"| Library | {' | '.join(POLICIES)} |\n|---{'|---' * len(POLICIES)}|"
    for library, scores in score_libraries(results).items():
        name = markdown_text(f"{library} {environment.packages.get(library, '')}")
        yield f"| {name} | {' | '.join(_describe(scores[policy]) for policy in POLICIES)} |"

    sections: dict[str, list[Finding]] = {"Unexpected": [], "In the baseline": [], "Warnings": []}
    for finding in group_findings(results.cells):
        if unexpected_cells(finding):
            sections["Unexpected"].append(finding)
        else:
            known = finding.lead.status in (FAIL, ERROR)
            sections["In the baseline" if known else "Warnings"].append(finding)
    for title, findings in sections.items():
        if findings:
            yield f"\n### {title} ({len(findings)})\n"
            yield from map(_list_item, findings)


def _describe(score: Score) -> str:
    if score.percent is None:
        return "no data"
    return f"{score.compatible} of {score.total} compatible" + (" (partial)" * score.partial)


def _list_item(finding: Finding) -> str:
    cells = unexpected_cells(finding) or list(finding.cells)
    lead = cells[0]
    details = {
        "What": lead.message,
        "Where": str(lead.location or ""),
        "Evidence": lead.evidence,
        "Fix": finding.fix,
        "Workaround": "; ".join(workaround.summary for workaround in lead.workarounds),
        "Baseline": lead.known,
        "Cells": name_cells(cells),
    }
    heading = markdown_text(f"{lead.target} under {lead.policy}: {lead.cause or 'no cause'}", 300)
    lines = [f"  - {name}: {markdown_text(text, 1000)}" for name, text in details.items() if text]
    return "\n".join([f"- **{lead.status}** {heading}", *lines])
