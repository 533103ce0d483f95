"""Write one run's report directory."""

from __future__ import annotations

import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Iterable, Mapping

from conformance.core.errors import ConformanceError
from conformance.core.files import slug
from conformance.core.policies import POLICIES
from conformance.core.settings import MODES
from conformance.reporting import ownership
from conformance.reporting.markdown import bug_report, matrix_markdown
from conformance.results.cells import COMPATIBLE, ERROR, FAIL
from conformance.results.findings import group_findings
from conformance.results.run import Results
from conformance.results.storage import FILE_NAME, read_results, write_results

ANSWER_FILE = "answer.md"
_MATRIX_FILE = "matrix.md"
_EARLIER = "{}.old"
_BUG_REPORT, _SCRIPT = "bugs/{}.md", "repro/{}.py"
# What `slug` makes of a case id, which it cuts short if it is long.
_FINDING_NAME = re.compile(
    rf"(.*-)?({'|'.join(POLICIES)})-[a-z]+(-({'|'.join(MODES)}))?(_[0-9a-f]{{6}})?"
    r"|.{60}_[0-9a-f]{6}"
)


def require_report_directory(directory: Path, also: Iterable[str] = ()) -> None:
    """Before a run, raise if its report could not be written or might replace a user's file."""
    ownership.require_replaceable(directory / name for name in (FILE_NAME, _MATRIX_FILE, *also))
    for pattern in (_BUG_REPORT.format("*"), _SCRIPT.format("*")):
        named_like_ours = (p for p in directory.glob(pattern) if _FINDING_NAME.fullmatch(p.stem))
        ownership.require_replaceable([directory / pattern, *sorted(named_like_ours)])


def set_aside(directory: Path, also: Iterable[str] = ()) -> Path:
    """Before a run, rename the last report, which must not pass for that of a run that dies.

    `write_report` removes it. The result is the path that the last results now have, if any.
    """
    for name in (FILE_NAME, _MATRIX_FILE, *also):
        ownership.rename_if_ours(directory / name, directory / _EARLIER.format(name))
    return directory / _EARLIER.format(FILE_NAME)


def write_report(
    results: Results,
    directory: Path,
    *,
    link_bug_reports: bool = True,
    also: Mapping[str, str] | None = None,
) -> None:
    """Leave the links out of a matrix that will be published without `bugs/`."""
    files = {
        _MATRIX_FILE: matrix_markdown(results, link_bug_reports),
        **_finding_files(results),
        **(also or {}),
    }
    ownership.require_replaceable([directory / FILE_NAME])
    changed = ownership.changed_files(directory, files)
    outdated = _outdated_files(results, directory) - files.keys()
    write_results(results, directory / FILE_NAME)
    ownership.write_files(changed)
    for name in (FILE_NAME, _MATRIX_FILE, *(also or {})):
        with suppress(OSError):
            shutil.copymode(directory / _EARLIER.format(name), directory / name)
        outdated.add(_EARLIER.format(name))
    for name in outdated:
        ownership.remove_if_ours(directory / name)


def _finding_files(results: Results) -> dict[str, str]:
    files = {}
    for finding in group_findings(results):
        if finding.main_cell.status != ERROR:
            files[_BUG_REPORT.format(finding.name)] = bug_report(finding, results.environment)
        reproducer = finding.main_cell.reproducer
        if reproducer and reproducer.script:
            files[_SCRIPT.format(finding.name)] = reproducer.script
    return files


def _outdated_files(results: Results, directory: Path) -> set[str]:
    """The files of the cases that this run judged. A whole run also replaces the last report."""
    judged = (cell for cell in results.cells if cell.status in (*COMPATIBLE, FAIL))
    names = {slug(cell.id) for cell in judged}
    if not results.partial:
        for file in (FILE_NAME, _EARLIER.format(FILE_NAME)):
            with suppress(ConformanceError):
                names.update(found.name for found in group_findings(read_results(directory / file)))
    return {
        pattern.format(path.stem)
        for pattern in (_BUG_REPORT, _SCRIPT)
        for path in directory.glob(pattern.format("*"))
        if path.stem in names
    }
