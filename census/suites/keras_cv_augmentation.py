"""The augmentations of keras-cv that take labels too, or for which a scan guesses wrongly."""

from __future__ import annotations

from functools import partial

import numpy as np
from keras_cv import layers

import keras_conformance as conformance
from keras_conformance import Case, Target, floats

images = floats(4, 16, 16, 3, low=0, high=255)
image = floats(16, 16, 3, low=0, high=255)
labelled = {"images": images, "labels": np.eye(4, 6, dtype="float32")}

TARGETS = [
    Target("MixUp[keras_cv]", layers.MixUp, [labelled]),
    Target("FourierMix[keras_cv]", layers.FourierMix, [labelled]),
    Target("Mosaic[keras_cv]", layers.Mosaic, [labelled]),
    Target("RandomAspectRatio[keras_cv]", partial(layers.RandomAspectRatio, (0.9, 1.1)), [image]),
    Target("RandomBrightness[keras_cv]", partial(layers.RandomBrightness, 0.2), [images]),
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
