"""Give a cell a standalone script that shows its fault, and the command that runs its case."""

from __future__ import annotations

import json
import textwrap
from dataclasses import replace
from pathlib import Path

from conformance.backends.scripting import Unwritable
from conformance.diagnosis.lines import Lines
from conformance.diagnosis.reproducers.commands import command_for
from conformance.diagnosis.reproducers.symptoms import bug_of
from conformance.diagnosis.source import Homes, SourceWriter
from conformance.engine.bench import Bench
from conformance.engine.outcome import Outcome
from conformance.results.cells import Cell, Reproducer
from conformance.wording import printable_line

__all__ = ["command_for", "homes_of", "with_script"]

_HEADING = '''\
"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

{notes}

{imports}import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))'''


def homes_of(root: Path, test_id: str) -> Homes:
    return Homes(root, root / test_id.partition("::")[0])


def with_script(cell: Cell, outcome: Outcome, bench: Bench, lines: Lines, homes: Homes) -> Cell:
    """Adds to the cell's reproducer a script, or the reason that there is none."""
    reproducer, scribe = cell.reproducer or Reproducer(), bench.backend.scribe

    def heading(writer: SourceWriter) -> str:
        text = _HEADING.format(notes=_notes(cell), imports="import os\n" * bool(scribe.environment))
        for name, value in scribe.environment.items():
            text += f'\nos.environ["{name}"] = "{value}"'
        for path in sorted(writer.search_paths):
            text += f"\nsys.path.insert(0, {json.dumps(path)})  # run it from the project's root"
        return text

    try:
        script = scribe.reproducer(bug_of(outcome, bench), SourceWriter(scribe, homes, heading))
        if lines.scrub(script) != script:
            raise Unwritable("it would hold a path of this machine")
    except Unwritable as why:
        reason = lines.scrub(f"There is no standalone script: {why}.")
        return replace(cell, reproducer=replace(reproducer, reason=reason))
    return replace(cell, reproducer=replace(reproducer, script=script))


def _notes(cell: Cell) -> str:
    """Comments that no text can break out of, below the lines that may name an encoding."""
    place = f" at {cell.location}" if cell.location else ""
    paragraphs = (f"{cell.target} breaks under {cell.policy}: {cell.cause}{place}", cell.message)
    return "\n".join(
        line
        for text in paragraphs
        for line in textwrap.wrap(
            printable_line(text),
            96,
            initial_indent="# ",
            subsequent_indent="# ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    )
