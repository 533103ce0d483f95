"""A forward pass that is right, with a backward pass that is not."""

from functools import partial

from keras import ops

from conformance.results.causes import EPSILON_UNDERFLOW, LOST_PRECISION
from tests.support.pairs import BOTH, FLOAT16, NON_FINITE, WRONG, pair
from tests.zoo.keras3.parts import Layer, rows, wide


class AnchorDistance(Layer):
    """The first point's distance to itself is sqrt(0), whose slope is infinite."""

    def call(self, x):
        squared = ops.sum(ops.square(x - x[:1]), -1, keepdims=True)
        return ops.sqrt(squared + 1e-12)  # fault


class SoundAnchorDistance(Layer):
    def call(self, x):
        squared = ops.sum(ops.square(wide(x - x[:1])), -1, keepdims=True)
        return ops.cast(ops.sqrt(squared + 1e-12), x.dtype)


class LeanSoftplus(Layer):
    """It saves memory by taking the slope from the output, which cancels for negative inputs."""

    def call(self, x):
        @ops.custom_gradient
        def softplus(x):
            y = ops.cast(ops.log1p(ops.exp(wide(x))), x.dtype)

            # torch passes the inputs, and then the upstream gradient by name.
            def gradient(*arguments, upstream=None):
                return (arguments[0] if upstream is None else upstream) * self.slope(y)

            return y, gradient

        return softplus(x)

    def compute_output_shape(self, shape):
        return shape

    def slope(self, y):
        return 1 - ops.exp(-y)  # fault


class SoundLeanSoftplus(LeanSoftplus):
    def slope(self, y):
        return -ops.expm1(-y)


entry = partial(pair, "backward pass alone")
negative = [rows(low=-9, high=-5.5)]
ENTRIES = [
    entry(
        AnchorDistance,
        SoundAnchorDistance,
        [rows()],
        FLOAT16,
        "gradient",
        EPSILON_UNDERFLOW,
        NON_FINITE,
    ),
    entry(LeanSoftplus, SoundLeanSoftplus, negative, BOTH, "parity", LOST_PRECISION, WRONG),
]
