"""The matrix for a terminal, with the findings below it."""

from __future__ import annotations

import io

from rich.console import Console
from rich.table import Table
from rich.text import Text

from conformance.reporting.explanation import explain_briefly, explain_finding, printable
from conformance.reporting.overview import conditions, overview, policies_of
from conformance.results.cells import ERROR, FAIL, PASS, SKIP, WARN
from conformance.results.document import Results
from conformance.results.findings import group_findings

_STYLES = {PASS: "green", WARN: "yellow", FAIL: "bold red", ERROR: "bold magenta", SKIP: "dim"}
_NARROWEST, _WIDEST = 100, 130


def render(results: Results, directory: str | None, width: int, colour: bool) -> str:
    width = min(max(width, _NARROWEST), _WIDEST)
    stream = io.StringIO()
    console = Console(file=stream, width=width, force_terminal=colour, no_color=not colour)

    def show(text: str = "", style: str = "") -> None:
        console.print(Text(text, style), soft_wrap=True)

    findings = group_findings(results.cells)
    console.print(_table(results))
    show()
    for line in conditions(results):
        show(printable(line))
    for finding in findings:
        show()
        heading, _, body = (
            explain_briefly(finding, width)
            if finding.lead.status == WARN
            else explain_finding(finding, directory, width)
        ).partition("\n")
        show(heading, _STYLES[finding.lead.status])
        show(body)
    if directory is not None:
        show(f"\nWrote {directory}/results.json and {directory}/matrix.md")
    return "".join(f"{line.rstrip()}\n" for line in stream.getvalue().splitlines())


def _table(results: Results) -> Table:
    policies = policies_of(results)
    table = Table(box=None, pad_edge=False)
    table.add_column("Target", no_wrap=True, max_width=_NARROWEST // 2, overflow="ellipsis")
    for policy in policies:
        table.add_column(policy, overflow="fold")
    for library, rows in overview(results).items():
        version = results.environment.packages.get(library, "")
        table.add_row(Text(printable(f"{library} {version}"), "bold"))
        for name, entries in rows.items():
            shown = (entries.get(policy) for policy in policies)
            cells = (Text(str(entry), _STYLES[entry.status]) if entry else "" for entry in shown)
            table.add_row(Text(f"  {printable(name)}"), *cells)
    return table
