"""Vary magnitudes, zeros, masks and sizes, and report the range that is safe."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping, Sequence

from conformance.backends.protocol import Run
from conformance.checks.declaration import Check, Earlier, Outcome, crashed, noted, passed, skipped
from conformance.checks.moved_weights import after_move
from conformance.checks.parity import comparable_phases, has_gradients, judge_deviations
from conformance.checks.soundness import is_in_domain, judge_soundness
from conformance.checks.stress.axes import (
    Axis,
    Point,
    axes_of,
    describe,
    is_far_fetched,
    is_resolved,
    magnitude_at,
    variation_at,
)
from conformance.checks.stress.search import Search
from conformance.core.kinds import LAYER, SCORERS
from conformance.core.policies import FLOAT32, compute_dtype
from conformance.core.settings import EAGER
from conformance.execution.comparison import Comparison
from conformance.execution.invocations import REFERENCE, Crash, Setup, in_float32
from conformance.execution.moving import Move
from conformance.execution.session import TargetSession
from conformance.numerics.batches import AS_DECLARED, Variation
from conformance.numerics.budget import gradient_sizes
from conformance.numerics.formats import format_of
from conformance.results.cells import FAIL, NOT_SEARCHED, SKIP, WARN

_EXAMPLES = {"quick": 8, "default": 8, "nightly": 24}


def declared_range_is_safe(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    if policy == FLOAT32:
        return skipped("float32 is the reference.")
    precision = format_of(policy)
    axes = axes_of(session.target, precision, with_sizes=session.mode == EAGER)
    if not axes and axes_of(session.target, precision):
        return skipped("Sizes are varied in eager mode alone, since each would be compiled anew.")
    if not axes:
        return skipped("Its inputs have no float spec, mask or free size to vary.")
    if session.settings.profile == "quick":
        axes = [axis.as_declared() for axis in axes]  # only these values can give a `fail`
    if session.is_workaround:  # only a `fail` counts against it
        axes = [axis.as_declared() for axis in axes]
    if not comparable_phases(session):
        return skipped("It draws noise, which cannot be shared without the op hooks.")
    outcomes: dict[Point, Outcome | None] = {}
    move = earlier("parity", policy).move
    declared = _declared_run(session, policy, has_gradients(earlier, policy), move)

    def breaks(point: Point) -> bool | None:
        if not is_resolved(axes, point, precision):
            return None
        variation = variation_at(axes, point)
        usual = _usual_gradients(declared, variation.scale, magnitude_at(axes, point))
        outcome = outcomes[point] = _probe(session, policy, earlier, variation, point.draw, usual)
        return None if outcome is None else outcome.status == FAIL

    settings = session.settings
    report = Search(axes, breaks, settings.stress_seed, _EXAMPLES[settings.profile]).run()
    safe = f"{compute_dtype(policy)} is safe {report.summary}." if report.summary else ""
    measurements: dict[str, Any] = {"ranges": report.ranges, "seed": settings.stress_seed}
    if report.failing is None:
        reason = None if session.is_workaround else _why_not_searched(session, axes, outcomes)
        if reason is not None:
            return Outcome(
                SKIP, f"Not searched: {reason}", {**NOT_SEARCHED, "seed": settings.stress_seed}
            )
        return passed(safe, measurements={**measurements, "searched": True})
    outcome = outcomes[report.failing]
    assert outcome is not None
    outcome = after_move(outcome, move) if move else outcome
    measurements["failing_input"] = where = describe(axes, report.failing)
    if is_far_fetched(axes, report.failing):
        message = f"It breaks only far from the declared inputs, with {where}."
        return noted(message, measurements={**measurements, "searched": True})
    place = "inside" if report.is_declared else "outside"
    message = f"It breaks with {where}, {place} the declared inputs. {outcome.message} {safe}"
    return replace(
        outcome,
        status=FAIL if report.is_declared else WARN,
        message=message.strip(),
        measurements=measurements,
    )


CHECK = Check(
    "stress",
    declared_range_is_safe,
    order=9,
    kinds=(LAYER, *SCORERS),
    rests_on="parity",
    is_slow=True,
    searches_inputs=True,
)


def _why_not_searched(
    session: TargetSession, axes: Sequence[Axis], outcomes: Mapping[Point, Outcome | None]
) -> str | None:
    """A search that found nothing is a `pass` only if it looked beyond what parity has seen."""
    if session.settings.profile == "quick":
        return "the quick profile keeps to the declared inputs, and those hold."
    nominal = tuple(axis.nominal for axis in axes)
    if any(found is not None and point.values != nominal for point, found in outcomes.items()):
        return None
    return "every other input breaks float32 too, or is beyond the dtype's range."


def _declared_run(session: TargetSession, policy: str, gradients: bool, move: Move | None) -> Run:
    call = session.rounded_call(policy, comparable_phases(session)[-1], AS_DECLARED, 0, move)
    scale = 1.0 if gradients else None
    return session.run(in_float32(replace(call, loss_scale=scale)))


def _usual_gradients(declared: Run, scale: float, magnitude: float) -> dict[str, float]:
    """The sizes to expect. A gradient far below its own has vanished in float32 too.

    Weights' gradients follow the inputs' magnitude. Those of the inputs may fall with small inputs,
    and with the share of units that large ones leave unsaturated.
    """
    kinds = (
        (declared.weight_gradients, magnitude),
        (declared.input_gradients, min(scale, scale**-0.5)),
    )
    return {
        name: factor * size
        for gradients, factor in kinds
        for name, size in gradient_sizes(gradients).items()
    }


def _probe(
    session: TargetSession,
    policy: str,
    earlier: Earlier,
    variation: Variation,
    draw: int,
    usual: Mapping[str, float],
) -> Outcome | None:
    """None outside the domain: where float32 breaks, or where no 16-bit layer could be right."""
    phases = comparable_phases(session)
    for training in phases:
        gradients = training == phases[-1] and has_gradients(earlier, policy)
        try:
            comparison = Comparison(
                session,
                Setup(policy),
                training,
                gradients=gradients,
                variation=variation,
                draw=draw,
                usual_gradients=usual,
                move=earlier("parity", policy).move,
            )
            if not is_in_domain(session, comparison):
                return None
            outcome = _holds(session, comparison, earlier)
        except Crash as crash:
            blameless = crash.invocation.setup == REFERENCE or crash.raised.out_of_memory
            return None if blameless else crashed(crash)
        if outcome is None or outcome.status == FAIL:
            return outcome
    return passed()


def _holds(session: TargetSession, comparison: Comparison, earlier: Earlier) -> Outcome | None:
    invocation, run, reference = comparison.invocation, comparison.result, comparison.reference
    sound = judge_soundness(session, invocation, run, reference)
    if sound.status == FAIL:
        return sound
    if sound.status == WARN and earlier("forward", invocation.setup.policy).is_right:
        return None
    return judge_deviations(session, comparison.deviations())
