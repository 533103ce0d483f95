"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# RemoveAccidentalHits breaks under mixed_float16: constant-overflow at
# tensorflow_recommenders/layers/loss.py:147
# The output is NaN in 4,096 of 4,096 entries, where float32 gives up to 3.4e+36 in magnitude.

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
from tensorflow_recommenders.layers.loss import RemoveAccidentalHits

labels = tf.constant(np.eye(64, 64, dtype="float32"), tf.float32)
logits = tf.constant(
    np.random.RandomState(3106654549).normal(0, 1, (64, 64)), tf.float32
)
candidate_ids = tf.constant(
    np.random.RandomState(2449906326).randint(0, 40, (64,)), tf.int32
)


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = RemoveAccidentalHits()
    return layer(tf.cast(labels, dtype), tf.cast(logits, dtype), candidate_ids)


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

expected = tf.cast(run("float32", dtype="float32"), tf.float32).numpy()
print("float32:", expected)
assert np.isfinite(expected).any(), "float32 is broken too"
actual = tf.cast(run("mixed_float16", dtype="float16"), tf.float32).numpy()
print("mixed_float16:", actual)
sys.exit(int(np.any(np.isfinite(expected) & ~np.isfinite(actual))))
