"""The error budget: a multiple of what rounding alone does to the float32 result."""

from __future__ import annotations

import math
from collections import defaultdict

from conformance.numerics.distance import Part
from conformance.numerics.formats import Format, format_of

MULTIPLE = 8.0
# float32's noise also grows with a long sum, which 16 bits must not be excused for. So it raises
# the budget of a gradient that is not small by this factor at most.
_MOST_CANCELLATION = 4.0


class Budget:
    """Collects how far perturbed float32 runs move each part, over one or more draws.

    For a smooth function, 8 times the change from one roundoff equals the change from 8. At a
    jump, the first is often zero by luck, and the second meets the ties that 16 bits can flip.
    The budget is the larger of the two.
    """

    def __init__(self, precision: Format) -> None:
        self._unit_roundoff = precision.unit_roundoff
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
        floor = self._unit_roundoff if part.kind == "continuous" else 0.0
        return max(MULTIPLE * max(typical, floor), self._amplified[part.name])
