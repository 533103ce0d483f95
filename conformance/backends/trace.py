"""A record of every op in one call, which diagnosis reads without a framework."""

from __future__ import annotations

import math
import sys
import traceback
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, Iterator, NamedTuple

import numpy as np

from conformance.numerics import Array

_SAMPLE_SIZE = 16384
_KEPT_PLACES = 2**15


class Frame(NamedTuple):
    file: str
    line: int
    function: str


def _frame(frame: FrameType, line: int) -> Frame:
    code = frame.f_code
    name = getattr(code, "co_qualname", code.co_name)
    return Frame(code.co_filename, line, name)


# The frames that were on the stack when the harness entered the target.
_callers: set[FrameType] = set()
# A trace reads the stack at every op, and Python is slow to work out a line number. An entry holds
# on to its code, whose id is in its key.
_places: dict[tuple[int, int], tuple[CodeType, Frame]] = {}


@contextmanager
def stacks_starting_here() -> Iterator[None]:
    """In here, `current_frames` leaves out every frame that is on the stack now."""
    frame: FrameType | None = sys._getframe(1)
    added = []
    while frame is not None and frame not in _callers:
        added.append(frame)
        frame = frame.f_back
    _callers.update(added)
    try:
        yield
    finally:
        _callers.difference_update(added)


def current_frames() -> tuple[Frame, ...]:
    """The stack below the harness's entry to the target, outermost first."""
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame not in _callers:
        _, place = _places.get((id(frame.f_code), frame.f_lasti)) or _remember(frame)
        frames.append(place)
        frame = frame.f_back
    return tuple(reversed(frames))


def _remember(frame: FrameType) -> tuple[CodeType, Frame]:
    if len(_places) >= _KEPT_PLACES:
        _places.clear()
    entry = _places[id(frame.f_code), frame.f_lasti] = frame.f_code, _frame(frame, frame.f_lineno)
    return entry


def error_frames(error: BaseException) -> tuple[Frame, ...]:
    return tuple(_frame(*entry) for entry in traceback.walk_tb(error.__traceback__))


class Snapshot(NamedTuple):
    """A tensor: evenly spaced entries of it, and what is true of all of them."""

    id: int
    dtype: str
    shape: tuple[int, ...]
    sample: Array
    non_finite: int = 0
    largest: float = 0.0  # the finite entry of largest magnitude

    @staticmethod
    def of(id: int, dtype: str, values: Array) -> Snapshot:
        flat = values.reshape(-1)
        # An odd stride does not keep landing in one column.
        sample = flat[:: flat.size // _SAMPLE_SIZE | 1].copy()
        if flat.dtype.kind != "f" or not flat.size:
            return Snapshot(id, dtype, values.shape, sample)
        kept, largest = flat, _largest(flat)
        if not math.isfinite(largest):
            kept = flat[np.isfinite(flat)]
            largest = _largest(kept) if kept.size else 0.0
        return Snapshot(id, dtype, values.shape, sample, flat.size - kept.size, largest)


def _largest(values: Array) -> float:
    """A NaN counts as larger than any number."""
    return float(values[np.abs(values).argmax()])


@dataclass(eq=False)
class Op:
    """An op, or (as "Const") a Python or NumPy value that became a tensor."""

    name: str
    inputs: tuple[int, ...]
    outputs: tuple[Snapshot, ...]
    frames: tuple[Frame, ...]
    sublayer: str
    sublayer_policy: str | None
    forward: Op | None = None  # in the backward pass, the op whose gradient this is
    given: Array | None = None  # for a constant, its value before conversion
    layer: Any = None  # for a constant, the layer whose code made it


@dataclass
class Trace:
    ops: list[Op] = field(default_factory=list)
    arguments: dict[int, str] = field(default_factory=dict)  # by tensor id
    gradient_of: Op | None = None  # the op whose gradient was started last
    results: dict[str, int] = field(default_factory=dict)  # output or gradient name to tensor id
