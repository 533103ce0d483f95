"""keras-hub's image and video converters, most of which do nothing until a preset sets them up."""

from __future__ import annotations

from functools import partial
from typing import Any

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
PATCHES = {"image_size": None, "patch_size": 4, "min_pixels": 256}
OWN_SETTINGS: dict[str, dict[str, Any]] = {
    "BLIP2ImageConverter": {"image_size": (16, 16)},  # it fixes the other two
    "Gemma4VideoConverter": {"patch_size": 4, "max_soft_tokens": 4, "num_frames": 2},
    "Qwen3_5ImageConverter": {**PRESET, **PATCHES},
    "Qwen3_5VideoConverter": {**PRESET, **PATCHES},
}
SHAPES = {"ImageConverter": (24, 32, 3), "VideoConverter": (4, 24, 32, 3)}
UNBATCHED = {"Qwen3_5ImageConverter", "Qwen3_5VideoConverter"}

TARGETS = [
    Target(
        f"{name}[keras_hub.layers]",
        partial(getattr(layers, name), **OWN_SETTINGS.get(name, PRESET)),
        [floats(*(shape if name in UNBATCHED else (2, *shape)), low=0, high=255)],
    )
    for name in dir(layers)
    for ending, shape in SHAPES.items()
    if name.endswith(ending)
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
