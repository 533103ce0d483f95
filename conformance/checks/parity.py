"""With the same weights, inputs and noise, outputs and gradients are within the budget."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Mapping, Sequence

from conformance.backends.protocol import OUTPUT
from conformance.checks.declaration import (
    Check,
    Earlier,
    Outcome,
    errored,
    failed,
    noted,
    passed,
    skipped,
    unavailable,
    warned,
)
from conformance.checks.gradient import ALL_ZERO
from conformance.checks.moved_weights import after_move, compare_with_moved_weights, effects_in
from conformance.checks.soundness import the, worst
from conformance.core.kinds import LAYER, SCORERS
from conformance.core.policies import FLOAT32, MIXED_FLOAT16
from conformance.core.settings import EAGER
from conformance.execution.comparison import Comparison, Deviation, small_deviations
from conformance.execution.invocations import Invocation, Setup
from conformance.execution.session import TargetSession
from conformance.numerics.distance import output_parts
from conformance.numerics.formats import format_of
from conformance.results import causes
from conformance.results.cells import FAIL, PASS

_LISTED_TENSORS = 8
_NOT_MOVED = (
    "Only the initial weights were compared, because moved ones break float32 too, or give values "
    "beyond the dtype's range."
)
_ILL_CONDITIONED = 0.5
_TYPICAL = 3.0  # a sound layer uses a third of its budget at most, unless a tie flips


def results_match_float32(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    if policy == FLOAT32:
        return _is_repeatable(session)
    phases = comparable_phases(session)
    if not phases:
        return skipped("It draws noise, which cannot be shared without the op hooks.")
    deviations: list[Deviation] = []
    for training in phases:
        gradients = training == phases[-1] and has_gradients(earlier, policy)
        found, effects = _compared(session, policy, earlier, training, gradients)
        deviations += found
        if any(deviation.confirmed for deviation in deviations):
            break
    if not deviations:
        if not earlier("forward", policy).is_right:
            return skipped("Every output is beyond the dtype's range; see forward.")
        return errored("No output has a finite entry to compare.", causes.BROKEN_IN_FLOAT32)
    outcome = judge_deviations(session, deviations)
    if outcome.status == PASS and not outcome.is_note:
        outcome = _is_well_conditioned(deviations)
    if outcome.status == PASS and earlier("gradient", policy).is_unavailable:
        gap = "Only the outputs were compared, because the gradient cannot run here."
        outcome = replace(outcome, message=f"{outcome.message} {gap}".strip())
    outcome = replace(outcome, measurements=_measurements(deviations))
    if outcome.status == FAIL:
        return outcome
    return _with_moved_weights(session, policy, earlier, outcome, deviations, effects)


CHECK = Check(
    "parity",
    results_match_float32,
    order=5,
    kinds=(LAYER, *SCORERS),
    decides_for_models=True,
    rests_on="gradient",
    compares=True,
)


def _compared(
    session: TargetSession, policy: str, earlier: Earlier, training: bool, gradients: bool
) -> tuple[list[Deviation], dict[str, float]]:
    """The deviations, and `effects_in` float32. The runs of earlier checks may be close enough."""
    invocation, run = session.plain_run(policy, training)
    outputs = small_deviations(session, invocation, session.plain_run(FLOAT32, training)[1], run)
    if outputs is not None and not gradients:
        return outputs, {}
    of_the_step = earlier("gradient", policy).gradients
    if outputs is not None and training and of_the_step is not None:
        return [*outputs, *of_the_step], effects_in(session.float32_gradients())
    both = Comparison(session, Setup(policy), training, gradients=gradients)
    return both.deviations(), effects_in(both.reference)


def has_gradients(earlier: Earlier, policy: str) -> bool:
    return earlier("gradient", policy).is_right


def comparable_phases(session: TargetSession) -> Sequence[bool]:
    if session.backend.observes_ops:
        return session.phases
    return [training for training in (False, True) if _repeats(session, training, reseed=True)]


def judge_deviations(session: TargetSession, deviations: Sequence[Deviation]) -> Outcome:
    beyond = [deviation for deviation in deviations if deviation.confirmed]
    if not beyond:
        return passed()
    largest = max(beyond, key=lambda deviation: deviation.error)
    details: dict[str, Any] = {
        "invocation": largest.invocation,
        "tensor": largest.tensor,
        "deviation": largest,
    }
    tolerance = session.target.tolerance
    if tolerance is not None and largest.error <= tolerance[0]:
        message = f"{_describe(largest)} The declared tolerance is {_percent(tolerance[0])}: "
        return noted(message + tolerance[1])
    return failed(_describe(largest), **details)


def _with_moved_weights(
    session: TargetSession,
    policy: str,
    earlier: Earlier,
    initially: Outcome,
    deviations: Sequence[Deviation],
    effects: Mapping[str, float],
) -> Outcome:
    """A pass has a `move` if the initial weights hide a part of the target from later checks."""
    gradients = has_gradients(earlier, policy) or earlier("gradient", policy).message == ALL_ZERO
    moved = compare_with_moved_weights(session, policy, comparable_phases(session), gradients)
    if moved is None:
        return replace(initially, message=f"{initially.message} {_NOT_MOVED}".strip())
    judged = moved.failure or judge_deviations(session, moved.deviations)
    outcome = worst(
        [initially, judged if judged.status == PASS else after_move(judged, moved.move)]
    )
    if outcome.status == PASS and moved.wakes_any_of(effects):
        outcome = replace(outcome, move=moved.move)
    measurements = {} if moved.failure else _measurements([*deviations, *moved.deviations])
    return replace(outcome, measurements={**measurements, "moved": len(moved.move.names)})


def _is_well_conditioned(deviations: Sequence[Deviation]) -> Outcome:
    """A budget this wide would pass anything, and the user should know."""
    for deviation in deviations:
        wrong = _ILL_CONDITIONED < deviation.error <= deviation.budget / _TYPICAL
        if wrong and deviation.kind == "continuous" and deviation.tensor.startswith(OUTPUT):
            return warned(
                f"{the(deviation.name)} is off by {_percent(deviation.error)}, and rounding its "
                "inputs and weights changes float32's as much: no 16-bit version can be accurate.",
                cause=causes.LOST_PRECISION,
            )
    return passed()


def _describe(deviation: Deviation) -> str:
    subject, budget = the(deviation.name), _percent(deviation.budget)
    phase = (
        " in training" if deviation.invocation.call.training and not deviation.is_gradient else ""
    )
    if math.isinf(deviation.error):
        return f"{subject} is not finite{phase}, unlike float32's."
    if deviation.kind == "continuous":
        return f"{subject} is off by {_percent(deviation.error)}; the budget is {budget}."
    error = _percent(deviation.error)
    return f"{subject} differs from float32's in {error} of its entries; the budget is {budget}."


def _percent(share: float) -> str:
    return f"{100 * share:,.0f}%" if share >= 0.1 else f"{100 * share:.2g}%"


def _measurements(deviations: Sequence[Deviation]) -> dict[str, Any]:
    # An excess that did not recur was a flipped tie, and would only mislead as the headline.
    ranked = sorted(deviations, key=lambda d: (d.confirmed, d.ratio <= 1, d.ratio), reverse=True)
    worst_of_each: dict[str, Deviation] = {}
    for deviation in ranked:
        worst_of_each.setdefault(deviation.name, deviation)
    ranked = list(worst_of_each.values())

    def largest(is_gradient: bool) -> float | None:
        return max((d.error for d in deviations if d.is_gradient == is_gradient), default=None)

    return {
        "tensor": ranked[0].name,
        "error": ranked[0].error,
        "budget": ranked[0].budget,
        "output_error": largest(False),
        "gradient_error": largest(True),
        "gradient_compared": largest(True) is not None,
        "tensors": [
            {"name": d.name, "error": d.error, "budget": d.budget} for d in ranked[:_LISTED_TENSORS]
        ],
    }


def _is_repeatable(session: TargetSession) -> Outcome:
    if all(_repeats(session.eager, training) for training in session.phases):
        if session.mode == EAGER or all(_repeats(session, training) for training in session.phases):
            return passed()
        return unavailable(f"It draws noise that cannot be shared in {session.mode} mode.")
    return errored(
        "Two float32 builds with the same weights, inputs and seeds give different outputs. Keep "
        "the target's state in variables, and seed any generator of its own.",
        causes.BROKEN_IN_FLOAT32,
    )


def _repeats(session: TargetSession, training: bool, reseed: bool = False) -> bool:
    invocation, first = session.plain_run(FLOAT32, training)
    call = invocation.call
    if session.mode != EAGER:  # a graph's own generators start again after an eager draw
        first = session.run(invocation)
    if reseed:
        call = replace(call, noise=replace(call.noise, seed=session.seed("other noise")))
    second = session.run(Invocation(Setup(FLOAT32, fresh=session.mode == EAGER), call))
    precision = format_of(MIXED_FLOAT16)  # noise that no 16-bit comparison notices is harmless
    parts = output_parts(first.outputs, precision)
    return all(part.distance(second.outputs) <= precision.unit_roundoff for part in parts)
