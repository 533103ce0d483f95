"""What the public helpers must do on Keras 2 alone. `test_precision_helpers` has the rest."""

import copy
import subprocess
import sys
import threading

import numpy as np
import pytest
import tensorflow as tf

from conformance import ConformanceError, in_float32, keep_float32
from tests.support.helped import (
    Add,
    Fragile,
    Lazy,
    X,
    Y,
    each_helper,
    each_model,
    functional,
    kept,
    layers,
    policies,
    under_mixed_float16,
)

mixed_policy = pytest.fixture(autouse=True)(under_mixed_float16)


class Phase(layers.Layer):
    def call(self, x, training=None):
        if tf.reduce_sum(x) > 1e4:  # needs AutoGraph
            x = -x
        return x + 1 if training else x


class Scale(tf.Module):
    def __init__(self):
        super().__init__()
        self.factor = tf.Variable(2.0)

    def __call__(self, x):
        return x * self.factor

    def inverse(self, x):
        return x / self.factor


@pytest.mark.slow
@each_model
def test_graph_mode_fit_learns_with_loss_scaling(make):
    model = make()
    model.compile(tf.keras.optimizers.Adam(0.05), "mse")
    losses = model.fit(X, Y, batch_size=8, epochs=15, verbose=0).history["loss"]
    assert isinstance(model.optimizer, policies.LossScaleOptimizer)
    assert losses[-1] < losses[0] / 10


@each_model
def test_a_saved_model_holds_the_casts(make, tmp_path):
    model, path = make(), str(tmp_path / "model")
    expected = model(X)
    model.save(path)
    np.testing.assert_allclose(tf.saved_model.load(path)(X), expected, atol=0.01)


def test_checkpoints_are_those_of_the_plain_model(tmp_path):
    model, plain = kept(), functional(Fragile)
    model.save_weights(str(tmp_path / "weights"))
    plain.load_weights(str(tmp_path / "weights")).assert_consumed()
    np.testing.assert_array_equal(keep_float32(plain, "layers.2")(X), model(X))


def test_an_argument_after_the_first_is_not_cast_without_help():
    with pytest.raises(tf.errors.InvalidArgumentError):
        Add()(X, tf.constant(X))


def test_in_float32_overrules_a_policy_that_the_layer_chose():
    assert in_float32(lambda: layers.Dense(2, dtype=policies.Policy("mixed_float16")))(X).dtype == (
        tf.float32
    )


def test_float64_is_left_alone():
    assert in_float32(lambda: layers.Dense(2, dtype="float64"))(X).dtype == tf.float64
    assert in_float32(lambda: tf.identity)(tf.ones(2, tf.float64)).dtype == tf.float64


@each_helper
def test_training_arrives_and_control_flow_converts(helped):
    model = tf.keras.Sequential([helped(Phase)])
    for call in (model, tf.function(model)):
        outputs = [call(tf.zeros((1, 1)), training=flag)[0, 0] for flag in (False, True)]
        assert list(map(float, outputs)) == [0, 1]


def test_kept_sublayers_return_the_compute_dtype_and_the_rest_stay_mixed():
    layer = keep_float32(Lazy(), "blocks.1")
    assert layer(X).dtype == tf.float16
    assert [block.compute_dtype for block in layer.blocks] == ["float16", "float32"]


def test_a_deep_copy_uses_its_own_weights():
    layer = in_float32(Fragile)
    before = layer(X)
    twin = copy.deepcopy(layer)
    twin.dense.kernel.assign(tf.zeros((4, 4)))
    assert not np.any(twin(X))
    np.testing.assert_array_equal(layer(X), before)


def test_a_module_keeps_its_methods_and_variables():
    module, half = in_float32(Scale), tf.constant(4.0, tf.float16)
    assert (float(module(half)), float(module.inverse(half)), float(module.factor)) == (8, 2, 2)

    class Owner(layers.Layer):
        def __init__(self):
            super().__init__()
            self.scale = module

    assert len(Owner().trainable_variables) == len(module.trainable_variables) == 1


def test_a_function_gets_the_unrounded_weights_of_its_mixed_caller():
    multiply = in_float32(lambda: tf.multiply)

    class Caller(layers.Layer):
        def build(self, shape):
            self.w = self.add_weight("w", (), initializer=tf.constant_initializer(1.0001))

        def call(self, x):
            return multiply(x, self.w)

    layer = Caller()
    for call in (layer, tf.function(layer)):
        with tf.GradientTape() as tape:
            output = call(tf.ones(()))
        assert float(output) == float(np.float32(1.0001))
        assert float(tape.gradient(output, layer.w)) == 1


def test_the_policy_comes_back_after_replicas_take_turns():
    entered, leave = threading.Event(), threading.Event()
    second = threading.Thread(target=in_float32(lambda: lambda: (entered.set(), leave.wait())))
    in_float32(lambda: lambda: (second.start(), entered.wait()))()
    leave.set()
    second.join()
    assert policies.global_policy().name == "mixed_float16"


def test_a_typo_changes_nothing():
    layer = Fragile()
    with pytest.raises(ConformanceError):
        keep_float32(layer, "dense", "missing")
    assert layer.dense.compute_dtype == "float16"


def test_a_typo_is_answered_before_the_first_call():
    with pytest.raises(ConformanceError, match="Did you mean 'dense'"):
        keep_float32(Fragile(), "dens")


def test_the_helpers_need_no_test_tools():
    program = (
        "import sys, conformance; conformance.in_float32(lambda: abs)(1); "
        "sys.exit(bool({'pytest', 'hypothesis'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
