"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# crf_decode(length=128) breaks under mixed_float16: lost-precision at
# tensorflow_addons/text/crf.py:420
# The value of output[0] differs from float32's in 4.4% of its entries; the budget is 0.78%.

import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))

import random

import numpy as np
import tensorflow as tf
import tensorflow_addons as tfa


def decode(potentials, transitions):
    batch, length = potentials.shape[:2]
    return tfa.text.crf_decode(potentials, transitions, tf.fill([batch], length))


def rounded(values):
    """To float16's precision, so that the two runs differ only in their arithmetic."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**11) / 2**11, exponent)


potentials = tf.constant(
    rounded(np.random.RandomState(2687563796).normal(0, 2, (8, 128, 9))), tf.float32
)
transitions = tf.constant(
    rounded(np.random.RandomState(3106654549).normal(0, 1, (9, 9))), tf.float32
)


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    random.seed(0)
    np.random.seed(0)
    tf.random.set_seed(0)
    layer = decode
    output = layer(tf.cast(potentials, dtype), tf.cast(transitions, dtype))
    return output[0]


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

expected = np.asarray(run("float32", dtype="float32"))
print("float32:", expected)
actual = np.asarray(run("mixed_float16", dtype="float16"))
print("mixed_float16:", actual)
error = np.mean(actual != expected)  # the share of entries that differ
print(f"error: {error:.2%}; a sound layer stays below 1.1%")
sys.exit(int(not error <= 0.011))
