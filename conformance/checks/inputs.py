"""Float32 inputs, as data sets and float32 layers supply them, work too."""

from __future__ import annotations

from dataclasses import replace

from conformance.checks.soundness import is_sound, worst
from conformance.engine.bench import Bench
from conformance.engine.outcome import Outcome, crashed, passed, warned
from conformance.engine.trials import Crash
from conformance.results import causes
from conformance.results.cells import FAIL, WARN
from conformance.vocabulary import FLOAT32, compute_dtype


def float32_inputs_work(bench: Bench, policy: str) -> Outcome:
    contract = bench.target.input_contract
    if contract is not None:
        other = compute_dtype(policy) if contract[0] == FLOAT32 else FLOAT32
        return excused_by_contract(bench, _fed_as(bench, policy, other))
    outcome = _fed_as(bench, policy, FLOAT32)
    if outcome.status == FAIL:
        return _prefixed(outcome, "Its float inputs are all float32.")
    free = [x.name for x in bench.batch(policy).inputs if x.is_float and not x.pinned]
    for name in free if len(free) > 1 and policy != FLOAT32 else ():
        mix = _fed_as(bench, policy, FLOAT32, only=name)
        if mix.status == FAIL:
            return replace(_prefixed(mix, f"Only {name} is float32."), status=WARN)
    return outcome


def excused_by_contract(bench: Bench, outcome: Outcome) -> Outcome:
    contract = bench.target.input_contract
    if contract is None or outcome.status != FAIL:
        return outcome if contract is None else passed()
    dtype = "the compute dtype" if contract[0] == "compute" else contract[0]
    return warned(
        f"By contract, inputs must be in {dtype}: {contract[1]}", cause=causes.INPUT_CONTRACT
    )


def _fed_as(bench: Bench, policy: str, dtype: str, only: str | None = None) -> Outcome:
    def in_phase(training: bool) -> Outcome:
        batch = bench.batch(policy).fed_as(dtype, compute_dtype(policy), only)
        reference = bench.plain_run(FLOAT32, training)[1]
        try:
            return is_sound(bench, *bench.run_on(policy, training, batch), reference)
        except Crash as crash:
            return crashed(crash)

    return passed() if policy == FLOAT32 else worst(map(in_phase, bench.phases))


def _prefixed(outcome: Outcome, situation: str) -> Outcome:
    if not outcome.trial or not any(x.is_float for x in outcome.trial.call.batch.inputs):
        return outcome
    return replace(outcome, message=f"{situation} {outcome.message}")
