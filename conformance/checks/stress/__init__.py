"""Vary magnitudes, zeros, masks and sizes, and report the range that is safe."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping, Sequence

from conformance.checks.declaration import Check, Earlier, Outcome, noted, passed, skipped
from conformance.checks.moved_weights import after_move
from conformance.checks.parity import comparable_phases
from conformance.checks.stress.axes import Axis, Point, axes_of, describe, is_far_fetched
from conformance.checks.stress.probes import Probes
from conformance.checks.stress.search import Search
from conformance.core.kinds import LAYER, SCORERS
from conformance.core.policies import FLOAT32, compute_dtype
from conformance.core.settings import EAGER
from conformance.execution.session import TargetSession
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
    probes, settings = Probes(session, policy, earlier, axes), session.settings
    outcomes, move = probes.outcomes, earlier("parity", policy).move
    search = Search(axes, probes.breaks, settings.stress_seed, _EXAMPLES[settings.profile])
    # A deeper search is what the nightly profile is for.
    report = search.run(None if settings.profile == "nightly" else probes.is_plainly_sound)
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
