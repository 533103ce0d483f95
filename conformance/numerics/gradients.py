"""The size against which each gradient's error is measured."""

from __future__ import annotations

from typing import Mapping

import numpy as np

from conformance.numerics import Array
from conformance.numerics.budget import MULTIPLE
from conformance.numerics.distance import Part, finite_entries, rms
from conformance.numerics.formats import Format

# A small gradient carries rounding errors from the large ones around it, so it is measured against
# this share of the largest of its kind...
_FLOOR = 0.25
# ...but it may not be off by more than this share of itself, unless the budget explains that.
_GROSS_ERROR = 0.25
# Below this share of the largest gradient, float32's own rounding noise can be all there is.
_FLOAT32_NOISE = 1e-5


def gradient_sizes(gradients: Mapping[str, Array]) -> dict[str, float]:
    return {name: rms(finite_entries(g)) for name, g in gradients.items()}


def gradient_parts(
    weights: Mapping[str, Array],
    inputs: Mapping[str, Array],
    precision: Format,
    usual: Mapping[str, float] | None = None,
) -> list[Part]:
    """`usual` gives sizes for ordinary inputs: a gradient far below its own has saturated."""
    sizes = gradient_sizes({**weights, **inputs})
    overall = max(sizes.values(), default=0.0)
    most_slack = _GROSS_ERROR / (MULTIPLE * precision.unit_roundoff)
    parts = []
    for kind in (weights, inputs):
        largest = max((sizes[name] for name in kind), default=0.0)
        if largest < _FLOAT32_NOISE * overall:
            largest = overall
        for name, values in kind.items():
            finite, size, floor = np.isfinite(values), sizes[name], _FLOOR * largest
            if largest == 0 or not finite.any():
                continue
            is_noise = size <= _FLOAT32_NOISE * largest
            if usual is not None:
                floor = max(floor, usual.get(name, 0.0))
            elif not is_noise:
                floor = min(floor, most_slack * size)
            parts.append(
                Part(
                    name,
                    name,
                    values,
                    None if finite.all() else finite,
                    scale=max(size, floor),
                    own_scale=None if is_noise else size,
                    may_cancel=size < _FLOOR * overall,
                )
            )
    return parts
