"""Tell tensors from other arguments, and move their values to and from NumPy."""

from __future__ import annotations

import sys
from typing import Any, Callable

import numpy as np

from conformance.backends.selection import generation, generation_module, keras_module
from conformance.core.trees import map_leaves
from conformance.numerics import Array
from conformance.numerics.formats import SIXTEEN_BIT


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
    if generation() == 3:
        tensor = tensor.value if isinstance(tensor, keras_module().Variable) else tensor
    if hasattr(tensor, "detach"):
        tensor = tensor.detach().cpu()
        tensor = tensor.float() if dtype_of(tensor) == "bfloat16" else tensor
    values = np.array(tensor.numpy() if hasattr(tensor, "numpy") else tensor)
    if values.dtype.kind == "O":
        return np.array(values.tolist())
    is_float = values.dtype.kind == "f" or values.dtype.name in SIXTEEN_BIT
    return values.astype("float32", copy=False) if is_float and widen else values


def has_values(tensor: Any) -> bool:
    """Asked without touching the tensor: reading a traced one would raise, or spoil the trace."""
    if generation() == 3 and isinstance(tensor, keras_module().Variable):
        tensor = tensor.value
    if isinstance(tensor, (np.ndarray, np.generic)):
        return True
    tf, jax, torch = map(sys.modules.get, ("tensorflow", "jax", "torch"))
    if torch is not None and isinstance(tensor, torch.Tensor):
        # Keras works out shapes on the meta device, and failing that on tensors of ones.
        return not tensor.is_meta and not _is_inferring_shapes()
    if jax is not None and isinstance(tensor, jax.Array):
        return not isinstance(tensor, jax.core.Tracer)
    if tf is not None and isinstance(tensor, tf.Variable):
        return bool(tf.executing_eagerly())
    return hasattr(type(tensor), "_numpy")


def _is_inferring_shapes() -> bool:
    scopes = sys.modules.get("keras.src.backend.common.symbolic_scope")
    return scopes is not None and bool(scopes.in_symbolic_scope())


def converter() -> Callable[[Any], Any]:
    """The framework's own public function from an array to a tensor."""
    if generation() == 3:
        return keras_module().ops.convert_to_tensor  # type: ignore[no-any-return]
    return sys.modules["tensorflow"].convert_to_tensor  # type: ignore[no-any-return]


def as_tensors(nest: Any) -> Any:
    return map_leaves(lambda _, leaf: converter()(leaf) if is_tensor(leaf) else leaf, nest)


def caster() -> Callable[[Any, str], Any]:
    owner = keras_module().ops if generation() == 3 else sys.modules["tensorflow"]
    return owner.cast  # type: ignore[no-any-return]


def mask_of(value: Any) -> Any:
    """The mask that an earlier layer attached, if the value is a tensor and has one."""
    return generation_module("hooks").mask_of(value) if is_tensor(value) else None


def attach_mask(tensor: Any, mask: Any) -> None:
    generation_module("hooks").attach_mask(tensor, mask)
