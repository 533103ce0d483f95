"""`matrix.md`: one table for each library, then the findings."""

from __future__ import annotations

from conformance.reporting.bug_report import finding_blocks
from conformance.reporting.escaping import markdown_text
from conformance.reporting.explanation import title
from conformance.reporting.overview import Entry, conditions, overview, policies_of
from conformance.results.cells import BROKEN, ERROR
from conformance.results.document import Results
from conformance.results.findings import group_findings


def matrix_markdown(results: Results) -> str:
    policies = policies_of(results)
    blocks = ["# Mixed precision matrix", *map(markdown_text, conditions(results))]
    for library, rows in overview(results).items():
        table = [_row(["Target", *policies]), _row(["---"] * (1 + len(policies)))]
        for name, entries in rows.items():
            table.append(_row([markdown_text(name), *(_entry(entries.get(p)) for p in policies)]))
        blocks += [
            f"## {markdown_text(results.environment.with_version(library))}",
            "\n".join(table),
        ]
    findings = group_findings(results.cells)
    blocks += ["## Findings"] if findings else []
    for finding in findings:
        blocks += [f"### {markdown_text(title(finding.lead))}", *finding_blocks(finding)]
        if finding.lead.status != ERROR:
            blocks.append(f"[Bug report, with the way to reproduce it](bugs/{finding.name}.md)")
    return "\n\n".join(blocks) + "\n"


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _entry(entry: Entry | None) -> str:
    text = markdown_text(str(entry)) if entry else ""
    return f"**{text}**" if entry and entry.status in BROKEN else text
