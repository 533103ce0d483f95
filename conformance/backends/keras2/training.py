"""Loss scaling in Keras 2, where the caller scales the loss and unscales the gradients."""

from __future__ import annotations

import inspect
from contextlib import ExitStack, contextmanager
from typing import Any, Iterator, Sequence

import tensorflow as tf

from conformance.backends import adapter
from conformance.backends.patching import patched, unconverted
from conformance.backends.protocol import Unavailable
from conformance.backends.tensorflow.graph_hooks import source_frames
from conformance.core.settings import XLA


class Optimizer:
    def __init__(self, learning_rate: float, scaled: bool, variables: list[Any]) -> None:
        self._optimizer, self._variables = tf.keras.optimizers.SGD(learning_rate), variables
        self._scaled = scaled
        if scaled:
            self._optimizer = tf.keras.mixed_precision.LossScaleOptimizer(self._optimizer)

    def loss_scale(self) -> float:
        return float(self._optimizer.get_scaled_loss(tf.ones(()))) if self._scaled else 1.0

    def apply(self, scaled_gradients: Sequence[Any]) -> None:
        gradients = list(scaled_gradients)
        if self._scaled:
            gradients = self._optimizer.get_unscaled_gradients(gradients)
        pairs = [(g, variable) for g, variable in zip(gradients, self._variables) if g is not None]
        self._optimizer.apply_gradients(pairs)


def compile_options(mode: str) -> dict[str, bool]:
    options = {"jit_compile": True} if mode == XLA else {}
    if options and "jit_compile" not in inspect.signature(tf.keras.Model.compile).parameters:
        raise Unavailable("Before TensorFlow 2.8, `compile()` cannot ask for XLA.")
    return options


def compiled(model: Any, learning_rate: float, loss: Any, mode: str) -> StepWatcher:
    options = compile_options(mode)
    model.compile(optimizer=tf.keras.optimizers.Adam(learning_rate), loss=loss, **options)
    return StepWatcher(model.optimizer)


class StepWatcher(adapter.StepWatcher):
    def __init__(self, optimizer: Any) -> None:
        self._optimizer = optimizer

    @contextmanager
    def watching(self) -> Iterator[None]:
        kind, native_gradient = type(self._optimizer), tf.GradientTape.gradient

        def gradient(*args: Any, **kwargs: Any) -> Any:
            self.frames = source_frames()
            return native_gradient(*args, **kwargs)

        with ExitStack() as stack:
            stack.enter_context(patched(tf.GradientTape, "gradient", unconverted(gradient)))
            if hasattr(kind, "get_scaled_loss"):
                for name, replacement in self._watching_the_scale(kind).items():
                    stack.enter_context(patched(kind, name, replacement))
            yield

    def _watching_the_scale(self, kind: Any) -> dict[str, Any]:
        """A step scales through `get_scaled_loss`, or by hand from `loss_scale`."""
        native_scale, native_scaled_loss = kind.loss_scale.fget, kind.get_scaled_loss

        def loss_scale(optimizer: Any) -> Any:
            self.scaled = True
            return native_scale(optimizer)

        def get_scaled_loss(optimizer: Any, loss: Any) -> Any:
            self.scaled = True
            return native_scaled_loss(optimizer, loss)

        def not_counted(native: Any) -> Any:
            def method(*args: Any, **kwargs: Any) -> Any:
                before = self.scaled
                result = native(*args, **kwargs)
                self.scaled = before
                return result

            return unconverted(method)

        return {
            "loss_scale": property(loss_scale),
            "get_scaled_loss": unconverted(get_scaled_loss),
            "get_unscaled_gradients": not_counted(kind.get_unscaled_gradients),
            "apply_gradients": not_counted(kind.apply_gradients),
        }
