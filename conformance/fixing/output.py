"""Write the patch and its description, and add the patch to the bug reports."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Sequence

from conformance.core.files import write_atomically
from conformance.fixing.description import pull_request
from conformance.fixing.patches import Root, diff_text, diffs_by_root
from conformance.fixing.workflow import Fixes
from conformance.reporting import ownership
from conformance.reporting.directory import write_report
from conformance.results.run import Results

DESCRIPTION = "fixes.md"
_PATCH, _FURTHER_PATCH = "fixes.patch", "fixes-{}.patch"
_OPENING = "Written by keras-conformance. Apply it in {}.\n\n"


def _earlier_files(out: Path) -> list[Path]:
    return [out / _PATCH, out / DESCRIPTION, *sorted(out.glob(_FURTHER_PATCH.format("[2-9]")))]


def require_room_for_fixes(out: Path) -> None:
    ownership.require_replaceable(_earlier_files(out))


def write_fixes(
    fixes: Fixes, results: Results, out: Path, directory: Path, tests: Sequence[str]
) -> dict[Path, Root]:
    """The result says where each patch applies. There is one for each such directory."""
    patches, contents = {}, {out / _PATCH: b""}
    for number, (root, diff) in enumerate(diffs_by_root(fixes.changes, directory).items(), 1):
        path = out / (_PATCH if number == 1 else _FURTHER_PATCH.format(number))
        opening = _OPENING.format("site-packages" if root.is_installed else "the project's root")
        patches[path], contents[path] = root, opening.encode() + diff
    ownership.require_replaceable([*contents, out / DESCRIPTION])
    for path in set(_earlier_files(out)[2:]) - contents.keys():
        ownership.remove_if_ours(path)
    for path, content in contents.items():
        write_atomically(path, content)
    write_atomically(out / DESCRIPTION, pull_request(fixes, results, directory, tests))
    texts = {
        case: diff_text(fixes.changes.only(hunks), directory)
        for case, hunks in fixes.mended_by.items()
    }
    if texts:
        cells = tuple(replace(cell, patch=texts.get(cell.id)) for cell in results.cells)
        write_report(replace(results, cells=cells), out)
    return patches
