"""Move values between torch and NumPy."""

from __future__ import annotations

from typing import Any, Iterator

import numpy as np
import torch

from conformance.numerics import Array

NARROW = (torch.float16, torch.bfloat16)


def dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).rpartition(".")[2]


def to_numpy(tensor: Any) -> Array:
    """A copy, since torch changes tensors in place."""
    tensor = tensor.detach().cpu()
    return np.array((tensor.float() if tensor.dtype in NARROW else tensor).numpy())


def dense_parts(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, torch.Tensor):
        return
    tensor = value if value.layout == torch.strided else value.to_dense()
    if tensor.is_complex():
        yield f"{name}.real", tensor.real
        yield f"{name}.imag", tensor.imag
    else:
        yield name, tensor
