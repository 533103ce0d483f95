"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# HardNegativeMining breaks under mixed_float16: constant-overflow at
# tensorflow_recommenders/layers/loss.py:105
# The value of output[0] is off by 115%; the budget is 12%.

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
from tensorflow_recommenders.layers.loss import HardNegativeMining


def rounded(values):
    """To float16's precision, so that the two runs differ only in their arithmetic."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**11) / 2**11, exponent)


logits = tf.constant(
    rounded(np.random.RandomState(2687563796).normal(0, 1, (64, 64))), tf.float32
)
labels = tf.constant(np.eye(64, 64, dtype="float32"), tf.float32)


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = HardNegativeMining(4)
    output = layer(tf.cast(logits, dtype), tf.cast(labels, dtype))
    return output[0]


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

expected = tf.cast(run("float32", dtype="float32"), tf.float32).numpy()
print("float32:", expected)
assert np.isfinite(expected).any(), "float32 is broken too"
actual = tf.cast(run("mixed_float16", dtype="float16"), tf.float32).numpy()
print("mixed_float16:", actual)
error = np.linalg.norm(np.float64(actual - expected)) / np.linalg.norm(np.float64(expected))
print(f"error: {error:.2%}; a sound layer stays below 23.5%")
sys.exit(int(not error <= 0.235))
