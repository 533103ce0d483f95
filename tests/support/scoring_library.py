"""A library of losses, metrics and optimizers, whose names say nothing of their inputs."""

import keras
import numpy as np
from keras import ops


def first(y_true, y_pred):
    return ops.mean(ops.abs(y_true - y_pred), axis=-1)


def second(y_true, y_pred):
    hits, misses = y_true * ops.log(y_pred), (1 - y_true) * ops.log(1 - y_pred)
    return -ops.mean(hits + misses)


def third(y_true, y_pred):
    return -ops.sum(y_true * ops.log(ops.clip(y_pred, 1e-7, 1)), axis=-1)


def fourth(labels, logits):
    return ops.sparse_categorical_crossentropy(labels, logits, from_logits=True)


def make_loss(power):
    def loss(y_true, y_pred):
        return ops.mean(ops.abs(y_true - y_pred) ** power, axis=-1)

    return loss


def in_numpy(y_true, y_pred):
    return np.mean(np.square(ops.convert_to_numpy(y_true - y_pred)))


def unrelated(x, y):
    return x + y


class Unfinished(keras.losses.Loss):
    def call(self, y_true, y_pred):
        raise NotImplementedError


class Scaled(keras.losses.Loss):
    def __init__(self, scale, **options):
        super().__init__(**options)
        self.scale = scale

    def call(self, y_true, y_pred):
        return self.scale * first(y_true, y_pred)


class Hits(keras.metrics.Mean):
    """Class numbers above 256 do not survive bfloat16."""

    def __init__(self, num_classes):
        super().__init__()
        self.num_classes = num_classes

    def update_state(self, y_true, y_pred, sample_weight=None):
        numbers = ops.cast(ops.arange(self.num_classes), y_pred.dtype)
        best = ops.cast(ops.take(numbers, ops.argmax(y_pred, -1)), "int32")
        return super().update_state(ops.equal(best, ops.cast(ops.argmax(y_true, -1), "int32")))


class Slowed(keras.optimizers.SGD):
    def __init__(self, optimizer):
        super().__init__(float(optimizer.learning_rate) / 2)
