"""What the attributes of a layer that has not been called yet say of its inputs."""

from __future__ import annotations

from numbers import Real
from typing import Any, NamedTuple, Sequence

from conformance.core.trees import leaves


class Expectation(NamedTuple):
    rank: int | None
    least_rank: int
    sizes: tuple[tuple[int, int], ...]  # by axis
    inputs: int
    states: int | None
    widths: tuple[int, ...]
    value_range: tuple[float, float] | None


def expectation_of(layer: Any, width_names: Sequence[str]) -> Expectation:
    specs = [spec for _, spec in leaves(layer.input_spec) if spec is not None]
    rank, least_rank, sizes = _allowed_by(specs[0]) if specs else (None, 0, {})
    states = getattr(getattr(layer, "cell", layer), "state_size", None)
    widths = (getattr(layer, name, None) for name in width_names)
    return Expectation(
        rank,
        least_rank,
        sizes=tuple((int(axis), n) for axis, n in sizes.items() if type(n) is int),
        inputs=len(specs) or 1,
        states=None if states is None else len(list(leaves(states))),
        widths=tuple(dict.fromkeys(n for n in widths if type(n) is int and n > 0))[:2],
        value_range=_value_range(layer),
    )


def _allowed_by(spec: Any) -> tuple[int | None, int, dict[Any, Any]]:
    """The rank, the least rank and the sizes by axis."""
    shape = dict(enumerate(spec.shape)) if spec.shape is not None else {}
    return spec.ndim or len(shape) or None, spec.min_ndim or 0, {**shape, **(spec.axes or {})}


def _value_range(layer: Any) -> tuple[float, float] | None:
    bounds = [bound for _, bound in leaves(getattr(layer, "value_range", None))]
    is_pair = len(bounds) == 2 and all(isinstance(bound, Real) for bound in bounds)
    return (bounds[0], bounds[1]) if is_pair and bounds[0] < bounds[1] else None
