"""What a script needs of Keras 3: its results as arrays, a loss, and the steps of a `fit()`."""

from __future__ import annotations

import gc
from typing import Any, Callable

import keras
import numpy as np

from conformance.reproducers.runtime.judging import projection


def in_training(layer: Any, call: Callable[[], Any]) -> Any:
    """Keras passes a layer's `training` on to the layers that it calls."""

    class InTraining(keras.layers.Layer):  # type: ignore[misc]
        def call(self, training: bool) -> Any:
            return call()

    outer = InTraining(dtype="float32")
    outer.layer, outer.built = layer, True
    return outer(training=True)


def as_array(tensor: Any) -> Any:
    return keras.ops.convert_to_numpy(tensor)


def as_floats(tensor: Any) -> Any:
    return keras.ops.convert_to_numpy(tensor).astype("float32")


def shapes_of(output: Any) -> list[Any]:
    return [getattr(y, "shape", y) for y in keras.tree.flatten(output)]


def live_variables() -> dict[int, Any]:
    """All that are trainable, by id. A function keeps no list of its own."""
    found = (v for v in gc.get_objects() if issubclass(type(v), keras.Variable))
    return {id(v): v for v in found if getattr(v, "trainable", False)}


def is_float(value: Any) -> Any:
    return keras.ops.is_tensor(value) and "float" in str(value.dtype)


def as_float32(nest: Any) -> Any:
    cast = keras.ops.cast
    return keras.tree.map_structure(lambda y: cast(y, "float32") if is_float(y) else y, nest)


def projected_loss(*outputs: Any) -> Any:
    loss = 0.0
    for index, y in enumerate(keras.tree.flatten(outputs)):
        if is_float(y):
            weights = keras.ops.convert_to_tensor(projection(index, y.shape))
            loss += keras.ops.sum(keras.ops.cast(y, "float32") * weights)
    return loss


def total_loss(loss: Any, added_losses: Any = ()) -> Any:
    return sum(keras.ops.mean(as_float32(term)) for term in (loss, *added_losses))


def apply_gradients(gradients: Any, variables: Any, scaled: bool) -> None:
    optimizer = keras.optimizers.SGD()
    if scaled:
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.apply(gradients, variables)


def scales_its_loss(model: Any) -> bool:
    return hasattr(model.optimizer, "inner_optimizer")


def with_loss_scale(optimizer: Any, loss_scale: float) -> Any:
    return keras.optimizers.LossScaleOptimizer(optimizer, loss_scale)


def gradient_norms(model: Any, steps: int, data: Any, **options: Any) -> Any:
    """Fit the model, and return the norm of the first gradient that Adam is given."""
    adam = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    for _ in range(steps):
        model.fit(*data, steps_per_epoch=1, **options)
        if int(adam.iterations.numpy()):  # a step that overflows is skipped
            # Adam's first step leaves a tenth of the gradients in its moments.
            moments = [v.numpy().ravel() for v in adam.variables if v.name.endswith("momentum")]
            return np.array([10 * np.linalg.norm(np.float64(np.concatenate(moments)))])
    return np.array([np.inf])


def compiled_loss(loss: Any, activation: Any) -> Any:
    """The loss as `fit()` calls it, on what a last layer with this activation makes of `x`."""
    model, last = keras.Sequential(), keras.activations.get(activation)
    model.compile(loss=loss)
    return lambda y, x, sample_weight=None: model.compute_loss(None, y, last(x), sample_weight)


def compiled_metric(metric: Any, activation: Any) -> Any:
    """The metric as `fit()` updates it, with what a last layer with this activation gives."""
    model, last = keras.Sequential(), keras.activations.get(activation)
    model.compile(weighted_metrics=[metric])

    def evaluate(y: Any, x: Any, sample_weight: Any = None, batches: int = 1) -> Any:
        predictions = last(x)
        model.reset_metrics()
        for _ in range(batches):
            model.compute_metrics(None, y, predictions, sample_weight)
        return model.metrics[-1].metrics[0].result()

    return evaluate
