"""Thirty small layers of Keras 2, of which ten break under a mixed policy at their own lines."""

from __future__ import annotations

from functools import partial
from typing import Any

import tensorflow as tf

import conformance
from conformance import Case, Target, floats

layers = tf.keras.layers


class AddsOnes(layers.Layer):  # type: ignore[name-defined,misc]
    def call(self, x: Any) -> Any:
        return x + tf.ones(x.shape[-1:])


class AddsNoise(layers.Layer):  # type: ignore[name-defined,misc]
    def call(self, x: Any) -> Any:
        return x + tf.random.normal(tf.shape(x))


class Pads(layers.Layer):  # type: ignore[name-defined,misc]
    def call(self, x: Any) -> Any:
        return tf.concat([x, tf.zeros(x.shape)], -1)


class Gates(layers.Layer):  # type: ignore[name-defined,misc]
    def call(self, x: Any) -> Any:
        return x * tf.cast(x > 0, tf.float32)


class Mixes(layers.Layer):  # type: ignore[name-defined,misc]
    def call(self, x: Any) -> Any:
        return x @ tf.eye(x.shape[-1])


class Masks(layers.Layer):  # type: ignore[name-defined,misc]
    def call(self, x: Any) -> Any:
        return tf.nn.softmax(x + tf.cast(x < 0, x.dtype) * -1e9)


class Squares(layers.Layer):  # type: ignore[name-defined,misc]
    def call(self, x: Any) -> Any:
        return tf.sqrt(tf.square(1000 * x))


class Guards(layers.Layer):  # type: ignore[name-defined,misc]
    def call(self, x: Any) -> Any:
        return tf.math.log(tf.nn.relu(x) + 1e-9)


class Shifts(layers.Layer):  # type: ignore[name-defined,misc]
    def call(self, x: Any) -> Any:
        return (x + 4096) - 4096


class Exponentiates(layers.Layer):  # type: ignore[name-defined,misc]
    def call(self, x: Any) -> Any:
        return tf.math.log(1 + tf.exp(12 * x))


_FAULTY = (AddsOnes, AddsNoise, Pads, Gates, Mixes, Masks, Squares, Guards, Shifts, Exponentiates)
_SOUND = (
    partial(layers.Dense, 8),
    partial(layers.Dense, 8, activation="gelu"),
    partial(layers.Conv1D, 4, 3),
    partial(layers.SeparableConv1D, 4, 3),
    layers.AveragePooling1D,
    layers.BatchNormalization,
    layers.GlobalAveragePooling1D,
    layers.LayerNormalization,
    layers.PReLU,
    layers.Softmax,
)
TARGETS = [
    *(Target(layer.__name__, layer, [floats(4, 6, 8)]) for layer in _FAULTY),
    *(
        Target(f"Sound {index} of width {width}", build, [floats(4, 6, width)])
        for index, build in enumerate(_SOUND)
        for width in (8, 16)
    ),
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
