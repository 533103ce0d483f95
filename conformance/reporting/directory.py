"""Write one run's report directory."""

from __future__ import annotations

from pathlib import Path

from conformance.core.errors import ConformanceError
from conformance.reporting.bug_report import bug_report
from conformance.reporting.derived import write_derived
from conformance.reporting.markdown import matrix_markdown
from conformance.results.cells import ERROR
from conformance.results.document import Results
from conformance.results.findings import group_findings
from conformance.results.storage import FILE_NAME, read_results, write_results


def write_report(results: Results, directory: Path) -> None:
    outdated = _earlier_files(directory)
    write_results(results, directory / FILE_NAME)
    files = _finding_files(results)
    write_derived(directory, {"matrix.md": matrix_markdown(results), **files})
    for name in outdated - files.keys():
        (directory / name).unlink(missing_ok=True)


def _finding_files(results: Results) -> dict[str, str]:
    files = {}
    for finding in group_findings(results.cells):
        if finding.lead.status != ERROR:
            files[f"bugs/{finding.name}.md"] = bug_report(finding, results.environment)
        reproducer = finding.lead.reproducer
        if reproducer and reproducer.script:
            files[f"repro/{finding.name}.py"] = reproducer.script
    return files


def _earlier_files(directory: Path) -> set[str]:
    """Only what the last run wrote may be removed: the directory can hold a user's files too."""
    try:
        return set(_finding_files(read_results(directory)))
    except ConformanceError:
        return set()
