"""Read the tensors of any framework, which may be symbolic, sparse or being traced."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from conformance.backends.hooks import is_eager_tensor
from conformance.backends.selection import keras_adapter
from conformance.core.trees import map_leaves
from conformance.numerics import Array
from conformance.numerics.formats import SIXTEEN_BIT


@dataclass(frozen=True)
class TensorSpec:
    """One input of a model."""

    name: str
    shape: tuple[int | None, ...]
    dtype: str


def is_tensor(value: Any) -> bool:
    """Symbolic and traced ones count, as do variables and NumPy arrays."""
    return not isinstance(value, type) and hasattr(value, "shape") and hasattr(value, "dtype")


def is_dense(tensor: Any) -> bool:
    names = (kind.__name__ for kind in type(tensor).__mro__)
    flags = (getattr(tensor, flag, False) is True for flag in ("sparse", "ragged", "is_sparse"))
    return not any(flags) and not any(name.startswith(("Sparse", "Ragged", "BC")) for name in names)


def dtype_of(tensor: Any) -> str:
    if isinstance(tensor, (np.ndarray, np.generic)) and tensor.dtype.kind in "OSU":
        return "string"
    return str(getattr(tensor.dtype, "name", tensor.dtype)).rpartition(".")[2]


def shape_of(tensor: Any) -> tuple[int | None, ...] | None:
    """None if even the rank is unknown."""
    if tensor.shape is None or getattr(tensor.shape, "rank", 0) is None:
        return None
    sizes = tensor.shape.as_list() if hasattr(tensor.shape, "as_list") else tensor.shape
    return tuple(size if isinstance(size, int) else None for size in sizes)


def to_numpy(tensor: Any, widen: bool = True) -> Array:
    """A copy of the values, with floats in float32. Raises if the tensor has none."""
    tensor = keras_adapter().value_of(tensor)
    if hasattr(tensor, "detach"):
        tensor = tensor.detach().cpu()
        tensor = tensor.float() if dtype_of(tensor) == "bfloat16" else tensor
    values = np.array(tensor.numpy() if hasattr(tensor, "numpy") else tensor)
    if values.dtype.kind == "O":
        return np.array(values.tolist())
    is_float = values.dtype.kind == "f" or values.dtype.name in SIXTEEN_BIT
    return values.astype("float32", copy=False) if is_float and widen else values


def has_values(tensor: Any) -> bool:
    """Whether `to_numpy` would work. To try it on a traced tensor could spoil the trace."""
    tensor = keras_adapter().value_of(tensor)
    if isinstance(tensor, (np.ndarray, np.generic)):
        return True
    tf, jax, torch = map(sys.modules.get, ("tensorflow", "jax", "torch"))
    if torch is not None and isinstance(tensor, torch.Tensor):
        # Keras works out shapes on the meta device, and failing that on tensors of ones.
        return not tensor.is_meta and not keras_adapter().is_inferring_shapes()
    if jax is not None and isinstance(tensor, jax.Array):
        return not isinstance(tensor, jax.core.Tracer)
    if tf is not None and isinstance(tensor, tf.Variable):
        return bool(tf.executing_eagerly())
    return is_eager_tensor(tensor)


def as_tensors(nest: Any) -> Any:
    to_tensor = keras_adapter().to_tensor
    return map_leaves(lambda _, leaf: to_tensor(leaf) if is_tensor(leaf) else leaf, nest)
