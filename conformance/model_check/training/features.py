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
    features, x = _lossy(experiment, mixed.trainee.policy), experiment.sample[0]
    if not features or experiment.predictor is None:
        return [], []
    for predictor in (experiment.predictor, mixed):
        predictor.trainee.load(experiment.reference.history.weights)
    harmful: list[Feature] = []
    harmless: list[Feature] = []
    for feature in features:
        # A batch that shows it, since one rare value can overflow.
        shown = (b for b in experiment.data.alike(len(experiment.batches)) if _shows(feature, b))
        x = parts_of(next(shown, experiment.scored[0]))[0]
        rounded = feature.changed(x, lambda v, f=feature: _rounded(f, v))
        if _is_blind(mixed, x, rounded):
            limit = feature.format.largest
            held = feature.changed(rounded, lambda v, limit=limit: np.clip(v, -limit, limit))
            effect = _effect(experiment.predictor, x, held)
            is_harmful = effect > (_SHOWS if feature.error > _DESTROYED else _MATTERS)
            (harmful if is_harmful or feature.overflows else harmless).append(feature)
    return harmful, harmless


def _shows(feature: Feature, batch: Any) -> bool:
    own = feature.within(parts_of(batch)[0])
    return not feature.overflows or bool(np.abs(own).max() > feature.format.largest)


def _rounded(feature: Feature, values: Array) -> Array:
    """Ids stay within their range, which a table may end at."""
    rounded = feature.format.round(values)
    if not feature.merges_integers or feature.error > _DESTROYED:
        return rounded
    is_inside = (rounded >= feature.values.min()) & (rounded <= feature.values.max())
    return np.where(is_inside, rounded, values)


def _is_blind(mixed: Predictor, inputs: Any, rounded: Any) -> bool:
    try:
        before, after = (_flat(mixed.predict(x)) for x in (inputs, rounded))
        return np.array_equal(before, after, equal_nan=True)
    except TargetRaised:
        return False  # the training shows the crash, with its line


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
        if any(_is_out_of_reach(experiment, label, truth, place) for place in places):
            problem = "No 16-bit output can match the labels"
        elif not places and label.merges_integers and _loss_rounds(experiment, mixed, label):
            problem = "The loss rounds the labels to the dtype of the outputs"
        else:
            continue
        cause = causes.VALUE_OVERFLOW if label.overflows else causes.LOST_PRECISION
        return Symptom(f"{problem}: {label.describe()}.", cause, layers=last_layers(experiment))
    return None


def _is_out_of_reach(experiment: Experiment, label: Feature, truth: Array, place: int) -> bool:
    """The model's own loss decides, since it need not want the outputs to equal the labels."""
    batch, prediction = experiment.scored[0], experiment.reference.evaluation.predictions[0]

    def loss(values: Array) -> float:
        shaped = values.reshape(prediction.values[place].shape).astype("float32")
        changed = prediction._replace(values={**prediction.values, place: shaped})
        return experiment.score([changed], [batch]).get("loss", np.nan)

    perfect, limit = loss(truth), label.format.largest
    trained = loss(prediction.values[place])
    gain = loss(np.zeros_like(truth) + truth.mean(0)) - perfect
    if not perfect < trained:
        return False
    nearest = np.clip(label.format.round(truth), -limit, limit)
    return label.overflows or (
        loss(nearest) - perfect > max(_LOST_LABELS * gain, 0) and (label.is_coarse)
    )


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
