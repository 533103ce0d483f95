"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# Cross breaks under mixed_float16: value-overflow at
# tensorflow_recommenders/layers/feature_interaction/dcn.py:174
# It breaks with input std 300, outside the declared inputs. The output is inf in training in 3
# of 512 entries, where float32 gives up to 8.19e+04 in magnitude. float16 is safe for input std
# from 0.0001 to 100; for input offset up to 300.

import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))

import random

import numpy as np
import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow_recommenders.layers.feature_interaction import Cross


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


x0 = tf.constant(np.random.RandomState(2687563796).normal(0, 300, (32, 16)), tf.float32)


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    random.seed(0)
    np.random.seed(0)
    tf.random.set_seed(0)
    layer = Cross()
    return layer(tf.cast(x0, dtype))


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

expected = tf.cast(run("float32", dtype="float32"), tf.float32).numpy()
print("float32:", expected)
assert np.isfinite(expected).any(), "float32 is broken too"
actual = tf.cast(run("mixed_float16", dtype="float16"), tf.float32).numpy()
print("mixed_float16:", actual)
sys.exit(int(np.any(np.isfinite(expected) & ~np.isfinite(actual))))
