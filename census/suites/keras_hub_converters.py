"""keras-hub's image and video converters, most of which do nothing until a preset sets them up."""

from __future__ import annotations

from functools import partial

from keras_hub import layers

import keras_conformance as conformance
from keras_conformance import Case, Target, floats

# ImageNet's statistics, as most presets have them.
MEANS, DEVIATIONS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PRESET = {
    "image_size": (16, 16),
    "scale": [1 / 255 / deviation for deviation in DEVIATIONS],
    "offset": [-mean / deviation for mean, deviation in zip(MEANS, DEVIATIONS)],
}
OWN_SETTINGS = {
    "BLIP2ImageConverter": {"image_size": (16, 16)},  # it fixes the other two
    "Gemma4VideoConverter": {"patch_size": 4, "max_soft_tokens": 4, "num_frames": 2},
}
INPUTS = {
    "ImageConverter": floats(2, 24, 32, 3, low=0, high=255),
    "VideoConverter": floats(2, 4, 24, 32, 3, low=0, high=255),
}

TARGETS = [
    Target(
        f"{name}[keras_hub.layers]",
        partial(getattr(layers, name), **OWN_SETTINGS.get(name, PRESET)),
        [pixels],
    )
    for name in dir(layers)
    for ending, pixels in INPUTS.items()
    if name.endswith(ending)
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
