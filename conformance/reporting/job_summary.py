"""The Markdown that GitHub shows on the page of a workflow run."""

from __future__ import annotations

from typing import Iterable, Iterator

from conformance.core.policies import POLICIES
from conformance.reporting.escaping import markdown_text
from conformance.reporting.explanation import first_few
from conformance.results.cells import WARN, Cell
from conformance.results.document import Results
from conformance.results.findings import Finding, group_findings
from conformance.results.scores import Score, score_libraries

UNEXPECTED, KNOWN, WARNINGS = "Unexpected", "In the baseline", "Warnings"


def triage(results: Results) -> dict[str, list[Finding]]:
    """The findings under their headings, the most urgent first."""
    sections: dict[str, list[Finding]] = {UNEXPECTED: [], KNOWN: [], WARNINGS: []}
    for finding in group_findings(results.cells):
        expected = WARNINGS if finding.lead.status == WARN else KNOWN
        sections[UNEXPECTED if finding.unexpected else expected].append(finding)
    return sections


def name_cells(cells: Iterable[Cell]) -> str:
    return first_few([cell.id for cell in cells])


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
        name = markdown_text(environment.with_version(library))
        yield f"| {name} | {' | '.join(_describe(scores[policy]) for policy in POLICIES)} |"

    for title, findings in triage(results).items():
        if findings:
            yield f"\n### {title} ({len(findings)})\n"
            yield from map(_list_item, findings)


def _describe(score: Score) -> str:
    if score.percent is None:
        return "no data"
    return f"{score.compatible} of {score.total} compatible" + (" (partial)" * score.partial)


def _list_item(finding: Finding) -> str:
    cells = finding.unexpected or finding.cells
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
