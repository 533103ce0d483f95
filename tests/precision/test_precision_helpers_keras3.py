"""What the public helpers must do on Keras 3 alone. `test_precision_helpers` has the rest."""

import keras
import numpy as np
import pytest
from keras import layers, ops

from conformance import in_float32, keep_float32
from tests.support.helped import (
    MODELS,
    Fragile,
    Lazy,
    X,
    Y,
    dtype,
    each_helper,
    functional,
    kept,
    policies,
    sequential,
    under_mixed_float16,
    values,
)

FRAMEWORK = keras.backend.backend()
mixed_policy = pytest.fixture(autouse=True)(under_mixed_float16)


class Phase(layers.Layer):
    def call(self, x, training=None):
        return x + 1 if training else x


@pytest.mark.parametrize(
    "name", [n if n == "keep_float32" else pytest.param(n, marks=pytest.mark.slow) for n in MODELS]
)
def test_a_compiled_fit_learns_with_loss_scaling(name):
    model = MODELS[name]()
    model.compile(keras.optimizers.Adam(0.05), "mse", jit_compile=FRAMEWORK != "torch")
    losses = model.fit(X, Y, batch_size=8, epochs=15, verbose=0).history["loss"]
    assert isinstance(model.optimizer, policies.LossScaleOptimizer)
    assert losses[-1] < losses[0] / 10


@pytest.mark.parametrize("make", [lambda: functional(Fragile), sequential])
def test_a_loaded_model_can_be_helped_and_saved_again(make, tmp_path):
    model, path = make(), tmp_path / "model.keras"
    model(X)
    model.save(path)
    helped = keep_float32(keras.saving.load_model(path), "layers.2")
    expected = values(keep_float32(model, "layers.2")(X))
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(values(helped(X)), expected)
    whole = in_float32(lambda: keras.saving.load_model(path))
    np.testing.assert_allclose(values(whole(X * 1e6)) / 1e6, expected, atol=0.02)
    whole.save(path)
    assert len(keras.saving.load_model(path).weights) == len(model.weights)


@pytest.mark.skipif(FRAMEWORK != "tensorflow", reason="Needs TensorFlow.")
def test_a_saved_model_holds_the_casts(tmp_path):
    model, path = kept(), str(tmp_path / "model")
    expected = values(model(X))
    model.export(path, verbose=False)
    loaded = __import__(FRAMEWORK).saved_model.load(path)
    np.testing.assert_allclose(loaded.serve(X), expected, atol=0.01)


def test_float64_is_left_alone():
    assert in_float32(lambda: layers.Dense(2, dtype="float64")).compute_dtype == "float64"
    assert in_float32(lambda: lambda x: x)(np.ones(2)).dtype == np.float64


@each_helper
def test_training_arrives(helped):
    model = keras.Sequential([helped(Phase)])
    assert [values(model(np.zeros((1, 1)), training=flag)) for flag in (False, True)] == [0, 1]


@pytest.mark.parametrize("path", ["blocks.0", "blocks.1"])
def test_a_kept_sublayer_returns_the_compute_dtype_also_symbolically(path):
    layer = keep_float32(Lazy(), path)
    assert dtype(layer(X)) == "float16"
    for index, block in enumerate(layer.blocks):
        assert (block.compute_dtype == "float32") is path.endswith(str(index))
        assert dtype(block(keras.Input((4,)))) == dtype(block(X)) == "float16"


def test_a_quantized_sublayer_stays_quantized():
    model = keras.Sequential([keras.Input((4,)), layers.Dense(4, dtype="mixed_bfloat16")])
    model.layers[0].quantize("int8")
    before = values(model(X))
    keep_float32(model, "layers.0")
    assert (model.layers[0].dtype_policy.name, dtype(model(X))) == ("int8_from_float32", "bfloat16")
    np.testing.assert_allclose(values(model(X)), before, atol=0.1)


def test_a_metric_stays_its_owners():
    class Squares(keras.metrics.Sum):
        def update_state(self, x):
            super().update_state(x * x)

    owner = layers.Layer()
    owner.squares = in_float32(Squares)
    assert values(owner.metrics[0](ops.full((1,), 1000, "float16"))) == 1e6


@pytest.mark.skipif(FRAMEWORK == "jax", reason="JAX has no modules of its own.")
def test_a_frameworks_module_keeps_its_variables():
    native = __import__(FRAMEWORK)
    if FRAMEWORK == "torch":
        owner = layers.Layer()
        owner.inner = module = in_float32(lambda: native.nn.Linear(4, 1, bias=False))
    else:

        class Scale(native.Module):
            def __init__(self):
                self.factor = native.Variable(2.0)
                super().__init__()

            def __call__(self, x):
                return x * self.factor

        owner = module = in_float32(Scale)
    assert dtype(module(ops.cast(X, "float16"))) == "float32"
    assert len(owner.trainable_variables) == 1


def test_a_function_gets_the_unrounded_weights_of_its_mixed_caller():
    multiply = in_float32(lambda: ops.multiply)

    class Caller(layers.Layer):
        def build(self, shape):
            self.w = self.add_weight(shape=(), initializer=keras.initializers.Constant(1.0001))

        def call(self, x):
            return multiply(x, self.w)

    assert values(Caller()(ops.ones(()))) == np.float32(1.0001)


def test_a_function_can_be_part_of_a_functional_model():
    model = functional(lambda: in_float32(lambda: lambda x: x * 1e6 / 1e6))
    assert np.isfinite(model.predict_on_batch(X)).all()
