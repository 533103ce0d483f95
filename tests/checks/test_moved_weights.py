"""Which weights `parity` moves, where to, and what it says of a fault that only they show."""

from functools import partial

import numpy as np
import pytest

from conformance import Target, floats
from conformance.backends import keras_adapter
from conformance.core.policies import FLOAT32, MIXED_FLOAT16
from conformance.core.settings import Settings
from conformance.execution.builds import Builds
from conformance.execution.moving import TRAINING_CALLS, moved_state, planned_move
from conformance.execution.session import TargetSession
from tests.support.verdicts import backend, outcome

keras = keras_adapter().keras
initializers, layers = keras.initializers, keras.layers
X = [floats(32, 16)]


class Drift(layers.Layer):
    def __init__(self, initializer="zeros", constraint=None, **options):
        super().__init__(**options)
        self.options = {"initializer": initializer, "constraint": constraint}

    def build(self, shape):
        self.gate = self.add_weight(name="gate", shape=(), **self.options)
        self.shift = self.add_weight(name="shift", shape=(16,), **self.options)

    def call(self, x):
        return x + self.gate * ((1024 + x * self.shift) - 1024)


def moved(build, inputs=X):
    """The values before and after the move, of each variable that it changes."""
    with backend().isolated():
        builds = Builds(Target("target", build, inputs), backend(), Settings())
        in_training = TargetSession(builds).plain_run(FLOAT32, True)[1]
        after = moved_state(builds, planned_move(builds, in_training))
    pairs = zip(builds.state.variables, after.variables)
    return {
        old.name.strip("_"): (old.values, new.values)
        for old, new in pairs
        if not np.array_equal(old.values, new.values)
    }


def only_negative(weight):
    return -keras.activations.relu(-weight)


@pytest.mark.parametrize("constraint", [None, keras.constraints.NonNeg(), only_negative])
def test_a_fault_behind_zeros_fails_whichever_way_they_may_move(constraint):
    found = outcome(
        Target("Drift", partial(Drift, "zeros", constraint), X), "parity", MIXED_FLOAT16
    )
    assert found.status == "fail"
    assert "weights that have left their initial values" in found.message
    assert "(gate, shift)" in found.message


def test_such_a_failure_has_a_script_and_a_verified_workaround(cells):
    cell = cells(Target("Drift", Drift, X), MIXED_FLOAT16, "parity")
    assert (cell.status, cell.cause) == ("fail", "lost-precision")
    assert "[layer.gate, layer.shift]" in cell.reproducer.script
    assert [(way.kind, way.still_fails) for way in cell.workarounds] == [("in-float32", ())]


def test_weights_keep_to_their_constraints():
    limits = {"kernel_constraint": keras.constraints.MaxNorm(0.5), "bias_constraint": only_negative}
    found = moved(partial(layers.Dense, 16, **limits))
    assert np.linalg.norm(found["kernel"][1], axis=0).max() <= 0.5001
    assert (found["bias"][1] < -0.1).all()


def test_statistics_go_where_training_takes_them_and_gains_keep_their_sign():
    found = moved(layers.BatchNormalization, [np.tile(np.float32([[2, 0], [8, 0]]), (16, 1))])
    assert ((found["gamma"][1] > 0.5) & (found["gamma"][1] < 1)).all()
    left = 0.99**TRAINING_CALLS
    for name, of_the_batch in (("moving_mean", [5, 0]), ("moving_variance", [9, 0])):
        before, after = found[name]
        np.testing.assert_allclose(after, left * before + (1 - left) * np.array(of_the_batch), 0.01)


def test_a_variance_that_falls_to_zero_stays_there():
    build = partial(layers.BatchNormalization, momentum=0.7)
    variance = moved(build, [np.ones((32, 16), "float32")])["moving_variance"][1]
    assert 0 <= variance.min() <= variance.max() < 1e-5


