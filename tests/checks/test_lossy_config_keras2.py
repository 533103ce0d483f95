"""A config that loses a variable is the layer's affair, and no mistake in the declaration."""

import tensorflow as tf

from conformance import Target, floats


class Forgetful(tf.keras.layers.Layer):
    def __init__(self, gains=1, **options):
        super().__init__(**options)
        self.gains = [self.add_weight(f"gain{i}", (4,), initializer="ones") for i in range(gains)]

    def call(self, x):
        return sum(x * gain for gain in self.gains)

    def get_config(self):
        return {**super().get_config(), "gains": 1}


def test_reload_is_skipped_with_the_reason(cells):
    target = Target("forgetful", lambda **options: Forgetful(2, **options), [floats(8, 4)])
    cell = cells(target, "mixed_float16", "reload")
    assert cell.status == "skip"
    assert "has other variables than the original" in cell.message
