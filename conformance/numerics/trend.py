"""Tell from a few readings whether a magnitude is on its way past a limit."""

from __future__ import annotations

import math
from typing import Sequence

_POINTS = 4
_NEAR = 1 / 8  # of the limit. A sound model's outputs grow just as fast until they reach its labels
_GROWTH = 1.5  # over the points. One batch's largest value can differ from the next one's by less
_LEVELLING = 0.7  # the last slope, as a share of the one before it
_REACH = 1.5  # how far ahead to look, in spans of the points


def overflow_step(steps: Sequence[int], values: Sequence[float], limit: float) -> int | None:
    """The step at which a steadily growing magnitude would pass the limit.

    None if that is far away, or if the values are levelling off or noisy. Steps must increase.
    """
    if len(values) < _POINTS or values[-1] < max(*values, _NEAR * limit):
        return None
    points = list(zip(steps, values))
    # Slow growth is lost in the noise between neighbours, and shows in points further apart.
    while len(points) >= _POINTS:
        found = _extrapolated(points[-_POINTS:], limit)
        if found is not None:
            return found
        points = points[::-2][::-1]
    return None


def _extrapolated(points: list[tuple[int, float]], limit: float) -> int | None:
    slopes = [(after - before) / (t - s) for (s, before), (t, after) in zip(points, points[1:])]
    (start, first), (step, last) = points[0], points[-1]
    is_steady = min(slopes) > 0 and last >= _GROWTH * first
    if not is_steady or slopes[-1] < _LEVELLING * slopes[-2] or slopes[-2] < 0.1 * slopes[-1]:
        return None
    # A power of the step fits both linear growth and that of a product of growing weights.
    earlier, before = points[-2]
    power = math.log(last / before) / math.log((step + 1) / (earlier + 1))
    reached = min(math.log(limit / last) / power, 20.0)
    ahead = (step + 1) * math.expm1(reached)
    return step + max(math.ceil(ahead), 0) if ahead <= _REACH * (step - start) else None
