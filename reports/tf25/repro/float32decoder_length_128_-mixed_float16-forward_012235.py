"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# Float32Decoder(length=128) breaks under mixed_float16: dtype-mismatch at
# tensorflow_addons/text/crf.py:420
# It raises InvalidArgumentError in inference: cannot compute AddV2 as input #1(zero-based) was
# expected to be a half tensor but is a float tensor [Op:AddV2]

import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))

import random

import numpy as np
import tensorflow as tf
import tensorflow_addons as tfa

TAGS = 9


def decode(potentials, transitions):
    batch, length = potentials.shape[:2]
    return tfa.text.crf_decode(potentials, transitions, tf.fill([batch], length))


class Float32Decoder(tf.keras.layers.Layer):
    """What the mixed precision guide advises for a fragile last layer."""

    def __init__(self, dtype="float32", **options):
        super().__init__(dtype=dtype, **options)

    def build(self, shape):
        self.transitions = self.add_weight("transitions", (TAGS, TAGS), initializer="orthogonal")

    def call(self, potentials):
        return decode(potentials, self.transitions)


potentials = tf.constant(
    np.random.RandomState(2687563796).normal(0, 2, (8, 128, 9)), tf.float32
)


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    random.seed(0)
    np.random.seed(0)
    tf.random.set_seed(0)
    layer = Float32Decoder()
    return layer(tf.cast(potentials, dtype))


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
