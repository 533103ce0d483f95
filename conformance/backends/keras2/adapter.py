"""Keras 2's side of a backend."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, ContextManager, Iterator, Sequence

import tensorflow as tf

from conformance.backends.adapter import Optimizer, StepWatcher
from conformance.backends.keras2 import hooks, installations, structure, training
from conformance.backends.observer import Observer
from conformance.numerics import Array


class Keras2Adapter:
    generation, framework_name = 2, "tensorflow"
    keras_import, keras_name = "import tensorflow as tf", "tf.keras"
    keras: Any = tf.keras
    modules: Sequence[str] = ("keras", "tf_keras")
    casts_every_argument = False
    builds_functional = False

    installation_problems = staticmethod(installations.problems)
    other_layer_classes = staticmethod(installations.other_layer_classes)
    split_policy = staticmethod(installations.split_policy)
    is_layer = staticmethod(structure.is_layer)
    mask_of = staticmethod(hooks.mask_of)
    children = staticmethod(structure.children)
    walk = staticmethod(structure.walk)
    named_variables = staticmethod(structure.named_variables)
    recurrent_states = staticmethod(structure.recurrent_states)
    value_of = staticmethod(hooks.storage_of)

    def exported_name(self, value: Any) -> str | None:
        return None

    @contextmanager
    def seeds_and_phase_restored(self) -> Iterator[None]:
        with hooks.seeds_restored(), hooks.learning_phase(False):
            yield

    @contextmanager
    def isolated(self) -> Iterator[None]:
        with hooks.seeds_restored(), hooks.errors_as_raised():
            yield

    def watching(self, observer: Observer) -> ContextManager[None]:
        def create(make: Any, **kwargs: Any) -> Any:
            variable = make(**kwargs)
            observer.note_variable(variable)
            return variable

        scope: ContextManager[None] = tf.variable_creator_scope(create)
        return scope

    def source_of(self, variable: Any) -> Any:
        return variable

    def assign(self, variable: Any, values: Any, seed: int) -> None:
        is_float = variable.dtype.is_floating
        hooks.storage_of(variable).assign(tf.cast(values, variable.dtype) if is_float else values)

    def new_variable(self, values: Array) -> Any:
        return tf.Variable(values)

    def calling(self, obj: Any, training: bool) -> ContextManager[None]:
        if isinstance(obj, tf.keras.layers.Layer):
            hooks.clear_losses(obj)
        phase: ContextManager[None] = hooks.learning_phase(training)
        return phase

    def dtype_argument(self, policy: str) -> Any:
        """`dtype=` takes a mixed policy's name only from TensorFlow 2.6 on."""
        try:
            tf.keras.layers.Layer(dtype=policy, name="probe")
        except TypeError:
            return tf.keras.mixed_precision.Policy(policy)
        return policy

    def optimizer(self, learning_rate: float, scaled: bool, variables: list[Any]) -> Optimizer:
        return training.Optimizer(learning_rate, scaled, variables)

    def compile(self, model: Any, learning_rate: float, loss: Any, mode: str) -> StepWatcher:
        return training.compiled(model, learning_rate, loss, mode)
