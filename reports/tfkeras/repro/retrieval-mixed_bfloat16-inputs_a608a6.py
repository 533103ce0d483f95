"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# Retrieval breaks under mixed_bfloat16: missing-kernel at
# tensorflow_recommenders/tasks/retrieval.py:178
# Its float inputs are all float32. It runs SparseMatMul on bfloat16 and float32, which only a
# CPU has a kernel for.

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow_recommenders.tasks import Retrieval


def note_op(context, op, *args, execute=pywrap_tfe.TFE_Py_FastPathExecute):
    """The CPU runs SparseMatMul on bfloat16, but no accelerator has that kernel."""
    dtypes = [x if isinstance(x, tf.DType) else x.dtype for x in tf.nest.flatten(args)
              if isinstance(x, tf.DType) or tf.is_tensor(x)]
    if op == "SparseMatMul" and tf.bfloat16 in dtypes:
        seen.append([op, *(x.name for x in dtypes)])
    return execute(context, op, *args)


seen = []
pywrap_tfe.TFE_Py_FastPathExecute = note_op


query_embeddings = tf.constant(
    np.random.RandomState(2687563796).normal(0, 1, (64, 16)), tf.float32
)
candidate_embeddings = tf.constant(
    np.random.RandomState(3106654549).normal(0, 1, (64, 16)), tf.float32
)


def run(policy):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = Retrieval()
    return layer(query_embeddings, candidate_embeddings)


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

expected = run("float32")
print("float32:", expected)
actual = run("mixed_bfloat16")
print("mixed_bfloat16:", actual)
print("ops with no accelerator kernel:", seen)
sys.exit(int(bool(seen)))
