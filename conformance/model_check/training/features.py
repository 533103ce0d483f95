"""Find raw inputs and labels that 16 bits cannot hold, and the layers that round them."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import numpy as np

from conformance.backends.listening import watching_calls
from conformance.backends.predicting import Prediction, Predictor
from conformance.backends.protocol import Stage, TargetRaised
from conformance.backends.tensors import dtype_of, has_values, is_dense, is_tensor, to_numpy
from conformance.core.policies import MIXED_POLICIES
from conformance.core.settings import EAGER
from conformance.core.trees import leaves
from conformance.model_check.raw_values import Feature, lossy_features
from conformance.model_check.training.data import parts_of
from conformance.model_check.training.experiment import Experiment
from conformance.model_check.training.symptoms import Symptom
from conformance.models.layers import is_graph, sublayers
from conformance.numerics import Array
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.results import causes

_DESTROYED = 0.5  # a rounding error, as a share of the standard deviation
_MATTERS, _SHOWS = 0.05, 0.005  # a change of the predictions, as a share of theirs
_LOST_LABELS = 0.02  # of what a perfect model gains over one that predicts the mean


def _lossy(experiment: Experiment, policy: str, name: str = "x") -> list[Feature]:
    distinct = experiment.batches[: len(experiment.data.batches)]
    return lossy_features([parts_of(batch)["xy".index(name)] for batch in distinct], policy, name)


def rounded_features(
    experiment: Experiment, mixed: Predictor
) -> tuple[list[Feature], list[Feature]]:
    """Those that the mixed model rounds: first those that matter to the predictions, then the rest.

    It rounds a feature if its outputs stay the same, bit for bit, when we do the rounding.
    """
    features = _lossy(experiment, mixed.trainee.policy)
    if not features or experiment.predictor is None:
        return [], []
    for predictor in (experiment.predictor, mixed):
        predictor.trainee.load(experiment.reference.history.weights)
    harmful: list[Feature] = []
    harmless: list[Feature] = []
    for feature in features:
        x = parts_of(_batch_with(experiment, feature))[0]
        rounded = feature.changed(x, lambda v, f=feature: _rounded(f, v))
        try:
            before, after = (_flat(mixed.predict(inputs)) for inputs in (x, rounded))
        except TargetRaised:
            continue  # the training shows the crash, with its line
        is_finite = np.isfinite(before).all()
        # Outputs that are NaN stay the same whatever the inputs, so ask the layers instead.
        if np.array_equal(before, after) if is_finite else _is_cast(experiment, mixed, feature):
            limit = feature.format.largest
            held = feature.changed(rounded, lambda v, limit=limit: np.clip(v, -limit, limit))
            effect = _effect(experiment.predictor, x, held)
            is_harmful = effect > (_SHOWS if feature.error > _DESTROYED else _MATTERS)
            is_harmful |= feature.overflows and not is_finite
            (harmful if is_harmful else harmless).append(feature)
    return harmful, harmless


def _is_cast(experiment: Experiment, mixed: Predictor, feature: Feature) -> bool:
    layers, adapter = sublayers(mixed.trainee.model), experiment.backend.adapter
    takers = (layers[path] for path in _takers(experiment, [feature]) if path in layers)
    return any(t.compute_dtype in SIXTEEN_BIT and adapter.casts_inputs(t) for t in takers)


def _batch_with(experiment: Experiment, feature: Feature) -> Any:
    """A batch that shows the loss, since it may be one rare value that overflows."""

    def largest(batch: Any) -> float:
        return float(np.abs(feature.within(parts_of(batch)["xy".index(feature.array[0])])).max())

    batches = experiment.data.alike(len(experiment.batches))
    return max(batches, key=largest) if feature.overflows else batches[0]


def _rounded(feature: Feature, values: Array) -> Array:
    """Ids stay within their range, which a table may end at."""
    rounded = feature.format.round(values)
    if not feature.merges_integers or feature.error > _DESTROYED:
        return rounded
    is_inside = (rounded >= feature.values.min()) & (rounded <= feature.values.max())
    return np.where(is_inside, rounded, values)


def _effect(reference: Predictor, inputs: Any, changed: Any) -> float:
    before = reference.predict(inputs)
    try:
        change = _flat(reference.predict(changed)) - _flat(before)
    except TargetRaised:
        return np.inf
    centred = [values - values.mean(0) for values in before.values.values() if values.ndim]
    spread = np.sqrt(sum(np.sum(np.square(values, dtype="float64")) for values in centred))
    return float(np.nan_to_num(np.linalg.norm(change) / (spread or np.inf), nan=np.inf))


def _flat(prediction: Prediction) -> Array:
    return np.concatenate(
        [values.ravel().astype("float64") for values in prediction.values.values()]
    )


def of_features(experiment: Experiment, harmful: Sequence[Feature]) -> Symptom:
    """The remedy covers the features that either format would lose, so one model suits both."""
    others = (f for p in MIXED_POLICIES for f in _lossy(experiment, p))
    features = [*harmful, *(f for f in others if f.is_coarse)]
    overflows = any(feature.overflows for feature in harmful)
    return Symptom(
        f"The model rounds raw inputs: {'; '.join(feature.describe() for feature in harmful)}.",
        causes.VALUE_OVERFLOW if overflows else causes.LOST_PRECISION,
        layers=tuple(
            dict.fromkeys([*_takers(experiment, harmful), *_takers(experiment, features)])
        ),
    )


def _takers(experiment: Experiment, features: Sequence[Feature]) -> list[str]:
    """The layers that cast an argument in which a feature's raw values are found."""
    trainee, x, adapter = experiment.trainee, experiment.sample[0], experiment.backend.adapter
    paths = {id(layer): path for path, layer in sublayers(trainee.model).items()}
    found = []

    def listen(layer: Any, args: Any, kwargs: Any) -> None:
        casts = id(layer) in paths and adapter.casts_inputs(layer) and not is_graph(layer)
        if casts and any(
            f.is_among(x, given) for given in _floats([args, kwargs]) for f in features
        ):
            found.append(paths[id(layer)])

    with trainee.guarded(Stage.INFERENCE, EAGER), watching_calls(listen):
        trainee.model(trainee.tensors(x), training=False)
    return found


