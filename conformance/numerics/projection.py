"""The weights of the default loss, a fixed random projection of each output."""

from __future__ import annotations

import functools
import math

import numpy as np

from conformance.numerics import Array

_LARGEST_KEPT = 2**18


def projection(index: int, shape: tuple[int, ...]) -> Array:
    """Multiples of 1/16 over a power of two, which 16 bits hold exactly.

    A plain sum has no gradient through a softmax or a normalization. Mostly positive weights
    still make the long sums that a real loss makes.
    """
    return (_kept if math.prod(shape) <= _LARGEST_KEPT else _drawn)(index, shape)


def _drawn(index: int, shape: tuple[int, ...]) -> Array:
    size = max(math.prod(shape), 1)
    steps = np.random.RandomState(index).randint(-8, 25, shape) if size > 1 else np.full(shape, 16)
    return np.asarray(steps / (16 * 2.0 ** (3 + round(math.log2(size) / 2))), "float32")


_kept = functools.lru_cache(maxsize=32)(_drawn)
