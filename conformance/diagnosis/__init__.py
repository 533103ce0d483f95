"""Explain a cell that did not pass: its cause, its line, a reproducer and workarounds."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, NamedTuple

from conformance.checks.outcome import Outcome
from conformance.checks.verdicts import judge
from conformance.core.vocabulary import EAGER
from conformance.diagnosis.culprit import Culprit, find_culprit
from conformance.diagnosis.locations import SourceLocator
from conformance.execution.session import TargetSession
from conformance.reproducers import command_for, origins_of, with_script
from conformance.results import causes
from conformance.results.cells import FAIL, WARN, Cell, Reproducer
from conformance.workarounds import Snippets, find_workarounds


class Audience(NamedTuple):
    """Who hears of a cell. Scripts and workarounds take most of a diagnosis's time."""

    keeps_report: bool = True  # without one, a script has nowhere to go
    knows: Callable[[Cell], bool] = lambda cell: False  # whether the failure is no news


def explain(
    cell: Cell,
    outcome: Outcome,
    session: TargetSession,
    locator: SourceLocator,
    test_id: str,
    if_process_dies: Callable[[Cell], None],
    audience: Audience,
) -> Cell:
    """Each step only adds to the cell, and one that breaks is noted and passed over.

    `if_process_dies` hears what is known before each step, since a step can crash or time out.
    """

    # A fault that eager mode has too is explained there, where each op can be seen.
    plainest, shown = _plainest(cell, outcome, session)

    def find(cell: Cell) -> Cell:
        key = ("culprit", cell.check, cell.policy)
        return blame(
            cell, plainest.explained(key, lambda: find_culprit(shown, plainest, locator)) or known
        )

    def blame(cell: Cell, culprit: Culprit) -> Cell:
        return replace(
            cell,
            cause=outcome.cause or culprit.cause or causes.UNKNOWN,
            location=locator.locate(culprit.frames, culprit.sublayer) or cell.location,
            evidence=culprit.evidence and locator.scrub(culprit.evidence),
        )

    def add_command(cell: Cell) -> Cell:
        command = command_for(cell, session.target, session.settings, locator.root, test_id)
        return replace(cell, reproducer=Reproducer(command=command))

    def add_script(cell: Cell) -> Cell:
        origins, key = origins_of(locator.root, test_id), ("script", cell.check, cell.policy)
        written = plainest.explained(
            key, lambda: with_script(cell, shown, plainest, locator, origins)
        )
        command = cell.reproducer.command if cell.reproducer else None
        return replace(
            cell, reproducer=replace(written.reproducer or Reproducer(), command=command)
        )

    def add_workarounds(cell: Cell) -> Cell:
        if not audience.keeps_report and audience.knows(cell):
            return cell
        dtype = outcome.invocation.setup.dtype if outcome.invocation else None
        snippets = Snippets(session, origins_of(locator.root, test_id), locator, dtype)
        return replace(
            cell, workarounds=find_workarounds(cell, outcome, session, plainest, snippets)
        )

    raised = outcome.crash.raised if outcome.crash else None
    known = Culprit(
        None, *((raised.frames, raised.sublayer) if raised else (outcome.frames, outcome.sublayer))
    )
    steps: list[Callable[[Cell], Cell]] = [
        add_command,
        lambda cell: blame(cell, known),
        find,
    ]
    # Such a warning is a failure like any other, but beyond the declared inputs.
    breaks = cell.status == FAIL or (cell.status == WARN and cell.check == "stress")
    if breaks and audience.keeps_report:
        steps.append(add_script)
    if cell.status == FAIL:
        steps.append(add_workarounds)
    for step in steps:
        if_process_dies(cell)
        try:
            cell = step(cell)
        except Exception as error:
            note = locator.scrub(f"Part of the diagnosis broke: {error!r}"[:300])
            cell = replace(cell, measurements={**cell.measurements, "diagnosis_error": note})
    return cell


def _plainest(
    cell: Cell, outcome: Outcome, session: TargetSession
) -> tuple[TargetSession, Outcome]:
    if session.mode == EAGER or session.backend.lacks(cell.policy, EAGER):
        return session, outcome
    eagerly = judge(session.eager, cell.check, cell.policy)
    is_alike = eagerly.status == outcome.status and bool(eagerly.crash) == bool(outcome.crash)
    return (session.eager, eagerly) if is_alike else (session, outcome)
