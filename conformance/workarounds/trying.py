"""Judge a target under a workaround, against the float32 results of the target as it was."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any, Callable, Hashable, TypeVar

from conformance.backends.instance import Instance
from conformance.backends.protocol import Run, State
from conformance.checks.outcome import Outcome
from conformance.checks.verdicts import judge
from conformance.core.policies import FLOAT32
from conformance.core.vocabulary import EAGER, MODELESS_CHECKS, foundations
from conformance.execution.invocations import REFERENCE, Invocation, Setup
from conformance.execution.session import TargetSession
from conformance.results import causes
from conformance.results.cells import FAIL, PASS, SKIP, WARN

Value = TypeVar("Value")
Wrap = Callable[[Callable[[], Any]], Any]  # from the plain build to the object under the workaround

ESSENTIALS = ("forward", "gradient", "parity")
# What a session remembers that is float32's alone.
_SHARED_WORK = ("rounded", "gradients", "fit", "functional", "shifted")


class Alternative(TargetSession):
    """Shares the original's float32 instance and runs, so a workaround is held to the original."""

    def __init__(self, original: TargetSession, key: Hashable, wrap: Wrap) -> None:
        target, build = copy.copy(original.target), original.target.build
        target.build = lambda **options: wrap(lambda: build(**options))
        super().__init__(target, original.backend, original.settings)
        self._original, self._key, self._wrap, self.mode = original, key, wrap, original.mode

    @property
    def eager(self) -> TargetSession:
        return alternative(self._original.eager, self._key, self._wrap)

    @property
    def state(self) -> State:
        return self._original.state

    @property
    def phases(self) -> tuple[bool, ...]:
        return self._original.phases

    def instance(self, setup: Setup) -> Instance:
        is_reference = replace(setup, fresh=False) == REFERENCE
        return self._original.instance(setup) if is_reference else super().instance(setup)

    def remembered(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        parts = key if isinstance(key, tuple) else (key,)
        is_shared = parts[:2] == ("plain", FLOAT32) or parts[0] in _SHARED_WORK
        remember = self._original.remembered if is_shared else super().remembered
        return remember(key, compute)

    def reference(self, key: Hashable, invocation: Callable[[], Invocation]) -> Run:
        return self._original.reference(key, invocation)

    def adopt_references(self, check: str) -> None:
        if isinstance(self.eager, Alternative) and self.mode != EAGER and check in MODELESS_CHECKS:
            self.eager.adopt_references(check)
        for name in ("forward", *foundations(check), check):
            self.outcomes[name, FLOAT32] = judge(self._original, name, FLOAT32)

    def release(self) -> None:
        """Keep the verdicts alone: a search builds a large model many times."""
        self._instances.clear()
        self._declared.clear()
        self._recent.clear()
        for key, outcome in self.outcomes.items():
            self.outcomes[key] = replace(outcome, invocation=None, crash=None, deviation=None)


def alternative(session: TargetSession, key: Hashable, wrap: Wrap) -> Alternative:
    if key not in session.alternatives:
        session.alternatives[key] = Alternative(session, key, wrap)
    found = session.alternatives[key]
    assert isinstance(found, Alternative)
    return found


def outcome_of(tried: TargetSession, check: str, policy: str) -> Outcome:
    if isinstance(tried, Alternative):
        tried.adopt_references(check)
    return judge(tried, check, policy)


def mends(tried: TargetSession, check: str, policy: str) -> bool:
    """Whether the check now passes, and the essentials hold. The likeliest to fail runs first."""
    known = (tried.outcomes.get((name, policy)) for name in ESSENTIALS)
    if any(outcome is not None and outcome.status == FAIL for outcome in known):
        return False
    if not _is_a_pass(outcome_of(tried, check, policy), check):
        return False
    return all(_holds(tried, name, policy) for name in ESSENTIALS)


def _is_a_pass(outcome: Outcome, check: str) -> bool:
    """Two warnings leave nothing of the fault: no speed-up, and a limit on undeclared inputs."""
    is_slow = check == "dtypes" and outcome.cause == causes.IGNORED_POLICY
    return outcome.status == PASS or (outcome.status == WARN and (is_slow or check == "stress"))


def _holds(tried: TargetSession, check: str, policy: str) -> bool:
    outcome = outcome_of(tried, check, policy)
    if outcome.status == SKIP:  # as for a target without gradients, whatever its policy
        return check == "gradient" and outcome_of(tried, check, FLOAT32).status == SKIP
    return outcome.status == PASS or outcome.cause == causes.DECLARED_TOLERANCE
