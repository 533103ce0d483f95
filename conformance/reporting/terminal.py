"""The matrix for a terminal, with the findings below it."""

from __future__ import annotations

from typing import Iterator, Mapping

from conformance.reporting.columns import Styled, lay_out
from conformance.reporting.escaping import printable
from conformance.reporting.explanation import explain_briefly, explain_finding
from conformance.reporting.overview import conditions, overview, policies_of
from conformance.results.cells import ERROR, FAIL, PASS, SKIP, WARN
from conformance.results.document import Results
from conformance.results.findings import group_findings

_HEADING = "heading"
# Bold, green, yellow, bold red, bold magenta and dim.
_STYLES = {_HEADING: "1", PASS: "32", WARN: "33", FAIL: "1;31", ERROR: "1;35", SKIP: "2"}
_NARROWEST, _WIDEST = 100, 130


def render(results: Results, directory: str | None, width: int, colour: bool) -> str:
    width = min(max(width, _NARROWEST), _WIDEST)
    styles = _STYLES if colour else dict.fromkeys(_STYLES, "")
    lines = [*lay_out(list(_rows(results, styles)), width), ""]
    lines += map(printable, conditions(results))
    for finding in group_findings(results.cells):
        heading, *body = (
            explain_briefly(finding, width)
            if finding.lead.status == WARN
            else explain_finding(finding, directory, width)
        ).splitlines()
        lines += ["", str(Styled(heading, styles[finding.lead.status])), *body]
    if directory is not None:
        lines += ["", f"Wrote {directory}/results.json and {directory}/matrix.md"]
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _rows(results: Results, styles: Mapping[str, str]) -> Iterator[list[Styled]]:
    policies = policies_of(results)
    yield [Styled(name, styles[_HEADING]) for name in ("Target", *policies)]
    for library, targets in overview(results).items():
        yield [Styled(printable(results.environment.with_version(library)), styles[_HEADING])]
        for name, entries in targets.items():
            shown = map(entries.get, policies)
            cells = (Styled(str(one), styles[one.status]) if one else Styled("") for one in shown)
            yield [Styled(f"  {printable(name)}"), *cells]
