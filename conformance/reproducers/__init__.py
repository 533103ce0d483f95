"""Give a cell a standalone script that shows its fault, and the command that runs its case."""

from __future__ import annotations

import functools
import json
import textwrap
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from conformance.backends.selection import generation
from conformance.checks.declaration import Outcome
from conformance.core.wording import printable_line
from conformance.diagnosis.locations import SourceLocator
from conformance.execution.session import TargetSession
from conformance.reproducers.commands import command_for
from conformance.reproducers.scripting import ScriptWriter, Unwritable
from conformance.reproducers.source import CodeOrigins, SourceWriter
from conformance.reproducers.symptoms import bug_of
from conformance.results.cells import Cell, Reproducer

__all__ = ["command_for", "origins_of", "with_script"]

_HEADING = '''\
"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

{notes}

{imports}import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))'''


def origins_of(root: Path, test_id: str) -> CodeOrigins:
    return CodeOrigins(root, root / test_id.partition("::")[0])


def with_script(
    cell: Cell,
    outcome: Outcome,
    session: TargetSession,
    locator: SourceLocator,
    origins: CodeOrigins,
) -> Cell:
    """Adds to the cell's reproducer a script, or the reason that there is none."""
    reproducer, script_writer = cell.reproducer or Reproducer(), load_script_writer()

    def heading(writer: SourceWriter) -> str:
        text = _HEADING.format(
            notes=_notes(cell), imports="import os\n" * bool(script_writer.environment)
        )
        for name, value in script_writer.environment.items():
            text += f'\nos.environ["{name}"] = "{value}"'
        for path in sorted(writer.search_paths):
            text += f"\nsys.path.insert(0, {json.dumps(path)})  # run it from the project's root"
        return text

    try:
        script = script_writer.reproducer(
            bug_of(outcome, session), SourceWriter(script_writer, origins, heading)
        )
        if locator.scrub(script) != script:
            raise Unwritable("it would hold a path of this machine")
    except Unwritable as why:
        reason = locator.scrub(f"There is no standalone script: {why}.")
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


@functools.lru_cache(maxsize=None)
def load_script_writer() -> ScriptWriter:
    module = import_module(f"conformance.reproducers.scripts.keras{generation()}")
    writer: ScriptWriter = getattr(module, f"Keras{generation()}ScriptWriter")()
    return writer
