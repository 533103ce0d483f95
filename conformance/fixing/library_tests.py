"""Run a library's own tests on a copy of it, with some changes or with none."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, Iterable, NamedTuple

from conformance.core.files import cannot_write
from conformance.fixing.changes import Changes, Source
from conformance.fixing.patches import root_of

# As pytest and unittest name a test that did not pass.
_FAILURE = re.compile(r"^(?:FAILED|ERROR|FAIL):? (.+?)(?: - .*)?$", re.MULTILINE)
_NOT_COPIED = (".git", ".hg", ".tox", ".nox", "node_modules", "__pycache__")
_LARGEST_COPIED = 16 * 2**20  # a larger file is data, and gets a link


class TestRun(NamedTuple):
    status: int
    failures: frozenset[str]
    output: str


class LibraryTests:
    def __init__(self, command: str, directory: Path) -> None:
        self.command, self._directory = command, directory.resolve()
        self._runs: dict[object, TestRun] = {}

    def are_broken_by(self, sources: Iterable[Source], changes: Changes) -> bool:
        before, after = self.run(sources, Changes()), self.run(sources, changes)
        is_new = after.status != before.status or not after.failures <= before.failures
        return after.status != 0 and is_new

    def run(self, sources: Iterable[Source], changes: Changes) -> TestRun:
        """`sources` say what to copy."""
        if changes.key not in self._runs:
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    self._runs[changes.key] = self._run_in(Path(scratch), list(sources), changes)
                except OSError as error:
                    raise cannot_write(Path(scratch), error.strerror or str(error)) from None
        return self._runs[changes.key]

    def _run_in(self, scratch: Path, sources: list[Source], changes: Changes) -> TestRun:
        def copy_of(path: Path) -> Path:
            return scratch / path.relative_to(path.anchor)

        trees = {self._tree_of(source) for source in sources}
        for tree in (tree for tree in trees if trees.isdisjoint(tree.parents)):
            copy_of(tree).parent.mkdir(parents=True, exist_ok=True)
            if tree.is_dir():
                shutil.copytree(tree, copy_of(tree), True, _left_out(scratch), _copy_or_link)
        for source in sources:
            copy_of(Path(source.path)).unlink(missing_ok=True)  # a link must not be written through
            copy_of(Path(source.path)).write_bytes(changes.content(source))
        here = self._directory
        is_copied = not trees.isdisjoint((here, *here.parents))
        imports = [*dict.fromkeys(str(copy_of(source.import_root)) for source in sources)]
        imports += filter(None, [os.environ.get("PYTHONPATH")])
        programs = [os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)]
        paths = {"PYTHONPATH": os.pathsep.join(imports), "PATH": os.pathsep.join(programs)}
        done = subprocess.run(
            self.command,
            shell=True,
            cwd=copy_of(here) if is_copied else here,
            env={**os.environ, **paths},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        output = re.sub(r"\x1b\[[0-9;]*m", "", done.stdout)
        # The path of the copy differs from run to run, and pytest may give it as a relative one.
        output = re.sub(rf"\S*{re.escape(scratch.name)}", "", output)
        failures = {name for name in _FAILURE.findall(output) if not name.startswith("(")}
        return TestRun(done.returncode, frozenset(failures), output)

    def _tree_of(self, source: Source) -> Path:
        """The whole project, or of installed code the one package."""
        root = root_of(source, self._directory)
        if not root.is_installed:
            return root.path
        return source.import_root / Path(source.path).relative_to(source.import_root).parts[0]


def _left_out(scratch: Path) -> Callable[[str, list[str]], list[str]]:
    def names_in(folder: str, names: list[str]) -> list[str]:
        return [
            name
            for name in names
            if name in _NOT_COPIED
            or Path(folder, name) == scratch.resolve()
            or os.path.exists(os.path.join(folder, name, "pyvenv.cfg"))
        ]

    return names_in


def _copy_or_link(original: str, copy: str) -> None:
    is_small = os.path.isfile(original) and os.path.getsize(original) <= _LARGEST_COPIED
    (shutil.copy2 if is_small and os.access(original, os.R_OK) else os.symlink)(original, copy)
