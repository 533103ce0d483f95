"""Faults of the zoo's kinds in other syntax, and the edit that a maintainer would expect."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.keras import backend as K

from conformance import Target, floats, labels, mask
from conformance.core.settings import Settings
from conformance.fixing.changes import Changes
from conformance.fixing.trials import Trials
from conformance.runner.supervision import Journal
from tests.support.mending import added_lines, judged, mend, new_lines
from tests.support.pairs import ROOT

Layer = tf.keras.layers.Layer


class InBackendIdiom(Layer):
    def call(self, x):
        return K.tanh(x) * K.cast(K.greater(x, 0), K.floatx())


class StoredTable(Layer):
    def build(self, shape):
        self.table = tf.constant(np.linspace(0, 1, shape[-1]), tf.float32)

    def call(self, x):
        x += self.table
        return x


class Unrolled(Layer):
    def call(self, x):
        steps = tf.TensorArray(tf.float32, size=3)
        for index in range(3):
            steps = steps.write(index, tf.tanh(x) * index)
        return steps.stack()


class Scanned(Layer):
    def build(self, shape):
        self.gain = self.add_weight("gain", shape[-1:], initializer="ones")

    def call(self, x):
        def step(total, row):
            return total + row * self.gain

        return tf.scan(step, x, initializer=x[0] * 500)[-1]


class ScannedFromZeros(Layer):
    def call(self, x):
        return tf.scan(lambda state, row: tf.tanh(state + row), x, tf.zeros(x.shape[-1]))


class OwnVariable(Layer):
    def build(self, shape):
        self.gain = tf.Variable(tf.ones(shape[-1], dtype=self.compute_dtype))

    def call(self, x):
        return x * self.gain


class StockInside(Layer):
    def __init__(self, **options):
        super().__init__(**options)
        self.norm = tf.keras.layers.UnitNormalization(dtype=self.dtype_policy)

    def call(self, x):
        return self.norm(x) + 1


class Attention(Layer):
    """Three faults, each behind the last."""

    def call(self, x, keep):
        scale = tf.math.rsqrt(tf.cast(tf.shape(x)[-1], tf.float32))
        scores = tf.matmul(x, x, transpose_b=True) * scale
        scores = scores - 1e9 * (1.0 - tf.cast(keep, tf.float32))
        return tf.matmul(tf.nn.softmax(scores), x)


class Standardize(Layer):
    def call(self, x):
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        if x.shape[-1] > 1:
            x = (x - mean) / tf.sqrt(variance + 1e-5)
        return x


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layer", "inputs", "expected"),
    [
        (InBackendIdiom, [floats(8, 8)], "K.cast(K.greater(x, 0), self.compute_dtype)"),
        (StoredTable, [floats(8, 8)], "x += tf.cast(self.table, x.dtype)"),
        (Unrolled, [floats(8, 8)], "tf.TensorArray(self.compute_dtype, size=3)"),
        (Scanned, [floats(60, 4, low=0.9, high=1)], "tf.cast(self.gain, t"),
        (ScannedFromZeros, [floats(4, 8)], "+ row), x, tf.zeros(x.shape[-1], dtype=x.dtype)"),
        (OwnVariable, [floats(8, 8)], "return x * tf.cast(self.gain, x.dtype)"),
        (StockInside, [floats(8, 8, std=300)], 'UnitNormalization(dtype="float32")'),
        (Attention, [floats(8, 8), mask(8, 8)], "mask_value = min(1e9, float(scores.dtype.max)"),
        (Standardize, [floats(8, 16, std=400)], "tf.cast(x, tf.float32)"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_edit_suits_the_code(layer, inputs, expected):
    changes, problems = mend(Target(layer.__name__, layer, inputs))
    assert problems == []
    assert expected in new_lines(changes)


def _hats(x, grid):
    return tf.nn.relu(x - grid[:-1]) * tf.nn.relu(grid[1:] - x) / (grid[1:] - grid[:-1])


class Spline(Layer):
    def build(self, shape):
        self.grid = tf.Variable(tf.linspace(-1.0, 1.0, 5), trainable=False)

    def call(self, x):
        return _hats(x[..., None], self.grid)


class WithBias(Layer):
    """Its sublayer is float32 by mistake, and raises once it is not."""

    use_bias = True

    def build(self, shape):
        self.inner = Spline(dtype=self.dtype)
        self.bias = self.add_weight("bias", (4,), initializer="ones")

    def call(self, x):
        y = self.inner(x)
        if self.use_bias:
            y += self.bias
        return y


class Float32Gate(WithBias):
    def build(self, shape):
        self.inner = tf.keras.layers.Activation("sigmoid", dtype="float32")
        self.bias = self.add_weight("bias", shape[-1:], initializer="ones")

    def call(self, x):
        gate = self.inner(x)
        if self.use_bias:
            gate = gate + self.bias
        return gate


class Blur(Layer):
    """Without a weight, its float32 convolution would be a note and need no edit."""

    def build(self, shape):
        self.gain = self.add_weight("gain", (4,), initializer="ones")

    def call(self, x):
        x = tf.image.resize(x, (8, 8))
        kernel = tf.ones((3, 3, 4, 1))
        return tf.nn.depthwise_conv2d(x, kernel, [1, 1, 1, 1], "SAME") * tf.cast(self.gain, x.dtype)


class Margin(Layer):
    def call(self, x):
        best = tf.one_hot([0, 1, 2, 3], 8)
        return best * (x - 0.5) + (1.0 - best) * x


class AddedMask(Layer):
    def call(self, x, dropped):
        x += dropped * -1e9
        return tf.nn.softmax(x)


class Recurrent(Layer):
    def call(self, x):
        state = tf.zeros((2, 4))
        for step in range(x.shape[1]):
            state = tf.tanh(x[:, step] + state)
        return state


class Weighted(Layer):
    def call(self, x):
        x /= K.cast(K.sum(K.abs(x), axis=1, keepdims=True) + 1, "float32")
        return x


class Statistics(Layer):
    """To cast the new value would stop the exception, and still lose small updates."""

    def build(self, shape):
        self.mean = self.add_weight("mean", (8,), trainable=False)

    def call(self, x, training=None):
        if not training:
            return x - self.mean
        mean = tf.reduce_mean(x, 0)
        self.mean.assign(0.99 * self.mean + 0.01 * mean)
        return x - mean


class Halved(Layer):
    def call(self, x):
        @tf.custom_gradient
        def half(x):
            def gradient(upstream):
                return 0.5 * upstream

            return tf.cast(x, tf.float32) / 2, gradient

        return half(tf.tanh(x))


PATCHES = {
    Target("Halved", Halved, [floats(8, 8)]): ["return tf.cast(0.5 * upstream, x.dtype)"],
    Target("Spline", Spline, [floats(8, 8)]): ["grid = tf.cast(grid, x.dtype)"],
    Target("WithBias", WithBias, [floats(8, 8)]): [
        "grid = tf.cast(grid, x.dtype)",
        "self.inner = Spline(dtype=self.dtype_policy)",
    ],
    Target("Blur", Blur, [floats(2, 4, 4, 4)]): [
        "x = tf.cast(tf.image.resize(x, (8, 8)), self.compute_dtype)",
        "kernel = tf.ones((3, 3, 4, 1), dtype=x.dtype)",
    ],
    Target("Margin", Margin, [floats(4, 8)]): ["best = tf.one_hot([0, 1, 2, 3], 8, dtype=x.dtype)"],
    Target("AddedMask", AddedMask, [floats(8, 8), mask(8, 8, dtype="float32")]): [
        "x += tf.cast(dropped * max(-1e9, float(x.dtype.min) / 2), x.dtype)"
    ],
    Target("Recurrent", Recurrent, [floats(2, 5, 4)]): ["state = tf.zeros((2, 4), dtype=x.dtype)"],
    Target("Weighted", Weighted, [floats(8, 8)]): [
        "x /= K.cast(K.sum(K.abs(x), axis=1, keepdims=True) + 1, x.dtype)"
    ],
    Target("Statistics", Statistics, [floats(16, 8)]): [
        'self.mean = self.add_weight("mean", (8,), trainable=False, experimental_autocast=False)',
        "return x - tf.cast(self.mean, self.compute_dtype)",
        "self.mean.assign(0.99 * self.mean + 0.01 * tf.cast(mean, tf.float32))",
    ],
}


@pytest.mark.parametrize("target", PATCHES, ids=lambda target: target.name)
def test_the_patch_is_the_one_that_a_maintainer_would_write(target):
    changes, problems = mend(target)
    assert (added_lines(changes), problems) == (PATCHES[target], [])
    assert len({edit.summary for edit in changes.edits}) <= len(PATCHES[target])


def test_no_dtype_comes_to_depend_on_an_option():
    changes, problems = mend(Target("Float32Gate", Float32Gate, [floats(8, 8)]))
    assert problems == []
    assert new_lines(changes) == "gate = tf.cast(gate, self.compute_dtype) if self.use_bias:"


def _waves(positions):
    return tf.sin(tf.cast(positions, tf.float32)[..., None] * [1.0, 0.1, 0.01, 0.001])


class Positions(Layer):
    """It adds to features, or else it is given the positions themselves."""

    adds = True

    def call(self, inputs):
        output = _waves(tf.range(inputs.shape[1]) if self.adds else inputs)
        if self.adds:
            output += inputs
        return output


class ReturnsEarly(Positions):
    def call(self, inputs):
        table = tf.constant([0.5, 0.25, 0.125, 1.5])
        if not self.adds:
            return table
        return inputs + table


def with_positions(inputs, adds=True):
    output = _waves(tf.range(inputs.shape[1]) if adds else inputs)
    if adds:
        output += inputs
    return output


class ThroughAFunction(Positions):
    def call(self, inputs):
        return with_positions(inputs, self.adds)


class Pixels(Layer):
    def call(self, images):
        return images / 255 * tf.constant([0.5, 0.25, 0.125, 1.5])


class CastPixels(Layer):
    def call(self, images):
        return tf.cast(images, self.compute_dtype) * tf.constant([0.5, 0.25, 0.125, 1.5])


class UnitPixels(Layer):
    def call(self, images):
        x = tf.cast(images, self.compute_dtype)
        return x * tf.math.rsqrt(tf.reduce_sum(tf.square(x), -1, keepdims=True))


@pytest.mark.parametrize(
    "layer", [Positions, ReturnsEarly, ThroughAFunction, Pixels, CastPixels, UnitPixels, Blur]
)
def test_a_caller_with_integers_gets_what_it_got_in_float32(layer):
    """No target gives integers, so the proof cannot see a cast to their dtype."""
    inputs = floats(2, 4, 4, 4, std=300 if layer is UnitPixels else 1)
    checks = ("forward", "dtypes", "parity")
    changes, problems = mend(Target(layer.__name__, layer, [inputs]), checks)
    assert changes
    assert problems == []
    patched = {"__name__": __name__}
    exec(changes.text(*changes.files), patched)
    integers = np.arange(128, dtype="uint8").reshape(2, 4, 4, 4)
    before, after = layer(), patched[layer.__name__]()
    before.adds = after.adds = False
    assert after(integers).dtype == tf.float32
    np.testing.assert_array_equal(after(integers), before(integers))


class WithFloor(Layer):
    floor = None

    def call(self, x):
        energy = tf.reduce_sum(tf.square(x), -1, keepdims=True)
        if self.floor is not None:
            energy = tf.maximum(energy, self.floor)
        return x * tf.math.rsqrt(energy)


def test_a_branch_that_no_target_takes_is_named_and_not_edited():
    changes, problems = mend(Target("WithFloor", WithFloor, [floats(8, 16, std=300)]))
    assert problems == []
    assert "floor" not in new_lines(changes)
    (edit,) = changes.edits
    assert "Check `energy = tf.maximum(energy, self.floor)`" in edit.summary


class HidesWrongNumbers(Layer):
    def call(self, x):
        x = x * tf.ones(8)
        return x * self.sign()

    def sign(self):
        return 1 if self.compute_dtype == "float32" else -1


def test_an_exception_is_not_traded_for_wrong_numbers():
    changes, (reason, *_) = mend(Target("hides", HidesWrongNumbers, [floats(8, 8)]))
    assert not changes
    assert "failing silently instead" in reason


def dice(y_true, y_pred):
    y_true = tf.cast(y_true, y_pred.dtype)
    overlap = tf.reduce_sum(y_true * y_pred)
    return 1 - 2 * overlap / (tf.reduce_sum(y_true) + tf.reduce_sum(y_pred))


def test_a_loss_is_mended():
    masks = [labels("binary"), floats(2, 300, 300, 1, std=3)]
    changes, problems = mend(Target("dice", dice, masks, kind="loss", activation="sigmoid"))
    assert problems == []
    assert added_lines(changes) == ["y_pred = tf.cast(y_pred, tf.float32)"]


def test_an_optimizer_in_the_same_run_does_not_upset_the_proof():
    trials = Trials(Settings(), ROOT, Journal())
    subject = judged(trials, Target("SGD", tf.keras.optimizers.SGD), ["forward"])
    assert trials.keeps_float32(Changes(), subject)


def _log_loss(a, b):
    p = tf.maximum(b, 1e-7)
    positive = -((1 - p) ** 2) * tf.math.log(p)
    return tf.where(tf.cast(a, tf.bool), positive, p)


def log_loss(y_true, y_pred):
    """Its helper's names do not tell the labels from the predictions."""
    return _log_loss(y_true, tf.convert_to_tensor(y_pred))


