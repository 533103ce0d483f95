"""One `fit()` under watch: what happens around each execution, and what has been found."""

from __future__ import annotations

import logging
import math
import sys
import time
import warnings
from collections import deque
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Iterator, NamedTuple

from conformance.backends import keras_adapter, optimizers
from conformance.backends.live import live
from conformance.backends.tapping import TrainFunction
from conformance.core.policies import FLOAT32, MIXED_FLOAT16
from conformance.core.wording import describe_error
from conformance.reporting.explanation import explain_cell
from conformance.results import causes
from conformance.results.cells import NOT_COMPARED, SKIP, WARN
from conformance.watching.explaining import beyond
from conformance.watching.findings import FINITE, HEADROOM, SCALE, Findings
from conformance.watching.headroom import Forecast, Headroom, doublings, has_own_step
from conformance.watching.rewinding import (
    Incident,
    Rewinder,
    as_arrays,
    losses_in,
    non_finite,
    size_of_loss,
)
from conformance.watching.scales import ScaleTracker
from conformance.watching.snapshots import METRIC, WEIGHT, Snapshot

_TICK = 32  # steps between readings of the loss scale
_VAL = "val_"


class Options(NamedTuple):
    stop: bool
    restore: bool
    every: int | None


class Follower:
    def __init__(self, findings: Findings, options: Options) -> None:
        model = self._model = findings.model
        self._findings, self._options = findings, options
        self._tap = live().Tap(model)
        self._rewinder: Rewinder  # made before the first step
        self._headroom: Headroom | None = None
        self._is_measuring = self._is_following = True
        self._scales: dict[str, ScaleTracker] = {}
        self._unread: deque[tuple[int, Any]] = deque()  # the logs of executions, with their steps
        # The latest steps with a tick, with changed weights, and at the end of an epoch.
        self._ticked = self._moved = self._caught_up = 0
        self._skipped, self._started = 0, False

    def execute(self, native: TrainFunction, *arguments: Any) -> Any:
        """Takes the place of the train function."""
        tap = self._tap
        if self._is_following:
            with self._faults_as_warnings():
                tap.begin(native, arguments)
                self._before()
        if not self._is_following:
            return native(*arguments)
        try:
            logs = tap.execute()
        except BaseException:
            tap.end(None)
            raise
        with self._faults_as_warnings():
            self._after(logs)
        return tap.end(logs)

    def _before(self) -> None:
        tap = self._tap
        if not tap.steps:
            with tap.variables_in_place():
                self._rewinder = Rewinder(tap)
                scaling = self._rewinder.live.optimizers.items()
                self._scales = {
                    name: ScaleTracker(o) for name, o in scaling if optimizers.scales_loss(o)
                }
        if not tap.steps or tap.was_interrupted:
            self._rewinder.note_rates()

    def _after(self, logs: Any) -> None:
        tap, rewinder = self._tap, self._rewinder
        if not self._started:
            self._start(logs)
        self._unread.append((tap.steps, logs))
        headroom = self._headroom if self._is_measuring else None
        measures = headroom is not None and headroom.is_due(tap.steps)
        ticks = tap.steps >= self._ticked + _TICK or rewinder.is_full
        self._read_logs(0 if measures or ticks else tap.lag)
        if self._is_following and headroom is not None and measures:
            with tap.variables_in_place():
                self._measure(headroom)
        if self._is_following and ticks:
            self._tick(rewinder.is_due)

    def _start(self, logs: Any) -> None:
        """The first step may have made layers and variables."""
        self._started, findings = True, self._findings
        self._rewinder.find_variables()
        self._rewinder.note_batch()
        self._rewinder.first_loss = size_of_loss(logs)
        findings.sees_loss = bool(losses_in(logs))
        findings.find_policy()
        if findings.policy == FLOAT32:
            findings.note(HEADROOM, SKIP, "No layer computes in 16 bits.")
        elif not self._tap.keeps_batches:
            self._not_measured("Its batches are distributed, or on an accelerator already.")
        elif not keras_adapter().has_call(self._model):
            self._not_measured("The model has no `call`.")
        else:
            self._headroom = Headroom(self._model, self._options.every)

    def catch_up(self, is_last: bool = False) -> None:
        """Between epochs, and at the end."""
        if self._is_following and (
            self._tap.steps > self._caught_up or (is_last and self._started)
        ):
            self._caught_up = self._tap.steps
            with self._faults_as_warnings():
                self._read_logs(0)
                if self._is_following and FINITE not in self._findings.cells:
                    # A ReLU may turn NaN into 0, so that the loss shows nothing.
                    self._check_weights(self._rewinder.live.read(WEIGHT))
                if self._is_following:
                    self._tick(is_last)

    def read_validation(self, logs: Any) -> None:
        """Its batches do not pass the tap, so there is no replay."""
        findings = self._findings
        if self._is_following and FINITE not in findings.cells and not findings.validation:
            with self._faults_as_warnings():
                own = {k[len(_VAL) :]: v for k, v in logs.items() if str(k).startswith(_VAL)}
                symptom = non_finite(own, {}, {})
                if symptom:
                    findings.validation = (
                        f"In the validation after step {self._tap.steps:,}, {symptom}. Look for a "
                        "NaN or a huge value in the validation data, or give that data to "
                        "conformance.check."
                    )
                    warn(findings.validation)

    def _check_weights(self, snapshot: Snapshot) -> None:
        symptom = non_finite({}, self._rewinder.checkpoint, snapshot)
        if symptom:
            self._break(symptom, self._tap.steps)

    def _read_logs(self, lag: int) -> None:
        while len(self._unread) > lag:
            step, logs = self._unread.popleft()
            symptom = non_finite(logs, {}, {}) if FINITE not in self._findings.cells else None
            if symptom:
                with self._tap.variables_in_place():
                    self._break(symptom, step)

    def _tick(self, saves: bool) -> None:
        tap, step, cells = self._tap, self._tap.steps, self._findings.cells
        for name, tracker in self._scales.items():
            with tap.readable(tracker.variables):
                tracker.update(step)
            if tracker.has_collapsed and not cells.keys() & {SCALE, FINITE}:
                with tap.variables_in_place():
                    self._collapse(name, tracker)
        skipped = sum(tracker.skipped for tracker in self._scales.values())
        if skipped > self._skipped and not cells.keys() & {SCALE, FINITE}:
            self._look_at_data(skipped - self._skipped)
        self._ticked, self._skipped = step, skipped
        if saves and self._is_following:
            self._save()

    def _save(self) -> None:
        step, rewinder, cells = self._tap.steps, self._rewinder, self._findings.cells
        start = time.perf_counter()
        with self._tap.variables_in_place():
            snapshot = rewinder.live.read()
            if rewinder.live.moved(rewinder.checkpoint, snapshot) or not any(rewinder.rates or [1]):
                self._moved = step
            if FINITE not in cells:
                self._check_weights(snapshot)
            cost = time.perf_counter() - start
            if step >= self._moved + _TICK and not cells.keys() & {SCALE, FINITE}:
                self._stall(snapshot)
            rewinder.save(snapshot, cost)

    def _look_at_data(self, skipped: int) -> None:
        """A NaN that only the gradients show costs one step. More than that are meant, as masks."""
        tap = self._tap
        recent = range(max(self._ticked, tap.steps - len(tap)) + 1, tap.steps + 1)
        batches = {step: as_arrays(tap[step - tap.steps - 1]) for step in recent}
        found = {step: beyond(sys.float_info.max, batch) for step, batch in batches.items()}
        bad = [step for step in recent if found[step]]
        if self._ticked and len(bad) == skipped == 1 and len(recent) > 1:
            message = (
                f"At step {bad[0]:,}, the data has {found[bad[0]]}, and the loss scale skipped a "
                "step. Precision is not the cause. Clean or drop that example."
            )
            self._findings.note(SCALE, WARN, message, causes.BROKEN_IN_FLOAT32)
            warn(message)

    def _break(self, symptom: str, seen_at: int) -> None:
        live, options = self._rewinder.live, self._options
        # Whatever goes wrong below, the training has been seen to break.
        self._findings.note_unexplained(f"By step {seen_at:,}, {symptom}.")
        if options.stop:
            self._model.stop_training, self._is_following = True, False
        incident = self._rewinder.first(non_finite, symptom, seen_at)
        cell = self._findings.explain(FINITE, incident)
        done = ["stopped the training"] * options.stop
        if options.restore:
            live.write({**incident.state, **live.read(METRIC)})
            done.append(
                f"restored the weights from before step {incident.step:,}"
                if incident.is_exact
                else "restored finite weights from shortly before"
            )
        self._findings.actions = f"Watch {' and '.join(done)}." if done else ""
        warn(f"{explain_cell(cell)}\n{self._findings.actions}")

    def _collapse(self, name: str, tracker: ScaleTracker) -> None:
        symptom = (
            f"the gradients are not finite at any loss scale. That of `{name}` has collapsed from "
            f"{tracker.first:g} to {tracker.scale:.3g}, and {tracker.skipped} steps were skipped"
        )
        optimizer = self._rewinder.live.optimizers[name]

        def is_skipped(*_: Any) -> str | None:
            is_low = (optimizers.loss_scale(optimizer) or 0) <= max(tracker.scale, 2.0**-15)
            return symptom if is_low and not optimizers.steps_at_this_scale(optimizer) else None

        incident = self._rewinder.first(is_skipped, symptom, self._tap.steps)
        warn(explain_cell(self._findings.explain(SCALE, incident)))

    def _stall(self, snapshot: Snapshot) -> None:
        """A model may well stop learning, so only a replay can tell. It is asked once."""
        step, batch = self._tap.steps, self._rewinder.latest_batch()
        if self._findings.policy == MIXED_FLOAT16 and batch is not None:
            symptom = f"the training has stalled: no weight has changed since step {self._moved:,}"
            cell = self._findings.explain_stall(Incident(step, symptom, snapshot, as_arrays(batch)))
            if cell is not None:
                warn(explain_cell(cell))
        self._moved = 2**62

    def _measure(self, headroom: Headroom) -> None:
        tracker = self._scales.get("optimizer")
        step, count = self._tap.steps, len(headroom.points)
        if tracker is not None:
            tracker.update(step)
        try:
            headroom.measure(step, self._rewinder.latest_batch(), tracker.scale if tracker else 1)
        except Exception as error:
            has_activations = count != len(headroom.points)
            headroom.takes_gradients, self._is_measuring = False, has_activations
            what = "gradients" if has_activations else "headroom"
            if not has_activations:
                self._not_measured(f"A call of the model raises {describe_error(error)}")
            if not has_own_step(self._model):  # which may use the model in another way
                warn(f"Watch cannot measure {what} in this model: {describe_error(error)}")
            return
        if FINITE not in self._findings.cells:
            self._forecast(headroom, step)

    def _forecast(self, headroom: Headroom, step: int) -> None:
        findings, last = self._findings, self._findings.overflow
        found = headroom.overflow_ahead() if last is None or step > last.step else None
        if found is not None:
            findings.overflow = found
            if last is None or step > 2 * last.step:  # and not the same growth, a little late
                _warn_of(found)
        held = self._rewinder.live.optimizers.values()
        found = None if HEADROOM in findings.cells else headroom.flushed_gradients()
        if found is not None and all(optimizers.steps_at_this_scale(o) is None for o in held):
            findings.note(HEADROOM, WARN, found.message, found.cause)
            _warn_of(found)

    def _not_measured(self, why: str) -> None:
        if HEADROOM not in self._findings.cells:
            self._findings.note(HEADROOM, SKIP, f"Headroom was not measured. {why}")
            cell = self._findings.cells[HEADROOM]
            self._findings.cells[HEADROOM] = replace(cell, measurements=NOT_COMPARED)

    @contextmanager
    def _faults_as_warnings(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._is_following = False
            self._findings.note_own_fault(error, self._tap.steps)
            warn(f"Watch has a fault of its own, and stops watching: {describe_error(error)}")

    def scalars(self) -> dict[str, float]:
        found: dict[str, float] = {}
        headroom = self._headroom
        if headroom is not None and headroom.points:
            readings = [*headroom.latest("activations").values()]
            rooms = [room for room in map(doublings, readings) if room is not None]
            shares = [r.underflow for r in (*readings, *headroom.latest("gradients").values())]
            found.update(headroom=min(rooms, default=math.inf), underflow=max(shares, default=0.0))
        if self._scales:
            found["loss_scale"] = min(tracker.scale for tracker in self._scales.values())
            found["skipped_steps"] = float(sum(t.skipped for t in self._scales.values()))
        return found

    def update_findings(self) -> None:
        findings = self._findings
        findings.steps, findings.scalars = self._tap.steps, self.scalars()
        findings.headroom = self._headroom.measurements() if self._headroom else {}


_ADVICE = {
    causes.VALUE_OVERFLOW: (
        'Give that layer dtype="float32". If the loss is growing too, lower the learning rate.'
    ),
    causes.MISSING_LOSS_SCALING: "Wrap the optimizer in a dynamic LossScaleOptimizer.",
}


def _warn_of(forecast: Forecast) -> None:
    warn(f"{forecast.message} {_ADVICE[forecast.cause]}")


def warn(text: str) -> None:
    try:
        warnings.warn(text, RuntimeWarning, stacklevel=2)
    except RuntimeWarning:  # `-W error` must not end the training
        logging.getLogger("conformance").warning(text)
