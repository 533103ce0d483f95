"""Choose the line of inquiry that fits the symptom."""

from __future__ import annotations

from conformance.checks.outcome import Outcome
from conformance.core.vocabulary import EAGER
from conformance.diagnosis.crashes import explain_crash
from conformance.diagnosis.graph import Culprit
from conformance.diagnosis.locations import SourceLocator
from conformance.diagnosis.numbers import explain_numbers, explain_rounded_write
from conformance.execution.session import TargetSession
from conformance.results import causes
from conformance.results.cells import ERROR

__all__ = ["Culprit", "find_culprit"]


def find_culprit(
    outcome: Outcome, session: TargetSession, locator: SourceLocator
) -> Culprit | None:
    if outcome.status == ERROR or outcome.invocation is None:
        return None
    if outcome.crash is not None:
        return explain_crash(outcome.crash, session, locator)
    if outcome.tensor is None or not session.backend.observes_ops:
        return None
    if session.mode != EAGER and not session.backend.lacks(outcome.invocation.setup.policy, EAGER):
        evidence = (
            f"Eager mode does not show it, so it comes from what {session.mode} mode rewrites."
        )
        return Culprit(None, session.instance(outcome.invocation.setup).called_at, "", evidence)
    if outcome.cause == causes.WEIGHTS_16BIT:
        return explain_rounded_write(outcome.invocation, outcome.tensor, session, locator)
    return explain_numbers(outcome.invocation, outcome.tensor, session, locator)
