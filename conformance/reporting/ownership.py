"""Tell the files that this tool wrote from a user's own, which it never replaces or deletes.

A file is known by its name and by how it begins. That needs no list beside it, so it also holds
for the files of earlier releases, and in a clone that has only some of them.
"""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from typing import Iterable, Mapping

from conformance.core.errors import ConformanceError
from conformance.core.files import cannot_write, require_writable, write_atomically
from conformance.core.policies import POLICIES

_POLICY = f"(?:{'|'.join(POLICIES)})"
_OPENING_BYTES = 4096
# When a format's opening changes, keep the old one here as an alternative.
_OPENINGS = {
    "results.json*": (
        r'\{\s*"schema":\s*\d+,\s*"environment":\s*\{\s*"python":\s*"[^"]*",\s*"keras"'
    ),
    "history.json": r'\{\s*"schema":\s*\d+,\s*"entries":\s*\[\s*(\],\s*"environments"|\{\s*"time")',
    "*_scan_progress.json": r'\{\s*"scan_progress":',
    "matrix.md*": r"# Mixed precision matrix\s+Keras .* on .*, Python ",
    "answer.md*": r"# Is it safe in mixed precision\?\r?\n",
    "diff.md": r"## Changes since the last run\s+\d+ regressions?, ",
    "fixes.md": r"# Fix mixed precision\s+(The patch mends \d|No cell fails)",
    "fixes*.patch": r"Written by keras-conformance\. ",
    "index.html": r"<!DOCTYPE html>[\s\S]*'sha256-[^>]*>\s*<title>Keras mixed precision</title>",
    "details/*.js": r"// Written by keras-conformance\.\r?\n",
    "bugs/*.md": rf"# .* under {_POLICY}: [\w-]+\r?\n",
    "repro/*.py": r'"""[^"]*\nWritten by keras-conformance',
    "replay.npz": r"PK[\s\S]{,40}keras-conformance\.npy",
    # Badges, which are named after a policy.
    "*.json": rf'\{{\s*"schemaVersion":\s*1,\s*"label":\s*"{_POLICY}( on .*)?",\s*"message"',
    "*.svg": rf'<\?xml[\s\S]* id="outline"[\s\S]*>{_POLICY}',
}


def is_ours(path: Path) -> bool:
    """An empty file counts, as a power cut can leave one and it holds nothing to lose."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        text = stream.read(_OPENING_BYTES)
    opening = next(opening for name, opening in _OPENINGS.items() if path.match(name))
    return not text or re.match(opening, text) is not None


def require_replaceable(paths: Iterable[Path]) -> None:
    for path in paths:
        require_writable(path)
        try:
            is_foreign = path.exists() and not is_ours(path)
        except OSError as error:
            raise cannot_write(path, error.strerror) from None
        if is_foreign:
            raise ConformanceError(
                "foreign-file",
                f"Will not replace {path}, which keras-conformance did not write.",
                "Move it, or name another directory for the report.",
            )


def changed_files(directory: Path, files: Mapping[str, str]) -> dict[Path, str]:
    """Those of `files` that need writing. It raises if any of them would replace a user's file."""
    changed = {
        directory / name: text for name, text in files.items() if not _holds(directory / name, text)
    }
    require_replaceable(changed)
    return changed


def write_files(files: Mapping[Path, str]) -> None:
    """There may be thousands, and all can be made again, so this does not wait for the disk."""
    for path, text in files.items():
        write_atomically(path, text, durable=False)


def remove_if_ours(path: Path) -> None:
    try:
        if is_ours(path):
            path.unlink()
    except OSError as error:
        raise cannot_write(path, error.strerror) from None


def rename_if_ours(path: Path, new_path: Path) -> None:
    try:
        if is_ours(path):
            require_replaceable([new_path])
            shutil.move(os.path.realpath(path), new_path)  # a link stays, to be written through
    except OSError as error:
        raise cannot_write(path, error.strerror) from None


def _holds(path: Path, text: str) -> bool:
    try:
        return path.is_file() and path.read_bytes() == text.encode("utf-8", "replace")
    except OSError:
        return False
