"""Find the cause and the line of an outcome that did not pass, from a traced run."""

from __future__ import annotations

from conformance.backends.protocol import Stage
from conformance.checks.declaration import Outcome
from conformance.core.kinds import LOSS, METRIC, OPTIMIZER
from conformance.core.settings import EAGER
from conformance.diagnosis.crashes import explain_crash
from conformance.diagnosis.graph import Diagnosis, Graph
from conformance.diagnosis.locations import SourceLocator
from conformance.diagnosis.numbers import explain_numbers, explain_reduction, explain_rounded_write
from conformance.diagnosis.optimizers import explain_path, explain_refused_call
from conformance.diagnosis.promotion import explain_float32_product
from conformance.diagnosis.tasks import explain_task
from conformance.execution.session import TargetSession
from conformance.results import causes
from conformance.results.cells import ERROR


def without_a_trace(outcome: Outcome) -> Diagnosis:
    """What the check, or the traceback of a crash, tells by itself."""
    source = outcome.crash.raised if outcome.crash else outcome
    return Diagnosis(None, source.frames, source.sublayer, outcome.evidence)


def diagnose(outcome: Outcome, session: TargetSession, locator: SourceLocator) -> Diagnosis | None:
    """None if a trace has nothing to add."""
    invocation, backend = outcome.invocation, session.backend
    if outcome.status == ERROR or invocation is None:
        return None
    if outcome.crash is not None:
        is_in_a_step = outcome.crash.raised.stage is Stage.OPTIMIZER and session.kind == OPTIMIZER
        if is_in_a_step and not locator.is_own_code(outcome.crash.raised.frames):
            return explain_refused_call(outcome.crash, session)
        return explain_crash(outcome.crash, session, locator)
    if outcome.cause == causes.IGNORED_POLICY and outcome.fix is None and backend.observes_ops:
        return explain_float32_product(Graph(session, invocation, locator), outcome.frames)
    if outcome.cause is None and "curve" in outcome.measurements and backend.observes_ops:
        return explain_task(session, invocation.setup.policy, locator)
    if outcome.tensor is None or not backend.observes_ops:
        return None
    if session.kind == OPTIMIZER:
        return explain_path(invocation, outcome.tensor, session, locator)
    if outcome.cause == causes.WEIGHTS_16BIT and session.kind == METRIC:
        return None  # the check has named the line that makes the total
    if session.mode != EAGER and not backend.lacks(invocation.setup.policy, EAGER):
        mode = session.mode
        evidence = f"Eager mode does not show it, so it comes from what {mode} mode rewrites."
        return Diagnosis(None, session.instance(invocation.setup).called_at, "", evidence)
    if outcome.cause == causes.WEIGHTS_16BIT:
        return explain_rounded_write(invocation, outcome.tensor, session, locator)
    diagnosis = explain_numbers(invocation, outcome.tensor, session, locator)
    if diagnosis and session.kind == LOSS and locator.is_in_the_reduction(diagnosis.frames):
        return explain_reduction(diagnosis)
    return diagnosis
