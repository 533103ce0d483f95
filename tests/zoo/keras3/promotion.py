"""A dtype that an op was not meant to get.

`keras.ops` promotes a mix to float32 where Keras 2 would raise, so the price is usually speed.
"""

from functools import partial

from keras import ops

from conformance.results.causes import DTYPE_MISMATCH, IGNORED_POLICY, UNSUPPORTED_DTYPE
from conformance.results.cells import WARN
from tests.support.pairs import BOTH, CRASH, OTHER, pair
from tests.zoo.keras3.parts import BACKEND, Layer, Projection, rows, wide


class RampedProjection(Projection):
    def call(self, x):
        ramp = ops.arange(x.shape[-1], dtype="float32") / 16
        return ops.matmul(ops.multiply(x, ramp), self.kernel)  # fault


class RampedByOperator(Projection):
    """An operator is the backend's own: TensorFlow's raises, and the others promote."""

    def call(self, x):
        ramp = ops.arange(x.shape[-1], dtype="float32") / 16
        return ops.matmul(x * ramp, self.kernel)  # fault


class SoundRampedProjection(Projection):
    def call(self, x):
        ramp = ops.arange(x.shape[-1], dtype="float32") / 16
        return ops.matmul(x * ops.cast(ramp, x.dtype), self.kernel)


class UncastProjection(Projection):
    """With autocasting off, a data set's float32 features pull the product up with them."""

    def __init__(self, **options):
        super().__init__(**{**options, "autocast": False})

    def call(self, x):
        return ops.matmul(x, self.kernel)  # fault


class SoundUncastProjection(UncastProjection):
    def call(self, x):
        dtype = self.compute_dtype
        return ops.matmul(ops.cast(x, dtype), ops.cast(self.kernel, dtype))


class Spectrum(Layer):
    def call(self, x):
        return ops.rfft(x)  # fault


class SoundSpectrum(Layer):
    def call(self, x):
        return ops.rfft(wide(x))


entry = partial(pair, inputs=[rows()], policies=BOTH)
crash = partial(entry, check="forward", cause=DTYPE_MISMATCH, symptom=CRASH)
cost = partial(entry, check="dtypes", cause=IGNORED_POLICY, symptom=OTHER, status=WARN)
by_operator = crash if BACKEND == "tensorflow" else cost
ENTRIES = [
    cost("hard-coded float32", RampedProjection, SoundRampedProjection),
    by_operator("hard-coded float32", RampedByOperator, SoundRampedProjection),
    cost(
        "argument not cast", UncastProjection, SoundUncastProjection, inputs=[rows(dtype="float32")]
    ),
    crash("no kernel", Spectrum, SoundSpectrum, cause=UNSUPPORTED_DTYPE),
]
