import gc
import random
import threading
import weakref

import numpy as np
import pytest

from conformance.backends import keras_adapter
from conformance.backends.headroom import (
    largest_activations,
    narrow_activations,
    private_draws,
    scaled_gradients,
)
from conformance.backends.tensors import to_numpy
from conformance.models.layers import global_policy, sublayers

keras = keras_adapter().keras
layers = keras.layers
X = np.array([[1.0, -3.0], [2.0, 0.5]], "float32")


def times(factor, **options):
    return layers.Dense(
        2, use_bias=False, kernel_initializer=keras.initializers.Identity(factor), **options
    )


def stack(*parts, policy="mixed_float16", shape=(2,)):
    with global_policy(policy):
        inputs = outputs = keras.Input(shape)
        for make in parts:
            outputs = make()(outputs)
        return keras.Model(inputs, outputs)


def test_each_layer_has_its_largest_finite_output_with_the_weights_of_the_moment():
    model = stack(lambda: times(10), lambda: times(3000))
    # 90,000 is inf in float16, which leaves 60,000.
    assert largest_activations(model, X) == {"layers.1": 30, "layers.2": 60000, "": 60000}
    model.set_weights([np.eye(2), np.eye(2) * 2])
    assert largest_activations(model, X) == {"layers.1": 3, "layers.2": 6, "": 6}


def test_a_recurrent_layer_is_measured_around_its_loop():
    model = stack(lambda: layers.GRU(3), shape=(4, 2))
    found = largest_activations(model, np.ones((2, 4, 2), "float32"))
    assert 0 < found["layers.1"] <= 1
    assert set(found) <= set(sublayers(model))


def test_statistics_and_seeds_are_left_as_they_were():
    model = stack(layers.BatchNormalization, lambda: layers.Dropout(0.5))
    model.compile(keras.optimizers.SGD(0.0), "mse")
    model.fit(X, X, verbose=0)
    variables = [*model.variables, *model.metrics[0].variables]
    before = [to_numpy(v, widen=False) for v in variables]
    streams = random.getstate(), np.random.get_state()[1].tolist()
    assert largest_activations(model, X * 100)["layers.1"] == pytest.approx(1, abs=0.01)
    scaled_gradients(model, (X, X), 8.0)
    for variable, values in zip(variables, before):
        np.testing.assert_array_equal(to_numpy(variable, widen=False), values)
    assert streams == (random.getstate(), np.random.get_state()[1].tolist())


def test_another_threads_draws_go_on_while_this_one_has_its_own():
    np.random.seed(3)
    wanted = list(np.random.rand(2))
    np.random.seed(3)
    drawn = []
    with private_draws():
        np.random.rand()
        loader = threading.Thread(target=lambda: drawn.append(np.random.rand()))
        loader.start()
        loader.join()
    assert [*drawn, np.random.rand()] == wanted


def test_only_16_bit_outputs_have_a_reading_and_it_counts_the_subnormal_ones():
    model = stack(lambda: times(1), lambda: times(1, dtype="float32"))
    found = narrow_activations(model, np.array([[1e-6, 0.0], [2.0, 0.0]], "float32"))
    assert found == {"layers.1": ("float16", 2.0, 0.5, True)}


def test_gradients_flush_at_a_low_scale_and_not_at_a_high_one():
    model = stack(lambda: times(1), lambda: times(1, dtype="float32"))
    model.compile("sgd", "mse", loss_weights=[1e-9])
    low, high = (scaled_gradients(model, (X, 0 * X), scale) for scale in (1.0, 2.0**20))
    assert low == {"layers.1": ("float16", 0.0, 1.0, False)}
    assert high["layers.1"].underflow == 0
    wanted = np.abs(X.T @ X).max() / 2 * 1e-9 * 2**20
    assert high["layers.1"].largest == pytest.approx(wanted, rel=0.01)


def test_a_model_whose_weights_are_all_float32_has_no_gradients_to_read():
    model = stack(layers.ReLU, lambda: times(1, dtype="float32"))
    model.compile("sgd", "mse")
    assert scaled_gradients(model, (X, X), 1.0) == {}


def test_a_model_that_was_measured_can_be_freed():
    model = stack(lambda: times(1))
    largest_activations(model, X)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None
