"""What a script needs of Keras 2: its results as arrays, a loss, and the steps of a `fit()`."""

from __future__ import annotations

import random
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from conformance.reproducers.runtime.judging import projection


def set_random_seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    tf.random.set_seed(seed)


def in_training(layer: Any, call: Callable[[], Any]) -> Any:
    tf.keras.backend.set_learning_phase(1)
    return call()


def as_array(tensor: Any) -> Any:
    return np.asarray(tensor)


def as_floats(tensor: Any) -> Any:
    return tf.cast(tf.convert_to_tensor(tensor), tf.float32).numpy()


def shapes_of(output: Any) -> list[Any]:
    return [getattr(y, "shape", y) for y in tf.nest.flatten(output)]


def is_float(value: Any) -> Any:
    return tf.is_tensor(value) and value.dtype.is_floating


def as_float32(nest: Any) -> Any:
    return tf.nest.map_structure(lambda y: tf.cast(y, tf.float32) if is_float(y) else y, nest)


def projected_loss(*outputs: Any) -> Any:
    loss = 0.0
    for index, y in enumerate(tf.nest.flatten(outputs, expand_composites=True)):
        if is_float(y):
            loss += tf.reduce_sum(tf.cast(y, tf.float32) * projection(index, y.shape))
    return loss


def total_loss(loss: Any, added_losses: Any = ()) -> Any:
    return sum(tf.reduce_mean(as_float32(term)) for term in (loss, *added_losses))


def apply_gradients(gradients: Any, variables: Any, scaled: bool) -> None:
    """Keras 2 leaves unscaling to the caller, so one optimizer serves in either case."""
    tf.keras.optimizers.SGD().apply_gradients(zip(gradients, variables))


def scales_its_loss(model: Any) -> bool:
    return hasattr(model.optimizer, "loss_scale")


def with_loss_scale(optimizer: Any, loss_scale: float) -> Any:
    return tf.keras.mixed_precision.LossScaleOptimizer(optimizer, True, loss_scale)


def gradient_norms(model: Any, steps: int, data: Any, **options: Any) -> Any:
    """Fit the model, and return the norm of what each step gives to the optimizer."""
    norms, apply = [], model.optimizer.apply_gradients
    norm = tf.Variable(0.0)  # a compiled step cannot call Python

    def watch(pairs: Any, *args: Any, **kwargs: Any) -> Any:
        pairs = list(pairs)
        wide = [tf.cast(gradient, tf.float32) for gradient, _ in pairs if gradient is not None]
        norm.assign(tf.linalg.global_norm(wide))
        return apply(pairs, *args, **kwargs)

    model.optimizer.apply_gradients = watch
    note = tf.keras.callbacks.LambdaCallback(
        on_batch_end=lambda batch, logs: norms.append(norm.numpy())
    )
    model.fit(*data, steps_per_epoch=steps, callbacks=[note], **options)
    return np.array(norms)


def compiled_loss(loss: Any, activation: Any) -> Any:
    """The loss as `fit()` calls it, on what a last layer with this activation makes of `x`."""
    model, last = tf.keras.Model(), tf.keras.activations.get(activation)
    model.compile(loss=loss)
    return lambda y, x, sample_weight=None: model.compiled_loss(y, last(x), sample_weight)


def compiled_metric(metric: Any, activation: Any) -> Any:
    """The metric as `fit()` updates it, with what a last layer with this activation gives."""
    model, last = tf.keras.Model(), tf.keras.activations.get(activation)
    model.compile(weighted_metrics=[metric])

    def evaluate(y: Any, x: Any, sample_weight: Any = None, batches: int = 1) -> Any:
        predictions = last(x)
        model.reset_metrics()
        for _ in range(batches):
            model.compiled_metrics.update_state(y, predictions, sample_weight)
        return model.compiled_metrics.metrics[0].result()

    return evaluate
