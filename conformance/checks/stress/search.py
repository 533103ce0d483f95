"""Walk each axis to find its safe range, and let Hypothesis look for combinations that break."""

from __future__ import annotations

import math
import random
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product, starmap, takewhile
from typing import Any, Callable, Iterator, Sequence

from conformance.checks.stress.axes import STD, Axis, Point, is_far_fetched, variation_at


@dataclass(frozen=True)
class Report:
    ranges: list[dict[str, Any]]
    summary: str
    failing: Point | None
    is_declared: bool


class Search:
    """`breaks(point)` is None where the point is outside the domain."""

    def __init__(
        self,
        axes: Sequence[Axis],
        breaks: Callable[[Point], bool | None],
        seed: int,
        examples: int,
    ) -> None:
        self._axes, self._probe, self._seed, self._examples = axes, breaks, seed, examples
        self._nominal = Point(tuple(axis.nominal for axis in axes))
        self._known: dict[Point, bool | None] = {self._nominal: False}  # parity has passed
        self._assumed: set[Point] = set()  # counted as safe because the far points are

    def run(self, is_plainly_sound: Callable[[Point], bool] | None = None) -> Report:
        """If the far points are plainly sound, only the declared ones are left to search."""
        far = self._far_points()
        holds_afar = is_plainly_sound is not None and all(map(is_plainly_sound, far))
        for index, axis in enumerate(self._axes) if holds_afar else ():
            outside = {value for way in axis.directions for value in way} - axis.declared
            points = {self._along(index, value) for value in outside}
            self._known.update(dict.fromkeys(points, False))
            self._assumed |= points - set(far)
        safe: list[list[Any]] = []
        broken: list[tuple[int, Point]] = []
        for index, axis in enumerate(self._axes):
            safe.append([axis.nominal])
            for direction in axis.directions:
                reach = self._walk(index, direction)
                safe[-1] += direction[:reach]
                if reach < len(direction) and self._known[self._along(index, direction[reach])]:
                    broken.append((reach, self._along(index, direction[reach])))
        broken.sort(key=lambda entry: (*self._rarity(entry[1]), entry[0]))
        nearest = [point for _, point in broken]
        declared = [[v for v in values if v in a.declared] for a, values in zip(self._axes, safe)]
        failing = (
            next(filter(self._is_declared, nearest), None)
            or self._find(declared, self._examples // 2)
            or next(iter(nearest), None)
            or (self._find(safe, self._examples) if safe != declared and not holds_afar else None)
        )
        ranges = [
            self._range(i, self._up_to_first_break(i, values))
            for i, values in enumerate(safe)
            if self._axes[i].is_numeric
        ]
        summary = "; ".join(map(self._in_words, ranges))
        return Report(ranges, summary, failing, failing is not None and self._is_declared(failing))

    def _far_points(self) -> list[Point]:
        """The end of each direction, and each size's with the largest magnitude. Sizes come last.

        Magnitudes are tried halfway too, since saturation or an epsilon can hide a fault far out.
        """
        points, sized, largest = [], [], self._nominal
        for index, axis in enumerate(self._axes):
            for direction in axis.directions:
                outside = [value for value in direction if value not in axis.declared]
                if not outside:
                    continue
                end = self._along(index, outside[-1])
                if axis.is_size:
                    sized += [end, self._along(index, outside[-1], largest)]
                elif axis.name == STD:
                    points += [end, self._along(index, outside[(len(outside) - 1) // 2])]
                    largest = end if outside[-1] > axis.nominal else largest
                else:
                    points.append(end)
        return list(dict.fromkeys([*points, *sized]))

    def _rarity(self, point: Point) -> tuple[bool, bool]:
        """More users meet another size than another magnitude, so a size is reported first."""
        sizes = variation_at(self._axes, point).sizes
        is_resized = sizes != variation_at(self._axes, self._nominal).sizes
        return is_far_fetched(self._axes, point), not is_resized

    def _breaks(self, point: Point) -> bool | None:
        if point not in self._known:
            self._known[point] = self._probe(point)
        return self._known[point]

    def _along(self, index: int, value: Any, start: Point | None = None) -> Point:
        values = (start or self._nominal).values
        return Point((*values[:index], value, *values[index + 1 :]))

    def _is_declared(self, point: Point) -> bool:
        return all(value in axis.declared for axis, value in zip(self._axes, point.values))

    def _walk(self, index: int, direction: Sequence[Any]) -> int:
        """How many values in this direction are safe. Tries every other one, then steps back."""
        declared = self._axes[index].declared
        reach = 0
        while reach < len(direction):
            stride = 1 if direction[reach] in declared else min(2, len(direction) - reach)
            if self._breaks(self._along(index, direction[reach + stride - 1])) is not False:
                return reach + (self._breaks(self._along(index, direction[reach])) is False)
            reach += stride
        return reach

    def _find(self, choices: Sequence[Sequence[Any]], examples: int) -> Point | None:
        draws = range(1 + max(1, examples // 4))
        if math.prod(map(len, [*choices, draws])) <= examples:
            return next(
                filter(self._breaks, starmap(Point, product(product(*choices), draws))), None
            )
        import hypothesis  # it is slow to import, and most searches do not need it
        from hypothesis import strategies

        # Each list starts at the nominal value, which is what Hypothesis shrinks towards.
        points = strategies.builds(
            Point,
            strategies.tuples(*map(strategies.sampled_from, choices)),
            strategies.integers(0, draws[-1]),
        )
        settings = hypothesis.settings(
            max_examples=examples,
            database=None,
            deadline=None,
            derandomize=False,
            phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
            verbosity=hypothesis.Verbosity.quiet,
        )
        try:
            with _scratch_home():
                return hypothesis.find(
                    points,
                    lambda point: bool(self._breaks(point)),
                    settings=settings,
                    random=random.Random(self._seed),
                )
        except hypothesis.errors.NoSuchExample:
            return None

    def _up_to_first_break(self, index: int, safe: Sequence[Any]) -> list[Any]:
        """Hypothesis may have broken a value that the walk stepped over, or drew only once."""
        axis = self._axes[index]
        broken = {point.values for point, breaks in self._known.items() if breaks}

        def holds(value: Any) -> bool:
            return value in safe and self._along(index, value).values not in broken

        return [axis.nominal, *(v for way in axis.directions for v in takewhile(holds, way))]

    def _range(self, index: int, safe: Sequence[Any]) -> dict[str, Any]:
        axis = self._axes[index]
        steps = [axis.nominal, *(value for direction in axis.directions for value in direction)]
        tested = [v for v in steps if self._known.get(self._along(index, v)) is not None] + [*safe]
        return {
            "axis": axis.name,
            "declared": [min(axis.declared), max(axis.declared)],
            "safe": [min(safe), max(safe)],
            "tested": [min(tested), max(tested)],
        }

    def _in_words(self, entry: dict[str, Any]) -> str:
        index = [axis.name for axis in self._axes].index(entry["axis"])
        axis, (low, high) = self._axes[index], entry["safe"]
        from_the_bottom = low == 0 or (low == 1 and isinstance(low, int))
        span = f"up to {high:g}" if from_the_bottom else f"from {low:.3g} to {high:g}"
        steps = {self._along(index, v) for way in axis.directions for v in way if low <= v <= high}
        tried = (steps & self._known.keys()) - self._assumed
        gaps = f" ({len(tried)} of {len(steps)} steps tried)" if tried != steps else ""
        return f"for {axis.label} {span}{gaps}"


@contextmanager
def _scratch_home() -> Iterator[None]:
    """Keep Hypothesis's caches out of the user's directory."""
    from hypothesis import configuration

    home = getattr(configuration, "__hypothesis_home_directory", None)
    with tempfile.TemporaryDirectory() as scratch:
        configuration.set_hypothesis_home_dir(scratch)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(home)
