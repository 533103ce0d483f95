"""What the tests of reproducers build their faulty layers from, on any Keras."""

import numpy as np
import pytest

from conformance.backends import keras_adapter

keras, FRAMEWORK = keras_adapter().keras, keras_adapter().framework_name
LOST_GRADIENT = "parity" if FRAMEWORK == "jax" else "gradient"  # where it is zero, and not None


def only_on(framework):
    return pytest.mark.skipif(framework != FRAMEWORK, reason=f"Needs {framework}.")


class Mendable(keras.layers.Layer):
    """`mended` makes it the next release, in which the fault is gone."""

    def __init__(self, mended=False, **options):
        super().__init__(**options)
        self.mended = mended

    def breaks(self):
        return not self.mended and self.compute_dtype != "float32"


def zeros(rng, count):
    return rng.normal(size=(count, 4)).astype("float32"), np.zeros((count, 1), "float32")


def squared_error(model, x, y):
    return float(np.mean(np.float32(model(x)) ** 2))