def _floats(arguments: Any) -> Iterator[Array]:
    for _, x in leaves(arguments):
        if is_tensor(x) and is_dense(x) and "float" in dtype_of(x) and has_values(x):
            yield to_numpy(x)


def of_labels(experiment: Experiment, mixed: Predictor) -> Symptom | None:
    """Labels that a 16-bit output can never reach, or that the loss rounds."""
    batch, predictions = experiment.scored[0], experiment.reference.evaluation.predictions
    narrow = [place for place, dtype in mixed.dtypes.items() if dtype in SIXTEEN_BIT]
    if not narrow or not experiment.blind:
        return None
    for label in _lossy(experiment, mixed.trainee.policy, "y"):
        truth = dict(leaves(batch[1], "y"))[label.array]
        places = [place for place in narrow if predictions[0].values[place].size == truth.size]
        are_float_ids = not places and label.merges_integers and truth.dtype.kind == "f"
        if any(_is_out_of_reach(experiment, label, place) for place in places):
            problem = "No 16-bit output can match the labels"
        elif are_float_ids and _loss_rounds(experiment, mixed, label):
            problem = "The loss rounds the labels to the dtype of the outputs"
        else:
            continue
        cause = causes.VALUE_OVERFLOW if label.overflows else causes.LOST_PRECISION
        return Symptom(f"{problem}: {label.describe()}.", cause, layers=last_layers(experiment))
    return None


def _is_out_of_reach(experiment: Experiment, label: Feature, place: int) -> bool:
    """The model's own loss decides, since it need not want the outputs to equal the labels."""
    batch, prediction = (
        _batch_with(experiment, label),
        experiment.reference.evaluation.predictions[0],
    )
    truth = dict(leaves(batch[1], "y"))[label.array].astype("float32")

    def loss(values: Array) -> float:
        shaped = values.reshape(prediction.values[place].shape)
        changed = prediction._replace(values={**prediction.values, place: shaped})
        return experiment.score([changed], [batch]).get("loss", np.nan)

    perfect, limit = loss(truth), label.format.largest
    if not label.is_coarse or not perfect < loss(prediction.values[place]):
        return False
    if label.overflows:
        return loss(np.clip(truth, -limit, limit)) > perfect
    gain = loss(np.zeros_like(truth) + truth.mean(0)) - perfect
    return loss(label.format.round(truth)) - perfect > max(_LOST_LABELS * gain, 0)


def _loss_rounds(experiment: Experiment, mixed: Predictor, label: Feature) -> bool:
    batch, predictions = experiment.scored[0], experiment.reference.evaluation.predictions[:1]
    rounded = (batch[0], label.changed(batch[1], lambda v: _rounded(label, v)), *batch[2:])
    try:
        given, taken = (mixed.score([b], predictions)["loss"] for b in (batch, rounded))
    except TargetRaised:
        return False
    wanted, wrong = (experiment.score(predictions, [b]).get("loss") for b in (batch, rounded))
    return given == taken and wanted != wrong


def last_layers(experiment: Experiment) -> tuple[str, ...]:
    """The paths of the layers whose results are the model's outputs."""
    trainee, adapter = experiment.trainee, experiment.backend.adapter
    layers = sublayers(trainee.model)
    paths = {id(layer): path for path, layer in layers.items() if path and not is_graph(layer)}
    results: list[tuple[str, Any]] = []

    def listen(layer: Any, args: Any, kwargs: Any) -> Any:
        return lambda result: (
            results.append((paths[id(layer)], result)) if id(layer) in paths else None
        )

    if experiment.predictor is None:
        return ()
    with trainee.guarded(Stage.INFERENCE, EAGER), watching_calls(listen):
        outputs = trainee.model(trainee.tensors(experiment.sample[0]), training=False)
    found = []
    for output in adapter.tree.flatten(outputs):
        makers = (path for path, result in results if any(output is x for _, x in leaves(result)))
        found.append(next(makers, results[-1][0] if results else ""))
    return tuple(dict.fromkeys(filter(None, found)))
