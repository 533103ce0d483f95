"""The floating-point formats, and rounding and perturbing values by their precision."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from conformance.numerics import Array
from conformance.numerics.blocks import map_blocks
from conformance.vocabulary import compute_dtype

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
    "float16": Format("float16", 11, 65504.0, 2.0**-14),
    "bfloat16": Format("bfloat16", 8, 3.3895313892515355e38, 2.0**-126),
    "float32": Format("float32", 24, 3.4028234663852886e38, 2.0**-126),
}


def format_of(policy_or_dtype: str) -> Format:
    return _FORMATS[compute_dtype(policy_or_dtype)]
