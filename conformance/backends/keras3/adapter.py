"""Keras 3's side of a backend."""

from __future__ import annotations

import sys
from contextlib import ExitStack, contextmanager
from typing import Any, ContextManager, Iterator, Sequence

import keras
import numpy as np

from conformance.backends.adapter import Optimizer, StepWatcher
from conformance.backends.keras3 import hooks, structure, training
from conformance.backends.observer import Observer
from conformance.core.errors import ConformanceError
from conformance.numerics import Array

_OTHER_LAYER_MODULES = ("tf_keras.layers", "tensorflow.python.keras.engine.base_layer")
_SEEDS = 2**29  # two of them still add up within int32


class Keras3Adapter:
    generation, framework_name = 3, str(keras.backend.backend())
    keras_import, keras_name = "import keras", "keras"
    keras: Any = keras
    modules: Sequence[str] = ("keras", "optree", "ml_dtypes")
    casts_every_argument = True
    builds_functional = True

    is_layer = staticmethod(structure.is_layer)
    exported_name = staticmethod(hooks.exported_name)
    seeds_and_phase_restored = staticmethod(hooks.seeds_restored)
    mask_of = staticmethod(hooks.mask_of)
    children = staticmethod(structure.children)
    walk = staticmethod(structure.walk)
    named_variables = staticmethod(structure.named_variables)
    recurrent_states = staticmethod(structure.recurrent_states)

    def __init__(self) -> None:
        self._seeds: Any = None

    @contextmanager
    def isolated(self) -> Iterator[None]:
        self._seeds = self._seeds or keras.random.SeedGenerator(0)
        with ExitStack() as stack:
            if keras.config.is_traceback_filtering_enabled():
                stack.callback(keras.config.enable_traceback_filtering)
                keras.config.disable_traceback_filtering()
            stack.enter_context(hooks.global_seeds(self._seeds))
            yield

    def watching(self, observer: Observer) -> ContextManager[None]:
        state = self._seeds.state
        state.assign(np.array([observer.noise.seed % _SEEDS, 0], state.dtype))
        return hooks.watching_variables(observer.note_variable)

    def installation_problems(self) -> Sequence[ConformanceError]:
        return []

    def other_layer_classes(self) -> Sequence[Any]:
        modules = (sys.modules.get(name) for name in _OTHER_LAYER_MODULES)
        return [
            vars(module)["Layer"]
            for module in modules
            if "Layer" in getattr(module, "__dict__", ())
        ]

    def split_policy(self, foreign_layer: Any) -> ConformanceError:
        return ConformanceError(
            "other-keras",
            f"{type(foreign_layer).__name__} is a layer of Keras 2, but the policy is set in "
            "Keras 3. It would silently run in float32.",
            "Set TF_USE_LEGACY_KERAS=1 to check layers of tf-keras.",
        )

    def value_of(self, variable: Any) -> Any:
        return variable.value if isinstance(variable, keras.Variable) else variable

    def source_of(self, variable: Any) -> Any:
        """JAX has no variables: its side swaps the values of Keras's."""
        return variable if keras.backend.backend() == "jax" else self.value_of(variable)

    def assign(self, variable: Any, values: Any, seed: int) -> None:
        if hooks.holds_seeds(variable):
            values = np.array([(int(values[0]) + seed) % _SEEDS, 0], values.dtype)
        variable.assign(keras.ops.convert_to_tensor(values, variable.dtype))

    def new_variable(self, values: Array) -> Any:
        return keras.Variable(values)

    def calling(self, obj: Any, training: bool) -> ContextManager[None]:
        if isinstance(obj, keras.layers.Layer):
            hooks.clear_losses(obj)
        return hooks.phase(training)

    def dtype_argument(self, policy: str) -> Any:
        return policy

    def optimizer(self, learning_rate: float, scaled: bool, variables: list[Any]) -> Optimizer:
        return training.Optimizer(learning_rate, scaled, variables)

    def compile(self, model: Any, learning_rate: float, loss: Any, mode: str) -> StepWatcher:
        return training.compiled(model, learning_rate, loss, mode)
