"""A real `fit()`, watched for how it treats the loss scale."""

from __future__ import annotations

import math
from contextlib import ExitStack
from typing import Any

import tensorflow as tf

from conformance.backends.keras2 import hooks
from conformance.backends.protocol import Fit
from conformance.backends.trace import Frame, current_frames
from conformance.errors import declaration_error
from conformance.targets import Task


class _Watcher:
    def __init__(self) -> None:
        self.scaled = False
        self.norm: float | None = None
        self.frames: tuple[Frame, ...] = ()
        self._applying = False

    def install(self, optimizer: Any, stack: ExitStack) -> None:
        kind = type(optimizer)
        native_gradient, native_apply = tf.GradientTape.gradient, kind.apply_gradients

        def gradient(*args: Any, **kwargs: Any) -> Any:
            self.frames = current_frames()
            return native_gradient(*args, **kwargs)

        def apply(optimizer: Any, pairs: Any, *args: Any, **kwargs: Any) -> Any:
            pairs = list(pairs)
            if self.norm is None:
                gradients = [tf.cast(g, tf.float32) for g, _ in pairs if g is not None]
                norm = float(tf.linalg.global_norm(gradients))
                self.norm = norm if math.isfinite(norm) else None
            self._applying = True
            try:
                return native_apply(optimizer, pairs, *args, **kwargs)
            finally:
                self._applying = False

        stack.enter_context(hooks.patched(tf.GradientTape, "gradient", gradient))
        stack.enter_context(hooks.patched(kind, "apply_gradients", apply))
        if hasattr(kind, "get_scaled_loss"):
            self._watch_scaling(kind, stack)

    def _watch_scaling(self, kind: Any, stack: ExitStack) -> None:
        # A step scales through `get_scaled_loss`, or by hand from `loss_scale`.
        native_scale, native_unscale = kind.loss_scale.fget, kind.get_unscaled_gradients
        native_scaled_loss = kind.get_scaled_loss

        def loss_scale(optimizer: Any) -> Any:
            self.scaled |= not self._applying
            return native_scale(optimizer)

        def get_scaled_loss(optimizer: Any, loss: Any) -> Any:
            self.scaled = True
            return native_scaled_loss(optimizer, loss)

        def get_unscaled_gradients(optimizer: Any, gradients: Any) -> Any:
            before = self.scaled
            result = native_unscale(optimizer, gradients)
            self.scaled = before
            return result

        stack.enter_context(hooks.patched(kind, "loss_scale", property(loss_scale)))
        stack.enter_context(hooks.patched(kind, "get_scaled_loss", get_scaled_loss))
        stack.enter_context(hooks.patched(kind, "get_unscaled_gradients", get_unscaled_gradients))


def fit(obj: Any, task: Task, train: Any, held_out: Any) -> Fit:
    model = task.model(obj) if task.model else obj
    if not isinstance(model, tf.keras.Model):
        raise declaration_error(
            f"The task needs a Keras model, and got a {type(model).__name__}.",
            "Give the Task a `model=` function that wraps the target in one.",
        )
    # As a user would: it is for `compile` to add loss scaling.
    model.compile(optimizer=tf.keras.optimizers.Adam(task.learning_rate), loss=task.loss)
    untrained = float(task.metric(model, *held_out))
    curve: list[float] = []
    # Keras logs a running mean, so each step starts its metrics afresh.
    logger = tf.keras.callbacks.LambdaCallback(
        on_batch_begin=lambda _, logs: model.reset_metrics(),
        on_batch_end=lambda _, logs: curve.append(_scalar(logs.get("loss", math.nan))),
    )
    watcher = _Watcher()
    with ExitStack() as stack:
        watcher.install(model.optimizer, stack)
        model.fit(*train, batch_size=task.batch_size, shuffle=False, verbose=0, callbacks=[logger])
    trained = float(task.metric(model, *held_out))
    return Fit(untrained, trained, curve, watcher.scaled, watcher.norm, watcher.frames)


def _scalar(loss: Any) -> float:
    return float(tf.reduce_mean(tf.cast(loss, tf.float32)))
