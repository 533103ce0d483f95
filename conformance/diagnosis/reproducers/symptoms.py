"""Say what a script has to show, from the outcome of the check that failed."""

from __future__ import annotations

import contextlib
import math
from dataclasses import replace

import numpy as np

from conformance.backends.scripting import Bug, Symptom, Unwritable
from conformance.batches import task_draws
from conformance.diagnosis.cost import is_costly
from conformance.engine.bench import Bench
from conformance.engine.comparison import Deviation
from conformance.engine.outcome import Outcome
from conformance.engine.trials import REFERENCE, Crash, Trial, in_float32
from conformance.numerics.distance import output_parts
from conformance.numerics.formats import format_of
from conformance.results import causes
from conformance.vocabulary import FLOAT32

_PHASES = {"in training": True, "in inference": False}
_MARGIN = 2.0  # the script's weights are not the check's, so neither is its budget
_SHORTFALL = 0.1


def bug_of(outcome: Outcome, bench: Bench) -> Bug:
    if outcome.trial is None:
        raise Unwritable("the failure is not in one call that can be made again")
    trial = _as_a_user_makes_it(outcome.trial, outcome.crash, bench)
    setup, call = trial.setup, trial.call
    usual = bench.plain_run(FLOAT32, call.training)[1]
    bug = Bug(
        Symptom.OTHER_SHAPES,
        bench.target,
        bench.instance(REFERENCE),
        setup.policy,
        setup.dtype,
        setup.reload,
        call,
        phase_matters=len(bench.phases) > 1,
        ops=usual.ops,
        is_costly=is_costly(bench),
        tensor=outcome.tensor,
    )
    if setup.fresh and bench.target.task is not None:
        bug = replace(bug, task_draws=task_draws(bench.target.task, bench.settings.seed))
    if outcome.crash is not None:
        raised = outcome.crash.raised
        return replace(bug, symptom=Symptom.CRASH, error=raised.error, stage=raised.stage)
    if outcome.cause == causes.MISSING_LOSS_SCALING:
        return replace(bug, symptom=Symptom.UNSCALED_LOSS)
    if setup.fresh:
        return replace(bug, symptom=Symptom.NOT_LEARNING, limit=_allowed_shortfall(outcome))
    if outcome.op is not None:
        return replace(bug, symptom=Symptom.MISSING_KERNEL, op=outcome.op)
    if outcome.cause == causes.WEIGHTS_16BIT:
        return replace(bug, symptom=Symptom.ROUNDED_WRITE if bug.tensor else Symptom.NARROW_WEIGHTS)
    if bug.tensor is not None and not bug.tensor.startswith("gradient"):
        bug = replace(bug, call=replace(call, loss_scale=None))
    if outcome.deviation is not None and math.isfinite(outcome.deviation.error):
        return _wrong_numbers(bug, outcome.deviation, bench)
    return replace(bug, symptom=Symptom.NON_FINITE) if bug.tensor else bug


def _as_a_user_makes_it(trial: Trial, crash: Crash | None, bench: Bench) -> Trial:
    """A crash can come before the trial's own call: in the build, or in making the variables."""
    setup, call = trial.setup, trial.call
    stage = crash.raised.stage if crash else ""
    if setup.reload is not None or stage == "while building":
        with contextlib.suppress(Crash):
            call = replace(call, batch=bench.batch(setup.dtype or setup.policy))
    if stage in _PHASES:
        plain = replace(call, training=_PHASES[stage], loss_scale=None, functional=False)
        # Some frameworks run other code in a forward pass that they differentiate.
        if call.loss_scale is None or _crashes(Trial(setup, plain), bench):
            call = plain
    return Trial(setup, call)


def _crashes(trial: Trial, bench: Bench) -> bool:
    try:
        bench.run(trial)
    except Crash:
        return True
    return False


def _wrong_numbers(bug: Bug, deviation: Deviation, bench: Bench) -> Bug:
    error, budget = deviation.error, deviation.budget
    if deviation.kind == "continuous":
        limit = min(_MARGIN * budget, math.sqrt(budget * error))
    else:  # a flipped tie can exceed a budget of zero
        limit = max(budget, error / 4)
    limit = max(limit, bench.target.tolerance[0] if bench.target.tolerance else 0.0)
    bug = replace(bug, symptom=Symptom.WRONG, kind=deviation.kind, limit=limit)
    if deviation.is_gradient or deviation.kind == "discrete":
        return bug
    outputs = bench.run(in_float32(bug.call)).outputs
    parts = output_parts({deviation.tensor: outputs[deviation.tensor]}, format_of(bug.policy))
    part = next((part for part in parts if part.name == deviation.name), None)
    if part is None or part.entries is None:
        return bug
    inside, outside = np.abs(part.reference[part.entries]), np.abs(part.reference[~part.entries])
    below, above = outside[outside < inside.min()], outside[outside > inside.max()]
    # Mask constants stand far from the other entries, so any bound in the gap will do.
    low = min(10 * float(below.max()), float(inside.min())) if below.size else 0.0
    high = math.inf
    if above.size:
        high = min(10 * float(inside.max()), math.sqrt(float(inside.max()) * float(above.min())))
    return replace(bug, magnitudes=(low, high))


def _allowed_shortfall(outcome: Outcome) -> float:
    """Half of what was lost of float32's gain, since the script starts from other weights."""
    untrained, reference, value = (
        outcome.measurements[k] for k in ("untrained", "reference", "value")
    )
    shortfall = (reference - value) / (reference - untrained)
    return float(min(max(shortfall / 2, _SHORTFALL), 0.5)) if math.isfinite(shortfall) else 0.5
