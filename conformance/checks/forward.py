"""With compute-dtype inputs, outputs and losses are finite wherever float32's are."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from conformance.checks.soundness import is_sound, worst
from conformance.engine.bench import Bench
from conformance.engine.outcome import Outcome, errored, passed
from conformance.engine.trials import REFERENCE, Crash, Setup, Trial
from conformance.results import causes
from conformance.results.cells import FAIL
from conformance.vocabulary import FLOAT32


def outputs_are_finite(bench: Bench, policy: str) -> Outcome:
    # Both phases run, since a crash in one says more than wrong values in the other.
    outcome = worst([_holds_in_phase(bench, policy, training) for training in (False, True)])
    if policy != FLOAT32 and outcome.status != FAIL and _builds_into_a_model(bench):
        bench.run(_functional(bench, policy))
    devices = list(bench.plain_run(policy, True)[1].devices)
    return replace(outcome, measurements={"devices": devices})


def _holds_in_phase(bench: Bench, policy: str, training: bool) -> Outcome:
    if policy == FLOAT32:
        return _can_be_the_reference(bench, training)
    reference = bench.plain_run(FLOAT32, training)[1]
    return is_sound(bench, *bench.plain_run(policy, training), reference)


def _functional(bench: Bench, policy: str) -> Trial:
    return Trial(Setup(policy), replace(bench.call(policy), functional=True))


def _builds_into_a_model(bench: Bench) -> bool:
    """Keras 3 then calls a layer on placeholders, and its weights behave differently."""

    def in_float32() -> bool:
        try:
            bench.run(_functional(bench, FLOAT32))
        except Crash:
            return False
        return True

    is_layer = bench.instance(REFERENCE).policy is not None
    return (
        bench.backend.builds_functional and is_layer and bench.remembered("functional", in_float32)
    )


def _can_be_the_reference(bench: Bench, training: bool) -> Outcome:
    outputs = bench.plain_run(FLOAT32, training)[1].outputs
    if not any(values.size for values in outputs.values()):
        return errored(
            "The call returns no tensor, so there is nothing to compare. Use `call=` to return "
            "the tensors that matter.",
            causes.BAD_DECLARATION,
        )
    for name, values in outputs.items():
        # Some -inf may be a deliberate mask. With nothing finite, any policy would match.
        if values.dtype.kind == "f" and values.size and not np.isfinite(values).any():
            message = f"Nothing in {name} is finite in float32."
            if name.startswith(("output", "losses")):
                return errored(message, causes.BROKEN_IN_FLOAT32)
    return passed()
