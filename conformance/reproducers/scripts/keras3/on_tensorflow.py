"""The scripts of Keras 3 on TensorFlow."""

from __future__ import annotations

from typing import Any

import keras
import tensorflow as tf

from conformance.reproducers.scripts.calling import Caller
from conformance.reproducers.scripts.keras3.dialect import Keras3Dialect
from conformance.reproducers.scripts.tensorflow.words import TensorFlowWords


class Dialect(TensorFlowWords, Keras3Dialect):
    aliases = {"keras": "keras", "tf": "tensorflow"}  # noqa: RUF012

    def has_variables(self, obj: Any) -> bool:
        return isinstance(obj, (keras.layers.Layer, tf.Module))

    def source(self, caller: Caller, variable: str) -> str:
        return f"{variable}.value" if caller.is_layer else variable

    def trained_variables(self, caller: Caller) -> str:
        """Keras's own variables hold the constraints."""
        is_listed = self.has_variables(caller.obj)
        return "layer.trainable_variables" if is_listed else super().trained_variables(caller)
