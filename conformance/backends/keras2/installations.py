"""Each Keras installation has its own global policy, and we set only that of `tf.keras`."""

from __future__ import annotations

import importlib.util
import sys
from typing import Any

import tensorflow as tf

from conformance.core.errors import ConformanceError

_PRIVATE = "tensorflow.python.keras"
_LAYER_MODULES = ("keras.layers", "tf_keras.layers", f"{_PRIVATE}.engine.base_layer")


def home_of(layer_class: type) -> str:
    module = layer_class.__module__
    return _PRIVATE if module.startswith(_PRIVATE) else module.partition(".")[0]


def other_layer_classes() -> list[Any]:
    found = (vars(sys.modules[name]).get("Layer") for name in _LAYER_MODULES if name in sys.modules)
    return list({cls for cls in found if cls is not None and cls is not tf.keras.layers.Layer})


def split_policy(layer: Any) -> ConformanceError:
    home = home_of(next(cls for cls in other_layer_classes() if isinstance(layer, cls)))
    return _split(f"{type(layer).__name__} is a layer of {home}", home)


def problems() -> list[ConformanceError]:
    if importlib.util.find_spec("tf_keras") and home_of(tf.keras.layers.Layer) != "tf_keras":
        return [_split("tf-keras is installed, and some libraries prefer it", "tf_keras")]
    return []


def _split(situation: str, other: str) -> ConformanceError:
    ours = home_of(tf.keras.layers.Layer)
    if other == "tf_keras":
        fix = "Run `pip uninstall tf-keras`, or on TensorFlow 2.16+ set TF_USE_LEGACY_KERAS=1."
    elif other == "keras" and ours == "tf_keras":
        fix = "Unset TF_USE_LEGACY_KERAS to check layers of Keras 3."
    else:
        fix = f"Build the layer on `tf.keras`, not on `{other}`."
    return ConformanceError(
        "other-keras",
        f"{situation}, but the policy is set in tf.keras, which is {ours}. Layers of {other} "
        "would silently run in float32.",
        fix,
    )
