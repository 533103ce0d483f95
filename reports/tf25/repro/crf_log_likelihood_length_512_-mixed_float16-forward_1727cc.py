"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# crf_log_likelihood(length=512) breaks under mixed_float16: dtype-mismatch at
# tensorflow_addons/text/crf.py:259
# It raises InvalidArgumentError in inference: cannot compute Mul as input #1(zero-based) was
# expected to be a half tensor but is a float tensor [Op:Mul]

import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))

import random

import numpy as np
import tensorflow as tf
import tensorflow_addons as tfa


def log_likelihood(potentials, tags, transitions):
    batch, length = potentials.shape[:2]
    return tfa.text.crf_log_likelihood(potentials, tags, tf.fill([batch], length), transitions)[0]


potentials = tf.constant(
    np.random.RandomState(2687563796).normal(0, 2, (8, 512, 9)), tf.float32
)
tags = tf.constant(np.random.RandomState(3106654549).randint(0, 9, (8, 512)), tf.int32)
transitions = tf.constant(
    np.random.RandomState(2449906326).normal(0, 1, (9, 9)), tf.float32
)


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    random.seed(0)
    np.random.seed(0)
    tf.random.set_seed(0)
    layer = log_likelihood
    return layer(tf.cast(potentials, dtype), tags, tf.cast(transitions, dtype))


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