def test_a_patched_loss_still_takes_any_labels_in_float32():
    target = Target(
        "log_loss",
        log_loss,
        [floats(64, 4, low=0.5, high=1), floats(64, 4, low=-13, high=-12)],
        kind="loss",
        activation="sigmoid",
    )
    changes, problems = mend(target)
    assert problems == []
    assert added_lines(changes) == ["y_pred = tf.cast(y_pred, tf.float32)"]
    patched = {"__name__": __name__}
    exec(changes.text(*changes.files), patched)
    for given in ([0, 1], np.int32([0, 1]), np.float64([0, 1]), np.array([False, True])):
        loss = patched["log_loss"](given, [0.1, 0.7])
        assert loss.dtype == tf.float32
        np.testing.assert_allclose(loss, log_loss(given, [0.1, 0.7]))


class PairWithMask(Layer):
    def call(self, inputs):
        x, keep = inputs
        keep = keep[:, ::-1]
        return x + tf.cast(keep * tf.ones(8), x.dtype)


def test_a_masks_dtype_is_never_asked_for():
    changes, problems = mend(Target("pair", PairWithMask, [[floats(8, 8), floats(8, 8)]]))
    assert problems == []
    assert "keep.dtype" not in new_lines(changes)


def per_pixel(y_true, y_pred):
    return tf.square(y_true - y_pred)


class PerPixel(tf.keras.losses.Loss):
    def call(self, y_true, y_pred):
        return tf.square(y_true - y_pred)


@pytest.mark.parametrize("loss", [per_pixel, PerPixel])
def test_keras_own_reduction_is_named_and_the_loss_is_what_gets_edited(loss):
    maps = [labels("binary"), floats(1, 256, 256, 1, std=3)]
    changes, problems = mend(Target("per_pixel", loss, maps, kind="loss", activation="sigmoid"))
    assert problems == []
    assert [source.path for source in changes.files] == [__file__]
    assert all("Keras's own reduction" in edit.symptom for edit in changes.edits)
