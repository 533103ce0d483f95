"""Train a trainee from given weights, and keep what the comparison with float32 needs."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Callable, Collection, Dict, Iterable, Mapping, Sequence

import numpy as np

from conformance.backends import optimizers
from conformance.backends.fitting import Listener, Trainee
from conformance.backends.protocol import State, TargetRaised

Logs = Dict[str, float]

MOST_HALVINGS = 40  # of a loss scale on one batch. By then any finite gradient fits
_EPOCHS = 20
_CHECKPOINTS = 4
_MOST_CHECKPOINTED = 5_000_000  # weights


@dataclass(eq=False)
class History:
    start: State
    weights: State  # the latest. After a careful run, those that `batch` met
    first_batch: Any
    batch: Any  # the latest
    steps: int = 0
    logs: list[Logs] = field(default_factory=list)  # by epoch
    first_update: dict[str, float] = field(default_factory=dict)  # its norm, by variable
    moments: dict[str, float] = field(default_factory=dict)  # after that update, by optimizer
    checkpoints: dict[int, State] = field(default_factory=dict)  # by step
    settling: int = 0  # steps skipped before the first update
    skipped: list[Any] = field(default_factory=list)  # the batches of those skipped later
    scales: dict[str, float] = field(default_factory=dict)
    work: Mapping[str, float] = field(default_factory=dict)
    non_finite: str | None = None  # the log that ended the run, or "weights"
    excused: set[str] = field(default_factory=set)  # logs that may be inf or NaN
    raised: TargetRaised | None = None

    @property
    def loss_key(self) -> str | None:
        return loss_key(self.logs[0]) if self.logs else None

    def curve(self, key: str | None) -> list[float]:
        return [logs.get(str(key), math.nan) for logs in self.logs]

    def late(self, key: str) -> float:
        """A log's mean over the last quarter of the run."""
        return float(np.mean(self.curve(key)[-math.ceil(len(self.logs) / 4) :]))


def loss_key(logs: Collection[str]) -> str | None:
    ranked = sorted(logs, key=lambda key: (key != "loss", "loss" not in key or "scale" in key))
    return next(iter(ranked), None)


def is_finite(weights: State) -> bool:
    floats = (v.values for v in weights.variables if v.trainable and v.values.dtype.kind == "f")
    return all(np.isfinite(values).all() for values in floats)


def distances(start: State, end: State) -> dict[str, float]:
    """How far each trained variable has moved."""
    return {
        old.name: float(np.linalg.norm(new.values - old.values))
        for old, new in zip(start.variables, end.variables)
        if old.trainable and old.values.dtype.kind == "f"
    }


def epoch_length(steps: int) -> int:
    """The steps are run in about 20 equal epochs, whose logs make the curves."""
    return max(steps // _EPOCHS, 1)


def train(
    trainee: Trainee,
    start: State,
    batches: Sequence[Any],
    excused: Collection[str] | None = None,
    careful: bool = False,
) -> History:
    """It stops at a log that is not finite, unless that one is `excused`. None excuses all.

    A `careful` run reads the weights at each step, so as to end with the last sound ones.
    """
    history = History(start, start, batches[0], batches[0], excused={*(excused or ())})
    recorder = _Recorder(trainee, history, excused is None, careful)
    try:
        trainee.load(start)
        recorder.settle(batches[0])
        if history.non_finite is None:
            history.first_update = distances(start, trainee.weights())
            history.moments = {n: optimizers.state_norm(o) for n, o in trainee.optimizers.items()}
            trainee.load(start)
            recorder.run(batches)
    except TargetRaised as raised:
        history.raised = raised
    return history


class _Recorder(Listener):
    def __init__(self, trainee: Trainee, history: History, goes_on: bool, careful: bool) -> None:
        self._trainee, self._history = trainee, history
        self._goes_on, self._careful = goes_on, careful
        self._batches: Any = iter(())
        self._is_settling = self._draws_curves = False
        self._checkpoints: Collection[int] = ()

    def settle(self, batch: Any) -> None:
        """Let each loss scale come down on the first batch, so that no run loses steps to that."""
        self._is_settling = True
        self._history.scales = self._trainee.loss_scales()
        self._history.work = self._fit([batch] * (MOST_HALVINGS if self._history.scales else 1))
        self._is_settling = False

    def run(self, batches: Sequence[Any]) -> None:
        history, epoch = self._history, epoch_length(len(batches))
        count = len(batches) // epoch * epoch
        if sum(v.values.size for v in history.start.variables) <= _MOST_CHECKPOINTED:
            self._checkpoints = {count * n // _CHECKPOINTS for n in range(1, _CHECKPOINTS + 1)}
        self._draws_curves = True
        self._fit(batches[:count], epoch)
        self._draws_curves = False
        # What the epochs leave over, and a second chance for a few steps that were skipped.
        rest = [*batches[count:], *history.skipped[:_EPOCHS]]
        if rest and history.non_finite is None:
            self._fit(rest)
        if not self._careful:
            history.weights = self._trainee.weights()
            if history.non_finite is None and not is_finite(history.weights):
                history.non_finite = "weights"

    def _fit(self, batches: Sequence[Any], epoch: int = 0) -> Mapping[str, float]:
        self._batches = iter(batches)
        return self._trainee.fit(batches, self, epoch)

    def before_step(self) -> None:
        self._history.batch = next(self._batches, self._history.batch)
        if self._is_settling and self._history.settling:
            self._trainee.load(self._history.start)  # another optimizer may have stepped

    def after_step(self, logs: Logs) -> bool:
        history, before = self._history, self._history.scales
        history.scales = self._trainee.loss_scales() if before else {}
        is_skipped = any(history.scales[name] < scale for name, scale in before.items())
        history.steps += not self._is_settling
        for key in (
            k for k, v in logs.items() if not math.isfinite(v) and k not in history.excused
        ):
            # A step that is skipped may log the norm of its gradients.
            if self._goes_on or (is_skipped and key != loss_key(logs)):
                history.excused.add(key)
            elif history.non_finite is None or key == loss_key(logs):
                history.non_finite = key
        if self._careful and history.non_finite is None:
            weights = self._trainee.weights()
            if not is_finite(weights):
                history.non_finite = "weights"
            elif not self._is_settling:
                history.weights = weights
        if history.non_finite is not None:
            history.logs += [logs] * self._is_settling
            return False
        if self._is_settling:
            history.settling += is_skipped
            return is_skipped
        history.skipped += [history.batch] * is_skipped
        if history.steps in self._checkpoints:
            history.checkpoints[history.steps] = self._trainee.weights()
        return True

    def after_epoch(self, logs: Logs) -> None:
        self._history.logs += [logs] * self._draws_curves


def logs_at(
    trainee: Trainee,
    weights: Iterable[State],
    batches: Sequence[Any],
    goes_on: Callable[[list[Logs]], bool] = lambda _: True,
) -> list[Logs]:
    """What the model's own step logs for each batch, when it meets the next of these weights."""
    states, found = iter(weights), []

    class Reader(Listener):
        def before_step(self) -> None:
            trainee.load(next(states))

        def after_step(self, logs: Logs) -> bool:
            found.append(logs)
            return goes_on(found)

    trainee.fit(batches, Reader(), epoch=1)
    return found
