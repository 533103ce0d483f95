"""From a case to a cell: first the verdict, then the steps of `steps` that explain it."""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from conformance.backends import load_backend
from conformance.backends.backend import Backend
from conformance.backends.devices import may_have_tpu
from conformance.backends.self_test import require_working_hooks
from conformance.checks.declaration import Outcome
from conformance.checks.registry import CHECKS, foundations, prerequisites
from conformance.checks.verdicts import Judge
from conformance.core import packages
from conformance.core.policies import FLOAT32
from conformance.core.settings import EAGER, XLA, Settings
from conformance.core.targets import Target
from conformance.diagnosis import without_a_trace
from conformance.diagnosis.locations import SourceLocator
from conformance.execution.builds import Builds
from conformance.execution.session import TargetSession
from conformance.reproducers import Wording, command_for, origins_of
from conformance.results import causes
from conformance.results.cells import ERROR, FAIL, NOT_COMPARED, SKIP, WARN, Cell, Reproducer
from conformance.results.run import Environment
from conformance.runner.steps import (
    BeforeStep,
    Fault,
    SharedWork,
    Verdict,
    explain,
    on_a_roomy_stack,
    with_diagnosis,
)
from conformance.runner.switches import TargetSwitches

_KEPT_TARGETS = 2


class Runner:
    def __init__(
        self,
        settings: Settings,
        root: Path,
        wording: Wording | None = None,
        *,
        separates_libraries: bool = False,
    ) -> None:
        """With `separates_libraries`, no target runs under the switches of another library."""
        self._separates_libraries = separates_libraries
        self._settings, self._root, self._wording = settings, root, wording or Wording()
        self._work: OrderedDict[Target, SharedWork] = OrderedDict()

    @cached_property
    def backend(self) -> Backend:
        backend = load_backend(self._settings)
        require_working_hooks(backend)
        return backend

    @cached_property
    def switches(self) -> TargetSwitches:
        return TargetSwitches(self.backend, self._settings)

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
    ) -> Cell:
        """The verdict, with all of its explanation."""
        verdict = self.verdict(target, policy, check, mode, test_id=test_id)
        return explain(verdict)

    def verdict(
        self,
        target: Target,
        policy: str,
        check: str,
        mode: str = EAGER,
        *,
        test_id: str | None = None,
        before_step: BeforeStep = lambda cell: None,
    ) -> Verdict:
        """The status, and what is known of a fault without running the target again."""
        cell = Cell(packages.likely_library(target), target.name, policy, check, mode)
        reason = packages.unmet(target.requires) or self.backend.lacks(policy, mode)
        if reason is not None:
            skip = replace(cell, status=SKIP, message=reason)
            # Nobody can run the target in a mode that the framework lacks.
            if self.backend.framework.modes[mode]:
                return Verdict(skip)
            return Verdict(_never_built(_left_open(skip), target))
        work = self._work_on(target)
        judge = work.judge(mode)
        if self._separates_libraries:
            before_build = partial(before_step, _if_the_process_dies(cell, "forward", FLOAT32))
            self.switches.separate(target, origins_of(self._root, test_id or ""), before_build)
        with self.backend.isolated(), self.switches.of(target):
            for step in prerequisites(check, policy):
                if step not in judge.outcomes:
                    before_step(_if_the_process_dies(cell, *step))
                outcome = on_a_roomy_stack(partial(judge.outcome, *step))
                module = judge.session.builds.module
                if module is not None and target.library is None:
                    cell = replace(cell, library=packages.distribution_of(module))
        verdict = self._verdict_of(cell, outcome, work, test_id or cell.id)
        if module is None:
            return replace(verdict, cell=_never_built(verdict.cell, target))
        for name in foundations(check) if outcome.status == SKIP else ():
            below = judge.outcomes[name, policy]
            if below.status == FAIL:
                failure = self._verdict_of(
                    replace(cell, check=name), below, work, test_id or cell.id
                )
                return replace(verdict, rests_on=failure)
        return verdict

    def _verdict_of(self, cell: Cell, outcome: Outcome, work: SharedWork, test_id: str) -> Verdict:
        target = work.judge(EAGER).session.target
        locator = SourceLocator(self._root, cell.library, target, self.backend.framework_modules)
        message = locator.scrub(outcome.message)
        measurements = {**outcome.measurements, **({"note": True} if outcome.is_note else {})}
        cell = replace(cell, status=outcome.status, message=message, measurements=measurements)
        if outcome.status not in (FAIL, WARN, ERROR):
            return Verdict(_left_open(cell))
        fault = Fault(outcome, work, locator, test_id, self._wording, self.switches)
        command = command_for(cell, target, self._settings, self._root, fault.test_id)
        cell = replace(cell, reproducer=Reproducer(command=command))
        return Verdict(with_diagnosis(cell, fault, without_a_trace(outcome)), fault)

    def error_of(
        self, target: Target, check: str, policy: str, mode: str = EAGER
    ) -> BaseException | None:
        """What the target raised in the latest cell, for a debugger to stop at."""
        outcome = self._work_on(target).judge(mode).outcomes.get((check, policy))
        return outcome.crash.raised.error if outcome and outcome.crash else None

    def judge(self, target: Target, mode: str) -> Judge:
        return self._work_on(target).judge(mode)

    def _work_on(self, target: Target) -> SharedWork:
        if target not in self._work:
            if len(self._work) == _KEPT_TARGETS:
                self._work.popitem(last=False)
            session = TargetSession(Builds(target, self.backend, self._settings))
            self._work[target] = SharedWork({EAGER: Judge(session)})
        self._work.move_to_end(target)
        return self._work[target]


def skipped_cell(cell: Cell, reason: str) -> Cell:
    return _left_open(replace(cell, status=SKIP, message=reason))


def _left_open(cell: Cell) -> Cell:
    """A skipped comparison says so, which keeps its target from being called compatible."""
    is_open = cell.status == SKIP and CHECKS[cell.check].compares
    return replace(cell, measurements=NOT_COMPARED) if is_open else cell


def _never_built(cell: Cell, target: Target) -> Cell:
    """Only a build shows whose layer a function makes, so the cell's library may be wrong."""
    if packages.declared_library(target) is not None:
        return cell
    return replace(cell, measurements={**cell.measurements, "library_known": False})


def _if_the_process_dies(cell: Cell, check: str, policy: str) -> Cell:
    status = ERROR if policy == FLOAT32 else FAIL
    return replace(cell, check=check, policy=policy, status=status, cause=causes.PROCESS_CRASH)