def test_variables_that_nothing_updates_stay():
    class Fixed(Drift):
        def __init__(self):
            super().__init__()
            self.options["trainable"] = False

    assert moved(Fixed) == {}


@pytest.mark.parametrize("tiny", [initializers.Constant(1e-6), initializers.RandomNormal(0, 1e-5)])
def test_tiny_weights_grow_like_zeros(tiny):
    found = moved(partial(Drift, tiny))
    assert all(np.abs(found[name][1]).min() > 0.1 for name in ("gate", "shift"))


def trained(size):
    layer = layers.Dense(16)
    layer.build((None, 16))
    rng = np.random.RandomState(0)
    layer.set_weights([rng.normal(0, size, (16, 16)), rng.normal(0, 0.1, 16)])
    return layer


def test_trained_weights_stay_even_if_large_inputs_made_them_small():
    assert moved(partial(trained, 0.3)) == {}
    assert moved(partial(trained, 1e-4), [floats(32, 16, std=1e4)]) == {}


def test_a_trained_gain_stays_however_small():
    tiny = initializers.RandomNormal(0, 1e-3)
    assert moved(lambda: keras.Sequential([trained(0.3), Drift(tiny)])) == {}


def test_a_kernel_that_starts_small_to_suit_large_inputs_stays():
    build = partial(layers.Dense, 16, kernel_initializer=initializers.RandomNormal(0, 1e-4))
    assert set(moved(build, [floats(32, 16, std=1e4)])) == {"bias"}


def test_what_is_still_untrained_in_a_trained_model_moves():
    found = moved(lambda: keras.Sequential([trained(0.3), Drift()]))
    assert {name.rpartition(".")[2] for name in found} == {"gate", "shift"}


class OnlyInInference(Drift):
    def call(self, x, training=False):
        return x + self.gate * x * self.shift if training else super().call(x)


class OnlyOnLargeInputs(Drift):
    def call(self, x):
        return x + self.gate * (1 + (x * self.shift) ** 2) ** 0.5


def test_a_zero_does_not_hide_that_the_phases_differ():
    assert outcome(Target("t", OnlyInInference, X), "parity", MIXED_FLOAT16).status == "fail"


def test_stress_searches_with_moved_weights_if_the_initial_ones_hide_a_branch(cells):
    cell = cells(
        Target("t", OnlyOnLargeInputs, [floats(32, 16, std=(1, 3000))]), MIXED_FLOAT16, "stress"
    )
    assert (cell.status, cell.cause) == ("fail", "value-overflow")
    assert "left their initial values" in cell.message
    assert "move_weights(" in cell.reproducer.script


class Gated(Drift):
    """Its gate has the shape and the place of a bias."""

    def build(self, shape):
        self.kernel = self.add_weight(name="kernel", shape=(16, 16), initializer="identity")
        self.gate = self.add_weight(name="gate", shape=(16,), initializer="zeros")
        self.shift = self.add_weight(name="shift", shape=(16,), initializer="zeros")


def test_a_gate_is_not_taken_for_a_bias():
    assert outcome(Target("Gated", Gated, X), "parity", MIXED_FLOAT16).status == "fail"


@pytest.mark.slow
def test_a_bias_that_drowns_a_faint_signal_is_no_failure():
    def build():
        stack = [layers.Dense(16, "relu") for _ in range(10)]
        return keras.Sequential([*stack, layers.BatchNormalization(epsilon=1e-5)])

    target = Target("faint", build, [floats(32, 16, std=0.01)])
    assert outcome(target, "parity", MIXED_FLOAT16).status == "pass"


class Pole(Drift):
    def call(self, x):
        return x * (-self.gate) ** 0.5 + x


def test_a_pass_says_so_if_float32_breaks_on_every_move():
    found = outcome(Target("Pole", Pole, X), "parity", MIXED_FLOAT16)
    assert found.status == "pass"
    assert found.message.startswith("Only the initial weights were compared")
