"""What a layer that has been made, and not yet called, tells about its inputs."""

from __future__ import annotations

import inspect
import math
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple, Sequence

from conformance.backends.tensors import dtype_of, shape_of
from conformance.core.trees import leaves, map_leaves
from conformance.discovery.scan.guesses import BATCH, STEPS, Shape, Tensor, complex_numbers

_IMAGE_SIDE = 32  # a model may halve it five times
_LARGEST_SIZE = 4100


class InputHints(NamedTuple):
    rank: int | None
    min_rank: int
    sizes: tuple[tuple[int, int], ...]  # by axis
    inputs: int
    states: tuple[Shape, ...]  # of a recurrent layer or cell
    widths: tuple[int, ...]
    areas: tuple[int, ...]  # a sequence may be a flattened grid
    value_range: tuple[float, float] | None
    is_channels_first: bool
    declared: Any  # the tensors that a Functional model takes, or None


def input_hints(layer: Any, width_names: Sequence[str]) -> InputHints:
    specs = [spec for _, spec in leaves(layer.input_spec) if spec is not None]
    rank, min_rank, sizes = _allowed_by(specs[0]) if specs else (None, 0, {})
    config = _config(layer)
    named = (getattr(layer, name, None) for name in width_names)
    widths = list(dict.fromkeys(n for n in named if type(n) is int and n > 0))[:2]
    # A list may have an entry for each feature, and a nested config may name the input's size.
    lengths = [len(value) for value in config.values() if isinstance(value, (list, tuple))]
    numbers = [value for _, value in leaves(config) if type(value) is int and value > 2]
    more = [n for n in dict.fromkeys([*lengths, *numbers]) if 1 < n <= _LARGEST_SIZE][:3]
    areas = [math.prod(value) for value in config.values() if _is_grid(value)]
    return InputHints(
        rank,
        min_rank,
        sizes=tuple((int(axis), n) for axis, n in sizes.items() if type(n) is int),
        inputs=len(specs) or 1,
        states=_state_shapes(getattr(layer, "cell", layer)),
        widths=tuple(dict.fromkeys([*widths, *more])),
        areas=tuple(dict.fromkeys(n for n in areas if 1 < n <= _LARGEST_SIZE))[:2],
        value_range=_value_range(layer),
        is_channels_first=any(
            isinstance(v, str) and v == "channels_first" for v in config.values()
        ),
        declared=_declared_inputs(layer),
    )


def _state_shapes(cell: Any) -> tuple[Shape, ...]:
    """Those of its initial state. They are empty if it only tells how many there are."""
    with suppress(Exception):
        wants_dtype = "dtype" in inspect.signature(cell.get_initial_state).parameters
        states = cell.get_initial_state(
            batch_size=BATCH, **{"dtype": "float32"} if wants_dtype else {}
        )
        return tuple(tuple(map(int, state.shape)) for _, state in leaves(states))
    sizes = getattr(cell, "state_size", None)
    return () if sizes is None else ((),) * len(list(leaves(sizes)))


def _config(layer: Any) -> dict[str, Any]:
    """Its config, and its plain attributes, since many layers leave `get_config` incomplete."""
    public = {name: value for name, value in vars(layer).items() if not name.startswith("_")}
    plain = {n: v for n, v in public.items() if type(v) in (int, str) or _is_grid(v)}
    with suppress(Exception):
        return {**layer.get_config(), **plain}
    return plain


def _is_grid(value: Any) -> bool:
    is_short = isinstance(value, (list, tuple)) and len(value) in (2, 3)
    return is_short and all(type(size) is int for size in value)


def _declared_inputs(layer: Any) -> Any:
    with suppress(Exception):  # Keras raises for a layer that is not part of a model
        if layer.inputs:
            return map_leaves(lambda _, symbolic: _tensor_like(symbolic), layer.input)
    return None


def _tensor_like(symbolic: Any) -> Tensor:
    sizes, dtype = shape_of(symbolic) or (None,), dtype_of(symbolic)
    unknown = _IMAGE_SIDE if len(sizes) > 3 else STEPS
    shape = (sizes[0] or BATCH, *(size or unknown for size in sizes[1:]))
    is_ragged, is_sparse = (word in repr(symbolic) for word in ("Ragged", "Sparse"))
    form = "as_ragged" if is_ragged else "as_sparse" if is_sparse else ""
    if dtype == "bool":
        return Tensor("mask", shape)
    if "complex" in dtype:
        return complex_numbers(shape)
    if "int" in dtype:
        return Tensor("ints", shape, "high=2", form)  # within any vocabulary
    return Tensor("sentences" if dtype == "string" else "floats", shape, "", form)


def _allowed_by(spec: Any) -> tuple[int | None, int, dict[Any, Any]]:
    """The rank, the least rank and the sizes by axis."""
    shape = dict(enumerate(spec.shape)) if spec.shape is not None else {}
    return spec.ndim or len(shape) or None, spec.min_ndim or 0, {**shape, **(spec.axes or {})}


def _value_range(layer: Any) -> tuple[float, float] | None:
    bounds = [bound for _, bound in leaves(getattr(layer, "value_range", None))]
    is_pair = len(bounds) == 2 and all(isinstance(bound, Real) for bound in bounds)
    return (bounds[0], bounds[1]) if is_pair and bounds[0] < bounds[1] else None
