"""The adapter for Keras 3, on any of its frameworks."""

from __future__ import annotations

import functools
import sys
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Callable, ContextManager, Iterator, Sequence

import keras
import numpy as np

from conformance.backends import paths
from conformance.backends.interception import Around, Proxy
from conformance.backends.keras3 import hooks, training
from conformance.backends.tensors import dtype_of
from conformance.core.errors import ConformanceError
from conformance.core.policies import FLOAT32
from conformance.numerics import Array
from conformance.numerics.formats import SIXTEEN_BIT

if TYPE_CHECKING:
    from conformance.backends.observer import Observer

_FRAMEWORK = str(keras.backend.backend())
# Each is a tuple for `isinstance`, which is empty on another framework.
_TF_MODULE = (sys.modules["tensorflow"].Module,) if _FRAMEWORK == "tensorflow" else ()
_TF_VARIABLE = (sys.modules["tensorflow"].Variable,) if _FRAMEWORK == "tensorflow" else ()
_TORCH_MODULE = (sys.modules["torch"].nn.Module,) if _FRAMEWORK == "torch" else ()
_SEED_LIMIT = 2**29  # the sum of two seeds must fit in int32


class Keras3Adapter(hooks.Keras3Hooks):
    keras = keras
    generation = 3
    framework_name = _FRAMEWORK
    modules = ("keras", "optree", "ml_dtypes")
    keras_import = "import keras"
    keras_name = "keras"

    casts_every_argument = True
    builds_functional = True
    optimizers_unscale = True
    counts_skipped_steps = False
    vets_modules = True
    loads_saved_models = False

    tree = keras.tree
    cast = staticmethod(keras.ops.cast)
    to_tensor = staticmethod(keras.ops.convert_to_tensor)

    variable_types = (keras.Variable, *_TF_VARIABLE)
    holder_types = (
        keras.layers.Layer,
        keras.metrics.Metric,
        keras.random.SeedGenerator,
        *_TF_MODULE,
    )

    building_methods = ("build", "compute_output_spec")
    input_cast_method = None

    optimizer = staticmethod(training.Optimizer)
    compile_options = staticmethod(training.compile_options)
    compile = staticmethod(training.compiled)

    def casts_inputs(self, layer: Any) -> bool:
        return bool(getattr(layer, "autocast", True))

    def clone_functional(self, model: Any, copy_layer: Callable[[Any], Any]) -> Any:
        if model.compiled:
            # Keras would compile the clone from a config, which a custom loss does not survive.
            view = object.__new__(type(model))
            vars(view).update(vars(model), compiled=False)
            model = view
        return super().clone_functional(model, copy_layer)

    def named_variables(self, root: Any, created: list[Any]) -> list[tuple[str, Any]]:
        found = [(path, v) for path, v in self.walk(root) if isinstance(v, self.variable_types)]
        is_keras = isinstance(root, keras.layers.Layer)
        own = list(root.variables) if is_keras else []
        others = [] if is_keras else created
        return paths.named((*own, *(v for _, v in found), *others), found, id)

    def value_of(self, variable: Any) -> Any:
        return variable.value if isinstance(variable, keras.Variable) else variable

    def source_of(self, variable: Any) -> Any:
        """JAX has no variables, so its framework swaps the values in Keras's own."""
        return variable if _FRAMEWORK == "jax" else self.value_of(variable)

    def assign(self, variable: Any, values: Any, seed: int) -> None:
        if hooks.holds_seeds(variable):
            values = np.array([(int(values[0]) + seed) % _SEED_LIMIT, 0], values.dtype)
        variable.assign(keras.ops.convert_to_tensor(values, variable.dtype))

    def new_variable(self, values: Array) -> Any:
        return keras.Variable(values)

    def is_tensor(self, obj: Any) -> bool:
        return isinstance(obj, (keras.KerasTensor, keras.Variable)) or keras.ops.is_tensor(obj)

    def float_dtype(self, obj: Any) -> str | None:
        dtype = dtype_of(obj) if isinstance(obj, np.ndarray) or self.is_tensor(obj) else None
        return dtype if dtype in (*SIXTEEN_BIT, FLOAT32, "float64") else None

    def mask_keyword(self, name: str, index: int, tensor_arguments: int) -> str | None:
        return "mask" if index == 0 and tensor_arguments == 1 else f"{name}_mask"

    def switch_to_float32(self, layer: Any) -> None:
        hooks.widen_placeholders(layer)
        if layer.compute_dtype not in SIXTEEN_BIT:
            return
        policy = layer.dtype_policy
        if isinstance(policy, keras.dtype_policies.DTypePolicyMap) and layer.path:
            policy = policy[layer.path]
        quantization, joint, _ = policy.name.rpartition("_from_")
        layer.dtype_policy = f"{quantization}{joint}{FLOAT32}"

    def is_module(self, obj: Any) -> bool:
        return isinstance(obj, _TF_MODULE) or self.call_methods(obj) is not None

    def call_methods(self, obj: Any) -> Sequence[str] | None:
        """A layer finds the variables of an attribute by its class, which a proxy would hide."""
        if isinstance(obj, keras.layers.Layer):
            return ["call", "quantized_call"]
        if isinstance(obj, keras.metrics.Metric):
            return ["update_state"]
        return ["forward"] if isinstance(obj, _TORCH_MODULE) else None

    def proxy(self, obj: Any, around: Around) -> Any:
        if not isinstance(obj, _TF_MODULE):
            return Proxy(obj, around)
        from conformance.backends.tensorflow.proxy import ModuleProxy

        return ModuleProxy(obj, around)

    def split_policy(self, foreign_layer: Any) -> ConformanceError:
        return ConformanceError(
            "other-keras",
            f"{type(foreign_layer).__name__} is a layer of Keras 2, but the policy is set in "
            "Keras 3. It would silently run in float32.",
            "Set TF_USE_LEGACY_KERAS=1 to check layers of tf-keras.",
        )

    @contextmanager
    def isolated(self) -> Iterator[None]:
        with ExitStack() as stack:
            if keras.config.is_traceback_filtering_enabled():
                stack.callback(keras.config.enable_traceback_filtering)
                keras.config.disable_traceback_filtering()
            stack.enter_context(hooks.global_seeds(_seed_generator()))
            yield

    def watching(self, observer: Observer) -> ContextManager[None]:
        state = _seed_generator().state
        state.assign(np.array([observer.noise.seed % _SEED_LIMIT, 0], state.dtype))
        return hooks.watching_variables(observer.note_variable)


@functools.lru_cache(maxsize=None)
def _seed_generator() -> Any:
    """It takes the place of Keras's global one while a target runs."""
    return keras.random.SeedGenerator(0)


ADAPTER = Keras3Adapter()
