"""Loss scaling in Keras 3, where the caller scales the loss and the optimizer unscales."""

from __future__ import annotations

import sys
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any, Callable, Iterator, Sequence

import keras

from conformance.backends import adapter
from conformance.backends.patching import patched, unconverted
from conformance.backends.protocol import Unavailable
from conformance.backends.trace import Frame, current_frames
from conformance.core.settings import EAGER, GRAPH, XLA


class Optimizer:
    def __init__(self, learning_rate: float, scaled: bool, variables: list[Any]) -> None:
        self._optimizer, self._variables = keras.optimizers.SGD(float(learning_rate)), variables
        if scaled:
            self._optimizer = keras.optimizers.LossScaleOptimizer(self._optimizer)
        self._optimizer.build(variables)

    def loss_scale(self) -> float:
        return float(self._optimizer.scale_loss(keras.ops.convert_to_tensor(1.0)))

    def apply(self, scaled_gradients: Sequence[Any]) -> None:
        optimizer, variables = self._optimizer, self._variables
        gradients = [
            keras.ops.zeros_like(v) if g is None else g for g, v in zip(scaled_gradients, variables)
        ]
        if keras.backend.backend() != "jax":
            with _without_recording():
                optimizer.apply(gradients, variables)
            return
        state, values = ([v.value for v in group] for group in (optimizer.variables, variables))
        values, state = optimizer.stateless_apply(state, gradients, values)
        for variable, value in zip([*variables, *optimizer.variables], [*values, *state]):
            variable.assign(value)


def _without_recording() -> Any:
    return sys.modules["torch"].no_grad() if keras.backend.backend() == "torch" else ExitStack()


def compile_options(mode: str) -> dict[str, bool]:
    compiling = GRAPH if keras.backend.backend() == "torch" else XLA
    return {"run_eagerly": mode == EAGER, "jit_compile": mode == compiling}


def compiled(model: Any, learning_rate: float, loss: Any, mode: str) -> StepWatcher:
    options = compile_options(mode)
    frames: list[tuple[Frame, ...]] = []
    announced = _announced(keras.Model.compile, lambda: frames.append(current_frames()))
    with patched(keras.Model, "compile", announced):
        model.compile(optimizer=keras.optimizers.Adam(learning_rate), loss=loss, **options)
    if options["jit_compile"] and not model.jit_compile:
        raise Unavailable("One of its layers tells Keras that it cannot be compiled.")
    return StepWatcher(model.optimizer, frames[-1] if frames else ())


class StepWatcher(adapter.StepWatcher):
    def __init__(self, optimizer: Any, compiled_at: tuple[Frame, ...]) -> None:
        self._optimizer, self._compiled_at = optimizer, compiled_at

    @contextmanager
    def watching(self) -> Iterator[None]:
        kind = type(self._optimizer)
        replacements = {
            name: _announced(getattr(kind, name), self._note_frames)
            for name in ("apply", "stateless_apply")
        }
        if isinstance(self._optimizer, keras.optimizers.LossScaleOptimizer):
            replacements["scale_loss"] = _announced(kind.scale_loss, self._note_scaling)
            replacements["dynamic_scale"] = self._scale_read_by_hand()
        with ExitStack() as stack:
            for name, replacement in replacements.items():
                stack.enter_context(patched(kind, name, replacement))
            yield

    def _note_frames(self) -> None:
        """A `compile` of the model's own is to blame only if the step is Keras's."""
        frames = current_frames
        if keras.backend.backend() == "tensorflow":
            hooks = import_module("keras_conformance.backends.tensorflow.graph_hooks")
            frames = hooks.source_frames
        self.frames = (*self._compiled_at, *frames())

    def _note_scaling(self) -> None:
        self.scaled = True

    def _scale_read_by_hand(self) -> property:
        def read(optimizer: Any) -> Any:
            reader = sys._getframe(1).f_globals.get("__name__", "")
            self.scaled |= not reader.startswith("keras.")
            if "dynamic_scale" not in vars(optimizer):
                raise AttributeError("dynamic_scale")
            return vars(optimizer)["dynamic_scale"]

        return property(read, lambda optimizer, value: vars(optimizer).update(dynamic_scale=value))


def _announced(native: Any, hear: Callable[[], None]) -> Any:
    def method(*args: Any, **kwargs: Any) -> Any:
        hear()
        return native(*args, **kwargs)

    return unconverted(method)
