"""Give a cell a standalone script that shows its fault, and the command that runs its case.

`symptoms` says what a script has to show. `script` and `calls` write the lines that are particular
to that bug, `source` copies in the test's own code and the functions of `runtime` that those lines
call, and `verifying` runs the result, unless the target is very large.
"""

from __future__ import annotations

import textwrap
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable, NamedTuple

from conformance.backends import keras_adapter
from conformance.core.wording import printable_line
from conformance.diagnosis.locations import SourceLocator
from conformance.reproducers.commands import command_for
from conformance.reproducers.script import write_script
from conformance.reproducers.source import CodeOrigins, Unwritable
from conformance.reproducers.symptoms import Bug
from conformance.reproducers.verifying import verified_attempt
from conformance.results.cells import Cell, Reproducer

__all__ = ["Wording", "command_for", "origins_of", "policy_snippet", "with_script"]


class Wording(NamedTuple):
    """How to say that there is no script, to a reader who did not declare the target."""

    live_objects: str | None = None  # what to call them, in place of naming one
    gives_hints: bool = True

    def reason(self, why: Unwritable) -> str:
        if why.needs_live_objects and self.live_objects:
            return f"it needs {self.live_objects}"
        return f"{why} ({why.hint})" if why.hint and self.gives_hints else str(why)


def origins_of(root: Path, test_id: str) -> CodeOrigins:
    return CodeOrigins(root, root / test_id.partition("::")[0])


def with_script(
    cell: Cell,
    describe: Callable[[], Bug],
    locator: SourceLocator,
    origins: CodeOrigins,
    wording: Wording,
) -> Cell:
    """Adds to the cell's reproducer a script, or the reason that there is none."""
    reproducer = cell.reproducer or Reproducer()
    try:
        bug = describe()
        write = partial(write_script, bug, origins, _notes(cell))
        script = write(verified_attempt(bug, write))
        if locator.scrub(script) != script:
            raise Unwritable("it would hold a path of this machine")
    except Unwritable as why:
        reason = locator.scrub(f"There is no standalone script: {wording.reason(why)}.")
        return replace(cell, reproducer=replace(reproducer, reason=reason))
    return replace(cell, reproducer=replace(reproducer, script=script))


def policy_snippet(policy: str) -> str:
    """The code that sets the global policy."""
    adapter = keras_adapter()
    setter = f"{adapter.keras_name}.mixed_precision.set_global_policy"
    return f'{adapter.keras_import}\n\n{setter}("{policy}")'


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
