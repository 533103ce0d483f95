"""Write one run's report directory."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Mapping

from conformance.core.errors import ConformanceError
from conformance.core.files import write_atomically
from conformance.reporting.markdown import bug_report, matrix_markdown
from conformance.results.cells import ERROR
from conformance.results.findings import group_findings
from conformance.results.run import Results
from conformance.results.storage import FILE_NAME, read_results, write_results


def write_report(results: Results, directory: Path, *, link_bug_reports: bool = True) -> None:
    """Leave the links out of a matrix that will be published without `bugs/`."""
    outdated = _earlier_files(directory)
    write_results(results, directory / FILE_NAME)
    files = _finding_files(results)
    write_changed_files(
        directory, {"matrix.md": matrix_markdown(results, link_bug_reports), **files}
    )
    for name in outdated - files.keys():
        (directory / name).unlink(missing_ok=True)


def _finding_files(results: Results) -> dict[str, str]:
    files = {}
    for finding in group_findings(results):
        if finding.main_cell.status != ERROR:
            files[f"bugs/{finding.name}.md"] = bug_report(finding, results.environment)
        reproducer = finding.main_cell.reproducer
        if reproducer and reproducer.script:
            files[f"repro/{finding.name}.py"] = reproducer.script
    return files


def _earlier_files(directory: Path) -> set[str]:
    """Only what the last run wrote may be removed: the directory can hold a user's files too."""
    try:
        return set(_finding_files(read_results(directory)))
    except ConformanceError:
        return set()


def write_changed_files(directory: Path, files: Mapping[str, str]) -> None:
    """There may be thousands, and all can be made again, so this does not wait for the disk."""
    for name, text in files.items():
        with suppress(OSError):
            if (directory / name).read_bytes() == text.encode("utf-8", "replace"):
                continue
        write_atomically(directory / name, text, durable=False)
