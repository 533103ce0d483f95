"""Random values that runs in different dtypes share: a target's noise, and the default loss."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conformance.numerics import Array
from conformance.numerics.formats import SIXTEEN_BIT, Format, format_of

# The midpoints of 64 cells are exact in both 16-bit formats, and miss round thresholds such as a
# dropout rate, so rounding the threshold does not change which units drop.
_UNIFORM_CELLS = 64
_NEARLY_ZERO = np.float32(2.0**-12)
_FEWEST_FOR_ZERO = 16


@dataclass(frozen=True)
class Noise:
    """With `shared`, draws are values that this format holds exactly, in every dtype.

    Without it, a 16-bit draw has the coarse steps of a real one, zero included.
    """

    seed: int = 0
    shared: Format | None = None
    perturbation: int | None = None  # a seed, for runs that measure the budget


class NoiseSource:
    def __init__(self, noise: Noise) -> None:
        self._noise, self._shared = noise, noise.shared

    # Most calls draw nothing, and a generator takes longer to make than a small layer to run.
    @cached_property
    def rng(self) -> np.random.RandomState:
        return np.random.RandomState(self._noise.seed)

    @cached_property
    def _perturbation(self) -> np.random.RandomState:
        return np.random.RandomState(self._noise.perturbation)

    def draw(self, distribution: str, shape: tuple[int, ...]) -> Array:
        if distribution == "uniform":
            values = self.rng.randint(0, 2**23, shape) / 2.0**23
        else:
            values = self.rng.standard_normal(shape)
            while distribution == "truncated" and np.any(np.abs(values) > 2):
                values = np.where(np.abs(values) > 2, self.rng.standard_normal(shape), values)
        return np.asarray(values, "float32")

    def adapt(self, distribution: str, values: Array, dtype: str) -> Array:
        """Prepare a float32 draw to be cast to `dtype`."""
        if self._shared is None:
            if distribution == "uniform" and values.size >= _FEWEST_FOR_ZERO:
                # Training soon draws a 16-bit zero, so a verdict must not wait for a lucky seed.
                values = np.where(values == values.min(), _NEARLY_ZERO, values)
            if distribution == "uniform" and dtype in SIXTEEN_BIT:
                steps = 2.0 ** (format_of(dtype).significand_bits - 1)
                values = np.floor(values * steps) / steps
            return values
        if distribution == "uniform":
            values = (np.floor(values * _UNIFORM_CELLS) + 0.5) / _UNIFORM_CELLS
        values = self._shared.round(values)
        if self._noise.perturbation is not None:
            values = self._shared.perturb(values, self._perturbation)
        return values


class NoisePool:
    """The draws of a compiled call, which it reads from one argument, so that they can change."""

    def __init__(self, size: int = 2**14) -> None:
        self.size, self.needed = size, 0
        self._draws: list[tuple[slice, str, str]] = []

    def take(self, distribution: str, count: int, dtype: str) -> slice | None:
        """Where a draw will lie. After a None, the call has to be traced with a larger pool."""
        place = slice(self.needed, self.needed + count)
        self.needed += count
        if self.needed > self.size:
            return None
        self._draws.append((place, distribution, dtype))
        return place

    def filled(self, noise: Noise) -> Array:
        source, values = NoiseSource(noise), np.zeros(self.size, "float32")
        for place, distribution, dtype in self._draws:
            drawn = source.draw(distribution, values[place].shape)
            values[place] = source.adapt(distribution, drawn, dtype)
        return values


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
