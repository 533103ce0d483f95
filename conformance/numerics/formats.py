"""The floating-point formats: round and perturb values, in blocks so as to save memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Iterator

import numpy as np

from conformance.core.policies import POLICY
from conformance.numerics import Array

SIXTEEN_BIT = ("float16", "bfloat16")


@dataclass(frozen=True)
class Format:
    name: str
    significand_bits: int
    largest: float
    smallest_normal: float

    @property
    def unit_roundoff(self) -> float:
        return 2.0**-self.significand_bits

    def round(self, values: Array) -> Array:
        """Round to this precision, ties to even, but keep float32's range.

        A value that the format cannot hold must still overflow or underflow in the target.
        """
        return map_blocks(self._round, np.asarray(values, "float32"))

    def _round(self, original: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            fraction, exponent = np.frexp(original)
            steps = np.float32(2.0**self.significand_bits)
            rounded = np.ldexp(np.round(fraction * steps) / steps, exponent)
        return np.where(np.isfinite(rounded), rounded, original)

    def perturb(self, values: Array, rng: np.random.RandomState, multiple: float = 1.0) -> Array:
        """Change each value by up to `multiple` unit roundoffs of itself."""
        reach = multiple * self.unit_roundoff

        def shift(block: Array) -> Array:
            change = rng.uniform(-reach, reach, np.shape(block)).astype("float32")
            with np.errstate(over="ignore", invalid="ignore"):
                perturbed = block + block * change
            return np.where(np.isfinite(perturbed), perturbed, block)

        return map_blocks(shift, values)


_FORMATS = {
    name: Format(p.compute_dtype, p.significand_bits, p.largest, p.smallest_normal)
    for p in POLICY.values()
    for name in (p.name, p.compute_dtype)
}


def format_of(policy_or_dtype: str) -> Format:
    return _FORMATS[policy_or_dtype]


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
