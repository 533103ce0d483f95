"""Foresee an overflow that would come after the steps that were run."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

from conformance.backends.fitting import Trainee
from conformance.backends.headroom import largest_activations
from conformance.backends.protocol import Stage, State, TargetRaised
from conformance.execution.histories import History, Logs, logs_at
from conformance.model_check.training.experiment import Experiment
from conformance.model_check.training.symptoms import Symptom
from conformance.models.layers import sublayers
from conformance.numerics.formats import SIXTEEN_BIT, format_of
from conformance.numerics.trend import overflow_step
from conformance.results import causes

_FACTORS = [1.2**power for power in range(31)]
_NEARLY_DONE = 0.05  # of the loss at the end of the run
_WORTH_GOING = 0.5
_NEAR = 1 / 8  # of the dtype's largest value


def destination(experiment: Experiment) -> State | None:
    """Weights further along float32's path, where its loss is far lower. None if there are none."""
    history = experiment.reference.history
    key = history.loss_key

    def further(factor: float) -> State:
        pairs = zip(history.start.variables, history.weights.variables)
        return State(
            tuple(
                new._replace(values=old.values + factor * (new.values - old.values))
                if new.trainable and new.values.dtype.kind == "f"
                else new
                for old, new in pairs
            )
        )

    def still_falls(logs: list[Logs]) -> bool:
        losses = [entry[str(key)] for entry in logs]
        return len(losses) == 1 or _NEARLY_DONE * losses[0] < losses[-1] < losses[-2]

    with suppress(TargetRaised):
        batches = experiment.scored[:1] * (len(_FACTORS) if key else 0)
        logs = batches and logs_at(experiment.trainee, map(further, _FACTORS), batches, still_falls)
        # The last one may have overshot.
        if len(logs) > 2 and logs[-2][str(key)] < _WORTH_GOING * logs[0][str(key)]:
            return further(_FACTORS[len(logs) - 2])
    return None


def overflow_ahead(
    experiment: Experiment, trainee: Trainee, history: History, ahead: State | None
) -> Symptom | None:
    if ahead is None:
        return _shrinking_headroom(experiment, trainee, history)
    batch = experiment.scored[0]
    (logs,) = logs_at(trainee, [ahead], [batch])
    for key, value in logs.items():
        if not math.isfinite(value) and key not in history.excused:
            message = (
                f"These {len(experiment.batches)} steps are sound, but the training has far to go. "
                f"At the weights that it is heading for, `{key}` is {value}, unlike in float32."
            )
            return Symptom(message, causes.VALUE_OVERFLOW, ahead, batch)
    return None


def _shrinking_headroom(
    experiment: Experiment, trainee: Trainee, history: History
) -> Symptom | None:
    limit = format_of(trainee.policy).largest
    if experiment.predictor is None or not history.checkpoints:
        return None
    layers = sublayers(trainee.model)

    def measured(weights: State) -> dict[str, Any]:
        trainee.load(weights)
        with trainee.guarded(Stage.TRAINING):
            found = largest_activations(trainee.model, experiment.sample[0])
        return {p: v for p, v in found.items() if p and layers[p].compute_dtype in SIXTEEN_BIT}

    if max(measured(history.weights).values(), default=0) < _NEAR * limit:
        return None
    readings = [measured(weights) for weights in history.checkpoints.values()]
    for path in readings[-1]:
        values = [reading[path] for reading in readings]
        step = overflow_step(list(history.checkpoints), values, limit)
        if step is not None:
            message = (
                f"The outputs of {layers[path].name} grow from {values[0]:.3g} to "
                f"{values[-1]:.3g}, and at that rate pass {limit:g} near step {step}."
            )
            return Symptom(message, causes.VALUE_OVERFLOW, layers=(path,))
    return None
