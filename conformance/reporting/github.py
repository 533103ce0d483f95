"""Report a run to GitHub Actions: a job summary, and annotations at the faulty lines."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Callable, Iterable, Iterator

from conformance.reporting.escaping import log_text
from conformance.reporting.job_summary import (
    KNOWN,
    UNEXPECTED,
    WARNINGS,
    name_cells,
    summarize,
    triage,
)
from conformance.results.cells import Location
from conformance.results.document import Results
from conformance.results.findings import Finding

_SHOWN_FOR_EACH_LEVEL = 10  # GitHub drops the rest without a word.
_LEVELS = {UNEXPECTED: "error", WARNINGS: "warning", KNOWN: "notice"}
_SUMMARY_LIMIT = 1024 * 1024  # GitHub drops a larger summary whole.
_CUT = b"\n\n**Cut short at GitHub's size limit.** The report directory has the rest.\n"


def in_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def publish(results: Results, write_line: Callable[[str], None], root: Path) -> None:
    """Does nothing outside Actions. `root` is what the cells' locations are relative to."""
    if in_actions():
        publish_summary(summarize(results), write_line)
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
    sections = triage(results)
    for heading, level in _LEVELS.items():
        findings = sections[heading]
        fit = len(findings) <= _SHOWN_FOR_EACH_LEVEL
        shown = len(findings) if fit else _SHOWN_FOR_EACH_LEVEL - 1
        for finding in findings[:shown]:
            yield _annotate(level, finding, root)
        if not fit:
            rest = name_cells(finding.lead for finding in findings[shown:])
            title = f"{len(findings) - shown} more findings"
            yield _command(level, {"title": title}, [rest, "The job summary lists them."])


def _annotate(level: str, finding: Finding, root: Path) -> str:
    cells = finding.unexpected or finding.cells
    lead = cells[0]
    properties = _place(lead.location, root) if lead.location else {}
    properties["title"] = f"{lead.target} under {lead.policy}: {lead.cause or lead.status}"
    lines = [
        lead.message,
        lead.evidence,
        f"At {lead.location}" if lead.location else None,
        f"Fix: {finding.fix}" if finding.fix else None,
        f"In the baseline: {lead.known}" if lead.known else None,
        f"Cells: {name_cells(cells)}",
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
