"""Keras refuses an input before any line of the layer runs, so the spec's line is named."""

from conformance import Target, floats
from conformance.backends import keras_adapter

keras = keras_adapter().keras


class Strict(keras.layers.Layer):
    def __init__(self, **options):
        super().__init__(**options)
        self.input_spec = keras.layers.InputSpec(dtype="float32")

    def call(self, x):
        return x * 2


def test_a_spec_that_refuses_the_compute_dtype_is_the_line_to_mend(cells):
    cell = cells(Target("Strict", Strict, [floats(4, 3)]), "mixed_float16", "forward")
    assert cell.outcome == "fail (dtype-mismatch)"
    assert cell.location.source == 'self.input_spec = keras.layers.InputSpec(dtype="float32")'
    assert cell.fix == "Leave `dtype` out of this `InputSpec`."
