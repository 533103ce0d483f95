"""Keras 3's words in a script, which are the same on every framework."""

from __future__ import annotations

import functools
import gc
from types import ModuleType
from typing import Any, ContextManager

import keras

from conformance.backends import keras_adapter
from conformance.backends.keras3 import hooks
from conformance.core.policies import FLOAT32, POLICY
from conformance.core.vocabulary import EAGER, XLA
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.reproducers.scripting import Writer
from conformance.reproducers.scripts.calling import Caller
from conformance.reproducers.scripts.dialect import Dialect
from conformance.reproducers.scripts.layout import folded, indented

_PROJECTION = '''\
def loss_of(*outputs):
    """A fixed random projection: a plain sum has no gradient through a normalization."""
    loss = 0.0
    for index, y in enumerate(keras.tree.flatten(outputs)):
        if keras.ops.is_tensor(y) and "float" in str(y.dtype):
            size = max(np.prod(tuple(y.shape)), 1)
            steps = np.random.RandomState(index).randint(-8, 25, tuple(y.shape)) if size > 1 else 16
            total = keras.ops.sum(keras.ops.cast(y, "float32") * keras.ops.cast(steps, "float32"))
            loss += total / 2 ** round(7 + np.log2(size) / 2)
    return loss'''

_OWN_LOSS = """\
def loss_of(output, losses=()):
    def in_float32(y):
        is_float = keras.ops.is_tensor(y) and "float" in str(y.dtype)
        return keras.ops.cast(y, "float32") if is_float else y

    loss = {}
    return sum(keras.ops.mean(in_float32(term)) for term in (loss, *losses))"""

_IN_TRAINING = '''\
class InTraining(keras.layers.Layer):
    """Keras passes its `training` on to the layers that the function calls."""

    def __init__(self, layer):
        super().__init__(dtype="float32")
        self.layer, self.built = layer, True

    def call(self, function, training):
        return function()'''

_FIRST_STEP = """\
if int(optimizer.iterations.numpy()):  # a step that overflows is skipped
    # Adam's first step leaves a tenth of the gradients in its moments.
    values = [v.numpy().ravel() for v in optimizer.variables if v.name.endswith("momentum")]
    return np.array([10 * np.linalg.norm(np.float64(np.concatenate(values)))])"""


class Keras3Dialect(Dialect):
    keras, structure = keras, keras_adapter()
    environment = {"KERAS_BACKEND": keras.backend.backend()}  # noqa: RUF012

    keras_import = "import keras"
    keras_name, ops_name, math_name, tree_name = "keras", "keras.ops", "keras.ops", "keras.tree"
    dtype_literal = '"{}"'
    as_floats = 'keras.ops.convert_to_numpy({}).astype("float32")'
    as_array = "keras.ops.convert_to_numpy({})"
    current_value = "keras.ops.convert_to_tensor({})"
    is_float_variable = '"float" in str({}.dtype)'
    all_layers = "layer._flatten_layers()"
    projection, own_loss = _PROJECTION, _OWN_LOSS
    phase_definition = _IN_TRAINING
    phase_call = "InTraining(layer)(function=lambda: {}, training=True)"

    def keras_expression(self, value: Any, writer: Writer) -> str | None:
        if keras.ops.is_tensor(value) and not hasattr(value, "assign"):
            dtype = keras.backend.standardize_dtype(value.dtype)
            values = keras.ops.convert_to_numpy(value)
            values = values.astype(FLOAT32) if dtype in SIXTEEN_BIT else values
            arguments = map(writer.expression, (values, dtype))
            return writer.application(keras.ops.convert_to_tensor, *arguments)
        name = value.__name__ if isinstance(value, ModuleType) else hooks.exported_name(value)
        top, *steps = (name or "").split(".")
        found = functools.reduce(lambda owner, step: getattr(owner, step, None), steps, keras)
        if top == "keras" and steps and found is value:
            return ".".join([writer.expression(keras), *steps])
        return None

    def has_variables(self, obj: Any) -> bool:
        return isinstance(obj, keras.layers.Layer)

    def constant(self, values: str, dtype: Any) -> str:
        if dtype.kind not in "biufc":
            return values  # layers that take strings work on NumPy arrays
        return f'keras.ops.convert_to_tensor({values}, "{dtype.name}")'

    def seeding(self, seed: int, writer: Writer) -> list[str]:
        return [f"keras.utils.set_random_seed({seed})"]

    def dtype_argument(self, policy: str, name: str, writer: Writer) -> str:
        return name

    def weight_dtypes(self, caller: Caller, building: list[str], call: str) -> list[str]:
        if self.has_variables(caller.obj):
            return [*building, call, "return [v.dtype for v in layer.trainable_variables]"]
        objects = f"{caller.writer.expression(gc)}.get_objects()"
        found = f"{{id(v): v for v in {objects} if issubclass(type(v), keras.Variable)}}"
        return [
            "# A function keeps no list of its weights.",
            f"before = {found}",
            *building,
            call,
            f"after = {found}",
            "return [v.dtype for v in after.values() if v.trainable and id(v) not in before]",
        ]

    def applying(self, caller: Caller) -> list[str]:
        optimizer = "keras.optimizers.SGD()"
        if POLICY[caller.mixed].needs_loss_scaling:
            optimizer = f"keras.optimizers.LossScaleOptimizer({optimizer})"
        return [f"{optimizer}.apply(gradient, variables)"]

    def compile_options(self, mode: str) -> str:
        return ", run_eagerly=True" if mode == EAGER else f", jit_compile={mode == XLA}"

    def loss_scale_optimizer(self, inner: str) -> tuple[str, str]:
        return "inner_optimizer", f"keras.optimizers.LossScaleOptimizer({inner}, loss_scale)"

    def gradient_norms(self, caller: Caller, fit: str, steps: str) -> list[str]:
        return [
            'optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)',
            f"for _ in range({steps}):",
            indented([folded(fit.format(1)), _FIRST_STEP]),
            "return np.array([np.inf])",
        ]

    def keras_restored(self) -> ContextManager[None]:
        return hooks.seeds_restored()
