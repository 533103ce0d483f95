"""How far a result is from the float32 reference, tensor by tensor."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Iterator, Mapping

import numpy as np

from conformance.numerics import Array
from conformance.numerics.formats import Format, blocks

# Masked entries start near -1e4, the smallest constant in common use, and stand far above the rest.
_MASK_MAGNITUDE = 9e3
_MASK_GAP = 100.0
# A tensor that holds one value this large throughout is all mask.
_WHOLLY_MASKED = 1e8


def rms(values: Array, minus: Array | None = None) -> float:
    flat, total = values.reshape(-1), 0.0
    other = None if minus is None else minus.reshape(-1)
    for block in blocks(flat.size):
        terms = flat[block].astype("float64")
        if other is not None:
            terms -= other[block]
        total += float(np.einsum("i,i->", terms, terms))  # unlike `dot`, it starts no threads
    return math.sqrt(total / flat.size) if flat.size else 0.0


def all_finite(values: Array) -> bool:
    return not is_float(values) or bool(np.isfinite(values).all())


def finite_entries(values: Array) -> Array:
    """Not a copy, if that is all of them."""
    return values if all_finite(values) else values[np.isfinite(values)]


def largest_magnitude(values: Array) -> float:
    return float(max(values.max(), -values.min())) if values.size else 0.0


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
    own_scale: float | None = None  # the true size; a floor may raise `scale` above it
    may_cancel: bool = False  # a gradient that is small beside the others

    def exceeds_share(self, distance: float, share: float) -> bool:
        """Whether a distance is more than this share of the true size, whatever the floor."""
        return self.own_scale is not None and distance * self.scale > share * self.own_scale

    def distance(self, result: Mapping[str, Array]) -> float:
        """Relative L2 error, or the share of entries that differ; inf if there is no telling."""
        values, wanted = result.get(self.tensor), self.reference
        if values is None or values.ndim != wanted.ndim:
            return math.inf
        if values.shape != wanted.shape:
            # After a threshold, one flipped tie shifts every later entry: only lengths compare.
            return float(max(abs(a - b) / b for a, b in zip(values.shape, wanted.shape)))
        if self.entries is not None:
            values, wanted = values[self.entries], wanted[self.entries]
        if self.kind == "discrete":
            return float(np.mean(values != wanted))
        with np.errstate(over="ignore", invalid="ignore"):
            if self.kind == "masked":
                return float(np.mean(~(values * np.sign(wanted) >= _MASK_MAGNITUDE)))
            error = rms(values, minus=wanted)
        return error / self.scale if math.isfinite(error) else math.inf


def output_parts(
    reference: Mapping[str, Array], precision: Format, result: Mapping[str, Array] | None = None
) -> list[Part]:
    """Values beyond the format's range are left out, unless `result` claims finite ones."""
    return [
        part
        for name, values in reference.items()
        if values.size
        for part in _split(name, values, precision, (result or {}).get(name))
    ]


def _split(name: str, values: Array, precision: Format, found: Array | None) -> Iterator[Part]:
    if not is_float(values):
        yield Part(name, name, values, kind="discrete")
        return
    if largest_magnitude(values) < _MASK_MAGNITUDE:  # and so nothing is masked, inf or NaN
        yield _continuous_part(name, name, values, None, precision)
        return
    magnitude, finite = np.abs(values), np.isfinite(values)
    huge = finite & (magnitude >= _MASK_MAGNITUDE)
    ordinary, unheld = finite, beyond_range(values, precision)
    if huge.any() and _stands_apart(magnitude[huge], magnitude[finite & ~huge]):
        ordinary = finite & ~huge
        if magnitude[huge].max() / 2 <= magnitude[huge].min():
            # One constant, which a sound layer may choose by dtype: it only has to stay huge.
            yield Part(f"{name} (masked entries)", name, values, huge, "masked")
        else:
            yield from _continuous(
                f"{name} (huge entries)", name, values, huge & ~unheld, precision
            )
    if found is not None and found.shape == values.shape and is_float(found):
        unheld = unheld & ~np.isfinite(found)
    yield from _continuous(name, name, values, ordinary & ~unheld, precision)


def _stands_apart(huge: Array, rest: Array) -> bool:
    if rest.size:
        return bool(huge.min() >= _MASK_GAP * rest.max())
    return bool(huge.size > 1 and huge.min() == huge.max() >= _WHOLLY_MASKED)


def _continuous(
    label: str, name: str, values: Array, entries: Array, precision: Format
) -> Iterator[Part]:
    if entries.any():
        yield _continuous_part(label, name, values, None if entries.all() else entries, precision)


def _continuous_part(
    label: str, name: str, values: Array, entries: Array | None, precision: Format
) -> Part:
    size = rms(values if entries is None else values[entries])
    # Below the smallest normal number, the format's spacing is absolute.
    scale = max(size, precision.smallest_normal)
    return Part(label, name, values, entries, scale=scale, own_scale=size)


def beyond_range(values: Array, precision: Format) -> Array:
    """Entries whose true value the format cannot hold, give or take rounding."""
    return np.asarray(np.abs(values) > precision.largest * (1 - 8 * precision.unit_roundoff))


def newly_non_finite(values: Array, reference: Array) -> Array:
    if all_finite(values) or not is_float(reference) or values.shape != reference.shape:
        return np.zeros(reference.shape, bool)
    return np.asarray(np.isfinite(reference) & ~np.isfinite(values))


def first_overflow(values: Mapping[str, Array], reference: Mapping[str, Array]) -> str | None:
    """The first tensor with an inf or a NaN where the reference has none."""
    suspects = (name for name in reference if name in values and not all_finite(values[name]))
    return next((n for n in suspects if newly_non_finite(values[n], reference[n]).any()), None)
