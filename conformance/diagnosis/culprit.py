"""Choose the line of inquiry that fits the symptom."""

from __future__ import annotations

from conformance.diagnosis.crashes import explain_crash
from conformance.diagnosis.graph import Culprit
from conformance.diagnosis.lines import Lines
from conformance.diagnosis.numbers import explain_numbers, explain_rounded_write
from conformance.engine.bench import Bench
from conformance.engine.outcome import Outcome
from conformance.results import causes
from conformance.results.cells import ERROR
from conformance.vocabulary import EAGER

__all__ = ["Culprit", "find_culprit"]


def find_culprit(outcome: Outcome, bench: Bench, lines: Lines) -> Culprit | None:
    if outcome.status == ERROR or outcome.trial is None:
        return None
    if outcome.crash is not None:
        return explain_crash(outcome.crash, bench, lines)
    if outcome.tensor is None or not bench.backend.observes_ops:
        return None
    if bench.mode != EAGER and not bench.backend.lacks(outcome.trial.setup.policy, EAGER):
        evidence = f"Eager mode does not show it, so it comes from what {bench.mode} mode rewrites."
        return Culprit(None, bench.instance(outcome.trial.setup).called_at, "", evidence)
    if outcome.cause == causes.WEIGHTS_16BIT:
        return explain_rounded_write(outcome.trial, outcome.tensor, bench, lines)
    return explain_numbers(outcome.trial, outcome.tensor, bench, lines)
