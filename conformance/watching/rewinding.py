"""Find the step at which a training went wrong, by taking its latest steps again.

To copy the weights before every step would cost too much. So they are copied now and then, and
the batches since then are kept.
"""

from __future__ import annotations

import math
import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Callable, Sequence

from conformance.backends import optimizers
from conformance.backends.fitting import numbers
from conformance.backends.headroom import private_draws
from conformance.backends.tapping import Tap
from conformance.backends.tensors import is_dense, is_tensor, shape_of, to_numpy
from conformance.core.trees import leaves, map_leaves
from conformance.watching.snapshots import LiveState, Snapshot, broken_weight, is_finite

_MOST_STEPS, _MOST_BYTES = 1024, 256 * 2**20
_SHARE = 0.005  # of the training's time, to spend on copies
_EARLIER = 64

# Takes a step's logs, and the state before and after it. Returns what is wrong, in words.
Test = Callable[[Any, Snapshot, Snapshot], "str | None"]


@dataclass
class Incident:
    """A step that went wrong. Its batches are arrays."""

    step: int
    symptom: str
    state: Snapshot  # before the step
    batch: Any  # None if the batches could not be kept
    start: Snapshot | None = None  # before the `earlier` batches, if those are all since then
    earlier: Sequence[Any] = ()
    first_loss: float | None = None
    is_exact: bool = True  # whether `state` is one that the training really had
    recurs: bool = False  # whether a replay has shown the fault. Only then can one show a fix


def losses_in(logs: Any) -> dict[str, float]:
    """A step of its own may have another name for its loss."""
    loss: Any = (logs or {}).get("loss")
    if getattr(loss, "shape", None) == ():  # this runs at every step, and `numbers` is slow
        return {"loss": float(loss.detach() if hasattr(loss, "detach") else loss)}
    named = {key: value for key, value in (logs or {}).items() if "loss" in str(key).lower()}
    return numbers({"loss": named["loss"]} if "loss" in named else named or logs)


def size_of_loss(logs: Any) -> float:
    sizes = [abs(value) for value in losses_in(logs).values()]
    return max(sizes, default=0.0) if all(map(math.isfinite, sizes)) else math.inf


def non_finite(logs: Any, before: Snapshot, after: Snapshot) -> str | None:
    for name, value in losses_in(logs).items():
        if not math.isfinite(value):
            return f"the {name} is {'NaN' if math.isnan(value) else value}"
    weight = broken_weight(before, after)
    return weight and f"the weight {weight} is no longer finite"


class Rewinder:
    """Call it with the variables in place, except for `note_rates` and the properties."""

    def __init__(self, tap: Tap) -> None:
        self._tap, self.live = tap, LiveState(tap.model)
        self.first_loss: float | None = None
        self._batch_bytes = 0
        self._rates: dict[int, list[Any]] = {}  # by the step before which a callback set them
        self.find_variables()
        self.save(self.live.read(), 0.0)

    def find_variables(self) -> None:
        """The first step makes some of them."""
        self.live = LiveState(self._tap.model)
        found = map(optimizers.learning_rate_variable, self.live.optimizers.values())
        self._rate_variables = [rate for rate in found if rate is not None]
        self.rates: list[Any] = []

    def note_rates(self) -> None:
        with self._tap.readable(self._rate_variables):
            rates = [to_numpy(rate, widen=False) for rate in self._rate_variables]
        if rates != self.rates:
            self.rates = self._rates[self._tap.steps] = rates

    def save(self, snapshot: Snapshot, cost: float) -> None:
        tap = self._tap
        self.note_batch()
        self.checkpoint, self._step, self._rates = snapshot, tap.steps, {}
        self._next_time = time.perf_counter() + cost / _SHARE
        self._room = max(_MOST_BYTES, 4 * sum(values.nbytes for values in snapshot.values()))
        self._last_batch = tap[-1] if len(tap) else None
        tap.forget()

    def note_batch(self) -> None:
        parts = leaves(self._tap[-1]) if len(self._tap) else ()
        shapes = (shape_of(x) or () for _, x in parts if is_tensor(x))
        size = 4 * sum(math.prod(size or 1 for size in shape) for shape in shapes)
        self._batch_bytes = max(self._batch_bytes, size)

    @property
    def is_full(self) -> bool:
        kept = self._tap.steps - self._step
        return kept >= _MOST_STEPS or kept * self._batch_bytes >= self._room

    @property
    def is_due(self) -> bool:
        return self.is_full or time.perf_counter() >= self._next_time

    def latest_batch(self) -> Any:
        return self._tap[-1] if len(self._tap) else self._last_batch

    def first(self, test: Test, symptom: str, seen_at: int) -> Incident:
        """The first step that fails the test. Afterwards the model is as it was."""
        tap, now = self._tap, self.live.read()
        if not len(tap):
            return Incident(seen_at, symptom, self.checkpoint, None, is_exact=False)
        found: Incident | None = None
        unfailing = before = self.checkpoint
        with tap.repeating(), private_draws(), ExitStack() as stack:
            stack.callback(self.live.write, now)
            self.live.write(before)
            for index in range(len(tap)):
                step = self._step + index + 1
                for rate, value in zip(self._rate_variables, self._rates.get(step - 1, ())):
                    rate.assign(value)
                before = self.live.read() if step - 1 in self._rates or not index else before
                tap.rewind_draws(index)
                logs, after = tap.repeat(tap[index]), self.live.read()
                self.first_loss = size_of_loss(logs) if step == 1 else self.first_loss
                wrong = None if found else test(logs, before, after)
                found = self._incident(step, wrong, before) if wrong else found
                unfailing, before = before if step <= seen_at else unfailing, after
        is_exact = not self.live.moved(after, now)
        found = found or self._incident(seen_at, symptom, unfailing)
        if not is_exact and found.step > 1:
            # Not every random stream can be rewound. A step that the loss scale skipped, though,
            # has left the true weights in place.
            weights = {name: now[name] for name in self.live.trainable}
            is_intact = all(map(is_finite, weights.values())) and found.step == tap.steps
            found.state = {**found.state, **weights} if is_intact else found.state
            found.is_exact = is_intact
        return found

    def _incident(self, step: int, symptom: str, state: Snapshot) -> Incident:
        index = step - self._step - 1
        earlier = [self._tap[n] for n in range(max(index - _EARLIER, 0), index)]
        start = self.checkpoint if 0 < index <= _EARLIER else None
        earlier = earlier or [self._last_batch] * (self._last_batch is not None)
        batch, first = as_arrays(self._tap[index]), self.first_loss
        return Incident(step, symptom, state, batch, start, as_arrays(earlier), first)


def as_arrays(nest: Any) -> Any:
    def convert(_: str, leaf: Any) -> Any:
        return to_numpy(leaf, widen=False) if is_tensor(leaf) and is_dense(leaf) else leaf

    return map_leaves(convert, nest)
