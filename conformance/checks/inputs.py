"""Float32 inputs, as data sets and float32 layers supply them, work too."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from conformance.checks.declaration import Check, Earlier, Outcome, crashed, noted, passed
from conformance.checks.soundness import judge_soundness, worst
from conformance.core.kinds import LAYER, SCORERS
from conformance.core.policies import FLOAT32, compute_dtype
from conformance.execution.invocations import Crash, Invocation, attempting
from conformance.execution.session import TargetSession
from conformance.results.cells import FAIL, WARN


def float32_inputs_work(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    contract = session.target.input_contract
    if contract is not None:
        other = compute_dtype(policy) if contract[0] == FLOAT32 else FLOAT32
        return excused_by_contract(session, _fed_as(session, policy, other))
    outcome = _fed_as(session, policy, FLOAT32)
    if outcome.status == FAIL:
        return _prefixed(outcome, "Its float inputs are all float32.")
    free = [x.name for x in session.batch(policy).inputs if x.is_float and not x.pinned]
    for name in free if len(free) > 1 and policy != FLOAT32 else ():
        mix = _fed_as(session, policy, FLOAT32, only=name)
        if mix.status == FAIL:
            return replace(_prefixed(mix, f"Only {name} is float32."), status=WARN)
    return outcome


CHECK = Check("inputs", float32_inputs_work, order=2, kinds=(LAYER, *SCORERS))


def excused_by_contract(session: TargetSession, outcome: Outcome) -> Outcome:
    contract = session.target.input_contract
    if contract is None or outcome.status != FAIL:
        return outcome if contract is None else passed()
    dtype = "the compute dtype" if contract[0] == "compute" else contract[0]
    return noted(f"By contract, inputs must be in {dtype}: {contract[1]}")


def with_masks_from_outside(
    session: TargetSession, invocation: Invocation, policy: str
) -> Invocation:
    """Other layers make a mask of the compute dtype, and they follow the global `policy`.

    A mask stays in the layer's own dtype if the call runs only with that.
    """
    batch, dtype = invocation.call.batch, compute_dtype(policy)
    masks = {x.name: x.dtype for x in batch.inputs if x.is_compute_mask}
    if set(masks.values()) <= {dtype}:
        return invocation
    batch = batch.map(lambda x: replace(x, dtype=dtype) if x.name in masks else x)
    other = Invocation(invocation.setup, replace(invocation.call, batch=batch))
    for candidate in (other, invocation):
        with suppress(Crash), attempting(candidate):
            session.instance(candidate.setup).run(candidate.call)  # a crash spoils an instance
            return candidate
    return other


def _fed_as(session: TargetSession, policy: str, dtype: str, only: str | None = None) -> Outcome:
    def in_phase(training: bool) -> Outcome:
        batch = session.batch(policy).fed_as(dtype, compute_dtype(policy), only)
        reference = session.plain_run(FLOAT32, training)[1]
        try:
            return judge_soundness(session, *session.run_on(policy, training, batch), reference)
        except Crash as crash:
            return crashed(crash)

    return passed() if policy == FLOAT32 else worst(map(in_phase, session.phases))


def _prefixed(outcome: Outcome, situation: str) -> Outcome:
    if not outcome.invocation or not any(x.is_float for x in outcome.invocation.call.batch.inputs):
        return outcome
    return replace(outcome, message=f"{situation} {outcome.message}")
