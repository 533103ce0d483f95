"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# TwoTower breaks under mixed_float16: dtype-mismatch at
# tensorflow_recommenders/models/base.py:75
# It raises InvalidArgumentError in fit(): cannot compute AddV2 as input #1(zero-based) was
# expected to be a half tensor but is a float tensor [Op:AddV2]

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
import tensorflow_recommenders as tfrs
from tensorflow_recommenders.tasks import Retrieval

ITEMS = 40


def purchases(rng, count):
    """Each user buys from the three items that follow their own number."""
    users = rng.randint(ITEMS, size=count)
    return {"user": users, "item": (users + rng.randint(1, 4, size=count)) % ITEMS}, None


WIDTH = 16


class TwoTower(tfrs.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.users = tf.keras.layers.Embedding(ITEMS, WIDTH, dtype=self.dtype_policy)
        self.items = tf.keras.layers.Embedding(ITEMS, WIDTH, dtype=self.dtype_policy)
        self.task = Retrieval()

    def call(self, pairs):
        return self.users(pairs["user"]), self.items(pairs["item"])

    def compute_loss(self, inputs, training=False):
        pairs = tf.keras.utils.unpack_x_y_sample_weight(inputs)[0]
        return self.task(*self(pairs))


def top_5_recall(model, pairs, _):
    users = tf.cast(model.users(pairs["user"]), tf.float32)
    items = tf.cast(model.items(np.arange(ITEMS)), tf.float32)
    best = tf.math.top_k(tf.matmul(users, items, transpose_b=True), 5).indices.numpy()
    return float(np.mean((best == pairs["item"][:, None]).any(axis=1)))


train_data = purchases(np.random.RandomState(1444670372), 1280)
held_out = purchases(np.random.RandomState(4289181701), 256)


def train(policy):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    model = TwoTower()
    model.compile(tf.keras.optimizers.Adam(0.05))
    untrained = float(top_5_recall(model, *held_out))
    model.fit(*train_data, batch_size=32, shuffle=False, verbose=0)
    return untrained, float(top_5_recall(model, *held_out))


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

print("float32:", train("float32"))
try:
    result = train("mixed_float16")
except tf.errors.NotFoundError:
    raise  # this device lacks a kernel
except Exception:
    print("mixed_float16:", traceback.format_exc())
    sys.exit(1)
print("mixed_float16:", result)
