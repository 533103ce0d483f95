"""Markdown: `matrix.md`, and a bug report for each finding that a person can file upstream."""

from __future__ import annotations

from conformance.core.settings import EAGER
from conformance.reporting.escaping import fenced, markdown_block, markdown_text, markdown_with_code
from conformance.reporting.explanation import (
    Entry,
    describe_environment,
    describe_notes,
    describe_run,
    describe_workaround,
    place,
    policies_of,
    seen_in,
    table_rows,
    title,
)
from conformance.results.cells import BROKEN, ERROR
from conformance.results.findings import Finding, group_findings
from conformance.results.run import Environment, Results


def matrix_markdown(results: Results, link_bug_reports: bool) -> str:
    """One table for each library, then the findings."""
    policies = policies_of(results)
    blocks = ["# Mixed precision matrix", *map(markdown_text, describe_run(results))]
    for library, rows in table_rows(results).items():
        table = [_row(["Target", *policies]), _row(["---"] * (1 + len(policies)))]
        for name, entries in rows.items():
            table.append(_row([markdown_text(name), *(_entry(entries.get(p)) for p in policies)]))
        blocks += [
            f"## {markdown_text(results.environment.with_version(library))}",
            "\n".join(table),
        ]
    notes = [f"- {markdown_text(note)}" for note in describe_notes(results)]
    findings = group_findings(results)
    blocks += ["## Findings"] if findings else []
    for finding in findings:
        blocks += [f"### {markdown_text(title(finding.main_cell))}", *_finding_blocks(finding)]
        if finding.main_cell.status != ERROR:
            label, path = "Bug report, with the way to reproduce it", f"bugs/{finding.name}.md"
            blocks.append(f"[{label}]({path})" if link_bug_reports else f"{label}: `{path}`")
    blocks += ["## Notes", "\n".join(notes)] if notes else []
    return "\n\n".join(blocks) + "\n"


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _entry(entry: Entry | None) -> str:
    text = markdown_text(str(entry)) if entry else ""
    return f"**{text}**" if entry and entry.status in BROKEN else text


def bug_report(finding: Finding, environment: Environment) -> str:
    blocks = [f"# {markdown_text(title(finding.main_cell))}", *_finding_blocks(finding)]
    if finding.main_cell.mode != EAGER:
        blocks.insert(2, f"This was found in `{finding.main_cell.mode}` mode.")
    reproducer = finding.main_cell.reproducer
    if reproducer is not None and reproducer.script is not None:
        note = "This script needs only the library and NumPy. It exits 1 while the bug is there."
        blocks += ["## Reproduce", note, fenced(reproducer.script, "python")]
    elif reproducer is not None:
        blocks += ["## Reproduce", markdown_text(reproducer.reason or "")]
        blocks.append(fenced(reproducer.command or "", "sh"))
    if finding.main_cell.patch is not None:
        note = "With this change, the failing check passes. `conformance fix` wrote and tested it."
        blocks += ["## Patch", note, fenced(finding.main_cell.patch, "diff")]
    versions = (f"- {markdown_text(f'{n} {v}')}" for n, v in environment.packages.items())
    blocks += ["## Versions", markdown_text(describe_environment(environment)), "\n".join(versions)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _finding_blocks(finding: Finding) -> list[str]:
    cell = finding.main_cell
    blocks = [markdown_text(cell.message)]
    if cell.location is not None:
        blocks.append(f"At {markdown_text(place(cell) or '')}")
        blocks += [fenced(cell.location.source, "python")] if cell.location.source else []
    blocks.append(markdown_block(cell.evidence or ""))
    facts = {"Seen in": seen_in(finding), "Known": cell.known}
    items = [f"- **{label}:** {markdown_text(text)}" for label, text in facts.items() if text]
    items += [f"- **Fix:** {markdown_with_code(finding.fix)}"] if finding.fix else []
    blocks.append("\n".join(items))
    for workaround in cell.workarounds:
        blocks.append(f"**Workaround:** {markdown_text(describe_workaround(workaround))}")
        blocks += [fenced(workaround.snippet, "python")] if workaround.snippet else []
    return list(filter(None, blocks))
