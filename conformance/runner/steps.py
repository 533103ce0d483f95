"""The steps that explain a verdict. Each one only adds to the cell, and a caller picks its own."""

from __future__ import annotations

import functools
import sys
from dataclasses import dataclass, field, replace
from typing import Callable, TypeVar

from conformance.checks.declaration import Outcome
from conformance.checks.registry import CHECKS
from conformance.checks.verdicts import Judge
from conformance.core.kinds import SCORERS
from conformance.core.settings import EAGER
from conformance.diagnosis import diagnose, without_a_trace
from conformance.diagnosis.graph import Diagnosis
from conformance.diagnosis.locations import SourceLocator
from conformance.reproducers import Wording, origins_of, with_script
from conformance.reproducers.symptoms import Bug, bug_of
from conformance.results import causes
from conformance.results.cells import FAIL, WARN, Cell, Reproducer
from conformance.runner.switches import TargetSwitches
from conformance.workarounds import WorkaroundSearch
from conformance.workarounds.last_layer import says_whether_it_mends
from conformance.workarounds.snippets import Snippets
from conformance.workarounds.trying import Attempts

Value = TypeVar("Value")
# Called before each piece of work that could kill the process, with the cell to record if it does.
BeforeStep = Callable[[Cell], None]


@dataclass
class SharedWork:
    """What has been worked out for one target. The explanations go by mode, check and policy."""

    judges: dict[str, Judge]  # by mode
    diagnoses: dict[tuple[str, str, str], Diagnosis | None] = field(default_factory=dict)
    bugs: dict[tuple[str, str, str], Bug] = field(default_factory=dict)
    scripts: dict[tuple[str, str, str], Reproducer] = field(default_factory=dict)
    attempts: Attempts = field(default_factory=Attempts)

    def judge(self, mode: str) -> Judge:
        if mode not in self.judges:
            eager = self.judges[EAGER]
            self.judges[mode] = Judge(eager.session.in_mode(mode), eager)
        return self.judges[mode]


@dataclass(frozen=True)
class Fault:
    """What the steps need to know of a case that failed, warned or gave an error."""

    outcome: Outcome
    work: SharedWork
    locator: SourceLocator
    test_id: str
    wording: Wording
    switches: TargetSwitches


@dataclass(frozen=True)
class Verdict:
    cell: Cell
    fault: Fault | None = None  # None if the case passed or was skipped
    rests_on: Verdict | None = None  # the failure for which it was skipped


def explain(
    verdict: Verdict,
    before_step: BeforeStep = lambda cell: None,
    for_a_report: bool = True,
    is_known: Callable[[Cell], bool] = lambda cell: False,
) -> Cell:
    """Take the steps whose results somebody will read.

    Scripts and workarounds take most of the time. Without a report, a script has nowhere to go,
    and nobody sees the workarounds of a failure that `is_known` to the baseline.
    """
    if verdict.fault is None:
        return verdict.cell
    before_step(verdict.cell)
    verdict = add_location(verdict)
    if for_a_report:
        before_step(verdict.cell)
        verdict = add_script(verdict)
    if for_a_report or not is_known(verdict.cell):
        before_step(verdict.cell)
        verdict = add_workarounds(verdict)
    return verdict.cell


def step(add: Callable[[Cell, Fault], Cell]) -> Callable[[Verdict], Verdict]:
    """A step that breaks leaves the verdict standing, with a note in its measurements."""

    @functools.wraps(add)
    def take(verdict: Verdict) -> Verdict:
        cell, fault = verdict.cell, verdict.fault
        if fault is None:
            return verdict
        try:
            session = fault.work.judge(EAGER).session
            with session.backend.isolated(), fault.switches.of(session.target):
                return Verdict(on_a_roomy_stack(lambda: add(cell, fault)), fault)
        except Exception as error:
            note = fault.locator.scrub(f"Part of the diagnosis broke: {error!r}"[:300])
            measurements = {**cell.measurements, "diagnosis_error": note}
            return Verdict(replace(cell, measurements=measurements), fault)

    return take


