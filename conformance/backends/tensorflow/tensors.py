"""Move values between TensorFlow and NumPy."""

from __future__ import annotations

from typing import Any, Iterator

import tensorflow as tf

from conformance.backends.tensorflow import hooks, kernels
from conformance.numerics import Array
from conformance.numerics.noise import projection


def to_numpy(tensor: Any) -> Array:
    values = hooks.values_of(tensor)
    return values.astype("float32") if hooks.dtype_code(tensor) in kernels.NARROW else values


def dense_parts(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tf.RaggedTensor):
        yield from _numbered([value.flat_values, *value.nested_row_splits], name)
    elif isinstance(value, tf.SparseTensor):
        yield name, tf.sparse.to_dense(tf.sparse.reorder(value))
    elif isinstance(value, (tf.Tensor, tf.Variable, tf.IndexedSlices)):
        tensor = tf.convert_to_tensor(value)
        if tensor.dtype.is_complex:
            yield f"{name}.real", tf.math.real(tensor)
            yield f"{name}.imag", tf.math.imag(tensor)
        elif tensor.dtype not in (tf.resource, tf.variant):
            yield name, tensor
    elif isinstance(value, tf.__internal__.CompositeTensor) and hasattr(value, "_type_spec"):
        yield from _numbered(tf.nest.flatten(value, expand_composites=True), name)


def _numbered(values: list[Any], name: str) -> Iterator[tuple[str, Any]]:
    for index, value in enumerate(values):
        yield from dense_parts(value, f"{name}[{index}]")


def projected(tensor: Any, index: int) -> Any:
    if tensor.shape.is_fully_defined():
        return tf.reduce_sum(tensor * projection(index, tuple(tensor.shape)))
    # A graph does not know the size of what a loop or a mask gives.
    flat, weights = tf.reshape(tensor, [-1]), projection(index, (1021,))
    return tf.reduce_sum(flat * tf.gather(weights, tf.range(tf.size(flat)) % weights.size))
