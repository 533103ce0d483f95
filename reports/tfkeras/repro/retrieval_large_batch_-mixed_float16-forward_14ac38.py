"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# Retrieval(large_batch) breaks under mixed_float16: value-overflow at
# tensorflow_recommenders/tasks/retrieval.py:210
# The output is inf; in float32 it is 8.002e+04.

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow_recommenders.tasks import Retrieval

large_batch = list(np.random.RandomState(0).normal(size=(2, 2048, 128)))


def accumulate_in_float32(context, op, *args, execute=pywrap_tfe.TFE_Py_FastPathExecute):
    """As GPUs and TPUs do. The CPU's 16-bit sums would add an error that is not the bug's."""
    if op not in ["MatMul", "Mean", "SoftmaxCrossEntropyWithLogits", "Sum"]:
        return execute(context, op, *args)
    args = tf.nest.map_structure(lambda x: x.value() if isinstance(x, tf.Variable) else x, args)
    floats = [x for x in tf.nest.flatten(args) if tf.is_tensor(x) and x.dtype.is_floating]
    if {x.dtype for x in floats} != {tf.float16}:
        return execute(context, op, *args)
    wide = {id(x): tf.cast(x, tf.float32) for x in floats}
    result = execute(context, op, *tf.nest.map_structure(lambda x: wide.get(id(x), x), args))
    return tf.nest.map_structure(lambda y: tf.cast(y, tf.float16), result)


pywrap_tfe.TFE_Py_FastPathExecute = accumulate_in_float32


query_embeddings = tf.constant(large_batch[0], tf.float32)
candidate_embeddings = tf.constant(large_batch[1], tf.float32)


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = Retrieval()
    return layer(tf.cast(query_embeddings, dtype), tf.cast(candidate_embeddings, dtype))


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

expected = tf.cast(run("float32", dtype="float32"), tf.float32).numpy()
print("float32:", expected)
assert np.isfinite(expected).any(), "float32 is broken too"
actual = tf.cast(run("mixed_float16", dtype="float16"), tf.float32).numpy()
print("mixed_float16:", actual)
sys.exit(int(np.any(np.isfinite(expected) & ~np.isfinite(actual))))
