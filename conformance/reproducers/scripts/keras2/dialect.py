"""Keras 2's words in a script."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator

import tensorflow as tf

from conformance.backends import keras_adapter
from conformance.backends.keras2 import hooks
from conformance.core.policies import FLOAT32
from conformance.core.vocabulary import XLA
from conformance.reproducers.scripting import Writer
from conformance.reproducers.scripts.calling import Caller
from conformance.reproducers.scripts.dialect import Dialect
from conformance.reproducers.scripts.layout import folded, indented
from conformance.reproducers.scripts.tensorflow.words import TensorFlowWords

_PROJECTION = '''\
def loss_of(*outputs):
    """A fixed random projection: a plain sum has no gradient through a normalization."""
    loss = 0.0
    for index, y in enumerate(tf.nest.flatten(outputs, expand_composites=True)):
        if tf.is_tensor(y) and y.dtype.is_floating:
            size = max(y.shape.num_elements(), 1)
            steps = np.random.RandomState(index).randint(-8, 25, tuple(y.shape)) if size > 1 else 16
            total = tf.reduce_sum(tf.cast(y, tf.float32) * steps)
            loss += total / 2 ** round(7 + np.log2(size) / 2)
    return loss'''

_OWN_LOSS = """\
def loss_of(output, losses=()):
    def in_float32(y):
        return tf.cast(y, tf.float32) if tf.is_tensor(y) and y.dtype.is_floating else y

    loss = {}
    return sum(tf.reduce_mean(in_float32(term)) for term in (loss, *losses))"""

_WATCHING = """\
norms, apply_gradients = [], model.optimizer.apply_gradients

def watch(pairs, *args, **kwargs):
    pairs = list(pairs)
    gradients = [tf.cast(g, tf.float32) for g, _ in pairs if g is not None]
    norms.append(float(tf.linalg.global_norm(gradients)))
    return apply_gradients(pairs, *args, **kwargs)

model.optimizer.apply_gradients = watch"""

# A compiled step cannot call Python, so it leaves its norm in a variable.
_WATCHING_COMPILED = """\
norms, apply_gradients = [], model.optimizer.apply_gradients
norm = tf.Variable(0.0)

def watch(pairs, *args, **kwargs):
    pairs = list(pairs)
    gradients = [tf.cast(g, tf.float32) for g, _ in pairs if g is not None]
    norm.assign(tf.linalg.global_norm(gradients))
    return apply_gradients(pairs, *args, **kwargs)

model.optimizer.apply_gradients = watch
note = tf.keras.callbacks.LambdaCallback(
    on_batch_end=lambda batch, logs: norms.append(norm.numpy())
)"""

_IS_TF_KERAS = tf.keras.layers.Layer.__module__.startswith("tf_keras")


class Keras2Dialect(TensorFlowWords, Dialect):
    keras, structure = tf.keras, keras_adapter()
    environment = {"TF_USE_LEGACY_KERAS": "1"} if _IS_TF_KERAS else {}
    aliases = {"tf": "tensorflow"}  # noqa: RUF012

    keras_import = "import tensorflow as tf"
    keras_name, ops_name, math_name, tree_name = "tf.keras", "tf", "tf.math", "tf.nest"
    dtype_literal = "tf.{}"
    as_floats = "tf.cast({}, tf.float32).numpy()"
    as_array = "np.asarray({})"
    current_value = "tf.identity({})"
    is_float_variable = "{}.dtype.is_floating"
    all_layers = "(layer, *layer.submodules)"
    projection, own_loss = _PROJECTION, _OWN_LOSS
    phase_setting = "tf.keras.backend.set_learning_phase(1)"

    def keras_expression(self, value: Any, writer: Writer) -> str | None:
        return None  # TensorFlow exports its names

    def has_variables(self, obj: Any) -> bool:
        return isinstance(obj, tf.Module)

    def seeding(self, seed: int, writer: Writer) -> list[str]:
        if hasattr(tf.keras.utils, "set_random_seed"):
            return [f"tf.keras.utils.set_random_seed({seed})"]
        writer.require("import random")
        seeders = ("random.seed", "np.random.seed", "tf.random.set_seed")
        return [f"{seeder}({seed})" for seeder in seeders]

    def dtype_argument(self, policy: str, name: str, writer: Writer) -> str:
        """Before TensorFlow 2.6, `dtype=` takes a mixed policy only as an object."""
        if tf.__version__.startswith("2.5.") and policy != FLOAT32:
            return f"{writer.expression(tf)}.keras.mixed_precision.Policy({name})"
        return name

    def weight_dtypes(self, caller: Caller, building: list[str], call: str) -> list[str]:
        if self.has_variables(caller.obj):
            return [*building, call, "return [v.dtype.name for v in layer.trainable_variables]"]
        lines = [*building, "with tf.GradientTape() as tape:", indented([call])]
        return [*lines, "return [v.dtype.name for v in tape.watched_variables()]"]

    def applying(self, caller: Caller) -> list[str]:
        return ["tf.keras.optimizers.SGD().apply_gradients(zip(gradient, variables))"]

    def compile_options(self, mode: str) -> str:
        return ", jit_compile=True" if mode == XLA else ""

    def loss_scale_optimizer(self, inner: str) -> tuple[str, str]:
        kind = "tf.keras.mixed_precision.LossScaleOptimizer"
        return "loss_scale", f"{kind}({inner}, True, loss_scale)"

    def gradient_norms(self, caller: Caller, fit: str, steps: str) -> list[str]:
        if caller.is_compiled:
            lines = [_WATCHING_COMPILED, folded(fit.format(f"{steps}, callbacks=[note]"))]
        else:
            lines = [_WATCHING, folded(fit.format(steps))]
        return [*lines, "return np.array(norms)"]

    @contextmanager
    def keras_restored(self) -> Iterator[None]:
        with hooks.seeds_restored(), hooks.learning_phase(False):
            yield
