"""Edits to source files, kept line by line, so that each hunk can be taken out again."""

from __future__ import annotations

import ast
import io
import os
import re
import tokenize
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Collection, Iterable, Mapping, NamedTuple, Sequence

from conformance.core.errors import ignoring_warnings
from conformance.fixing.wrapping import laid_out
from conformance.results.cells import Cell

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")  # `splitlines` also breaks at form feeds


def lines_of(text: str) -> list[str]:
    return _LINE.findall(text)


class Question(NamedTuple):
    """One cell of a target."""

    policy: str
    check: str
    mode: str


@dataclass(frozen=True)
class Source:
    """A file as it was found. `lines` are without a BOM, and end in a plain newline."""

    path: str
    module: str = field(compare=False)
    content: bytes = field(repr=False, compare=False)

    @classmethod
    def read(cls, path: str, module: str) -> Source:
        return cls(os.path.realpath(path), module, Path(path).read_bytes())

    @property
    def import_root(self) -> Path:
        """The directory that has to be on Python's path for this to be its module."""
        parents = Path(self.path).parents
        depth = self.module.count(".") + self.path.endswith("__init__.py")
        return parents[min(depth, len(parents) - 1)]

    @cached_property
    def encoding(self) -> str:
        return tokenize.detect_encoding(io.BytesIO(self.content).readline)[0]

    @cached_property
    def saved_lines(self) -> list[str]:
        return lines_of(self.content.decode(self.encoding))

    @cached_property
    def lines(self) -> list[str]:
        return [line.rstrip("\r\n") + "\n" for line in self.saved_lines]


