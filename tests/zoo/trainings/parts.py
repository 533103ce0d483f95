"""What lets one training run on Keras 2 and on each backend of Keras 3."""

from types import SimpleNamespace

import numpy as np

from conformance.backends.selection import generation

if generation() == 3:
    import keras

    ops = keras.ops
    PLATFORM = keras.backend.backend()
    to_numpy = ops.convert_to_numpy
else:
    import tensorflow as tf

    keras = tf.keras
    ops = SimpleNamespace(
        abs=tf.abs,
        cast=tf.cast,
        clip=tf.clip_by_value,
        convert_to_tensor=tf.convert_to_tensor,
        exp=tf.exp,
        log=tf.math.log,
        mean=tf.reduce_mean,
        sign=tf.sign,
        softplus=tf.math.softplus,
        sqrt=tf.sqrt,
        square=tf.square,
        subtract=tf.subtract,
        sum=tf.reduce_sum,
        where=tf.where,
        zeros_like=tf.zeros_like,
    )
    PLATFORM = "keras2"
    to_numpy = np.asarray

layers = keras.layers
KERAS_2 = PLATFORM == "keras2"


def wide(tensor):
    return ops.cast(tensor, "float32")


def as_it_is(tensor):
    return tensor


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def perceptron(features, outputs, kind=keras.Model, activation=None):
    inputs = keras.Input((features,))
    return kind(inputs, layers.Dense(outputs, activation)(layers.Dense(16, "relu")(inputs)))


def compiled(model, *arguments, **options):
    model.compile(*arguments, **options)
    return model


def with_loss_scaling(optimizer):
    """`compile()` does this for its own optimizer, and for no other."""
    if keras.mixed_precision.global_policy().name == "mixed_float16":
        return keras.mixed_precision.LossScaleOptimizer(optimizer)
    return optimizer
