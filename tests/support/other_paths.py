"""A small library that is sound with its defaults, and breaks with other settings."""

import tensorflow as tf

from conformance.backends import keras_adapter

keras = keras_adapter().keras


class Stack(keras.layers.Layer):
    """The second block adds the first one's float32 output to a 16-bit one."""

    def __init__(self, num_layers=1, **options):
        super().__init__(**options)
        self.blocks = [keras.layers.Dense(16) for _ in range(num_layers)]

    def call(self, inputs):
        for block in self.blocks:
            inputs = tf.cast(inputs + block(inputs), tf.float32)
        return inputs


class Shift(keras.layers.Layer):
    def __init__(self, unused=False, by_table=False, counting=False, pretrained=False, **options):
        super().__init__(**options)
        self.by_table, self.counting, self.pretrained = by_table, counting, pretrained
        self.calls = 0

    def call(self, inputs):
        if self.pretrained:
            return inputs * 2
        if self.counting:
            self.calls += 1
        if self.by_table:
            return inputs + tf.ones([16])
        return inputs + 1 + self.calls


class WeightedError(keras.losses.Loss):
    def __call__(self, y_true, y_pred, sample_weight=None):
        errors = tf.reduce_mean(tf.cast(tf.abs(y_true - y_pred), tf.float32), axis=-1)
        return tf.reduce_mean(errors if sample_weight is None else errors * sample_weight)


class PlainError(keras.losses.Loss):
    def call(self, y_true, y_pred):
        return tf.reduce_mean(tf.abs(y_true - y_pred), axis=-1)


def decorrelation_loss(y_true, y_pred):
    a, b = ((z - tf.reduce_mean(z, 0)) / tf.math.reduce_std(z, 0) for z in (y_true, y_pred))
    return tf.reduce_sum(1 - tf.reduce_mean(a * b, 0))


class RankingPrecision(keras.metrics.Mean):
    def __init__(self, topn=None, **options):
        super().__init__(**options)
        self.topn = topn

    def update_state(self, y_true, y_pred, sample_weight=None):
        best = tf.argsort(y_pred, direction="DESCENDING")[:, : self.topn]
        return super().update_state(tf.gather(y_true, best, batch_dims=1), sample_weight)