class Splice(NamedTuple):
    """Text that replaces the characters from `start` up to `end`."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Edit:
    """Why some lines were changed."""

    summary: str
    target: str
    question: Question  # the cell that showed the fault
    cause: str
    symptom: str
    place: tuple[str, int] | None  # the fault's file, and its line as the file was found
    function: str  # the one that was edited
    needs_import: str | None = None
    changes_a_dtype: bool = False  # of a result that other code gets
    operands: frozenset[str] = frozenset()  # that it casts, if that is all that it does
    is_whole_loss: bool = False  # it leaves a loss or a metric no step in 16 bits

    def is_about(self, cell: Cell) -> bool:
        """Whether it was made for this cell, or for a fault at the same line."""
        if (self.target, self.question) == (cell.target, (cell.policy, cell.check, cell.mode)):
            return True
        if self.place is None or cell.location is None:
            return False
        is_same_file = Path(self.place[0]).as_posix().endswith(f"/{cell.location.file}")
        return is_same_file and self.place[1] == cell.location.line


class _Line(NamedTuple):
    """What stands in the place of one line of the source: any number of lines."""

    text: str
    edits: frozenset[Edit]


class Hunk(NamedTuple):
    """Lines that belong together, because one edit changed them or several edits share them."""

    source: Source
    lines: frozenset[int]  # counted from 0, in the file as it was found
    edits: frozenset[Edit]

    @property
    def edits_in_order(self) -> list[Edit]:
        return sorted(self.edits, key=lambda edit: (edit.place or (), edit.summary, edit.target))


@dataclass(frozen=True, eq=False)
class Changes:
    files: Mapping[Source, Mapping[int, _Line]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.files)

    def pieces(self, source: Source) -> list[str]:
        """The new text for each line of the source."""
        changed = self.files.get(source, {})
        return [changed[i].text if i in changed else line for i, line in enumerate(source.lines)]

    def text(self, source: Source) -> str:
        return "".join(self.pieces(source))

    def content(self, source: Source) -> bytes:
        """The changed file, in the encoding and with the line endings that it was saved with."""
        changed, lines = self.files.get(source, {}), list(source.saved_lines)
        imports = {edit.needs_import for line in changed.values() for edit in line.edits}
        pieces = laid_out(source.lines, {index: line.text for index, line in changed.items()})
        fitted = "".join(pieces.get(index, line) for index, line in enumerate(source.lines))
        if fitted != self.text(source) and syntax_of(fitted) != syntax_of(self.text(source)):
            pieces = {index: line.text for index, line in changed.items()}  # as inside a string
        for statement in sorted(filter(None, imports)):
            index, text = _place_of_import(source, statement)
            pieces[index] = text + pieces.get(index, source.lines[index])
        for index, piece in pieces.items():
            ending = _ending(lines[index])
            text = piece.replace("\n", ending or _ending(source.saved_lines[0]) or "\n")
            lines[index] = text if ending else text.rstrip("\r\n")
        return "".join(lines).encode(source.encoding)

    @property
    def edits(self) -> set[Edit]:
        return {edit for hunk in self.hunks for edit in hunk.edits}

    @cached_property
    def key(self) -> frozenset[tuple[str, int, str]]:
        """Equal for changes that give the same code."""
        return frozenset(
            (source.path, index, line.text)
            for source, changed in self.files.items()
            for index, line in changed.items()
        )

    def original_line(self, source: Source, line: int) -> int:
        """Where a line of the changed file came from. Both are counted from 1."""
        for index, piece in enumerate(self.pieces(source), 1):
            line -= piece.count("\n")
            if line <= 0:
                return index
        return len(source.lines)

    def with_edit(
        self, source: Source, splices: Sequence[Splice], edit: Edit, uncast: Collection[str] = ()
    ) -> Changes:
        """The splices are in order, and count characters in the text that has these changes.

        They remove the casts of `uncast`, so this edit takes the place of those that wrote them.
        """
        changed, start, texts = dict(self.files.get(source, {})), 0, {}
        for index, piece in enumerate(self.pieces(source)):
            end = start + len(piece)
            own = [
                Splice(max(s.start - start, 0), s.end - start, s.text if s.start >= start else "")
                for s in splices
                if start <= s.start < end or s.start < start < s.end
            ]
            if spliced(piece, own) != piece:
                texts[index] = spliced(piece, own)
            start = end
        earlier = {index: changed.pop(index).edits for index in texts if index in changed}
        undone = {
            one
            for edits in earlier.values()
            for one in edits
            if one.operands and one.operands.issubset(uncast)
        }
        new = {edit, *(replace(one, summary=edit.summary, operands=frozenset()) for one in undone)}
        for index, text in texts.items():
            if text != source.lines[index]:
                changed[index] = _Line(text, earlier.get(index, frozenset()) - undone | new)
        return Changes({**self.files, source: changed})

    @cached_property
    def hunks(self) -> list[Hunk]:
        found: list[Hunk] = []
        for source in sorted(self.files, key=lambda source: source.path):
            own: list[Hunk] = []
            for index, line in self.files[source].items():
                linked = [hunk for hunk in own if hunk.edits & line.edits]
                lines = frozenset([index]).union(*(hunk.lines for hunk in linked))
                edits = line.edits.union(*(hunk.edits for hunk in linked))
                own = [*(hunk for hunk in own if hunk not in linked), Hunk(source, lines, edits)]
            found += sorted(own, key=lambda hunk: min(hunk.lines))
        return found

    def without(self, hunks: Iterable[Hunk]) -> Changes:
        gone = {(hunk.source, index) for hunk in hunks for index in hunk.lines}
        files = {
            source: {index: line for index, line in changed.items() if (source, index) not in gone}
            for source, changed in self.files.items()
        }
        return replace(self, files={source: left for source, left in files.items() if left})

    def only(self, hunks: Sequence[Hunk]) -> Changes:
        return self.without(hunk for hunk in self.hunks if hunk not in hunks)


def syntax_of(text: str) -> str | None:
    """None if it is not Python."""
    try:
        with ignoring_warnings():
            return ast.dump(ast.parse(text))
    except SyntaxError:
        return None


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _place_of_import(source: Source, statement: str) -> tuple[int, str]:
    """The line to put it before: the first import, or else the first line of code."""
    module = ast.parse("".join(source.lines))
    body = module.body[ast.get_docstring(module) is not None :]
    body = [node for node in body if getattr(node, "module", None) != "__future__"]
    first = min(node.lineno for node in (body[0], *getattr(body[0], "decorator_list", ())))
    is_import = isinstance(body[0], (ast.Import, ast.ImportFrom))
    return first - 1, f"{statement}\n" if is_import else f"{statement}\n\n\n"


def spliced(text: str, splices: Sequence[Splice]) -> str:
    parts, position = [], 0
    for start, end, new in splices:
        parts += [text[position:start], new]
        position = end
    return "".join([*parts, text[position:]])
