"""Work through a large tensor in blocks, so that temporary arrays stay small."""

from __future__ import annotations

from typing import Callable, Iterator

import numpy as np

from conformance.numerics import Array

_BLOCK = 2**16


def blocks(size: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK) for start in range(0, size, _BLOCK))


def map_blocks(change: Callable[[Array], Array], values: Array) -> Array:
    """For an elementwise `change` that keeps the dtype."""
    if np.size(values) <= _BLOCK:
        return change(values)
    flat = values.reshape(-1)
    result = np.empty_like(flat)
    for block in blocks(flat.size):
        result[block] = change(flat[block])
    return result.reshape(values.shape)
