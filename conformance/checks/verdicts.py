"""Run a check after those that it rests on, and decide whom a crash is to be blamed on."""

from __future__ import annotations

import traceback
from dataclasses import replace
from pathlib import Path

from conformance.backends.protocol import Unavailable
from conformance.checks import RULES
from conformance.checks.outcome import Outcome, crashed, errored, skipped, unavailable
from conformance.core.errors import ConformanceError
from conformance.core.policies import FLOAT32
from conformance.core.vocabulary import EAGER, MODELESS_CHECKS, foundations, rests_on
from conformance.execution.invocations import Crash
from conformance.execution.session import TargetSession
from conformance.results import causes
from conformance.results.cells import ERROR, FAIL


def judge(session: TargetSession, check: str, policy: str) -> Outcome:
    """The same outcome whichever cells ran before: it works out for itself what it needs."""
    if (check, policy) not in session.outcomes:
        session.outcomes[check, policy] = _obstacle(session, check, policy) or _apply(
            session, check, policy
        )
    return session.outcomes[check, policy]


def _obstacle(session: TargetSession, check: str, policy: str) -> Outcome | None:
    if (check, policy) != ("forward", FLOAT32):
        reference = judge(session, "forward" if policy == FLOAT32 else check, FLOAT32)
        if reference.status == ERROR or reference.is_unavailable:
            return reference
    for foundation in foundations(check):
        below = judge(session, foundation, policy)
        if below.status == ERROR or below.is_unavailable:
            return below
        if below.status == FAIL:
            return skipped(rests_on(foundation, policy))
    return None


def _apply(session: TargetSession, check: str, policy: str) -> Outcome:
    if session.mode == EAGER:
        return _rule(session, check, policy)
    if check in MODELESS_CHECKS:
        return judge(session.eager, check, policy)
    outcome = _rule(session, check, policy)
    if outcome.cause == causes.BROKEN_IN_FLOAT32 and outcome.crash is not None:
        eagerly = judge(session.eager, check, FLOAT32)
        if eagerly.status != ERROR:
            reason = f"It does not run in {session.mode} mode in float32 either. {outcome.crash}"
            return unavailable(reason)
    return outcome


def _rule(session: TargetSession, check: str, policy: str) -> Outcome:
    try:
        outcome = RULES[check](session, policy)
    except Crash as crash:
        outcome = crashed(crash)
    except Unavailable as reason:
        return unavailable(str(reason))
    except ConformanceError as error:
        cause = error.code if error.code in causes.USUAL_FIX else causes.BAD_DECLARATION
        return errored(f"{error.message} {error.hint}", cause)
    except MemoryError:
        return errored("The check ran out of memory.", causes.OUT_OF_MEMORY)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        return errored(f"The harness raised {error!r} at {where}.", causes.HARNESS_ERROR)
    return _blame(outcome, policy)


def _blame(outcome: Outcome, policy: str) -> Outcome:
    if outcome.crash is not None and outcome.crash.raised.out_of_memory:
        return replace(outcome, status=ERROR, cause=causes.OUT_OF_MEMORY)
    setup = outcome.invocation.setup if outcome.invocation else None
    in_reference = setup is not None and setup.policy == FLOAT32 and setup.dtype is None
    if outcome.status == FAIL and (policy == FLOAT32 or in_reference):
        message = f"It is broken in float32, so precision is not to blame. {outcome.message}"
        return replace(outcome, status=ERROR, cause=causes.BROKEN_IN_FLOAT32, message=message)
    return outcome
