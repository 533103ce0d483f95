"""Move values between JAX and NumPy."""

from __future__ import annotations

from typing import Any, Iterator

import jax
import numpy as np

from conformance.numerics import Array
from conformance.numerics.formats import SIXTEEN_BIT


def to_numpy(tensor: Any) -> Array:
    values = np.asarray(tensor)
    return values.astype("float32") if values.dtype.name in SIXTEEN_BIT else values


def dense_parts(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    tensor = value.todense() if hasattr(value, "todense") else value
    if not isinstance(tensor, jax.Array) or not is_numeric(tensor):
        return
    if "complex" in tensor.dtype.name:
        yield f"{name}.real", tensor.real
        yield f"{name}.imag", tensor.imag
    else:
        yield name, tensor


def is_numeric(tensor: Any) -> bool:
    """Random keys, and the gradients of integers, are not."""
    return isinstance(tensor.dtype, np.dtype) and tensor.dtype != jax.dtypes.float0
