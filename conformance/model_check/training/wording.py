"""A trial's evidence in the user's terms, and a remedy as plain Keras."""

from __future__ import annotations

import inspect
import json
import math
from typing import Any, Iterator, Sequence

import numpy as np

from conformance.backends import keras_adapter
from conformance.backends.backend import Backend
from conformance.backends.predicting import Prediction
from conformance.core.wording import printable_line
from conformance.execution.histories import loss_key
from conformance.model_check.training.experiment import Experiment
from conformance.model_check.training.trials import Trial
from conformance.precision import naming
from conformance.results.cells import Location

_MOST_SCORES = 4
_STEP_LINES = {
    "keras2": (
        "scaled = optimizer.get_scaled_loss(loss)  # inside the tape",
        "gradients = optimizer.get_unscaled_gradients(tape.gradient(scaled, weights))",
    ),
    "tensorflow": (
        "scaled = optimizer.scale_loss(loss)  # inside the tape",
        "optimizer.apply(tape.gradient(scaled, weights), weights)",
    ),
    "torch": (
        "optimizer.scale_loss(loss).backward()",
        "optimizer.apply([weight.value.grad for weight in weights], weights)",
    ),
    "jax": (
        "with keras.StatelessScope(zip(optimizer.variables, optimizer_variables)):",
        "    scaled = optimizer.scale_loss(loss)  # return this from the loss function",
    ),
}


def measurements(experiment: Experiment, trial: Trial | None) -> dict[str, Any]:
    """Without a trial, those of float32."""
    reference = experiment.reference
    run = trial.run if trial else reference
    scores, key = reference.evaluation.scores, reference.history.loss_key
    metric = next((name for name in scores if "loss" not in name), loss_key(scores))
    found: dict[str, Any] = {"steps": len(experiment.batches)}
    found["reference_curve"] = reference.history.curve(key)
    if metric is not None:
        found.update(
            metric=metric, untrained=experiment.untrained[metric], reference=scores[metric]
        )
    if run is not None:
        found.update(curve=run.history.curve(key), value=run.evaluation.scores.get(str(metric)))
    if trial is not None and run is not None:
        found["skipped_steps"] = run.history.settling + len(run.history.skipped)
        found["flipped"] = _flipped(experiment, run.evaluation.predictions)
        found["matmul_share_16bit"] = trial.share_16bit
    return {name: value for name, value in found.items() if value is not None}


def evidence(experiment: Experiment, trial: Trial) -> Iterator[str]:
    if trial.run is None or (trial.run.history.raised and not trial.run.history.steps):
        return
    (history, evaluation), wanted = trial.run, experiment.reference.evaluation.scores
    keys = sorted(evaluation.scores, key=lambda key: key != "loss")[:_MOST_SCORES]
    pairs = (
        f"{k} {evaluation.scores[k]:.4g} (float32: {wanted.get(k, math.nan):.4g})" for k in keys
    )
    if keys:
        yield f"After {len(experiment.batches)} steps, scored in float32: {', '.join(pairs)}."
    flipped = _flipped(experiment, evaluation.predictions)
    if flipped is not None:
        yield f"{flipped:.1%} of the predicted classes differ from float32's."
    if history.scales and trial.setup.scale is None and not trial.unscaled:
        scale, skipped = min(history.scales.values()), history.settling + len(history.skipped)
        yield f"Skipped steps: {skipped}. The loss scale ends at {scale:g}."
    for feature in trial.harmless:
        yield f"Note: {feature.describe()}. That hardly changes the predictions."
    if trial.unscaled and trial.setup.scale is None and trial.symptom is None:
        yield (
            f"Note: the loss is not scaled for {', '.join(trial.unscaled)}. That did no harm in "
            "these steps, but gradients get smaller as a model learns."
        )


def _flipped(experiment: Experiment, predictions: Sequence[Prediction]) -> float | None:
    """None unless the first output and the labels are those of a classifier."""
    wanted, labels = experiment.reference.evaluation.predictions, experiment.sample[1]
    if not predictions or not isinstance(labels, np.ndarray) or labels.dtype.kind not in "biuf":
        return None
    place = min(wanted[0].values)
    ours, theirs = (np.stack([p.values[place] for p in run]) for run in (predictions, wanted))
    is_one_each = theirs[0].size == labels.size
    if not np.array_equal(labels, np.round(labels.astype("float32"))) or (
        is_one_each and not np.isin(labels, (0, 1)).all()
    ):
        return None
    if is_one_each and not (
        labels.ndim > 1 and (labels.sum(-1) == 1).all() and labels.shape[-1] > 1
    ):
        if theirs.min() >= 0 and theirs.max() > 1:
            return None  # a distance, say
        threshold = 0.5 if theirs.min() >= 0 and theirs.max() <= 1 else 0
        return float(np.mean(((ours > threshold) != (theirs > threshold)) | np.isnan(ours)))
    return float(np.mean((ours.argmax(-1) != theirs.argmax(-1)) | np.isnan(ours).any(-1)))


def layer_lines(layers: Sequence[tuple[str, Any, Location | None]]) -> list[str]:
    """For each layer: how it is named, the layer, and where it was made."""
    lines = ['# In plain Keras, give dtype="float32" to these layers, and to any inside them:']
    for name, layer, location in layers:
        own = f'name={json.dumps(layer.name, ensure_ascii=False)}, dtype="float32"'
        setting, more = ("autocast=False", []) if name == naming.INPUTS else (own, [*_more(layer)])
        where = f"  # {location}" if location else ""
        lines.append(printable_line(f"#   {type(layer).__name__}(..., {setting}){where}"))
        lines += [f"#     {line}" for line in more]
    return lines


def _more(layer: Any) -> Iterator[str]:
    """What `dtype="float32"` leaves undone for this layer."""
    made_with = inspect.signature(type(layer).__init__).parameters.values()
    if not any(p.name == "dtype" or p.kind is p.VAR_KEYWORD for p in made_with):
        yield 'Its class takes no dtype, so make it while the global policy is "float32".'
    called_with = inspect.signature(layer.call).parameters.values()
    needed = [p for p in called_with if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    if len(needed) > 1 and not keras_adapter().casts_every_argument:
        yield f"Cast `{needed[1].name}` and any later floats to float32 too: Keras does not."


def scaling_lines(backend: Backend, has_own_step: bool) -> list[str]:
    keras = keras_adapter().keras_name
    lines = ["# Under mixed_float16, each optimizer needs this wrapper, and no fixed scale:"]
    lines.append(f"#   optimizer = {keras}.mixed_precision.LossScaleOptimizer(optimizer)")
    if has_own_step:
        unscales = backend.adapter.optimizers_unscale
        steps = _STEP_LINES[backend.framework.name if unscales else "keras2"]
        lines += ["# In train_step, for each optimizer:", *(f"#   {line}" for line in steps)]
        lines.append(
            "# The optimizer unscales the gradients. To clip them, give it clipnorm=."
            if unscales
            else "# Clip or read the gradients only after that line."
        )
    return lines
