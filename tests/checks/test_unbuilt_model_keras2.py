"""Keras 2 calls a model built only once `build` or `__call__` has run."""

import tensorflow as tf

from conformance import Target, floats


class Encoder(tf.keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.dense = tf.keras.layers.Dense(3)

    def build(self, input_shape):
        self.built = True

    def encode(self, x):
        return self.dense(x)

    def get_config(self):
        return {}


def test_a_model_that_runs_only_through_another_method_is_checked(cells):
    target = Target("Encoder", Encoder, [floats(4, 5)], call=lambda model, x: model.encode(x))
    for check in ("parity", "reload"):
        assert cells(target, "mixed_float16", check).status == "pass"
