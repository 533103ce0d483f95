"""Move values between TensorFlow and NumPy."""

from __future__ import annotations

import dataclasses
from typing import Any, Iterator

import numpy as np
import tensorflow as tf

from conformance.numerics import Array
from conformance.trees import leaves


def to_numpy(tensor: Any) -> Array:
    if tensor.dtype in (tf.float16, tf.bfloat16):
        return np.asarray(tensor.numpy()).astype("float32")
    return np.asarray(tensor.numpy())


def named_tensors(result: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The dense, real tensors in whatever a target returns."""
    for path, leaf in leaves(result, name):
        if isinstance(leaf, tf.RaggedTensor):
            yield from named_tensors([leaf.flat_values, *leaf.nested_row_splits], path)
        elif isinstance(leaf, tf.SparseTensor):
            yield path, tf.sparse.to_dense(tf.sparse.reorder(leaf))
        elif isinstance(leaf, (tf.Tensor, tf.Variable, tf.IndexedSlices, np.ndarray, np.generic)):
            tensor = tf.convert_to_tensor(leaf)
            if tensor.dtype.is_complex:
                yield f"{path}.real", tf.math.real(tensor)
                yield f"{path}.imag", tf.math.imag(tensor)
            elif tensor.dtype not in (tf.resource, tf.variant):
                yield path, tensor
        elif isinstance(leaf, (bool, int, float)):
            yield path, tf.convert_to_tensor(leaf)
        elif dataclasses.is_dataclass(leaf) and not isinstance(leaf, type):
            for field in dataclasses.fields(leaf):
                yield from named_tensors(getattr(leaf, field.name), f"{path}.{field.name}")
        elif isinstance(leaf, tf.__internal__.CompositeTensor) and hasattr(leaf, "_type_spec"):
            yield from named_tensors(tf.nest.flatten(leaf, expand_composites=True), path)


def cast_floats(nest: Any, dtype: Any) -> Any:
    def cast(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f":
            leaf = tf.convert_to_tensor(leaf)
        return tf.cast(leaf, dtype) if tf.is_tensor(leaf) and leaf.dtype.is_floating else leaf

    return tf.nest.map_structure(cast, nest)
