"""Compare the target with float32 at one point of the search."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial
from typing import Callable, Iterator, Sequence

from conformance.backends.protocol import Run
from conformance.checks.declaration import Earlier, Outcome, crashed, passed
from conformance.checks.parity import comparable_phases, has_gradients, judge_deviations
from conformance.checks.soundness import if_plainly_sound, is_in_domain, judge_soundness
from conformance.checks.stress.axes import Axis, Point, is_resolved, magnitude_at, variation_at
from conformance.core.policies import FLOAT32
from conformance.execution.comparison import Comparison
from conformance.execution.invocations import REFERENCE, Crash, Invocation, Setup
from conformance.execution.session import TargetSession
from conformance.numerics.batches import AS_DECLARED
from conformance.numerics.budget import gradient_sizes
from conformance.numerics.formats import format_of
from conformance.results.cells import FAIL, WARN


class Probes:
    """An outcome is None where float32 breaks, or where no 16-bit layer could be right."""

    def __init__(
        self, session: TargetSession, policy: str, earlier: Earlier, axes: Sequence[Axis]
    ) -> None:
        self._session, self._policy, self._earlier, self._axes = session, policy, earlier, axes
        self._phases, self._move = comparable_phases(session), earlier("parity", policy).move
        self.outcomes: dict[Point, Outcome | None] = {}

    def breaks(self, point: Point) -> bool | None:
        if not is_resolved(self._axes, point, format_of(self._policy)):
            return None
        outcome = self.outcomes[point] = self._outcome_at(point)
        return None if outcome is None else outcome.status == FAIL

    def is_plainly_sound(self, point: Point) -> bool:
        rounded = bool(variation_at(self._axes, point).offset)  # or rounding would be the error
        comparisons = (partial(compare, rounded=rounded) for compare in self._comparisons(point))
        if not all(if_plainly_sound(self._session, compare) for compare in comparisons):
            return False
        self.outcomes[point] = passed()
        return True

    def _outcome_at(self, point: Point) -> Outcome | None:
        for compare in self._comparisons(point):
            try:
                outcome = self._judged(compare())
            except Crash as crash:
                blameless = crash.invocation.setup == REFERENCE or crash.raised.out_of_memory
                return None if blameless else crashed(crash)
            if outcome is None or outcome.status == FAIL:
                return outcome
        return passed()

    def _judged(self, both: Comparison) -> Outcome | None:
        if not is_in_domain(self._session, both):
            return None
        sound = judge_soundness(self._session, both.invocation, both.result, both.reference)
        if sound.status == FAIL:
            return sound
        if sound.status == WARN and self._earlier("forward", self._policy).is_right:
            return None
        return judge_deviations(self._session, both.deviations())

    def _comparisons(self, point: Point) -> Iterator[Callable[..., Comparison]]:
        """One for each phase."""
        for training in self._phases:
            gradients = training == self._phases[-1] and has_gradients(self._earlier, self._policy)
            yield partial(
                Comparison,
                self._session,
                Setup(self._policy),
                training,
                gradients=gradients,
                variation=variation_at(self._axes, point),
                draw=point.draw,
                usual_gradients=self._usual_gradients(point) if gradients else None,
                move=self._move,
            )

    def _usual_gradients(self, point: Point) -> dict[str, float]:
        """The sizes to expect. A gradient far below its own has vanished in float32 too.

        Weights' gradients follow the inputs' magnitude. Those of the inputs may fall with small
        inputs, and with the share of units that large ones leave unsaturated.
        """
        scale = variation_at(self._axes, point).scale
        factors = (magnitude_at(self._axes, point), min(scale, scale**-0.5))
        kinds = zip(self._declared_gradients, factors)
        return {name: factor * size for sizes, factor in kinds for name, size in sizes.items()}

    @cached_property
    def _declared_gradients(self) -> tuple[dict[str, float], dict[str, float]]:
        """The sizes of those of the weights, and of those of the inputs."""
        session, training, move = self._session, self._phases[-1], self._move

        def with_other_weights_or_phase() -> Run:
            call = session.drawn_call(FLOAT32, training, AS_DECLARED, 0, move)
            return session.run(Invocation(REFERENCE, replace(call, loss_scale=1.0)))

        if training and move is None:
            run = session.float32_gradients()
        else:
            run = session.original.cached(("declared", move), with_other_weights_or_phase)
        return gradient_sizes(run.weight_gradients), gradient_sizes(run.input_gradients)
