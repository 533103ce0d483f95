"""What the layers of this zoo are made from."""

from functools import partial

import keras
from keras import ops

from conformance import floats, mask

BACKEND = keras.backend.backend()
Layer = keras.layers.Layer

# Eager JAX compiles each op anew for each shape, so nearly every layer here takes this one.
SHAPE = (32, 16)
rows, padding = partial(floats, *SHAPE), partial(mask, *SHAPE)


def wide(tensor):
    return ops.cast(tensor, "float32")


class Projection(Layer):
    def build(self, shape):
        self.kernel = self.add_weight((shape[-1], shape[-1]), name="kernel")

    def call(self, x):
        return ops.matmul(x, self.kernel)
