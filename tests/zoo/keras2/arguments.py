"""An argument after the first, which Keras 2 does not cast."""

from functools import partial

import tensorflow as tf

from conformance import floats, mask
from conformance.results.causes import DTYPE_MISMATCH
from conformance.results.cells import WARN
from tests.support.pairs import BOTH, CRASH, pair
from tests.zoo.keras2.parts import Layer


class Modulation(Layer):
    def call(self, x, shift):
        return x + shift  # fault


class SoundModulation(Layer):
    def call(self, x, shift):
        return x + tf.cast(shift, x.dtype)


class Padding(Layer):
    def call(self, x, keep=None):
        return x * keep[..., None]  # fault


class SoundPadding(Layer):
    def call(self, x, keep=None):
        return x * tf.cast(keep[..., None], x.dtype)


class UncastModulation(Layer):
    """With autocasting off, it works as long as both arguments agree."""

    def __init__(self, **options):
        super().__init__(**{**options, "autocast": False})

    def call(self, x, shift):
        return x + shift  # fault


entry = partial(
    pair, "argument not cast", policies=BOTH, check="inputs", cause=DTYPE_MISMATCH, symptom=CRASH
)
ENTRIES = [
    entry(Modulation, SoundModulation, [floats(8, 8), floats(8, 8)]),
    entry(Padding, SoundPadding, [floats(4, 6, 8)], kwargs={"keep": mask(4, 6, dtype="float")}),
    entry(UncastModulation, SoundModulation, [floats(8, 8), floats(8, 8)], status=WARN),
]
