"""The directions in which a target's inputs can be varied."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Sequence

from conformance.core.specs import Floats, Ints, Mask, Size
from conformance.core.targets import Target
from conformance.core.trees import leaves
from conformance.numerics.batches import Variation
from conformance.numerics.formats import Format

STD, OFFSET, ZERO_ROWS, MASKS = "std", "offset", "zero rows", "masks"
_MAGNITUDES = (*(float(f"{lead}e{power}") for power in range(-4, 4) for lead in (1, 3)), 1e4)
_LOGIT_MAGNITUDES = (1.0, 3.0, 10.0)
# Rounding must leave the inputs this many steps to a standard deviation, or it has erased them.
_STEPS_PER_STD = 4
# Nobody who has declared one magnitude feeds the target this many times more, or less.
_FAR = 1000
_MASK_WORDS = {
    "full": "a mask that keeps everything",
    "single": "a mask row that keeps one entry",
    "empty": "a mask row that keeps nothing",
}


@dataclass(frozen=True)
class Axis:
    """Each of `directions` lists values ever farther from `nominal`."""

    name: str
    nominal: Any
    directions: tuple[tuple[Any, ...], ...]
    declared: frozenset[Any]

    @property
    def is_numeric(self) -> bool:
        return self.name not in (ZERO_ROWS, MASKS)

    @property
    def is_size(self) -> bool:
        return self.name not in (STD, OFFSET, ZERO_ROWS, MASKS)

    def as_declared(self) -> Axis:
        ways = (tuple(v for v in way if v in self.declared) for way in self.directions)
        return replace(self, directions=tuple(ways))

    def describe(self, value: Any) -> str:
        if self.name == ZERO_ROWS:
            return "a row of zeros"
        if self.name == MASKS:
            return _MASK_WORDS[value]
        return f"{self.label} {value:g}"

    @property
    def label(self) -> str:
        return f"input {self.name}" if self.name in (STD, OFFSET) else self.name


class Point(NamedTuple):
    values: tuple[Any, ...]  # one for each axis
    draw: int = 0


def axes_of(target: Target, precision: Format, with_sizes: bool = True) -> list[Axis]:
    specs = [spec for _, spec in leaves([target.inputs, target.kwargs])]
    floats = [spec for spec in specs if isinstance(spec, Floats)]
    masks = [spec for spec in specs if isinstance(spec, Mask)]
    axes = []
    if floats:
        # The reported std is this input's. The others keep their ratio to it.
        main = min(floats, key=lambda spec: spec.low is not None and spec.high is not None)
        axes += [
            *([_logit_axis(main)] if target.activation else _magnitude_axes(main, precision)),
            Axis(ZERO_ROWS, False, ((True,),), frozenset({False})),
        ]
    if masks:
        styles = {"declared", "full", "single"}
        styles |= {"empty"} if all(mask.empty_rows for mask in masks) else set()
        axes.append(Axis(MASKS, "declared", tuple((s,) for s in _MASK_WORDS), frozenset(styles)))
    shaped = [spec for spec in specs if isinstance(spec, (Floats, Ints, Mask))]
    sizes = {size.name: size for spec in shaped for size in spec.shape if isinstance(size, Size)}
    return axes + [_size_axis(size) for size in sizes.values() if with_sizes]


def _magnitude_axes(spec: Floats, precision: Format) -> list[Axis]:
    nominal, (low, high) = spec.std, spec.std_range
    steps = sorted({*_MAGNITUDES, low, high} - {nominal})
    down = tuple(step for step in reversed(steps) if step < nominal * 0.999)
    up = tuple(step for step in steps if step > nominal * 1.001)
    declared = frozenset({nominal, *(step for step in steps if low <= step <= high)})
    if spec.low is not None and spec.high is not None:
        return [Axis(STD, nominal, (down,), declared)]  # there is no room for more
    offsets = tuple(
        step for step in _MAGNITUDES if step >= 3 * nominal and _resolves(precision, nominal, step)
    )
    std = Axis(STD, nominal, (up, down), declared)
    return [std, Axis(OFFSET, 0.0, (offsets,), frozenset({0.0}))] if offsets else [std]


def _logit_axis(spec: Floats) -> Axis:
    """From the logits of an untrained model to those of an overconfident one."""
    low, high = spec.std_range
    steps = sorted({*_LOGIT_MAGNITUDES, low, high})
    down = tuple(step for step in reversed(steps) if step < spec.std * 0.999)
    up = tuple(step for step in steps if step > spec.std * 1.001)
    declared = frozenset({spec.std, *(step for step in steps if low <= step <= high)})
    return Axis(STD, spec.std, (up, down), declared)


def _size_axis(size: Size) -> Axis:
    doublings = (size.value * 2**power for power in range(1, size.up_to.bit_length()))
    up = sorted({min(value, size.up_to) for value in doublings} - {size.value})
    half = max(size.down_to, (size.value + 1) // 2)
    down = sorted({size.down_to, half} - {size.value}, reverse=True)
    return Axis(size.name, size.value, (tuple(up), tuple(down)), frozenset({size.value, *down}))


def _resolves(precision: Format, std: float, offset: float) -> bool:
    return _STEPS_PER_STD * precision.unit_roundoff * offset <= std


def is_resolved(axes: Sequence[Axis], point: Point, precision: Format) -> bool:
    values = {axis.name: value for axis, value in zip(axes, point.values)}
    return _resolves(precision, values.get(STD, 1.0), values.get(OFFSET, 0.0))


def is_far_fetched(axes: Sequence[Axis], point: Point) -> bool:
    return any(
        axis.name == STD and not min(axis.declared) / _FAR < value < max(axis.declared) * _FAR
        for axis, value in zip(axes, point.values)
    )


def variation_at(axes: Sequence[Axis], point: Point) -> Variation:
    values = {axis.name: value for axis, value in zip(axes, point.values)}
    return Variation(
        scale=values.pop(STD, 1.0) / _nominal_std(axes),
        offset=values.pop(OFFSET, 0.0),
        zero_rows=values.pop(ZERO_ROWS, False),
        masks=values.pop(MASKS, "declared"),
        sizes=tuple(values.items()),
    )


def magnitude_at(axes: Sequence[Axis], point: Point) -> float:
    """The size of the inputs, offset included, as a multiple of the declared one."""
    variation = variation_at(axes, point)
    return variation.scale + variation.offset / _nominal_std(axes)


def _nominal_std(axes: Sequence[Axis]) -> float:
    return float(next((axis.nominal for axis in axes if axis.name == STD), 1.0))


def describe(axes: Sequence[Axis], point: Point) -> str:
    changes = [axis.describe(v) for axis, v in zip(axes, point.values) if v != axis.nominal]
    return " and ".join(changes) or "another draw of the same inputs"
