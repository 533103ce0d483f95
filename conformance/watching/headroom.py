"""Measure each 16-bit layer's headroom now and then, and see where it is heading."""

from __future__ import annotations

import math
import time
from typing import Any, Dict, NamedTuple

import numpy as np

from conformance.backends import hooks, keras_adapter
from conformance.backends.headroom import (
    Reading,
    narrow_activations,
    scaled_gradients,
    signature_of,
)
from conformance.backends.paths import is_within
from conformance.backends.tensors import is_dense, is_tensor, to_numpy
from conformance.core.trees import leaves
from conformance.numerics.formats import format_of
from conformance.numerics.trend import overflow_step
from conformance.precision import naming
from conformance.results import causes

_MOST_POINTS = 128
_NEAR = 8  # doublings. Within them, growth is followed closely
_SHARE, _HEAD_START = 0.005, 1.0  # of the training's time, and seconds, to spend on measuring
_FLUSHED = 0.5
_OVERSHOOT = 2.0  # times the largest label: how far outputs may go on their way to the labels

Readings = Dict[str, Reading]


class Point(NamedTuple):
    step: int
    activations: Readings
    gradients: Readings


class Forecast(NamedTuple):
    cause: str
    path: str
    message: str
    step: int = 0  # of an overflow


def doublings(reading: Reading) -> float | None:
    """How often the largest value can double before it overflows. None if all are zero."""
    limit = format_of(reading.dtype).largest
    return math.log2(limit / reading.largest) if reading.largest else None


class Headroom:
    def __init__(self, model: Any, every: int | None) -> None:
        self._model, self._every = model, every
        self.points: list[Point] = []
        self.names: dict[str, str] = {}  # by path
        self.takes_gradients = hooks.compiled_loss(model) is not None or not has_own_step(model)
        self._batch: Any = None
        self._started, self._spent, self._first_cost = time.perf_counter(), 0.0, 0.0
        self._next_step, self._next_time = 1, math.inf

    def is_due(self, step: int) -> bool:
        return step >= self._next_step or time.perf_counter() >= self._next_time

    def measure(self, step: int, batch: Any, scale: float) -> None:
        start, model = time.perf_counter(), self._model
        if self._batch is None:
            self.names = naming.names_of(keras_adapter(), model)
        # A batch of another shape would have to be compiled for.
        if self._batch is None or signature_of(batch) == signature_of(self._batch):
            self._batch = batch
        inputs = self._batch[0] if isinstance(self._batch, (tuple, list)) else self._batch
        point = Point(step, _innermost(narrow_activations(model, inputs)), {})
        cost = time.perf_counter() - start
        self._first_cost = self._first_cost or cost
        if len(self.points) == _MOST_POINTS:
            del self.points[1 : _MOST_POINTS // 2 + 1 : 2]
        self.points.append(point)
        self._plan(step, cost)
        try:
            if self.takes_gradients and self._affords_gradients(cost):
                point.gradients.update(scaled_gradients(model, self._batch, scale))
                self._first_cost = -1.0
        finally:
            self._spent += time.perf_counter() - start

    def _affords_gradients(self, cost: float) -> bool:
        """They take two backward passes, and the first time a compilation."""
        expected = 3 * self._first_cost if self._first_cost > 0 else 6 * cost
        allowed = _HEAD_START + 2 * _SHARE * (time.perf_counter() - self._started)
        return self._every is not None or self._spent + cost + expected <= allowed

    def _plan(self, step: int, cost: float) -> None:
        """A training changes fastest at its start, so the gaps grow with the steps."""
        if self._every is not None:
            self._next_step = step + self._every
            return
        before, now = (point.activations for point in (self.points * 2)[-2:])
        is_closing = any(
            (doublings(reading) or _NEAR) < _NEAR and reading.largest > 1.05 * before[path].largest
            for path, reading in now.items()
            if path in before
        )
        gap = step - self.points[-2].step if is_closing else 0
        self._next_step = step + (max(min(step // 8, gap), 1) if is_closing else max(step, 3))
        self._next_time = time.perf_counter() + cost / _SHARE

    def latest(self, kind: str) -> Readings:
        return next(filter(None, (getattr(point, kind) for point in reversed(self.points))), {})

    def name(self, path: str) -> str:
        return self.names.get(path, path or self._model.name)

    def overflow_ahead(self) -> Forecast | None:
        step, latest, _ = self.points[-1]
        found = []
        for path, reading in latest.items():
            known = [point for point in self.points if path in point.activations]
            steps, values = [p.step for p in known], [p.activations[path].largest for p in known]
            due = overflow_step(steps, values, limit := format_of(reading.dtype).largest)
            if due is not None and not self._follows_labels(reading):
                message = (
                    f"The outputs of {self.name(path)} are heading for an overflow. Their largest "
                    f"value grew from {values[-4]:.3g} at step {steps[-4]:,} to {values[-1]:.3g} "
                    f"at step {step:,}, and would pass {reading.dtype}'s {limit:g} near step "
                    f"{due:,}."
                )
                found.append(Forecast(causes.VALUE_OVERFLOW, path, message, due))
        return min(found, key=lambda forecast: forecast.step, default=None)

    def _follows_labels(self, reading: Reading) -> bool:
        """A model's outputs grow until they reach the labels. That is sound if those fit."""
        labels = self._batch[1:2] if isinstance(self._batch, (tuple, list)) else ()
        arrays = (to_numpy(y) for _, y in leaves(labels) if is_tensor(y) and is_dense(y))
        sizes = (np.abs(y[np.isfinite(y)]).max(initial=0) for y in arrays if y.dtype.kind in "iuf")
        largest = float(max(sizes, default=0))
        limit = format_of(reading.dtype).largest
        return reading.is_output and reading.largest / _OVERSHOOT <= largest <= limit

    def flushed_gradients(self) -> Forecast | None:
        """For a loss scale that will not rise by itself. One batch alone could mislead."""
        last = [point.gradients for point in self.points if point.gradients][-2:]
        shares = {
            path: min(each[path].underflow if path in each else 0 for each in last)
            for path in (last[-1] if len(last) == 2 else ())
        }
        path = max(shares, key=shares.__getitem__, default=None)
        if path is None or shares[path] < _FLUSHED:
            return None
        message = f"{shares[path]:.0%} of the gradients of {self.name(path)} flush to zero."
        return Forecast(causes.MISSING_LOSS_SCALING, path, message)

    def measurements(self) -> dict[str, Any]:
        """For each layer, a value or None at each of the `steps_measured`."""
        found: dict[str, Any] = {"steps_measured": [point.step for point in self.points]}
        for kind, prefix in (("activations", ""), ("gradients", "gradient_")):
            rows: list[Readings] = [getattr(point, kind) for point in self.points]
            for path in dict.fromkeys(path for row in rows for path in row):
                series = [row.get(path) for row in rows]
                rooms = found.setdefault(f"{prefix}headroom", {})
                rooms[self.name(path)] = [each and doublings(each) for each in series]
                shares = found.setdefault(f"{prefix}underflow", {})
                shares[self.name(path)] = [each and each.underflow for each in series]
        return found


def _innermost(readings: Readings) -> Readings:
    """A model or a block mostly hands on what a layer inside it made."""
    kept: Readings = {}
    for path, reading in readings.items():
        if not any(is_within(inner, path) and reading == kept[inner] for inner in kept):
            kept[path] = reading
    return kept


def has_own_step(model: Any) -> bool:
    return type(model).train_step is not keras_adapter().keras.Model.train_step
