"""Calls that can be made again, and their float32 counterparts."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Iterator

import numpy as np

from conformance.backends.protocol import Call, TargetRaised
from conformance.core.policies import FLOAT32
from conformance.core.wording import one_line
from conformance.numerics.formats import format_of


@dataclass(frozen=True)
class Setup:
    """How an instance comes to be: under a global policy, perhaps with `dtype=` or a reload."""

    policy: str
    dtype: str | None = None
    reload: tuple[str, str] | None = None  # the route, and the global policy at loading
    fresh: bool = False  # built for one use, rather than shared


REFERENCE = Setup(FLOAT32)


@dataclass(frozen=True, eq=False)
class Invocation:
    """A call that can be made again, by diagnosis or by a reproducer."""

    setup: Setup
    call: Call


class Crash(Exception):
    """The target raised in this invocation. A check that lets it through has failed."""

    def __init__(self, invocation: Invocation, raised: TargetRaised) -> None:
        super().__init__(invocation, raised)
        self.invocation, self.raised = invocation, raised

    def __str__(self) -> str:
        text = one_line(" ".join(self.raised.text.strip().splitlines()[:3]))
        what = f"It raises {type(self.raised.error).__name__} {self.raised.stage.value}"
        return f"{what}: {text}" if text else f"{what}."


@contextmanager
def attempting(invocation: Invocation) -> Iterator[None]:
    """What the target raises in here becomes a `Crash` of this invocation."""
    try:
        yield
    except TargetRaised as raised:
        raise Crash(invocation, raised) from raised.error


def in_float32(call: Call, loss_scale: float = 1.0) -> Invocation:
    """The reference for a call: the same values, fed to the float32 instance."""
    batch = call.batch.map(lambda x: replace(x, dtype=FLOAT32) if x.is_float else x)
    return Invocation(
        REFERENCE, replace(call, batch=batch, loss_scale=call.loss_scale and loss_scale)
    )


def perturbed(call: Call, policy: str, seed: int, multiple: float = 1.0) -> Invocation:
    """The reference, with inputs, weights and noise off by up to some roundoffs of the policy."""
    rng = np.random.RandomState(seed)

    def change(values: Any) -> Any:
        return format_of(policy).perturb(values, rng, multiple)

    state = call.state and call.state.map(change)
    noise = replace(call.noise, perturbation=seed)
    return in_float32(
        replace(call, batch=call.batch.map_continuous(change), state=state, noise=noise)
    )
