"""What a scan of keras.layers cannot guess: features in their own units."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np

import keras_conformance as conformance
from keras_conformance import Case, Target, floats

CHEAPEST, DEAREST = 50_000, 900_000


def adapted_to_prices() -> Any:
    layer = keras.layers.Normalization()
    layer.adapt(np.random.RandomState(0).uniform(CHEAPEST, DEAREST, (64, 4)).astype("float32"))
    return layer


TARGETS = [
    Target(
        "Normalization(prices)[keras.layers]",
        adapted_to_prices,
        [floats(8, 4, low=CHEAPEST, high=DEAREST, dtype="float32")],
    ),
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
