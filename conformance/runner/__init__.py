"""Make cells: judge, then explain what did not pass."""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Callable

from conformance.backends import load_backend
from conformance.backends.backend import Backend
from conformance.backends.devices import may_have_tpu
from conformance.checks.verdicts import judge
from conformance.core import packages
from conformance.core.policies import FLOAT32
from conformance.core.settings import Settings
from conformance.core.targets import Target
from conformance.core.vocabulary import EAGER, XLA, prerequisites
from conformance.diagnosis import Audience, explain
from conformance.diagnosis.locations import SourceLocator
from conformance.execution.session import TargetSession
from conformance.results import causes
from conformance.results.cells import ERROR, FAIL, SKIP, WARN, Cell
from conformance.results.run import Environment
from conformance.runner.stack import with_room

_KEPT_SESSIONS = 2


class Runner:
    def __init__(self, settings: Settings, root: Path, audience: Audience | None = None) -> None:
        self._settings, self._root, self._audience = settings, root, audience or Audience()
        self._sessions: OrderedDict[Target, TargetSession] = OrderedDict()

    @cached_property
    def backend(self) -> Backend:
        return load_backend(self._settings)

    def environment(self) -> Environment:
        return self.backend.environment()

    def default_mode(self) -> str:
        """Loads no framework unless there are signs of a TPU."""
        device = self._settings.device
        if device == "auto" and may_have_tpu():
            device = self.backend.device
        return XLA if device == "tpu" else EAGER

    def cell(
        self,
        target: Target,
        policy: str,
        check: str,
        mode: str = EAGER,
        *,
        test_id: str | None = None,
        if_process_dies: Callable[[Cell], None] = lambda cell: None,
    ) -> Cell:
        """`if_process_dies` hears, before each risky step, what to record should it be the last."""
        cell = Cell(packages.likely_library(target), target.name, policy, check, mode)
        reason = packages.unmet(target.requires) or self.backend.lacks(policy, mode)
        if reason is not None:
            return replace(cell, status=SKIP, message=reason)
        session = self._session(target).in_mode(mode)
        with self.backend.isolated():
            for step in prerequisites(check, policy):
                if step not in session.outcomes:
                    status = ERROR if step[1] == FLOAT32 else FAIL
                    if_process_dies(
                        Cell(
                            cell.library,
                            cell.target,
                            *step[::-1],
                            mode,
                            status,
                            causes.PROCESS_CRASH,
                        )
                    )
                outcome = with_room(partial(judge, session, *step))
                if session.module is not None and target.library is None:
                    cell = replace(cell, library=packages.distribution_of(session.module))
            locator = SourceLocator(
                self._root, cell.library, target, self.backend.framework_modules
            )
            cell = replace(
                cell,
                status=outcome.status,
                message=locator.scrub(outcome.message),
                measurements=outcome.measurements,
            )
            if outcome.status not in (FAIL, WARN, ERROR):
                return cell
            cell = replace(cell, cause=outcome.cause or causes.UNKNOWN)
            arguments = (cell, outcome, session, locator, test_id or cell.id, if_process_dies)
            return with_room(lambda: explain(*arguments, self._audience))

    def error_of(
        self, target: Target, check: str, policy: str, mode: str = EAGER
    ) -> BaseException | None:
        """What the target raised in the latest cell, for a debugger to stop at."""
        outcome = self._session(target).in_mode(mode).outcomes.get((check, policy))
        return outcome.crash.raised.error if outcome and outcome.crash else None

    def _session(self, target: Target) -> TargetSession:
        if target not in self._sessions:
            if len(self._sessions) == _KEPT_SESSIONS:
                self._sessions.popitem(last=False)
            self._sessions[target] = TargetSession(target, self.backend, self._settings)
        self._sessions.move_to_end(target)
        return self._sessions[target]
