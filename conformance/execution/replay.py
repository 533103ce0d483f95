"""One training step that can be run again, under a policy and in float32, for diagnosis."""

from __future__ import annotations

import zlib
from typing import Any, Mapping

from conformance.backends.fitting import Event, Trainee
from conformance.backends.protocol import Call, State
from conformance.backends.trace import Trace
from conformance.execution.invocations import Invocation, Setup, attempting
from conformance.numerics.batches import Batch


class StepReplay:
    """Stands in for a `TargetSession`. It has a trainee for the policy, and one for float32.

    The batch stays as the user has it, so that rounding it counts as an error.
    """

    def __init__(self, mixed: Trainee, reference: Trainee, weights: State, batch: Any) -> None:
        self.backend, self._policy = mixed.backend, mixed.policy
        self._trainees: Mapping[str, Trainee] = {t.policy: t for t in (reference, mixed)}
        self._weights, self._batch = weights, batch
        self.events: dict[str, list[Event]] = {}  # those of the latest run, by policy

    def invocation(self, loss_scale: float = 1.0) -> Invocation:
        call = Call(Batch([], {}), self._weights, training=True, loss_scale=loss_scale)
        return Invocation(Setup(self._policy), call)

    def seed(self, purpose: str) -> int:
        return zlib.crc32(purpose.encode())

    def run(self, invocation: Invocation, trace: Trace | None = None) -> dict[str, float]:
        call, trainee = invocation.call, self._trainees[invocation.setup.policy]
        trainee.load(call.state or self._weights)
        with attempting(invocation):
            logs, self.events[trainee.policy] = trainee.step(self._batch, trace, call.loss_scale)
        return logs
