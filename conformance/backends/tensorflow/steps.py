"""Feed a model's own `train_step` on TensorFlow, and see where it takes its gradients."""

from __future__ import annotations

from typing import Any, ContextManager, Sequence

import numpy as np
import tensorflow as tf

from conformance.backends.faults import acts_for_target, for_target
from conformance.backends.interfaces import OnLoss
from conformance.backends.patching import patched, unconverted


def own_gradients(weights: Sequence[Any], scale: float, on_loss: OnLoss) -> ContextManager[None]:
    native = tf.GradientTape.gradient

    @unconverted
    @acts_for_target
    def gradient(
        tape: Any,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        # A gradient by the inputs, as for a penalty, is part of the loss.
        if not all(hasattr(source, "assign") for source in tf.nest.flatten(sources)):
            return native(tape, target, sources, output_gradients, *args, **kwargs)
        if scale != 1:
            seeds = output_gradients
            seeds = tf.nest.map_structure(tf.ones_like, target) if seeds is None else seeds
            output_gradients = tf.nest.map_structure(lambda seed: seed * scale, seeds)
        on_gradients = on_loss(target)
        found = native(tape, target, sources, output_gradients, *args, **kwargs)
        on_gradients(found)
        return found if scale == 1 else tf.nest.map_structure(unscaled, found)

    def unscaled(gradient: Any) -> Any:
        return None if gradient is None else tf.math.scalar_mul(1 / scale, gradient)

    return patched(tf.GradientTape, "gradient", gradient)


def dataset_of(batches: Sequence[Any], like: Sequence[Any]) -> Any:
    """Keras would forget the sizes of a generator's arrays, which a model may need."""
    signature = tf.nest.map_structure(_common_spec, *like)
    return tf.data.Dataset.from_generator(lambda: iter(batches), output_signature=signature)


def _common_spec(*values: Any) -> Any:
    shapes = (tuple(value.shape) for value in values)
    shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes)]
    first = values[0]
    if isinstance(first, tf.RaggedTensor):
        return tf.RaggedTensorSpec(shape, first.dtype, first.ragged_rank, first.row_splits.dtype)
    if isinstance(first, tf.SparseTensor):
        return tf.SparseTensorSpec(shape, first.dtype)
    is_text = isinstance(first, np.ndarray) and first.dtype.kind in "OSU"
    return tf.TensorSpec(shape, tf.string if is_text else first.dtype)


def take_step(model: Any, batch: Any) -> Any:
    """Keras 2 would send a loss through AutoGraph even now, which hides its lines."""
    return for_target(tf.autograph.experimental.do_not_convert(model.train_step), batch)


def trace_step(model: Any, batch: Any) -> None:
    for_target(tf.function(model.train_step).get_concrete_function, batch)
