"""One target's instances, inputs and float32 reference, shared by all of its checks."""

from __future__ import annotations

from collections import OrderedDict
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Callable, Hashable, Iterator, TypeVar

import numpy as np

from conformance.backends.backend import Backend
from conformance.backends.instance import Instance
from conformance.backends.protocol import Call, Run, State, TargetRaised
from conformance.backends.trace import Trace
from conformance.checks.outcome import Outcome
from conformance.core.policies import FLOAT32, compute_dtype
from conformance.core.settings import Settings
from conformance.core.targets import Target
from conformance.core.vocabulary import EAGER
from conformance.execution.invocations import REFERENCE, Crash, Invocation, Setup
from conformance.numerics.batches import (
    AS_DECLARED,
    Batch,
    Input,
    Variation,
    derived_seed,
    draw_batch,
)
from conformance.numerics.formats import format_of
from conformance.numerics.noise import Noise

_STATE_PARAMETERS = ("state", "states", "initial_state")
_KEPT_RESULTS, _KEPT_RESULTS_OF_LARGE_MODELS = 48, 4
_LARGE_MODEL_BYTES = 20 * 2**20
_REFERENCE_BYTES = 64 * 2**20

Value = TypeVar("Value")


class TargetSession:
    mode = EAGER

    def __init__(self, target: Target, backend: Backend, settings: Settings) -> None:
        self.target, self.backend, self.settings = target, backend, settings
        self.outcomes: dict[tuple[str, str], Outcome] = {}
        self.alternatives: dict[Hashable, TargetSession] = {}  # the target under each workaround
        self._instances: dict[Setup, Instance] = {}
        self._declared: dict[str, Batch] = {}
        self._recent: OrderedDict[Hashable, Any] = OrderedDict()
        self._references: dict[Hashable, Run] = {}
        self._reference_bytes = 0
        self._explanations: dict[Hashable, Any] = {}
        self._compiled: dict[str, TargetSession] = {}

    @property
    def eager(self) -> TargetSession:
        return self

    def in_mode(self, mode: str) -> TargetSession:
        if mode == EAGER:
            return self.eager
        if mode not in self._compiled:
            self._compiled[mode] = CompiledSession(self.eager, mode)
        return self._compiled[mode]

    def remembered(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Runs of a large model are large, so only the latest few are kept."""
        if key not in self._recent:
            self._recent[key] = compute()
            is_large = sum(v.values.nbytes for v in self.state.variables) > _LARGE_MODEL_BYTES
            if len(self._recent) > (_KEPT_RESULTS_OF_LARGE_MODELS if is_large else _KEPT_RESULTS):
                self._recent.popitem(last=False)
        self._recent.move_to_end(key)
        value: Value = self._recent[key]
        return value

    def reference(self, key: Hashable, invocation: Callable[[], Invocation]) -> Run:
        """A float32 run that other checks and every workaround compare with. Small ones stay."""
        run = self._references.get(key) or self.run(invocation())
        if key not in self._references and self._reference_bytes + run.nbytes <= _REFERENCE_BYTES:
            self._references[key] = run
            self._reference_bytes += run.nbytes
        return run

    def explained(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """A step of diagnosis, which the same failure in another mode need not repeat."""
        if key not in self._explanations:
            self._explanations[key] = compute()
        value: Value = self._explanations[key]
        return value

    def seed(self, purpose: str) -> int:
        return derived_seed(self.settings.seed, purpose)

    @contextmanager
    def attempting(self, invocation: Invocation) -> Iterator[None]:
        try:
            yield
        except TargetRaised as raised:
            raise Crash(invocation, raised) from raised.error

    def instance(self, setup: Setup) -> Instance:
        if setup.reload is not None:
            route, policy = setup.reload
            return self._saved(setup.policy, route)(policy)
        if setup not in self._instances:
            with self.attempting(
                Invocation(setup, Call(draw_batch(self.target, self.settings.seed)))
            ):
                built = self.backend.build(
                    self.target, setup.policy, self.seed("build"), setup.dtype
                )
            if setup.dtype is not None or setup.fresh:
                return built
            self._instances[setup] = built
        return self._instances[setup]

    def _saved(self, policy: str, route: str) -> Callable[[str], Instance]:
        original, key = self.instance(Setup(policy)), ("saved", policy, route)
        return self.remembered(key, lambda: original.saved(route, self.call(policy)))

    @property
    def module(self) -> str | None:
        return self._instances[REFERENCE].module if REFERENCE in self._instances else None

    @cached_property
    def state(self) -> State:
        """The float32 instance's variables, which every run starts from."""
        instance = self.instance(REFERENCE)
        call = Call(self.batch(FLOAT32), noise=Noise(self.seed("variables")))
        with self.attempting(Invocation(REFERENCE, call)):
            instance.create_variables(call.batch, call.noise)
        return instance.state()

    def batch(self, policy: str, variation: Variation = AS_DECLARED, draw: int = 0) -> Batch:
        """Inputs as the target expects them: in the compute dtype, or as its contract says."""
        if (variation, draw) != (AS_DECLARED, 0):
            return self._drawn(policy, variation, draw)
        if policy not in self._declared:
            self._declared[policy] = self._drawn(policy, variation, draw)
        return self._declared[policy]

    def _drawn(self, policy: str, variation: Variation, draw: int) -> Batch:
        batch = draw_batch(self.target, self.settings.seed + 1_000_003 * draw, variation)
        names = self.instance(REFERENCE).parameters
        positions = tuple(f"inputs[{i}]" for i, n in enumerate(names) if n in _STATE_PARAMETERS)

        def pin_recurrent_state(x: Input) -> Input:
            is_state = x.name.startswith(positions) or x.name.split("[")[0] in _STATE_PARAMETERS
            is_first = x.name.startswith("inputs[0]")
            return replace(x, pinned="compute") if is_state and not is_first and not x.pinned else x

        compute = compute_dtype(policy)
        contract = self.target.input_contract
        dtype = FLOAT32 if contract and contract[0] == FLOAT32 else compute
        return batch.map(pin_recurrent_state).fed_as(dtype, compute)

    def call(self, policy: str, training: bool = False, draw: int = 0) -> Call:
        batch = self.batch(policy, draw=draw)
        return Call(batch, self.state, training, Noise(self.seed("noise")), mode=self.mode)

    def rounded_call(self, policy: str, training: bool, variation: Variation, draw: int) -> Call:
        """Inputs, weights and noise that the policy holds exactly, so that none of them differs."""
        precision = format_of(policy)
        return Call(
            self.batch(policy, variation, draw).map_continuous(precision.round),
            self.remembered(("rounded", policy), lambda: self.state.map(precision.round)),
            training,
            Noise(self.seed(f"noise {draw}"), precision),
            mode=self.mode,
        )

    def run(self, invocation: Invocation, trace: Trace | None = None) -> Run:
        with self.attempting(invocation):
            return self.instance(invocation.setup).run(invocation.call, trace)

    def plain_run(self, policy: str, training: bool) -> tuple[Invocation, Run]:
        return self.run_on(policy, training, self.batch(policy))

    def run_on(self, policy: str, training: bool, batch: Batch) -> tuple[Invocation, Run]:
        """A run on the declared values, which `batch` may feed in other dtypes."""

        def compute() -> tuple[Invocation, Run]:
            invocation = Invocation(
                Setup(policy), replace(self.call(policy, training), batch=batch)
            )
            return invocation, self.run(invocation)

        dtypes = tuple(x.dtype for x in batch.inputs)
        return self.remembered(("plain", policy, training, dtypes), compute)

    @cached_property
    def phases(self) -> tuple[bool, ...]:
        """Inference and training, or only training if float32 shows no difference."""
        inference, training = (self.plain_run(FLOAT32, phase)[1] for phase in (False, True))
        same = inference.outputs.keys() == training.outputs.keys() and all(
            _identical(values, training.outputs[name]) for name, values in inference.outputs.items()
        )
        return (True,) if same else (False, True)


class CompiledSession(TargetSession):
    """The same instances and variables, called in another mode, with a reference of its own."""

    def __init__(self, eager: TargetSession, mode: str) -> None:
        super().__init__(eager.target, eager.backend, eager.settings)
        self.mode, self._eager, self._compiled = mode, eager, eager._compiled

    @property
    def eager(self) -> TargetSession:
        return self._eager

    def instance(self, setup: Setup) -> Instance:
        return self._eager.instance(setup)

    @property
    def module(self) -> str | None:
        return self._eager.module

    @property
    def state(self) -> State:
        return self._eager.state


def _identical(a: Any, b: Any) -> bool:
    return a.shape == b.shape and bool(np.all((a == b) | ((a != a) & (b != b))))
