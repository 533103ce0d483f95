"""A target's instances, one for each policy, and the inputs and weights that they start from."""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import cached_property

from conformance.backends.backend import Backend
from conformance.backends.instance import Instance
from conformance.backends.protocol import Call, State, Wrap
from conformance.core.kinds import SCORERS
from conformance.core.policies import FLOAT32, compute_dtype
from conformance.core.settings import Settings
from conformance.core.targets import Target
from conformance.execution.invocations import REFERENCE, Invocation, Setup, attempting
from conformance.numerics.batches import (
    AS_DECLARED,
    Batch,
    Input,
    Variation,
    derived_seed,
    draw_batch,
)
from conformance.numerics.noise import Noise

_STATE_PARAMETERS = ("state", "states", "initial_state")


class Builds:
    """Every mode shares them. With an `original`, float32's instance and weights are that one's."""

    def __init__(
        self, target: Target, backend: Backend, settings: Settings, original: Builds | None = None
    ) -> None:
        self.target, self.backend, self.settings = target, backend, settings
        self._original = original
        self.wrap: Wrap | None = None
        self._instances: dict[Setup, Instance] = {}
        self._declared_batches: dict[str, Batch] = {}

    def wrapped(self, wrap: Wrap) -> Builds:
        target, build = copy.copy(self.target), self.target.build
        target.build = lambda **options: wrap(lambda: build(**options))
        builds = Builds(target, self.backend, self.settings, original=self)
        builds.wrap = wrap
        return builds

    def release(self) -> None:
        self._instances.clear()
        self._declared_batches.clear()

    def seed(self, purpose: str) -> int:
        return derived_seed(self.settings.seed, purpose)

    def instance(self, setup: Setup) -> Instance:
        if self._original is not None and replace(setup, fresh=False) == REFERENCE:
            return self._original.instance(setup)
        if setup in self._instances:
            return self._instances[setup]
        with attempting(Invocation(setup, Call(draw_batch(self.target, self.settings.seed)))):
            built = self.backend.build(self.target, setup.policy, self.seed("build"), setup.dtype)
        if setup.dtype is None and not setup.fresh:
            self._instances[setup] = built
        return built

    @property
    def module(self) -> str | None:
        """The module that defines the target, once it has been built."""
        return self._instances[REFERENCE].module if REFERENCE in self._instances else None

    @cached_property
    def state(self) -> State:
        """The float32 instance's variables, which every run starts from."""
        if self._original is not None:
            return self._original.state
        instance = self.instance(REFERENCE)
        call = Call(self.batch(FLOAT32), noise=Noise(self.seed("variables")))
        with attempting(Invocation(REFERENCE, call)):
            instance.create_variables(call.batch, call.noise)
        return instance.state()

    def batch(self, policy: str, variation: Variation = AS_DECLARED, draw: int = 0) -> Batch:
        """Inputs as the target expects them: in the compute dtype, or as its contract says."""
        if (variation, draw) != (AS_DECLARED, 0):
            return self._draw(policy, variation, draw)
        if policy not in self._declared_batches:
            self._declared_batches[policy] = self._draw(policy, variation, draw)
        return self._declared_batches[policy]

    def _draw(self, policy: str, variation: Variation, draw: int) -> Batch:
        batch = draw_batch(self.target, self.settings.seed + 1_000_003 * draw, variation)
        names = self.instance(REFERENCE).parameters
        positions = tuple(f"inputs[{i}]" for i, n in enumerate(names) if n in _STATE_PARAMETERS)

        def pin_recurrent_state(x: Input) -> Input:
            is_state = x.name.startswith(positions) or x.name.split("[")[0] in _STATE_PARAMETERS
            is_first = x.name.startswith("inputs[0]")
            return replace(x, pinned="compute") if is_state and not is_first and not x.pinned else x

        def as_data(x: Input) -> Input:
            """Labels and weights come from the data set, so rounding them is already a fault."""
            is_data = x.is_float and x.name != "inputs[1]"
            return replace(x, pinned=FLOAT32, continuous=False) if is_data else x

        if self.instance(REFERENCE).kind in SCORERS:
            batch = batch.map(as_data)
        compute = compute_dtype(policy)
        contract = self.target.input_contract
        dtype = FLOAT32 if contract and contract[0] == FLOAT32 else compute
        return batch.map(pin_recurrent_state).fed_as(dtype, compute)
