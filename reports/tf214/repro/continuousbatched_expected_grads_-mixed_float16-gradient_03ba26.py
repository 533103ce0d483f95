"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# ContinuousBatched(expected_grads) breaks under mixed_float16: dtype-mismatch at
# tensorflow_compression/python/ops/math_ops.py:212
# It raises InvalidArgumentError in the backward pass: cannot compute AddN as input
# #1(zero-based) was expected to be a half tensor but is a float tensor [Op:AddN] name:

import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))

import numpy as np
import tensorflow as tf
import tensorflow_compression as tfc

CHANNELS = 4


def logistic_prior():
    return tfc.NoisyLogistic(loc=tf.zeros(CHANNELS), scale=tf.fill([CHANNELS], 2.0))


def batched(prior=logistic_prior, **options):
    return tfc.ContinuousBatchedEntropyModel(prior(), coding_rank=3, **options)


bottleneck = tf.constant(
    np.random.RandomState(2687563796).normal(0, 3, (2, 4, 4, 4)), tf.float32
)


def loss_of(*outputs):
    """A fixed random projection: a plain sum has no gradient through a normalization."""
    loss = 0.0
    for index, y in enumerate(tf.nest.flatten(outputs, expand_composites=True)):
        if tf.is_tensor(y) and y.dtype.is_floating:
            size = max(y.shape.num_elements(), 1)
            steps = np.random.RandomState(index).randint(-8, 25, tuple(y.shape)) if size > 1 else 16
            total = tf.reduce_sum(tf.cast(y, tf.float32) * steps)
            loss += total / 2 ** round(7 + np.log2(size) / 2)
    return loss


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = batched(expected_grads=True)
    with tf.GradientTape() as tape:
        tape.watch(bottleneck)
        output = layer(tf.cast(bottleneck, dtype), training=True)
        loss = loss_of(output)
    return tape.gradient(loss, [*tape.watched_variables(), bottleneck])


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

print("float32:", run("float32", dtype="float32"))
try:
    result = run("mixed_float16", dtype="float16")
except tf.errors.NotFoundError:
    raise  # this device lacks a kernel
except Exception:
    print("mixed_float16:", traceback.format_exc())
    sys.exit(1)
print("mixed_float16:", result)
