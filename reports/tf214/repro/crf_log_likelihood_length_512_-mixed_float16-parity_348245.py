"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# crf_log_likelihood(length=512) breaks under mixed_float16: lost-precision at
# tensorflow_addons/text/crf.py:363
# The gradient of inputs[2] is off by 20%; the budget is 1.6%.

import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))

import numpy as np
import tensorflow as tf
import tensorflow_addons as tfa
from tensorflow.python import pywrap_tfe


def log_likelihood(potentials, tags, transitions):
    batch, length = potentials.shape[:2]
    return tfa.text.crf_log_likelihood(potentials, tags, tf.fill([batch], length), transitions)[0]


def accumulate_in_float32(context, op, *args, execute=pywrap_tfe.TFE_Py_FastPathExecute):
    """As GPUs and TPUs do. The CPU's 16-bit sums would add an error that is not the bug's."""
    if op not in ["MatMul", "Mean", "Sum"]:
        return execute(context, op, *args)
    args = tf.nest.map_structure(lambda x: x.value() if isinstance(x, tf.Variable) else x, args)
    floats = [x for x in tf.nest.flatten(args) if tf.is_tensor(x) and x.dtype.is_floating]
    if {x.dtype for x in floats} != {tf.float16}:
        return execute(context, op, *args)
    wide = {id(x): tf.cast(x, tf.float32) for x in floats}
    result = execute(context, op, *tf.nest.map_structure(lambda x: wide.get(id(x), x), args))
    return tf.nest.map_structure(lambda y: tf.cast(y, tf.float16), result)


pywrap_tfe.TFE_Py_FastPathExecute = accumulate_in_float32


def rounded(values):
    """To float16's precision, so that the two runs differ only in their arithmetic."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**11) / 2**11, exponent)


potentials = tf.constant(
    rounded(np.random.RandomState(2687563796).normal(0, 2, (8, 512, 9))), tf.float32
)
tags = tf.constant(np.random.RandomState(3106654549).randint(0, 9, (8, 512)), tf.int32)
transitions = tf.constant(
    rounded(np.random.RandomState(2449906326).normal(0, 1, (9, 9))), tf.float32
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


def run(policy, dtype, loss_scale=1.0):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = log_likelihood
    with tf.GradientTape() as tape:
        tape.watch(transitions)
        output = layer(tf.cast(potentials, dtype), tags, tf.cast(transitions, dtype))
        loss = loss_of(output) * loss_scale
    gradient = tape.gradient(loss, transitions, unconnected_gradients="zero")
    return tf.convert_to_tensor(gradient) / loss_scale


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

expected = tf.cast(run("float32", dtype="float32"), tf.float32).numpy()
print("float32:", expected)
assert np.isfinite(expected).any(), "float32 is broken too"
for loss_scale in np.geomspace(16384, 1, 15).round():
    gradient = run("mixed_float16", dtype="float16", loss_scale=loss_scale)
    actual = tf.cast(gradient, tf.float32).numpy()
    if np.isfinite(actual).all():  # where dynamic loss scaling would settle
        break
print("mixed_float16:", actual)
error = np.linalg.norm(np.float64(actual - expected)) / np.linalg.norm(np.float64(expected))
print(f"error: {error:.2%}; a sound layer stays below 3.12%")
sys.exit(int(not error <= 0.0312))
