"""Pick the line to blame from a stack, and keep this machine's paths out of every output."""

from __future__ import annotations

import functools
import itertools
import linecache
import os
import re
import sys
import sysconfig
from pathlib import Path
from typing import Sequence

from conformance.backends.trace import Frame
from conformance.core.packages import modules_of
from conformance.core.targets import Target, unwrap
from conformance.results.cells import Location

_HARNESS = str(Path(__file__).parent.parent) + os.sep
_SUITES = _HARNESS + "suites" + os.sep
_STANDARD_LIBRARY = sysconfig.get_paths()["stdlib"] + os.sep
_PLUMBING_MODULES = ("numpy", "_pytest", "pluggy", "hypothesis", "typeguard", "wrapt", "decorator")
_INSTALLED = re.compile(r".*[/\\](?:site|dist)-packages[/\\]")
_ABSOLUTE_PATH = re.compile(r"(?<![\w.:/\\)\]>~%-])(?:[A-Za-z]:\\|/)(?:[\w.@+~-]+[/\\])+[\w.@+~-]*")
_PROJECT_FILES = (".git", "pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
_STOCK_CODE = re.compile(r"[/\\]layers[/\\]|keras[/\\](src[/\\])?(losses|metrics)[/\\.]")

# Whose frame to blame, from the first choice to the last. Plumbing is never blamed.
LIBRARY, OTHER_CODE, STOCK_LAYER, DECLARATION, PLUMBING = range(5)


class SourceLocator:
    def __init__(
        self, root: Path, library: str, target: Target | None, frameworks: Sequence[str]
    ) -> None:
        self.root = root
        self._library_name, self._framework_names = library, frameworks
        functions = (target.call, target.loss, unwrap(target.build)) if target else ()
        codes = [getattr(function, "__code__", None) for function in functions]
        self._declaration = {
            (code.co_filename, getattr(code, "co_qualname", code.co_name)) for code in codes if code
        }
        self._file_ranks: dict[str, int] = {}

    @functools.cached_property
    def _library(self) -> tuple[str, ...]:
        return _roots(modules_of(self._library_name))

    @functools.cached_property
    def _homes(self) -> tuple[Path, ...]:
        """With a suite outside the project, pytest's root is merely the directory above both."""
        here = Path.cwd()
        is_project = any((self.root / name).exists() for name in _PROJECT_FILES)
        return (here, self.root) if self.root in here.parents and not is_project else (self.root,)

    def frame(self, frames: Sequence[Frame]) -> Frame | None:
        """The innermost frame of the library, or else of the most specific code there is.

        A sublayer from another package answers for its own lines. A mere function does not, since
        the library chose the dtypes that it is given.
        """
        best = min(reversed(frames), key=self.rank, default=None)
        if best is None or self.rank(best) == PLUMBING:
            return None
        inside = itertools.takewhile(lambda frame: frame is not best, reversed(frames))
        foreign = [frame for frame in inside if self.rank(frame) == OTHER_CODE]
        is_a_layer = any(frame.function.rpartition(".")[2] == "call" for frame in foreign)
        return foreign[0] if is_a_layer else best

    def is_own_code(self, frames: Sequence[Frame]) -> bool:
        """Whether the line to blame is somebody's own, and not one of a stock layer."""
        frame = self.frame(frames)
        return frame is not None and self.rank(frame) < STOCK_LAYER

    def is_in_the_reduction(self, frames: Sequence[Frame]) -> bool:
        """For an op of a loss: whether Keras ran it after the loss's own code had returned."""
        frame = self.frame(frames)
        is_stock = frame is not None and self.rank(frame) == STOCK_LAYER
        return is_stock and frame is not None and frame.function.endswith("__call__")

    def locate(self, frames: Sequence[Frame], sublayer: str = "") -> Location | None:
        frame = self.frame(frames)
        if frame is None:
            return None
        source = self.scrub(linecache.getline(frame.file, frame.line).strip())
        file = self.relative(frame.file)
        return Location(file, max(frame.line, 1), frame.function, sublayer or None, source or None)

    def short(self, frames: Sequence[Frame]) -> str:
        frame = self.frame(frames)
        return f"{os.path.basename(frame.file)}:{frame.line}" if frame else "an unknown line"

    def relative(self, file: str) -> str:
        if _INSTALLED.match(file):
            return _INSTALLED.sub("", file).replace(os.sep, "/")
        path = Path(file)
        import_paths = sorted((p for p in sys.path if os.path.isabs(p)), key=len, reverse=True)
        for base in (*self._homes, *map(Path, import_paths)):
            if base in path.parents and base != base.parent:
                return path.relative_to(base).as_posix()
        return path.name

    def scrub(self, text: str) -> str:
        def shorten(match: re.Match[str]) -> str:
            top = Path(*Path(match[0]).parts[:2])
            # A device such as /job:localhost/replica:0 looks like a path, but is on no disk.
            return self.relative(match[0]) if os.path.isdir(top) else match[0]

        text = re.sub(r"\{\{function_node \S+\}\} ?| at 0x[0-9a-f]+", "", text)
        return _ABSOLUTE_PATH.sub(shorten, text)

    def rank(self, frame: Frame) -> int:
        if frame.file not in self._file_ranks:
            self._file_ranks[frame.file] = self._rank_file(frame.file)
        rank = self._file_ranks[frame.file]
        return max(rank, DECLARATION) if (frame.file, frame.function) in self._declaration else rank

    def _rank_file(self, file: str) -> int:
        if file.startswith(_roots(self._framework_names)):
            return STOCK_LAYER if _STOCK_CODE.search(file) else PLUMBING
        is_harness = file.startswith(_HARNESS) and not file.startswith(_SUITES)
        is_standard = file.startswith(_STANDARD_LIBRARY) and not _INSTALLED.match(file)
        is_generated = "__autograph_generated" in file or (
            file.startswith("<") and not linecache.getline(file, 1)
        )
        if is_harness or is_standard or is_generated or file.startswith(_roots(_PLUMBING_MODULES)):
            return PLUMBING
        return LIBRARY if file.startswith(self._library) else OTHER_CODE


def _roots(modules: Sequence[str]) -> tuple[str, ...]:
    """The directory of each imported package, and the file of each plain module."""
    files = (getattr(sys.modules.get(name), "__file__", None) for name in modules)
    return tuple(re.sub(r"__init__\.py$", "", file) for file in files if file)
