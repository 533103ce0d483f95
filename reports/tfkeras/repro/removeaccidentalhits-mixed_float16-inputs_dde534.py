"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# RemoveAccidentalHits breaks under mixed_float16: dtype-mismatch at
# tensorflow_recommenders/layers/loss.py:147
# Its float inputs are all float32. It raises InvalidArgumentError in training: cannot compute
# AddV2 as input #1(zero-based) was expected to be a float tensor but is a half tensor
# [Op:AddV2]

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


def run(policy):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = RemoveAccidentalHits()
    return layer(labels, logits, candidate_ids)


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

print("float32:", run("float32"))
try:
    result = run("mixed_float16")
except tf.errors.NotFoundError:
    raise  # this device lacks a kernel
except Exception:
    print("mixed_float16:", traceback.format_exc())
    sys.exit(1)
print("mixed_float16:", result)
