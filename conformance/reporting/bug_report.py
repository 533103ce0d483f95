"""A finding in Markdown: a section of the matrix, or a report for a person to file upstream."""

from __future__ import annotations

from conformance.reporting.escaping import fenced, markdown_text
from conformance.reporting.explanation import describe_workaround, place, reach, title
from conformance.reporting.overview import describe_environment
from conformance.results.document import Environment
from conformance.results.findings import Finding


def bug_report(finding: Finding, environment: Environment) -> str:
    blocks = [f"# {markdown_text(title(finding.lead))}", *finding_blocks(finding)]
    reproducer = finding.lead.reproducer
    if reproducer is not None and reproducer.script is not None:
        note = "This script needs only the library and NumPy. It exits 1 while the bug is there."
        blocks += ["## Reproduce", note, fenced(reproducer.script, "python")]
    elif reproducer is not None:
        blocks += ["## Reproduce", markdown_text(reproducer.reason or "")]
        blocks.append(fenced(reproducer.command or "", "sh"))
    versions = (f"- {markdown_text(f'{n} {v}')}" for n, v in environment.packages.items())
    blocks += ["## Versions", markdown_text(describe_environment(environment)), "\n".join(versions)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def finding_blocks(finding: Finding) -> list[str]:
    cell = finding.lead
    blocks = [markdown_text(cell.message)]
    if cell.location is not None:
        blocks.append(f"At {markdown_text(place(cell) or '')}")
        blocks += [fenced(cell.location.source, "python")] if cell.location.source else []
    blocks.append(markdown_text(cell.evidence or ""))
    facts = {"Seen in": reach(finding), "Known": cell.known}
    items = [f"- **{label}:** {markdown_text(text)}" for label, text in facts.items() if text]
    items += [f"- **Usual fix:** {finding.fix}"] if finding.fix else []
    blocks.append("\n".join(items))
    for workaround in cell.workarounds:
        blocks.append(f"**Workaround:** {markdown_text(describe_workaround(workaround))}")
        blocks += [fenced(workaround.snippet, "python")] if workaround.snippet else []
    return list(filter(None, blocks))
