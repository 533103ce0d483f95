"""With compute-dtype inputs, outputs and losses are finite wherever float32's are."""

from __future__ import annotations

import numpy as np

from conformance.checks.soundness import is_sound, worst
from conformance.engine.bench import Bench
from conformance.engine.outcome import Outcome, errored, passed
from conformance.results import causes
from conformance.vocabulary import FLOAT32


def outputs_are_finite(bench: Bench, policy: str) -> Outcome:
    if policy == FLOAT32:
        return worst(_can_be_the_reference(bench, training) for training in (False, True))
    return worst(
        is_sound(bench, *bench.plain_run(policy, training), bench.plain_run(FLOAT32, training)[1])
        for training in (False, True)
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
