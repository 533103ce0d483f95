"""Run one target in one mode, and keep the runs that several checks need."""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import replace
from functools import cached_property
from typing import Any, Callable, Hashable, TypeVar

import numpy as np

from conformance.backends.instance import Instance
from conformance.backends.protocol import Call, Run, State
from conformance.backends.trace import Trace
from conformance.core.policies import FLOAT32, MIXED_BFLOAT16
from conformance.core.settings import EAGER
from conformance.execution.builds import Builds
from conformance.execution.invocations import REFERENCE, Invocation, Setup, attempting
from conformance.execution.moving import Move, moved_state
from conformance.numerics.batches import Batch, Variation
from conformance.numerics.formats import format_of
from conformance.numerics.noise import Noise

_KEPT_RESULTS, _KEPT_RESULTS_OF_LARGE_MODELS = 48, 3
_LARGE_MODEL_BYTES = 20 * 2**20
_REFERENCE_BYTES = 64 * 2**20
_COSTLY_MULTIPLICATIONS = 3e8  # about a second on one core, for a call with its gradients

Value = TypeVar("Value")


class TargetSession:
    """`eager` is the same target's session in eager mode.

    Under a workaround, `original` is the session of the target as it was declared. All float32
    work is done and kept there, so that the workaround is compared with the unchanged target.
    """

    def __init__(
        self,
        builds: Builds,
        mode: str = EAGER,
        eager: TargetSession | None = None,
        original: TargetSession | None = None,
    ) -> None:
        self.builds, self.mode = builds, mode
        self.eager, self.original = eager or self, original or self
        self.target, self.backend, self.settings = builds.target, builds.backend, builds.settings
        self.seed, self.batch = builds.seed, builds.batch
        self._recent: OrderedDict[Hashable, Any] = OrderedDict()
        self._plain_runs: dict[Hashable, tuple[Invocation, Run]] = {}
        self._references = _ReferenceRuns()

    def in_mode(self, mode: str) -> TargetSession:
        return self.eager if mode == EAGER else TargetSession(self.builds, mode, self.eager)

    def share_references(self, other: TargetSession) -> None:
        """For a session whose float32 results are known to be those of the other."""
        self._references = other._references

    def release(self) -> None:
        """Free the builds and the runs. They are made again if they are needed."""
        self.builds.release()
        self._recent.clear()
        self._plain_runs.clear()

    @property
    def is_workaround(self) -> bool:
        return self.original is not self

    @property
    def kind(self) -> str:
        return self.builds.instance(REFERENCE).kind

    @property
    def state(self) -> State:
        return self.builds.state

    def instance(self, setup: Setup) -> Instance:
        if setup.reload is None:
            return self.builds.instance(setup)
        route, loading_policy = setup.reload
        unsaved = self.builds.instance(Setup(setup.policy))
        load = self.eager.cached(
            ("saved", setup.policy, route),
            lambda: unsaved.saved(route, self.eager.call(setup.policy), self.builds.wrap),
        )
        return load(loading_policy)

    def call(self, policy: str, training: bool = False, draw: int = 0) -> Call:
        batch = self.batch(policy, draw=draw)
        return Call(batch, self.state, training, Noise(self.seed("noise")), mode=self.mode)

    def drawn_call(
        self, policy: str, training: bool, variation: Variation, draw: int, move: Move | None = None
    ) -> Call:
        """With the same values under every policy, so that one float32 run serves them all."""
        batch = self.batch(policy, variation, draw)
        noise = Noise(self.seed(f"noise {draw}"), format_of(MIXED_BFLOAT16))  # the coarser one
        return Call(batch, self._moved(move), training, noise, mode=self.mode)

    def rounded_call(
        self, policy: str, training: bool, variation: Variation, draw: int, move: Move | None = None
    ) -> Call:
        """With inputs, weights and noise that the policy's dtype holds exactly."""
        precision, key = format_of(policy), ("rounded", policy, move)
        return Call(
            self.batch(policy, variation, draw).map_continuous(precision.round),
            self.original.cached(key, lambda: self._moved(move).map(precision.round)),
            training,
            Noise(self.seed(f"noise {draw}"), precision),
            mode=self.mode,
        )

    def _moved(self, move: Move | None) -> State:
        if move is None:
            return self.state
        return self.original.cached(move, lambda: moved_state(self.original.builds, move))

    def run(self, invocation: Invocation, trace: Trace | None = None) -> Run:
        with attempting(invocation):
            return self.instance(invocation.setup).run(invocation.call, trace)

    def plain_run(self, policy: str, training: bool) -> tuple[Invocation, Run]:
        """A run on the declared inputs."""
        return self.run_on(policy, training, self.batch(policy))

    def run_on(self, policy: str, training: bool, batch: Batch) -> tuple[Invocation, Run]:
        """A run on the declared values, which `batch` may feed in other dtypes."""

        def compute() -> tuple[Invocation, Run]:
            call = replace(self.call(policy, training), batch=batch)
            invocation = Invocation(Setup(policy), call)
            return invocation, self.run(invocation)

        runs = (self.original if policy == FLOAT32 else self)._plain_runs
        key = (policy, training, *(x.dtype for x in batch.inputs))
        if key not in runs:
            runs[key] = compute()
        return runs[key]

    def float32_gradients(self) -> Run:
        """The float32 run on the declared inputs, in training and with its gradients."""
        call = replace(self.call(FLOAT32, training=True), loss_scale=1.0)
        return self.original.cached("gradients", lambda: self.run(Invocation(REFERENCE, call)))

    def reference_run(self, key: Hashable, invocation: Callable[[], Invocation]) -> Run:
        """One of the float32 runs that a comparison makes, and that the next one may need too."""
        return self.original._references.get(key, lambda: self.run(invocation()))

    def cached(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Only the latest results are kept, and only a few for a large model."""
        if key not in self._recent:
            self._recent[key] = compute()
            is_large = sum(v.values.nbytes for v in self.state.variables) > _LARGE_MODEL_BYTES
            if len(self._recent) > (_KEPT_RESULTS_OF_LARGE_MODELS if is_large else _KEPT_RESULTS):
                self._recent.popitem(last=False)
        self._recent.move_to_end(key)
        value: Value = self._recent[key]
        return value

    @cached_property
    def phases(self) -> tuple[bool, ...]:
        """The values of `training` to check: both, or only True if float32 shows no difference."""
        if self.is_workaround:
            return self.original.phases
        inference, training = (self.plain_run(FLOAT32, phase)[1] for phase in (False, True))
        same = inference.outputs.keys() == training.outputs.keys() and all(
            _identical(values, training.outputs[name]) for name, values in inference.outputs.items()
        )
        return (True,) if same else (False, True)

    @property
    def is_costly(self) -> bool:
        """Whether it is too large to run freely. Work is counted, since a clock would vary."""
        work = self.plain_run(FLOAT32, True)[1].matmul_work
        return sum(work.values()) > _COSTLY_MULTIPLICATIONS


class _ReferenceRuns:
    """Keeps the first runs that fit, because those of the declared inputs come first."""

    def __init__(self) -> None:
        self._runs: dict[Hashable, Run] = {}
        self._room = _REFERENCE_BYTES

    def get(self, key: Hashable, compute: Callable[[], Run]) -> Run:
        if key in self._runs:
            return self._runs[key]
        run = compute()
        if run.nbytes <= self._room:
            self._runs[key] = run
            self._room -= run.nbytes
        return run


def _identical(a: Any, b: Any) -> bool:
    return a.shape == b.shape and bool(np.all((a == b) | ((a != a) & (b != b))))
