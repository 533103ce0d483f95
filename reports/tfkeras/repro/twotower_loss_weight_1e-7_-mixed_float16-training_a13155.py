"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# TwoTower(loss_weight=1e-7) breaks under mixed_float16: missing-loss-scaling at
# tensorflow_recommenders/models/base.py:77
# The training step never scales the loss, so small gradients vanish in float16.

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


class FaintTwoTower(TwoTower):
    """Stands for a loss whose gradients are below float16's range unless it is scaled."""

    def compute_loss(self, inputs, training=False):
        return 1e-7 * tf.cast(super().compute_loss(inputs, training), tf.float32)


train_data = purchases(np.random.RandomState(1444670372), 1280)


def train(policy, loss_scale=None):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    model = FaintTwoTower()
    model.compile(tf.keras.optimizers.Adam(3.0))
    if loss_scale and hasattr(model.optimizer, "loss_scale"):
        optimizer = tf.keras.mixed_precision.LossScaleOptimizer(
            tf.keras.optimizers.Adam(3.0), True, loss_scale
        )
        model.compile(optimizer)
    norms, apply_gradients = [], model.optimizer.apply_gradients

    def watch(pairs, *args, **kwargs):
        pairs = list(pairs)
        gradients = [tf.cast(g, tf.float32) for g, _ in pairs if g is not None]
        norms.append(float(tf.linalg.global_norm(gradients)))
        return apply_gradients(pairs, *args, **kwargs)

    model.optimizer.apply_gradients = watch
    model.fit(
        *train_data,
        batch_size=32,
        steps_per_epoch=1 if loss_scale else 17,
        shuffle=False,
        verbose=0,
    )
    return np.array(norms)


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

expected = train("float32")
print("float32: gradient norms", expected)
assert 0 < expected[0] < np.inf, "float32 is broken too"
actual = train("mixed_float16")
print("mixed_float16: gradient norms", actual)
# A loss that is multiplied by 2**120 must overflow in the backward pass.
bug = np.isfinite(train("mixed_float16", loss_scale=2.0**120)[0])
print("the loss is scaled:", not bug)
ratio = next(iter(actual[np.isfinite(actual)] / expected[0]), 1)
print("the scale is taken out once:", 1 / 16 < ratio < 16)
sys.exit(int(bug or not 1 / 16 < ratio < 16))
