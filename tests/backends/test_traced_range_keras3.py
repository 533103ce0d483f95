"""TensorFlow makes a 16-bit range eagerly, but not in the graph that `fit()` traces."""

import keras

from conformance import Target, floats


class Ramp(keras.layers.Layer):
    def compute_output_shape(self, shape):  # or a Functional model would trace the call
        return shape

    def call(self, x):
        return x + keras.ops.arange(x.shape[-1], dtype=self.compute_dtype)


def test_eager_mode_fails_it_where_a_graph_refuses_it(cells):
    cell = cells(Target("Ramp", Ramp, [floats(2, 4)]), "mixed_float16", "forward")
    if keras.backend.backend() == "tensorflow":
        assert cell.message.startswith("It runs eagerly, but not in a graph")
        assert (cell.status, "arange" in cell.location.source) == ("fail", True)
    else:
        assert cell.status == "pass"
