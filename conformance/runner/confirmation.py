"""Tell a real failure from one that only the harness's earlier builds have caused."""

from __future__ import annotations

from dataclasses import replace

from conformance.core.scripts import ScriptRunner
from conformance.reproducers import origins_of
from conformance.reproducers.commands import with_a_report
from conformance.reproducers.confirming import fresh_processes, needs_earlier_builds
from conformance.reproducers.source import Unwritable
from conformance.results import causes
from conformance.results.cells import ERROR, FAIL, Cell
from conformance.results.findings import fault_of
from conformance.runner.steps import (
    BeforeStep,
    Fault,
    Verdict,
    add_location,
    bug_to_show,
    step,
)

_MESSAGE = (
    "It keeps state between builds. It fails after other builds in the same process, but not as "
    "the first build of a fresh one, so it cannot be compared with float32."
)


class Confirmation:
    """Asks a fresh process once for each finding."""

    def __init__(self) -> None:
        self._fresh: ScriptRunner | None = None
        self._real: set[tuple[object, ...]] = set()
        # These go by target too, so that no target loses a real failure to another's state.
        self._from_state: set[tuple[object, ...]] = set()

    def confirmed(self, verdict: Verdict, before_step: BeforeStep) -> Verdict:
        """The verdict, or an `error` if it is or rests on a failure that state has caused."""
        failure = verdict.rests_on or verdict
        if failure.cell.status != FAIL:
            return verdict
        before_step(verdict.cell)
        located = add_location(failure)
        before_step(located.cell if failure is verdict else verdict.cell)
        cell = step(self._blame_state)(located).cell
        return Verdict(replace(cell, check=verdict.cell.check)) if cell.status == ERROR else verdict

    def _blame_state(self, cell: Cell, fault: Fault) -> Cell:
        finding, root = fault_of(cell), fault.locator.root
        own = (cell.target, *finding)
        if own not in self._from_state:
            if finding in self._real:
                return cell
            try:
                bug, origins = bug_to_show(cell, fault), origins_of(root, fault.test_id)
                self._fresh = self._fresh or fresh_processes(bug.reference.backend, root)
                is_from_state = needs_earlier_builds(bug, origins, self._fresh)
            except Unwritable:
                return cell
            if not is_from_state:
                self._real.add(finding)
                return cell
            self._from_state.add(own)
        return replace(
            cell,
            status=ERROR,
            cause=causes.STATE_BETWEEN_BUILDS,
            message=f"{_MESSAGE} After the others: {cell.message}",
            measurements={},
            reproducer=cell.reproducer and with_a_report(cell.reproducer),
        )
