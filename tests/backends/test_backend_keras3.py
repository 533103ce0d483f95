"""What is particular to Keras 3, or to one of its frameworks."""

import sys
from functools import partial

import keras
import numpy as np
import pytest
from keras import ops

from conformance import Target, Task, floats
from conformance.core.policies import MIXED_BFLOAT16, MIXED_FLOAT16
from tests.support.verdicts import outcome

FRAMEWORK = keras.backend.backend()
X = floats(32, 16)


def only_on(framework):
    return pytest.mark.skipif(framework != FRAMEWORK, reason=f"It is about {framework}.")


def line_of(method, offset=1):
    return method.__code__.co_firstlineno + offset


class Float32Spec(keras.layers.Layer):
    def call(self, x):
        return x

    def compute_output_spec(self, x):
        assert x.dtype == "float32", f"not supported: {x.dtype}"
        return keras.KerasTensor(x.shape)


def test_forward_builds_the_layer_into_a_functional_model(cells):
    cell = cells(Target("a", Float32Spec, [X]), MIXED_FLOAT16, "forward")
    assert cell.status == "fail"
    assert "in a Functional model" in cell.message
    assert cell.location.line == line_of(Float32Spec.compute_output_spec)


class NeedsValues(keras.layers.Layer):
    def call(self, x):
        return x * float(np.sign(ops.convert_to_numpy(ops.stop_gradient(x)).max()))

    def compute_output_spec(self, x):
        raise NotImplementedError


def test_a_layer_that_no_functional_model_takes_in_float32_is_not_blamed():
    assert outcome(Target("a", NeedsValues, [X]), "forward", MIXED_FLOAT16).status == "pass"


def test_the_phase_reaches_the_layers_of_a_plain_function():
    def build():
        noise = keras.layers.GaussianNoise(1.0)
        return lambda x: ops.sin(ops.exp(8 * (noise(x) - x)))

    found = outcome(Target("a", build, [X]), "forward", MIXED_FLOAT16)
    assert found.status == "fail"
    assert "in training" in found.message


class Unseeded(keras.layers.Layer):
    def call(self, x):
        return x + keras.random.normal(ops.shape(x), dtype=x.dtype)

    def compute_output_shape(self, shape):
        return shape


def test_noise_from_the_global_generator_is_shared():
    assert outcome(Target("a", Unseeded, [X]), "parity", MIXED_BFLOAT16).status == "pass"


class ThroughNumpy(keras.layers.Layer):
    def call(self, x):
        return ops.convert_to_tensor(np.tanh(ops.convert_to_numpy(x).astype("float32")), x.dtype)


def test_a_layer_that_leaves_the_framework_has_no_gradient_to_check():
    target = Target("a", ThroughNumpy, [X])
    assert outcome(target, "gradient", MIXED_FLOAT16).status == "skip"
    assert outcome(target, "parity", MIXED_FLOAT16).status == "pass"


@only_on("jax")
def test_what_jit_cannot_trace_in_float32_is_skipped():
    found = outcome(Target("a", ThroughNumpy, [X]), "parity", MIXED_FLOAT16, mode="xla")
    assert found.status == "skip"
    assert "does not run in xla mode in float32 either" in found.message


@only_on("jax")
def test_an_inner_jit_is_traced_under_each_policy():
    import jax

    @jax.jit
    def in_compute_dtype(x):
        narrow = x.astype(keras.mixed_precision.global_policy().compute_dtype)
        return (narrow * 1e5 * 0).astype("float32")

    target = Target("a", lambda: in_compute_dtype, [floats(32, 16, dtype="float32")])
    for mode in ("eager", "xla"):
        assert outcome(target, "forward", MIXED_FLOAT16, mode=mode).status == "fail"


@only_on("torch")
def test_a_kernel_that_only_the_cpu_may_lack_is_a_skip():
    pooling = partial(keras.layers.AveragePooling3D, 2)
    for check in ("forward", "parity"):
        found = outcome(Target("a", pooling, [floats(2, 4, 4, 4, 2)]), check, MIXED_FLOAT16)
        assert found.status == "skip"
        assert "avg_pool3d" in found.message


class Stepping(keras.Model):
    """A step for TensorFlow or torch, which multiplies its loss by `factor()`."""

    def __init__(self):
        super().__init__()
        self.dense = keras.layers.Dense(16)

    def call(self, x):
        return self.dense(x)

    def train_step(self, data):
        def loss():
            return self.compute_loss(y=data[1], y_pred=self(data[0]))

        framework, weights = sys.modules[FRAMEWORK], self.trainable_weights
        self.optimizer.built or self.optimizer.build(weights)
        if FRAMEWORK == "torch":
            values = [weight.value for weight in weights]
            gradients = framework.autograd.grad(loss() * self.factor(), values)
        else:
            with framework.GradientTape() as tape:
                scaled = loss() * self.factor()
            gradients = tape.gradient(scaled, weights)
        self.optimizer.apply(list(gradients), weights)
        return {"loss": loss()}

    def factor(self):
        return 1.0


class ScalingByHand(Stepping):
    def factor(self):
        return getattr(self.optimizer, "dynamic_scale", 1.0)


@pytest.mark.skipif(FRAMEWORK == "jax", reason="Its steps have another signature.")
def test_a_step_of_its_own_must_scale_the_loss(cells):
    def data(rng, count):
        x = rng.normal(size=(count, 16)).astype("float32")
        return x, x / 4

    def error(model, x, y):
        return float(np.mean((ops.convert_to_numpy(model(x)) - y) ** 2))

    task = Task(data, error, 0.2, loss="mse", steps=25, learning_rate=0.03)
    unscaled, by_hand = (
        cells(Target("a", model, [X], task=task), MIXED_FLOAT16, "training")
        for model in (Stepping, ScalingByHand)
    )
    assert (unscaled.status, unscaled.cause) == ("fail", "missing-loss-scaling")
    assert unscaled.location.source == "self.optimizer.apply(list(gradients), weights)"
    assert by_hand.status == "pass"


class Projection(keras.layers.Layer):
    def call(self, x):
        return ops.matmul(x, ops.ones((16, 16), x.dtype))


def test_a_model_whose_batch_size_is_open():
    def build():
        inputs = keras.Input((16,))
        return keras.Model(inputs, Projection()(inputs))

    assert outcome(Target("a", build, [X]), "dtypes", MIXED_FLOAT16).status == "pass"


class Angles(keras.layers.Layer):
    def call(self, x):
        angles = ops.einsum("i,j->ij", ops.arange(32, dtype="float32"), ops.ones(16, "float32"))
        return x * ops.cast(ops.cos(angles), x.dtype)


def test_an_outer_product_in_float32_costs_no_speed():
    assert outcome(Target("a", Angles, [X]), "dtypes", MIXED_FLOAT16).status == "pass"


@pytest.mark.slow
def test_padded_steps_are_not_compared():
    """A query that may attend to nothing has a result that depends on the mask's constant."""

    def build():
        ids = keras.Input((3,), dtype="int32")
        x = keras.layers.Embedding(8, 4, keras.initializers.RandomNormal(0, 1), mask_zero=True)(ids)
        return keras.Model(ids, keras.layers.MultiHeadAttention(1, 4)(x, x))

    target = Target("a", build, [np.array([[1, 2, 0], [3, 4, 5]], "int32")])
    assert outcome(target, "parity", MIXED_FLOAT16).status == "pass"
