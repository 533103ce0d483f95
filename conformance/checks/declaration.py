"""How a check is declared, and what its rule returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Mapping, Sequence

from conformance.backends.trace import Frame
from conformance.core.kinds import LAYER
from conformance.execution.comparison import Deviation
from conformance.execution.invocations import Crash, Invocation
from conformance.execution.moving import Move
from conformance.execution.session import TargetSession
from conformance.results.cells import ERROR, FAIL, PASS, SKIP, WARN


@dataclass(frozen=True, eq=False)
class Outcome:
    """A verdict, and what diagnosis needs in order to explain it.

    A check that knows the cause and the place sets `cause` and `frames`. Otherwise it points at
    the `crash`, or at the `tensor` that is wrong in the `invocation`.
    """

    status: str
    message: str = ""
    measurements: Mapping[str, Any] = field(default_factory=dict)
    cause: str | None = None
    frames: tuple[Frame, ...] = ()
    sublayer: str = ""
    evidence: str | None = None
    fix: str | None = None  # if the check can name what to change
    invocation: Invocation | None = None
    tensor: str | None = None
    crash: Crash | None = None
    deviation: Deviation | None = None  # how far `tensor` is from float32's
    gradients: Sequence[Deviation] | None = None  # those of a step, if they are close to float32's
    move: Move | None = None  # how the weights in `invocation` were moved
    op: str | None = None  # the one that has no kernel
    is_note: bool = False  # a pass whose message is listed in reports
    is_unavailable: bool = False  # a skip that the checks which rest on it share

    @property
    def is_right(self) -> bool:
        """Whether it is a pass, or only warns that an op would fall back to the host."""
        return self.status == PASS or (self.status == WARN and self.op is not None)


# Gives a rule the outcome of another check, by the names of the check and of the policy.
Earlier = Callable[[str, str], Outcome]
Rule = Callable[[TargetSession, str, Earlier], Outcome]


@dataclass(frozen=True)
class Check:
    name: str  # it is part of each test id, and so has no hyphen
    rule: Rule  # it runs under float32 too, and a `Crash` that it lets through fails the check
    order: int  # its place in reports
    kinds: tuple[str, ...] = (LAYER,)  # others are skipped, unless a check of this name has them
    rests_on: str | None = None  # the check that must not fail, for this one to mean anything
    depends_on_mode: bool = True  # if not, compiled modes take the eager outcome
    decides_for_models: bool = False  # `conformance check` always runs it, and answers by it
    is_slow: bool = False  # it runs the target many times, so a large one's workarounds skip it
    searches_inputs: bool = False  # its `warn` is a failure beyond the declared inputs
    is_optional: bool = False  # where it is unavailable, the checks that rest on it still run
    compares: bool = False  # with float32's numbers, so no target is compatible if it is skipped
    needs_compiler: bool = False  # it is part of a run only if a GPU is named to compile for


def passed(message: str = "", **details: Any) -> Outcome:
    return Outcome(PASS, message, **details)


def noted(message: str, **details: Any) -> Outcome:
    """For what the user sees at once or asked for, and for what is Keras's own doing."""
    return Outcome(PASS, message, is_note=True, **details)


def warned(message: str, **details: Any) -> Outcome:
    return Outcome(WARN, message, **details)


def failed(message: str, **details: Any) -> Outcome:
    return Outcome(FAIL, message, **details)


def errored(message: str, cause: str, **details: Any) -> Outcome:
    return Outcome(ERROR, message, cause=cause, **details)


def skipped(reason: str) -> Outcome:
    return Outcome(SKIP, reason)


def unavailable(reason: str) -> Outcome:
    return Outcome(SKIP, reason, is_unavailable=True)


def crashed(crash: Crash) -> Outcome:
    return failed(str(crash), invocation=crash.invocation, crash=crash)
