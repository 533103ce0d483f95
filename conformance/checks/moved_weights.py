"""The second half of `parity`: compare again, with the weights moved off their initial values."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Mapping, Sequence

from conformance.backends.protocol import GRADIENT, Run
from conformance.checks.declaration import Outcome, crashed
from conformance.checks.soundness import if_plainly_sound, is_in_domain, judge_soundness
from conformance.core.policies import FLOAT32
from conformance.core.wording import first_of
from conformance.execution.comparison import Comparison, Deviation
from conformance.execution.invocations import REFERENCE, Crash, Setup
from conformance.execution.moving import Move, biases_of_kernels, planned_move
from conformance.execution.session import TargetSession
from conformance.numerics.budget import gradient_sizes
from conformance.results.cells import FAIL, WARN

# Shares of the largest gradient: one that is as good as none, and one that clearly is not.
_ASLEEP, _AWAKE = 1e-5, 1e-3
_LISTED = 3


@dataclass
class MovedComparison:
    move: Move
    deviations: list[Deviation] = field(default_factory=list)
    failure: Outcome | None = None  # a crash, another shape, or a value that is not finite
    effects: dict[str, float] = field(default_factory=dict)  # as `effects_in` gives them

    @property
    def breaks(self) -> bool:
        return self.failure is not None or any(found.confirmed for found in self.deviations)

    def wakes_any_of(self, initially: Mapping[str, float]) -> bool:
        """Whether a weight or an input that had no effect on the loss has one now."""
        return any(
            initially.get(name, 0.0) < _ASLEEP and now > _AWAKE
            for name, now in self.effects.items()
        )


def compare_with_moved_weights(
    session: TargetSession, policy: str, phases: Sequence[bool], gradients: bool
) -> MovedComparison | None:
    """None if no moved weights were found on which float32 works and the format has room."""
    in_training = session.plain_run(FLOAT32, True)[1]
    planned = session.original.cached("move", lambda: planned_move(session.builds, in_training))
    if session.backend.observes_ops and _zeros_may_hide_a_phase(session):
        phases = (False, True)
    compare = partial(_compare, session, policy, phases, gradients)
    found = compare(planned) or compare(planned._replace(cautious=True))
    # Only a failure costs more runs. Each one puts back variables that may not be to blame.
    if found is not None and found.breaks and found.effects:
        # Training never moves a weight that has no gradient.
        idle = {w for w in found.move.weights if found.effects.get(GRADIENT + w, 0.0) < _ASLEEP}
        found = compare(found.move.without(idle)) if idle else found
    if found is not None and found.breaks and found.failure is None:
        # A bias far above a faint signal drowns it, which no training would allow.
        biases = biases_of_kernels(session.state).intersection(found.move.weights)
        fewer = compare(found.move.without(biases)) if biases else None
        found = found if fewer is None or found.wakes_any_of(fewer.effects) else fewer
    if found is not None and found.breaks and found.move.weights and found.move.statistics:
        fewer = compare(found.move.without(found.move.statistics))
        found = fewer if fewer is not None and fewer.breaks else found
    return found


def _zeros_may_hide_a_phase(session: TargetSession) -> bool:
    """A gate at zero makes training and inference agree, whatever lies behind it."""
    inference, training = (session.plain_run(FLOAT32, phase)[1] for phase in (False, True))
    zeros = {v.name for v in session.state.variables if v.trainable and not v.values.any()}
    may_differ = inference.ops != training.ops or session.instance(REFERENCE).takes_training
    return may_differ and bool(zeros - biases_of_kernels(session.state))


def after_move(outcome: Outcome, move: Move) -> Outcome:
    names = first_of(move.names, _LISTED)
    situation = f"This is with weights that have left their initial values ({names})."
    return replace(outcome, message=f"{outcome.message} {situation}", move=move)


def _compare(
    session: TargetSession, policy: str, phases: Sequence[bool], gradients: bool, move: Move
) -> MovedComparison | None:
    found = MovedComparison(move)
    for training in reversed(phases) if move.names else ():
        with_gradients = gradients and training == phases[-1]
        compare = partial(
            Comparison, session, Setup(policy), training, gradients=with_gradients, move=move
        )
        quickly = if_plainly_sound(session, partial(compare, rounded=False))
        if quickly is not None:
            found.deviations += quickly[0]
            found.effects.update(effects_in(quickly[1]))
            continue
        try:
            both = compare()
            if not is_in_domain(session, both):
                return None
            found.effects.update(effects_in(both.reference))
            sound = judge_soundness(session, both.invocation, both.result, both.reference)
            if sound.status == WARN:
                return None  # the true output is beyond the format's range
            if sound.status == FAIL:
                found.failure = sound
            else:
                found.deviations += both.deviations()
        except Crash as crash:
            if crash.invocation.setup == REFERENCE and not crash.raised.out_of_memory:
                return None
            found.failure = crashed(crash)
        if found.breaks:
            break
    return found


def effects_in(reference: Run) -> dict[str, float]:
    """The size of each gradient, as a share of the largest."""
    sizes = gradient_sizes(reference.gradients)
    largest = max(sizes.values(), default=0.0)
    return {name: size / largest for name, size in sizes.items() if size}
