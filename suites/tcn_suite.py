"""The temporal convolutional network of keras-tcn."""

from __future__ import annotations

from functools import partial
from typing import Any

import keras
import numpy as np
import tcn
from keras import ops

import keras_conformance as conformance
from keras_conformance import Case, Target, Task, floats

KERAS = 3
LIBRARY = "keras-tcn"

LENGTH, CHANNELS = 16, 2
series = [floats(8, LENGTH, CHANNELS)]

target = partial(Target, library=LIBRARY)
network = partial(tcn.TCN, 4, dilations=(1, 2))


def regressor(layer: Any) -> Any:
    return keras.Sequential([layer, keras.layers.Dense(1, kernel_initializer="zeros")])


def recent_sums(rng: np.random.RandomState, count: int) -> tuple[Any, Any]:
    """The answer is the sum of the last four steps of one channel, scaled to a variance of 1."""
    x = rng.normal(size=(count, LENGTH, CHANNELS)).astype("float32")
    return x, x[:, -4:, 0].sum(axis=1, keepdims=True) / 2


def squared_error(model: Any, x: Any, y: Any) -> float:
    return float(np.mean(np.square(ops.convert_to_numpy(ops.cast(model(x), "float32")) - y)))


TARGETS = [
    target(
        "TCN",
        network,
        series,
        task=Task(
            recent_sums, squared_error, 0.4, regressor, loss="mse", steps=60, learning_rate=0.02
        ),
    ),
    target(
        "TCN(batch_norm,dropout)", partial(network, use_batch_norm=True, dropout_rate=0.1), series
    ),
    target(
        "TCN(layer_norm,sequences)",
        partial(network, use_layer_norm=True, return_sequences=True),
        series,
    ),
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
