"""Faults as people write them in `keras.ops`, and the patch that a maintainer would expect."""

import keras
import pytest
from keras import layers, ops

from conformance import Target, floats, labels
from tests.support.mending import QUICK_CHECKS, added_lines, mend
from tests.zoo.keras3.children import TASK, Regression


class RMSNorm(layers.Layer):
    def build(self, shape):
        self.weight = self.add_weight(shape=shape[-1:], initializer="ones")

    def _norm(self, x):
        return x * ops.rsqrt(
            ops.mean(ops.square(x), axis=-1, keepdims=True) + 1e-6,
        )

    def call(self, x):
        return self._norm(x) * self.weight


class Float32ByDefault(layers.Layer):
    def __init__(self, dtype="float32", **options):
        super().__init__(dtype=dtype, **options)

    def build(self, shape):
        self.kernel = self.add_weight(shape=(shape[-1], 4))

    def call(self, x):
        return ops.matmul(x, self.kernel)


class FeedForward(layers.Layer):
    def build(self, shape):
        self.net = keras.Sequential([layers.Dense(4)])
        self.net.build(shape)

    def call(self, x):
        return self.net(x)


class Overlap(keras.metrics.Mean):
    def update_state(self, y_true, y_pred, sample_weight=None):
        y_true = ops.cast(y_true, y_pred.dtype)
        super().update_state(ops.sum(y_true * y_pred) / ops.sum(y_true + y_pred))


MAPS = [labels("binary"), floats(1, 400, 400, 1, std=4)]
PATCHES = {
    Target("RMSNorm", RMSNorm, [floats(32, 16, std=300)]): [
        'x = ops.cast(x, "float32")',
        "result = x * ops.rsqrt(",
        "return ops.cast(result, self.compute_dtype)",
    ],
    Target("Float32ByDefault", Float32ByDefault, [floats(32, 16)]): [
        "def __init__(self, dtype=None, **options):"
    ],
    Target("FeedForward", FeedForward, [floats(32, 16)]): [
        "self.net = keras.Sequential([layers.Dense(4, dtype=self.dtype_policy)])",
        "self.net.dtype_policy = self.dtype_policy",
    ],
    Target("Overlap", Overlap, MAPS, activation="sigmoid"): [
        'y_pred = ops.cast(y_pred, "float32")'
    ],
}


@pytest.mark.parametrize("target", PATCHES, ids=lambda target: target.name)
def test_the_patch_is_the_one_that_a_maintainer_would_write(target):
    changes, problems = mend(target, (*QUICK_CHECKS, "override"))
    assert (added_lines(changes), problems) == (PATCHES[target], [])


class Tinted(layers.Layer):
    def build(self, shape):
        self.kernel = self.add_weight(shape=(4, 4), initializer="identity")

    def call(self, images):
        tint = ops.convert_to_tensor([0.5, 0.25, 0.125, 1.5])
        return ops.matmul(ops.multiply(images, tint), self.kernel)


def test_integers_that_an_op_promotes_do_not_round_what_they_meet():
    changes, problems = mend(Target("Tinted", Tinted, [floats(8, 4)]), ("forward", "dtypes"))
    assert changes
    assert problems == []
    patched = {"__name__": __name__}
    exec(changes.text(*changes.files), patched)
    result = patched["Tinted"]()(ops.full((1, 4), 3, "int32"))
    assert ops.convert_to_numpy(result).tolist() == [[1.5, 0.75, 0.375, 4.5]]


class StepWithAux(Regression):
    def error(self, trainable, fixed, x, y):
        predicted, fixed = self.stateless_call(trainable, fixed, x)
        return ops.mean(ops.square(ops.cast(predicted, "float32") - y)), fixed

    def train_step(self, state, data):
        import jax

        trainable, fixed, slots, metrics = state
        differentiate = jax.value_and_grad(self.error, has_aux=True)
        (loss, fixed), gradients = differentiate(trainable, fixed, *data)
        trainable, slots = self.optimizer.stateless_apply(slots, gradients, trainable)
        return {"loss": loss}, (trainable, fixed, slots, metrics)


class StepWithValue(StepWithAux):
    def train_step(self, state, data):
        import jax

        trainable, fixed, slots, metrics = state
        loss, gradients = jax.value_and_grad(lambda w: self.error(w, fixed, *data)[0])(trainable)
        trainable, slots = self.optimizer.stateless_apply(slots, gradients, trainable)
        return {"loss": loss}, (trainable, fixed, slots, metrics)


class StepWithGradients(StepWithAux):
    def train_step(self, state, data):
        import jax

        trainable, fixed, slots, metrics = state
        gradients, fixed = jax.grad(self.error, has_aux=True)(trainable, fixed, *data)
        trainable, slots = self.optimizer.stateless_apply(slots, gradients, trainable)
        return {"loss": self.error(trainable, fixed, *data)[0]}, (trainable, fixed, slots, metrics)


@pytest.mark.slow
@pytest.mark.skipif(keras.backend.backend() != "jax", reason="The steps are written for JAX.")
@pytest.mark.parametrize(
    ("model", "returned"),
    [
        (StepWithAux, "(loss, aux)"),
        pytest.param(StepWithValue, "loss", marks=pytest.mark.slow),
        pytest.param(StepWithGradients, "aux", marks=pytest.mark.slow),
    ],
)
def test_a_step_on_jax_gets_a_scaled_loss_and_logs_the_true_one(model, returned):
    target = Target(model.__name__, model, [floats(32, 16)], task=TASK)
    changes, problems = mend(target, ("forward", "training"))
    assert problems == []
    assert f"return self.optimizer.scale_loss(loss), {returned}" in added_lines(changes)
