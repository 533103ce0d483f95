"""The error budget, a multiple of what rounding alone does to float32, and what exceeds it."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Collection, Mapping

import numpy as np

from conformance.numerics import Array
from conformance.numerics.distance import Part, finite_entries, rms
from conformance.numerics.formats import Format, format_of

MULTIPLE = 8.0
# A tie that flips on one draw is luck. A fault exceeds the budget on the first and two more.
MOST_DRAWS, _NEEDED_DRAWS = 4, 3
# float32's noise also grows with a long sum, which 16 bits must not be excused for. So it raises
# the budget of a gradient that is not small by this factor at most.
_MOST_CANCELLATION = 4.0


class Budget:
    """Collects how far perturbed float32 runs move each part, over one or more draws.

    For a smooth function, 8 times the change from one roundoff equals the change from 8. At a
    jump, the first is often zero by luck, and the second meets the ties that 16 bits can flip.
    The budget is the larger of the two. `margin` multiplies the least that it can be.
    """

    def __init__(self, precision: Format, margin: float = 1.0) -> None:
        self._unit_roundoff, self._margin = precision.unit_roundoff, margin
        self._changes: dict[str, list[float]] = defaultdict(list)
        self._amplified: dict[str, float] = defaultdict(float)

    def record(self, part: Part, change: float, *, amplified: bool = False) -> None:
        if not math.isfinite(change):
            return  # a run that broke excuses nothing
        if amplified:
            self._amplified[part.name] = max(self._amplified[part.name], change)
        else:
            self._changes[part.name].append(change)

    def record_cancellation(self, part: Part, float32_noise: float) -> None:
        """Terms that cancel leave rounding noise in float32 too, smaller by the formats' ratio."""
        ratio = self._unit_roundoff / format_of("float32").unit_roundoff
        noise = ratio * float32_noise
        if not part.may_cancel:
            noise = min(noise, _MOST_CANCELLATION * self._unit_roundoff)
        self.record(part, MULTIPLE * noise, amplified=True)

    def of(self, part: Part) -> float:
        changes = self._changes[part.name]
        typical = sum(changes) / len(changes) if changes else 0.0
        floor = self._margin * self._unit_roundoff if part.kind == "continuous" else 0.0
        return max(MULTIPLE * max(typical, floor), self._amplified[part.name])


class Tally:
    """The errors of each part on the draws so far, held against a budget that may still grow."""

    def __init__(
        self,
        parts: Mapping[str, Part],
        errors: Mapping[str, float],
        precision: Format,
        margin: float = 1.0,
    ) -> None:
        self.budget, self.names = Budget(precision, margin), list(errors)
        self._parts, self._errors = parts, [errors]

    @property
    def draws(self) -> int:
        return len(self._errors)

    def add(self, errors: Mapping[str, float]) -> None:
        self._errors.append(errors)

    def drop(self, names: Collection[str]) -> None:
        """Leave out parts for which float32 is no reference."""
        self.names = [name for name in self.names if name not in names]

    def suspects(self) -> list[str]:
        """The parts beyond their budget on the first draw, which the draws left could confirm."""
        left = MOST_DRAWS - self.draws
        excesses = ((name, self._excesses(name)) for name in self.names)
        return [name for name, over in excesses if over[0] and sum(over) + left >= _NEEDED_DRAWS]

    def confirmed(self) -> list[str]:
        infinite = [name for name in self.names if math.isinf(self._errors[0][name])]
        return infinite or [n for n in self.suspects() if sum(self._excesses(n)) >= _NEEDED_DRAWS]

    def is_far_beyond(self, factor: float) -> bool:
        """Whether a part is beyond this multiple of its budget on every draw so far."""
        return any(all(self._excesses(name, factor)) for name in self.names)

    def is_open(self) -> bool:
        """Whether more runs could change the verdict."""
        return bool(self.suspects()) and not self.confirmed()

    def _excesses(self, name: str, factor: float = 1.0) -> list[bool]:
        allowed = factor * self.budget.of(self._parts[name])
        return [errors.get(name, 0.0) > allowed for errors in self._errors]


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
