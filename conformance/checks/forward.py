"""With compute-dtype inputs, outputs and losses are finite wherever float32's are."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from conformance.backends.protocol import LOSSES, OUTPUT, VARIABLE
from conformance.checks.declaration import Check, Earlier, Outcome, errored, passed
from conformance.checks.soundness import judge_fallbacks, judge_soundness, worst
from conformance.core.kinds import LAYER, SCORERS
from conformance.core.policies import FLOAT32
from conformance.execution.invocations import REFERENCE, Crash, Invocation, Setup
from conformance.execution.session import TargetSession
from conformance.results import causes
from conformance.results.cells import FAIL


def outputs_are_finite(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    # Both phases run, since a crash in one says more than wrong values in the other.
    outcome = worst([_holds_in_phase(session, policy, training) for training in (False, True)])
    if policy != FLOAT32 and outcome.status != FAIL and _builds_into_a_model(session):
        session.run(_functional(session, policy))
    fallbacks = (judge_fallbacks(*session.plain_run(policy, phase)) for phase in (False, True))
    outcome = worst([outcome, *fallbacks])
    devices = list(session.plain_run(policy, True)[1].devices)
    return replace(outcome, measurements={"devices": devices})


CHECK = Check(
    "forward", outputs_are_finite, order=1, kinds=(LAYER, *SCORERS), decides_for_models=True
)


def _holds_in_phase(session: TargetSession, policy: str, training: bool) -> Outcome:
    if policy == FLOAT32:
        return _can_be_the_reference(session, training)
    reference = session.plain_run(FLOAT32, training)[1]
    return judge_soundness(session, *session.plain_run(policy, training), reference)


def _functional(session: TargetSession, policy: str) -> Invocation:
    return Invocation(Setup(policy), replace(session.call(policy), functional=True))


def _builds_into_a_model(session: TargetSession) -> bool:
    """Keras 3 then calls a layer on placeholders, and its weights behave differently."""

    def in_float32() -> bool:
        try:
            session.run(_functional(session, FLOAT32))
        except Crash:
            return False
        return True

    is_layer = session.instance(REFERENCE).policy is not None
    return (
        session.backend.builds_functional
        and is_layer
        and session.original.cached("functional", in_float32)
    )


def _has_a_result(session: TargetSession) -> bool:
    """A variable that no call changes says nothing about what the call computes."""
    before = {VARIABLE + variable.name: variable.values for variable in session.state.variables}
    return any(
        values.size and not (name in before and np.array_equal(values, before[name]))
        for training in (False, True)
        for name, values in session.plain_run(FLOAT32, training)[1].outputs.items()
    )


def _can_be_the_reference(session: TargetSession, training: bool) -> Outcome:
    outputs = session.plain_run(FLOAT32, training)[1].outputs
    if not any(values.size for values in outputs.values()) or not _has_a_result(session):
        return errored(
            "The call returns no tensor, so there is nothing to compare. Use `call=` to return "
            "the tensors that matter.",
            causes.BAD_DECLARATION,
        )
    for name, values in outputs.items():
        # Some -inf may be a deliberate mask. With nothing finite, any policy would match.
        if values.dtype.kind == "f" and values.size and not np.isfinite(values).any():
            message = f"Nothing in {name} is finite in float32."
            if name.startswith((OUTPUT, LOSSES)):
                return errored(message, causes.BROKEN_IN_FLOAT32)
    return passed()
