"""With compute-dtype inputs, outputs and losses are finite wherever float32's are."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Iterator

import numpy as np

from conformance.backends.protocol import LOSSES, OUTPUT, VARIABLE, Unavailable
from conformance.checks.declaration import Check, Earlier, Outcome, crashed, errored, passed
from conformance.checks.soundness import judge_fallbacks, judge_soundness, worst
from conformance.core.kinds import LAYER, SCORERS
from conformance.core.policies import FLOAT32
from conformance.core.settings import EAGER, GRAPH
from conformance.execution.invocations import REFERENCE, Crash, Invocation, Setup, in_float32
from conformance.execution.session import TargetSession
from conformance.results import causes
from conformance.results.cells import FAIL

_ONLY_IN_A_GRAPH = "It runs eagerly, but not in a graph, which `fit()` uses."


def outputs_are_finite(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    # Both phases run, since a crash in one says more than wrong values in the other.
    outcome = worst([_holds_in_phase(session, policy, training) for training in (False, True)])
    if policy != FLOAT32 and outcome.status != FAIL and _builds_into_a_model(session):
        session.run(_functional(session, policy))
    if policy != FLOAT32 and outcome.status != FAIL and session.mode == EAGER:
        outcome = worst([outcome, *_crashes_in_a_graph(session, policy)])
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


def _crashes_in_a_graph(session: TargetSession, policy: str) -> Iterator[Outcome]:
    """`fit()` traces the call, so one whose eager ops hint at a dtype error there is traced too."""
    for training in (True, False):
        invocation, run = session.plain_run(policy, training)
        if not run.graph_advice:
            continue
        call = replace(invocation.call, mode=GRAPH)
        try:
            session.run(Invocation(invocation.setup, call))
        except Crash as crash:
            with suppress(Crash, Unavailable):  # a graph may not run in float32 either
                session.run(in_float32(call))
                outcome = crashed(crash)
                message = f"{_ONLY_IN_A_GRAPH} {outcome.message}"
                yield replace(outcome, message=message, fix=run.graph_advice)
        except Unavailable:
            return


def _functional(session: TargetSession, policy: str) -> Invocation:
    call = replace(session.call(policy), functional=True)
    if session.backend.builds_functional:
        return Invocation(Setup(policy), call)
    return Invocation(Setup(policy, fresh=True), replace(call, state=None))


def _builds_into_a_model(session: TargetSession) -> bool:
    """Keras 3 then calls a layer on placeholders, and its weights behave differently.

    On Keras 2 they differ only in `build`, which reads them in 16 bits there and not otherwise.
    """

    def does_in_float32() -> bool:
        try:
            session.run(_functional(session, FLOAT32))
        except Crash:
            return False
        return True

    reference = session.instance(REFERENCE)
    return (
        (session.backend.builds_functional or reference.reads_weights_in_build)
        and reference.policy is not None
        and session.original.cached("functional", does_in_float32)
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
