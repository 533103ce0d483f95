"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# UniversalBatched(evaluation) breaks under mixed_float16: dtype-mismatch at
# tensorflow_compression/python/entropy_models/universal.py:218
# It raises InvalidArgumentError in inference: cannot compute Sub as input #1(zero-based) was
# expected to be a half tensor but is a float tensor [Op:Sub]

import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))

import random

import numpy as np
import tensorflow as tf
import tensorflow_compression as tfc

CHANNELS = 4


def logistic_prior():
    return tfc.NoisyLogistic(loc=tf.zeros(CHANNELS), scale=tf.fill([CHANNELS], 2.0))


def universal_batched(**options):
    return tfc.UniversalBatchedEntropyModel(logistic_prior(), coding_rank=3, **options)


bottleneck = tf.constant(
    np.random.RandomState(2687563796).normal(0, 3, (2, 4, 4, 4)), tf.float32
)


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    random.seed(0)
    np.random.seed(0)
    tf.random.set_seed(0)
    layer = universal_batched()
    return layer(tf.cast(bottleneck, dtype), training=False)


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
