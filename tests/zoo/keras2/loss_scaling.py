"""A `train_step` of the model's own that mishandles the loss scale. bfloat16 needs none."""

import numpy as np
import tensorflow as tf

from conformance import Task, floats
from conformance.results.causes import MISSING_LOSS_SCALING
from tests.support.pairs import FLOAT16, OTHER, pair
from tests.zoo.keras2.parts import wide


class Regression(tf.keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.dense = tf.keras.layers.Dense(1, kernel_initializer="zeros", dtype=self.dtype_policy)

    def call(self, x):
        return self.dense(x)

    def squared_error(self, x, y):
        return tf.reduce_mean(tf.square(wide(self(x)) - y))

    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = self.squared_error(*data)
        self.optimizer.minimize(loss, self.trainable_variables, tape=tape)
        return {"loss": loss}


class NeverScales(Regression):
    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = self.squared_error(*data)
        gradients = tape.gradient(loss, self.trainable_variables)  # fault
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables))
        return {"loss": loss}


class NeverUnscales(Regression):
    def train_step(self, data):
        scale = getattr(self.optimizer, "get_scaled_loss", tf.identity)
        with tf.GradientTape() as tape:
            loss = self.squared_error(*data)
            scaled = scale(loss)
        gradients = tape.gradient(scaled, self.trainable_variables)  # fault
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables))
        return {"loss": loss}


class ScalesByHand(Regression):
    def train_step(self, data):
        scale = getattr(self.optimizer, "get_scaled_loss", tf.identity)
        unscale = getattr(self.optimizer, "get_unscaled_gradients", list)
        with tf.GradientTape() as tape:
            loss = self.squared_error(*data)
            scaled = scale(loss)
        gradients = unscale(tape.gradient(scaled, self.trainable_variables))
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables))
        return {"loss": loss}


def plane(rng, count):
    x = rng.normal(size=(count, 4)).astype("float32")
    return x, 0.25 * x.sum(axis=1, keepdims=True)


def squared_error(model, x, y):
    return float(np.mean(np.square(wide(model(x)) - y)))


TASK = Task(plane, squared_error, goal=0.08, steps=6, learning_rate=0.04)
ENTRIES = [
    pair(
        "loss scaling",
        faulty,
        twin,
        [floats(8, 4)],
        FLOAT16,
        "training",
        MISSING_LOSS_SCALING,
        OTHER,
        task=TASK,
    )
    for faulty, twin in ((NeverScales, Regression), (NeverUnscales, ScalesByHand))
]
