"""Report a run to GitHub Actions: a job summary, and annotations at the faulty lines."""

from __future__ import annotations

import os
import textwrap
from pathlib import Path
from typing import Callable, Iterable, Iterator

from conformance.core.policies import POLICIES
from conformance.reporting.escaping import (
    has_several_lines,
    log_text,
    markdown_block,
    markdown_text,
)
from conformance.reporting.explanation import describe_not_checked, describe_workaround, first_few
from conformance.results.cells import WARN, Cell, Location
from conformance.results.findings import Finding, group_findings
from conformance.results.run import Results
from conformance.results.summary import Score, score_libraries

_UNEXPECTED, _KNOWN, _WARNINGS = "Unexpected", "In the baseline", "Warnings"
_SHOWN_FOR_EACH_LEVEL = 10  # GitHub drops the rest without a word.
_LEVELS = {_UNEXPECTED: "error", _WARNINGS: "warning", _KNOWN: "notice"}
_SUMMARY_LIMIT = 1024 * 1024  # GitHub drops a larger summary whole.
_CUT = b"\n\n**Cut short at GitHub's size limit.** The report directory has the rest.\n"


def in_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def publish(results: Results, write_line: Callable[[str], None], root: Path) -> None:
    """Does nothing outside Actions. `root` is what the cells' locations are relative to."""
    if in_actions():
        publish_summary(_job_summary(results), write_line)
        for annotation in _annotations(results, root):
            write_line(annotation)


def publish_summary(blocks: Iterable[str], write_line: Callable[[str], None]) -> None:
    """A summary that cannot be written must not change the outcome of the job."""
    try:
        _append_to_summary(blocks)
    except OSError as error:
        write_line(f"conformance: cannot write the job summary: {error.strerror}.")


def _append_to_summary(blocks: Iterable[str]) -> None:
    """Add whole blocks to this step's summary, for as long as they fit."""
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if not path:
        return
    with open(path, "ab") as summary:
        room = _SUMMARY_LIMIT - summary.tell() - len(_CUT)
        if room < 0:
            return
        for block in blocks:
            encoded = f"{block}\n".encode("utf-8", "replace")
            room -= len(encoded)
            if room < 0:
                summary.write(_CUT)
                return
            summary.write(encoded)


def _annotations(results: Results, root: Path) -> Iterator[str]:
    sections = _findings_by_heading(results)
    for heading, level in _LEVELS.items():
        findings = sections[heading]
        fit = len(findings) <= _SHOWN_FOR_EACH_LEVEL
        shown = len(findings) if fit else _SHOWN_FOR_EACH_LEVEL - 1
        for finding in findings[:shown]:
            yield _annotate(level, finding, root)
        if not fit:
            rest = _name_cells(finding.main_cell for finding in findings[shown:])
            title = f"{len(findings) - shown} more findings"
            yield _command(level, {"title": title}, [rest, "The job summary lists them."])


def _annotate(level: str, finding: Finding, root: Path) -> str:
    cells = finding.unexpected or finding.cells
    main = cells[0]
    properties = _place(main.location, root) if main.location else {}
    properties["title"] = f"{main.target} under {main.policy}: {main.cause or main.status}"
    lines = [
        main.message,
        *filter(str.strip, (main.evidence or "").splitlines()),
        f"At {main.location}" if main.location else None,
        f"Fix: {finding.fix}" if finding.fix else None,
        f"In the baseline: {main.known}" if main.known else None,
        f"Cells: {_name_cells(cells)}",
    ]
    return _command(level, properties, filter(None, lines))


def _place(location: Location, root: Path) -> dict[str, str]:
    """The line's place in the repository, which is what GitHub needs, if it is in there."""
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or root).resolve()
    # A library that tests its installed copy has the same file at the top or under src/.
    for base in (root, root / "src", workspace, workspace / "src"):
        candidate = base / location.file
        if os.path.isfile(candidate) and workspace in candidate.resolve().parents:
            file = candidate.resolve().relative_to(workspace).as_posix()
            return {"file": file, "line": str(location.line)}
    return {}


def _command(level: str, properties: dict[str, str], lines: Iterable[str]) -> str:
    def escape(text: str, limit: int) -> str:
        return log_text(text, limit).replace("%", "%25")

    settings = ",".join(
        f"{name}={escape(value, 250).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{level} {settings}::{'%0A'.join(escape(line, 600) for line in lines)}"


def _findings_by_heading(results: Results) -> dict[str, list[Finding]]:
    """The findings under their headings, the most urgent first."""
    sections: dict[str, list[Finding]] = {_UNEXPECTED: [], _KNOWN: [], _WARNINGS: []}
    for finding in group_findings(results):
        expected = _WARNINGS if finding.main_cell.status == WARN else _KNOWN
        sections[_UNEXPECTED if finding.unexpected else expected].append(finding)
    return sections


def _name_cells(cells: Iterable[Cell]) -> str:
    return first_few([cell.id for cell in cells])


def _job_summary(results: Results) -> Iterator[str]:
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
    yield from (f"{markdown_text(line, 1000)}\n" for line in describe_not_checked(results))
    yield f"| Library | {' | '.join(POLICIES)} |\n|---{'|---' * len(POLICIES)}|"
    for library, scores in score_libraries(results).items():
        name = markdown_text(environment.with_version(library))
        yield f"| {name} | {' | '.join(_describe(scores[policy]) for policy in POLICIES)} |"

    for title, findings in _findings_by_heading(results).items():
        if findings:
            yield f"\n### {title} ({len(findings)})\n"
            yield from map(_list_item, findings)


def _describe(score: Score) -> str:
    if score.percent is None:
        return "no data"
    return f"{score.compatible} of {score.total} classes compatible" + (
        " (partial)" * score.partial
    )


def _list_item(finding: Finding) -> str:
    cells = finding.unexpected or finding.cells
    main = cells[0]
    details = {
        "What": main.message,
        "Where": str(main.location or ""),
        "Evidence": main.evidence,
        "Fix": finding.fix,
        "Workaround": " ".join(map(describe_workaround, main.workarounds)),
        "Baseline": main.known,
        "Cells": _name_cells(cells),
    }
    heading = markdown_text(f"{main.target} under {main.policy}: {main.cause or 'no cause'}", 300)
    lines = [f"- **{main.status}** {heading}"]
    for name, text in details.items():
        if text and name == "Evidence" and has_several_lines(text):
            lines += [f"  - {name}:", textwrap.indent(markdown_block(text), "    ")]
        elif text:
            lines.append(f"  - {name}: {markdown_text(text, 1000)}")
    return "\n".join(lines)
