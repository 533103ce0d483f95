"""Judge a target under a workaround, against the float32 results of the target as it was."""

from __future__ import annotations

from dataclasses import replace
from typing import Hashable, NamedTuple

from conformance.backends.protocol import Wrap
from conformance.checks.declaration import Outcome
from conformance.checks.registry import CHECKS, checks_of
from conformance.checks.verdicts import Judge
from conformance.core.policies import FLOAT32
from conformance.execution.session import TargetSession
from conformance.results import causes
from conformance.results.cells import ERROR, FAIL, SKIP, WARN

ESSENTIALS = ("forward", "gradient", "parity")  # a workaround must not break these


class Attempts:
    """The workarounds that were tried on one target. Its failing cells share their outcomes."""

    def __init__(self) -> None:
        self._judges: dict[tuple[str, Hashable], Judge] = {}

    def judge(self, original: Judge, key: Hashable, wrap: Wrap) -> Judge:
        """The judge of the target under the workaround `wrap`, which `key` names."""
        plain = original.session
        if (plain.mode, key) not in self._judges:
            eager = None if original.eager is original else self.judge(original.eager, key, wrap)
            builds = plain.builds.wrapped(wrap)
            session = TargetSession(builds, plain.mode, eager.session if eager else None, plain)
            self._judges[plain.mode, key] = Judge(session, eager, original)
        return self._judges[plain.mode, key]


def release(tried: Judge) -> None:
    """Keep only the verdicts, because a search builds a large model many times."""
    if not tried.session.is_workaround:
        return  # the target's own cells need the rest
    tried.session.release()
    for key, outcome in tried.outcomes.items():
        tried.outcomes[key] = replace(outcome, invocation=None, crash=None, deviation=None)


def mends(tried: Judge, check: str, policy: str) -> bool:
    """Whether the check now passes, and the essentials hold. The likeliest to fail runs first."""
    known = (tried.outcomes.get((name, policy)) for name in ESSENTIALS)
    if any(outcome is not None and outcome.status == FAIL for outcome in known):
        return False
    if not _is_mended(tried.outcome(check, policy), check):
        return False
    return all(_holds(tried, name, policy) for name in ESSENTIALS)


class Gaps(NamedTuple):
    """The checks that keep a workaround from being verified."""

    still_fails: tuple[str, ...]
    not_checked: tuple[str, ...]


def gaps_of(tried: Judge, original: Judge, mended: str, policy: str) -> Gaps:
    """Run every check. One that skips because it does not apply to the target is no gap."""
    failing, unchecked = [], []
    for name in checks_of(original.session.settings):
        if CHECKS[name].is_slow and name != mended and original.session.is_costly:
            unchecked.append(name)
            continue
        outcome = tried.outcome(name, policy)
        if outcome.status == FAIL:
            failing.append(name)
        elif outcome.status == ERROR or outcome.is_unavailable:
            unchecked.append(name)
    return Gaps(tuple(failing), tuple(unchecked))


def _is_mended(outcome: Outcome, check: str) -> bool:
    """Two warnings leave nothing of the fault: less speed, and a limit on undeclared inputs."""
    is_slow = (check, outcome.cause) in (
        ("dtypes", causes.IGNORED_POLICY),
        ("cost", causes.LITTLE_GAIN),
    )
    is_harmless = is_slow or CHECKS[check].searches_inputs
    holds_as_declared = outcome.measurements.get("searched") is False
    return outcome.is_right or holds_as_declared or (outcome.status == WARN and is_harmless)


def _holds(tried: Judge, check: str, policy: str) -> bool:
    outcome = tried.outcome(check, policy)
    if outcome.status == SKIP:  # as for a target without gradients, whatever its policy
        return check == "gradient" and tried.outcome(check, FLOAT32).status == SKIP
    return outcome.is_right
