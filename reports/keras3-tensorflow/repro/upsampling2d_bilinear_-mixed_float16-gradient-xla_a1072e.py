"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# UpSampling2D(bilinear) breaks under mixed_float16: dtype-mismatch at
# keras/src/layers/reshaping/up_sampling2d.py:167
# It raises InternalError in the backward pass: XLA gives ReluGrad a float32 operand, from
# ResizeBilinearGrad, where half precision is due.

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["KERAS_BACKEND"] = "tensorflow"

import keras
import numpy as np
import tensorflow as tf
from keras import layers


def upsampled_convolution():
    return keras.Sequential(
        [
            layers.Conv2D(4, 3, padding="same", activation="relu"),
            layers.UpSampling2D(interpolation="bilinear"),
        ]
    )


x = tf.constant(
    np.random.RandomState(2687563796).normal(0, 1, (2, 8, 8, 4)), tf.float32
)


def loss_of(*outputs):
    """A fixed random projection: a plain sum has no gradient through a normalization."""
    loss = 0.0
    for index, y in enumerate(keras.tree.flatten(outputs)):
        if keras.ops.is_tensor(y) and "float" in str(y.dtype):
            size = max(np.prod(tuple(y.shape)), 1)
            steps = np.random.RandomState(index).randint(-8, 25, tuple(y.shape)) if size > 1 else 16
            total = keras.ops.sum(keras.ops.cast(y, "float32") * keras.ops.cast(steps, "float32"))
            loss += total / 2 ** round(7 + np.log2(size) / 2)
    return loss


def run(policy, dtype):
    keras.mixed_precision.set_global_policy(policy)
    keras.utils.set_random_seed(0)
    layer = upsampled_convolution()
    # The first call makes the variables.
    layer(keras.ops.cast(x, dtype), training=True)

    @tf.function(jit_compile=True)
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            output = layer(keras.ops.cast(x, dtype), training=True)
            loss = loss_of(output, layer.losses)
        return tape.gradient(loss, [*tape.watched_variables(), x])

    return step(x)


np.set_printoptions(precision=4, threshold=8, edgeitems=2)

print("float32:", run("float32", dtype="float32"))
try:
    result = run("mixed_float16", dtype="float16")
except tf.errors.NotFoundError:
    raise  # this device lacks a kernel
except Exception:
    print("mixed_float16:", traceback.format_exc())
    sys.exit(1)
print("mixed_float16:", result)