@step
def add_location(cell: Cell, fault: Fault) -> Cell:
    """The cause, the line and the evidence, from a trace."""
    judge, outcome = _where_it_shows_best(cell, fault)
    key, diagnoses = (judge.session.mode, cell.check, cell.policy), fault.work.diagnoses
    if key not in diagnoses:
        diagnoses[key] = diagnose(outcome, judge.session, fault.locator)
    return with_diagnosis(cell, fault, diagnoses[key] or without_a_trace(fault.outcome))


@step
def add_script(cell: Cell, fault: Fault) -> Cell:
    """A standalone reproducer, or the reason that there is none."""
    # A search's warning is a failure like any other, but beyond the declared inputs.
    if cell.status != FAIL and not (cell.status == WARN and CHECKS[cell.check].searches_inputs):
        return cell
    judge, _ = _where_it_shows_best(cell, fault)
    key, scripts = (judge.session.mode, cell.check, cell.policy), fault.work.scripts
    if key not in scripts:
        origins = origins_of(fault.locator.root, fault.test_id)
        describe = functools.partial(bug_to_show, cell, fault)
        written = with_script(cell, describe, fault.locator, origins, fault.wording)
        scripts[key] = written.reproducer or Reproducer()
    command = cell.reproducer.command if cell.reproducer else None
    return replace(cell, reproducer=replace(scripts[key], command=command))


@step
def add_workarounds(cell: Cell, fault: Fault) -> Cell:
    if cell.status != FAIL:
        return cell
    judge, outcome = fault.work.judge(cell.mode), fault.outcome
    origins = origins_of(fault.locator.root, fault.test_id)
    dtype = outcome.invocation.setup.dtype if outcome.invocation else None
    snippets = Snippets(judge.session, origins, fault.locator, dtype)
    quickest, _ = _where_it_shows_best(cell, fault)
    search = WorkaroundSearch(cell, outcome, judge, quickest, fault.work.attempts, snippets)
    cell = replace(cell, workarounds=search.run())
    is_scorer = judge.session.kind in SCORERS
    return replace(cell, message=says_whether_it_mends(cell)) if is_scorer else cell


def bug_to_show(cell: Cell, fault: Fault) -> Bug:
    judge, outcome = _where_it_shows_best(cell, fault)
    key, bugs = (judge.session.mode, cell.check, cell.policy), fault.work.bugs
    if key not in bugs:
        switches = fault.switches.script_lines(judge.session.target)
        bugs[key] = bug_of(outcome, judge.session, switches)
    return bugs[key]


def with_diagnosis(cell: Cell, fault: Fault, diagnosis: Diagnosis) -> Cell:
    fix, origin = diagnosis.fix or fault.outcome.fix, fault.locator.locate(diagnosis.origin)
    return replace(
        cell,
        fix=fix and fault.locator.scrub(fix),
        origin=str(origin) if origin else None,
        cause=fault.outcome.cause or diagnosis.cause or causes.UNKNOWN,
        location=fault.locator.locate(diagnosis.frames, diagnosis.sublayer) or cell.location,
        evidence=diagnosis.evidence and fault.locator.scrub(diagnosis.evidence),
    )


def _where_it_shows_best(cell: Cell, fault: Fault) -> tuple[Judge, Outcome]:
    """A fault that eager mode has too is explained there, where each op can be seen."""
    judge, outcome = fault.work.judge(cell.mode), fault.outcome
    if cell.mode == EAGER or judge.session.backend.lacks(cell.policy, EAGER):
        return judge, outcome
    eagerly = judge.eager.outcome(cell.check, cell.policy)
    is_alike = eagerly.status == outcome.status and bool(eagerly.crash) == bool(outcome.crash)
    return (judge.eager, eagerly) if is_alike else (judge, outcome)


def on_a_roomy_stack(work: Callable[[], Value]) -> Value:
    """Keep the depth of the call stack from slowing a target down.

    Since 3.11, CPython keeps frames in blocks of 16 KiB, and maps and unmaps a block each time that
    the stack crosses its edge. Under pytest that edge can lie inside an op's dispatch, which then
    takes twice as long. A frame too large for a block gets one of nearly twice its size, and the
    calls below it fit in the rest.
    """
    return work()


if sys.version_info >= (3, 11):
    on_a_roomy_stack.__code__ = on_a_roomy_stack.__code__.replace(co_stacksize=2**15)
