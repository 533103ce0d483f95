"""Turn changes into unified diffs, byte for byte as the files were saved, and apply them."""

from __future__ import annotations

import difflib
import io
import os
import re
import sysconfig
from pathlib import Path
from typing import Iterator, NamedTuple

from conformance.core.errors import ConformanceError
from conformance.core.files import require_writable, write_atomically
from conformance.fixing.changes import Changes, Source

_NO_FINAL_NEWLINE = b"\n\\ No newline at end of file\n"
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


class Root(NamedTuple):
    """The directory in which a patch applies."""

    is_installed: bool
    path: Path


def root_of(source: Source, directory: Path) -> Root:
    """`directory` is the one that the command was started in."""
    parents, imported_from = Path(source.path).parents, source.import_root
    libraries = {os.path.realpath(sysconfig.get_path(name)) for name in ("purelib", "platlib")}
    for parent in parents:
        if parent.name in ("site-packages", "dist-packages") or str(parent) in libraries:
            return Root(True, parent)
    here = directory.resolve()
    repository = next((parent for parent in parents if (parent / ".git").exists()), None)
    if here in parents and not (repository and here in repository.parents):
        return Root(False, here)
    projects = (p for p in parents if any((p / name).exists() for name in _PROJECT_FILES))
    return Root(False, repository or next(projects, imported_from))


def relative_path(source: Source, directory: Path) -> str:
    return Path(source.path).relative_to(root_of(source, directory).path).as_posix()


def diffs_by_root(changes: Changes, directory: Path) -> dict[Root, bytes]:
    """The project comes first. `git apply` takes a diff without git's header in any directory."""
    found: dict[Root, bytes] = {}
    for source in sorted(changes.files, key=lambda one: (root_of(one, directory), one.path)):
        root, name = root_of(source, directory), os.fsencode(relative_path(source, directory))
        found[root] = found.get(root, b"") + b"".join(_diff(name, source, changes))
    return found


def diff_text(changes: Changes, directory: Path) -> str:
    """For a page to show."""
    parts = []
    for source in sorted(changes.files, key=lambda source: source.path):
        name = relative_path(source, directory)
        lines = list(_diff(b"", source, changes))[2:]
        parts += [f"--- a/{name}\n+++ b/{name}\n", b"".join(lines).decode(source.encoding)]
    return "".join(parts).replace("\r\n", "\n")


def _diff(name: bytes, source: Source, changes: Changes) -> Iterator[bytes]:
    old, new = (io.BytesIO(data).readlines() for data in (source.content, changes.content(source)))
    names = (_quoted(b"a/" + name), _quoted(b"b/" + name))
    for line in difflib.diff_bytes(difflib.unified_diff, old, new, *names):
        yield line if line.endswith(b"\n") else line + _NO_FINAL_NEWLINE


def _quoted(name: bytes) -> bytes:
    escaped = re.sub(rb'[\x00-\x1f"\\]', lambda found: b"\\%03o" % found[0][0], name)
    return b'"%s"' % escaped if escaped != name else name + b"\t" * (b" " in name)


def apply(changes: Changes, directory: Path) -> list[Source]:
    """Change the files that are not installed, all or none, and return them."""
    own = [source for source in changes.files if not root_of(source, directory).is_installed]
    for source in own:
        require_writable(Path(source.path))
        if not os.path.isfile(source.path) or Path(source.path).read_bytes() != source.content:
            raise ConformanceError(
                "source-changed",
                f"{relative_path(source, directory)} has been edited, so nothing was applied.",
                "Apply the patch with `git apply`, or run the command again.",
            )
    for source in own:
        write_atomically(Path(source.path), changes.content(source))
    return own
