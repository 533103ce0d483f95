"""The layers of keras-cv that take labels too, or for which a scan guesses wrongly."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from keras_cv import layers

import keras_conformance as conformance
from keras_conformance import Case, Target, floats

images = floats(4, 16, 16, 3, low=0, high=255)
image = floats(16, 16, 3, low=0, high=255)
labelled = {"images": images, "labels": np.eye(4, 6, dtype="float32")}
boxes = np.array([[[2, 2, 22, 26], [10, 6, 30, 30]]], "float32")
corners = np.tile(np.array([[2, 2, 10, 12], [6, 4, 14, 14]], "float32"), (4, 1, 1))
classes = np.ones((4, 2), "float32")
with_boxes = {"images": images, "bounding_boxes": {"boxes": corners, "classes": classes}}
MOVING_BOXES: dict[str, dict[str, Any]] = {
    "JitteredResize": {"target_size": (16, 16), "scale_factor": (0.8, 1.25)},
    "RandomFlip": {},
    "RandomRotation": {"factor": 0.1},
    "RandomShear": {"x_factor": 0.2},
    "RandomTranslation": {"height_factor": 0.1, "width_factor": 0.1},
}
roi_pooler = partial(layers.ROIPooler, "xyxy", target_size=(2, 2), image_shape=(32, 32, 3))


def with_shared_noise(layer_class: Any, *arguments: Any, **options: Any) -> Any:
    """Runs can share neither a seed that is counted in Python, nor the draws of an inner graph."""
    layer = layer_class(*arguments, **options)
    if hasattr(layer, "auto_vectorize"):
        layer.auto_vectorize = False
    for name, value in list(vars(layer).items()):
        if type(value).__name__ == "SeedGenerator":
            setattr(layer, name, None)
    return layer


NOISY: dict[str, tuple[Any, ...]] = {
    "DropBlock2D": (layers.DropBlock2D, 0.2, 2),
    "DropPath": (layers.DropPath, 0.2),
    "RandomChannelShift(unvectorized)": (layers.RandomChannelShift, (0, 255), 0.2),
    "RandomCropAndResize(unvectorized)": (layers.RandomCropAndResize, (8, 8), (0.5, 1), (0.8, 1.2)),
}
TARGETS = [
    Target("MixUp[keras_cv]", layers.MixUp, [labelled]),
    Target("FourierMix[keras_cv]", layers.FourierMix, [labelled]),
    Target("Mosaic[keras_cv]", layers.Mosaic, [labelled]),
    Target("RandomAspectRatio[keras_cv]", partial(layers.RandomAspectRatio, (0.9, 1.1)), [image]),
    Target("RandomBrightness[keras_cv]", partial(layers.RandomBrightness, 0.2), [images]),
    Target("ROIPooler[keras_cv]", roi_pooler, [floats(1, 8, 8, 4), boxes]),
    *(
        Target(f"{name}[keras_cv]", partial(with_shared_noise, *arguments), [images])
        for name, arguments in NOISY.items()
    ),
    *(
        Target(
            f"{name}(boxes)[keras_cv]",
            partial(getattr(layers, name), bounding_box_format="xyxy", **options),
            [with_boxes],
        )
        for name, options in MOVING_BOXES.items()
    ),
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
