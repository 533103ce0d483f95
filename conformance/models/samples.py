"""Tell whether two calls gave the same outputs, without keeping either whole."""

from __future__ import annotations

from typing import Any

import numpy as np

from conformance.core.trees import leaves
from conformance.models.tensors import has_values, is_dense, is_tensor, to_numpy
from conformance.numerics import Array

_SAMPLED = 256


def sample_of(outputs: Any) -> list[Array]:
    found = (x for _, x in leaves(outputs) if is_tensor(x) and is_dense(x) and has_values(x))
    flat = (to_numpy(tensor).ravel() for tensor in found)
    return [values[:: values.size // _SAMPLED + 1].copy() for values in flat]


def agree(first: list[Array], second: list[Array]) -> bool:
    def close(a: Array, b: Array) -> bool:
        if a.shape != b.shape or a.dtype.kind != "f":
            return np.array_equal(a, b)
        size = float(np.abs(a[np.isfinite(a)]).mean()) if np.isfinite(a).any() else 0.0
        return bool(np.allclose(a, b, rtol=1e-3, atol=1e-3 * min(size, 1.0), equal_nan=True))

    return len(first) == len(second) and all(map(close, first, second))
