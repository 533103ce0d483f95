"""How far a result is from the float32 reference, tensor by tensor."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Iterator, Mapping

import numpy as np

from conformance.numerics import Array
from conformance.numerics.formats import Format

# Masked entries start near -1e4, the smallest constant in common use, and stand far above the rest.
_MASK_MAGNITUDE = 9e3
_MASK_GAP = 100.0
# A gradient that cancels to about zero keeps the rounding error of the terms that cancelled,
# for which this share of the largest gradient of its kind stands in.
_GRADIENT_FLOOR = 0.25
# Below this share of the largest gradient, float32's own rounding noise can be all there is.
_FLOAT32_NOISE = 1e-5


def rms(values: Array) -> float:
    return math.sqrt(np.mean(np.square(values, dtype="float64"))) if values.size else 0.0


def is_float(values: Array) -> bool:
    return bool(values.dtype.kind == "f")


@dataclass(frozen=True, eq=False)
class Part:
    """Some entries of one tensor, and the size against which their error is measured."""

    name: str
    tensor: str
    reference: Array
    entries: Array | None = None
    kind: str = "continuous"  # or "discrete", or "masked"
    scale: float = 1.0
    own_scale: float | None = None  # set where a floor has raised `scale`

    def distance(self, result: Mapping[str, Array]) -> float:
        """Relative L2 error, or the share of entries that differ; inf if there is no telling."""
        values = result.get(self.tensor)
        if values is None or values.shape != self.reference.shape:
            return math.inf
        wanted = self.reference
        if self.entries is not None:
            values, wanted = values[self.entries], wanted[self.entries]
        if self.kind == "discrete":
            return float(np.mean(values != wanted))
        with np.errstate(over="ignore", invalid="ignore"):
            if self.kind == "masked":
                return float(np.mean(~(values * np.sign(wanted) >= _MASK_MAGNITUDE)))
            error = rms(values - wanted)
        if not math.isfinite(error):
            return math.inf
        # Cancellation leaves noise. A small gradient that is gone instead has underflowed.
        if self.own_scale is not None and rms(values) < self.own_scale / 4:
            return error / self.own_scale
        return error / self.scale


def output_parts(reference: Mapping[str, Array], precision: Format) -> list[Part]:
    return [
        part
        for name, values in reference.items()
        if values.size
        for part in _split(name, values, precision)
    ]


def _split(name: str, values: Array, precision: Format) -> Iterator[Part]:
    if not is_float(values):
        yield Part(name, name, values, kind="discrete")
        return
    magnitude = np.abs(values)
    ordinary = np.isfinite(values)
    huge = magnitude >= _MASK_MAGNITUDE
    rest = magnitude[ordinary & ~huge]
    if huge.any() and rest.size and magnitude[huge].min() >= _MASK_GAP * rest.max():
        ordinary &= ~huge
        if magnitude[huge].max() <= 2 * magnitude[huge].min():
            # One constant, which a sound layer may choose by dtype: it only has to stay huge.
            yield Part(f"{name} (masked entries)", name, values, huge, "masked")
        else:
            yield from _continuous(f"{name} (huge entries)", name, values, huge, precision)
    yield from _continuous(name, name, values, ordinary, precision)


def _continuous(
    label: str, name: str, values: Array, entries: Array, precision: Format
) -> Iterator[Part]:
    entries = entries & ~beyond_range(values, precision)
    if entries.any():
        # Below the smallest normal number, the format's spacing is absolute.
        scale = max(rms(values[entries]), precision.smallest_normal)
        yield Part(label, name, values, None if entries.all() else entries, scale=scale)


def beyond_range(values: Array, precision: Format) -> Array:
    """Entries whose true value the format cannot hold, give or take rounding."""
    return np.asarray(np.abs(values) > precision.largest * (1 - 8 * precision.unit_roundoff))


def gradient_parts(*kinds: Mapping[str, Array]) -> list[Part]:
    """Parts for gradients. Each mapping is one kind (weights, inputs) with its own floor."""
    sizes = [{name: rms(g[np.isfinite(g)]) for name, g in kind.items()} for kind in kinds]
    overall = max((size for kind in sizes for size in kind.values()), default=0.0)
    parts = []
    for kind, size_of in zip(kinds, sizes):
        largest = max(size_of.values(), default=0.0)
        if largest < _FLOAT32_NOISE * overall:
            largest = overall
        for name, values in kind.items():
            finite, size = np.isfinite(values), size_of[name]
            if largest == 0 or not finite.any():
                continue
            parts.append(
                Part(
                    name,
                    name,
                    values,
                    None if finite.all() else finite,
                    scale=max(size, _GRADIENT_FLOOR * largest),
                    own_scale=size if size > _FLOAT32_NOISE * largest else None,
                )
            )
    return parts


def newly_non_finite(values: Array, reference: Array) -> Array:
    if values.dtype.kind != "f" or reference.dtype.kind != "f" or values.shape != reference.shape:
        return np.zeros(reference.shape, bool)
    return np.asarray(np.isfinite(reference) & ~np.isfinite(values))
