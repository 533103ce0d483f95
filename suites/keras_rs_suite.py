"""Feature interactions, retrieval and ranking losses in keras-rs."""

from __future__ import annotations

from functools import partial
from typing import Any

import keras
import keras_rs
import numpy as np
from keras import ops

import keras_conformance as conformance
from keras_conformance import Case, Target, Task, floats, ints

KERAS = 3
LIBRARY = "keras-rs"

BATCH, WIDTH, ITEMS = 32, 16, 20
features, logits = floats(BATCH, WIDTH), floats(BATCH, BATCH)
labels = np.eye(BATCH, dtype="float32")
ranking = [ints(BATCH, WIDTH, high=4), features]

target = partial(Target, library=LIBRARY)
FeatureCross = keras_rs.layers.FeatureCross


def brute_force(**options: Any) -> Any:
    candidates = np.random.RandomState(0).normal(size=(128, WIDTH)).astype("float32")
    return keras_rs.layers.BruteForceRetrieval(candidates, k=5, **options)


def regressor(layer: Any) -> Any:
    return keras.Sequential([layer, keras.layers.Dense(1)])


def products(rng: np.random.RandomState, count: int) -> tuple[Any, Any]:
    """No linear model does better than an error of 1 on it."""
    x = rng.normal(size=(count, WIDTH)).astype("float32")
    return x, x[:, :1] * x[:, 1:2]


def squared_error(model: Any, x: Any, y: Any) -> float:
    return float(np.mean(np.square(ops.convert_to_numpy(ops.cast(model(x), "float32")) - y)))


TARGETS = [
    target(
        "FeatureCross",
        FeatureCross,
        [features],
        task=Task(
            products, squared_error, 0.3, regressor, loss="mse", steps=60, learning_rate=0.03
        ),
    ),
    target(
        "FeatureCross(x0,x,projection_dim,diag_scale)",
        partial(FeatureCross, projection_dim=4, diag_scale=0.1),
        [features, features],
    ),
    target("DotInteraction", keras_rs.layers.DotInteraction, [[features] * 3]),
    target(
        "DotInteraction(skip_gather)",
        partial(keras_rs.layers.DotInteraction, skip_gather=True),
        [[features] * 3],
    ),
    target(
        "EmbedReduce",
        partial(keras_rs.layers.EmbedReduce, ITEMS, WIDTH),
        [ints(BATCH, 4, high=ITEMS)],
        kwargs={"weights": floats(BATCH, 4, low=0.5, high=2)},
    ),
    target("BruteForceRetrieval", brute_force, [features]),
    target(
        "HardNegativeMining(4)", partial(keras_rs.layers.HardNegativeMining, 4), [logits, labels]
    ),
    target(
        "RemoveAccidentalHits(ids)",
        keras_rs.layers.RemoveAccidentalHits,
        [logits, labels, ints(BATCH, high=ITEMS)],
    ),
    target(
        "SamplingProbabilityCorrection",
        keras_rs.layers.SamplingProbabilityCorrection,
        [logits, floats(BATCH, low=0.001, high=0.1)],
    ),
    target("PairwiseLogisticLoss", keras_rs.losses.PairwiseLogisticLoss, ranking),
    target("ListMLELoss", keras_rs.losses.ListMLELoss, ranking),
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
