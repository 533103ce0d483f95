"""Make a verdict: run a check after those that it rests on, and decide who is to blame."""

from __future__ import annotations

import traceback
from dataclasses import replace
from pathlib import Path

from conformance.backends.faults import HarnessFault
from conformance.backends.protocol import Unavailable
from conformance.checks.declaration import Outcome, crashed, errored, skipped, unavailable
from conformance.checks.registry import CHECKS, foundations, rule_for, skip_reason
from conformance.core.errors import ConformanceError
from conformance.core.files import is_full_disk
from conformance.core.kinds import with_article
from conformance.core.policies import FLOAT32
from conformance.execution.invocations import Crash
from conformance.execution.session import TargetSession
from conformance.results import causes
from conformance.results.cells import ERROR, FAIL


class Judge:
    """Works out each outcome of one session once.

    `eager` judges the same target in eager mode. Under a workaround, `original` judges the target
    as it was declared, and gives the outcomes under float32.
    """

    def __init__(
        self, session: TargetSession, eager: Judge | None = None, original: Judge | None = None
    ) -> None:
        self.session, self.eager, self._original = session, eager or self, original
        self.outcomes: dict[tuple[str, str], Outcome] = {}

    def outcome(self, check: str, policy: str) -> Outcome:
        """It is the same whichever cases ran before, since it works out what it needs itself."""
        if policy == FLOAT32 and self._original is not None:
            return self._original.outcome(check, policy)
        if (check, policy) not in self.outcomes:
            found = self._obstacle(check, policy) or self._in_this_mode(check, policy)
            self.outcomes[check, policy] = found
        return self.outcomes[check, policy]

    def _obstacle(self, check: str, policy: str) -> Outcome | None:
        """The outcome to give if float32, or a check that this one rests on, does not hold."""
        if (check, policy) != ("forward", FLOAT32):
            reference = self.outcome("forward" if policy == FLOAT32 else check, FLOAT32)
            if reference.status == ERROR or reference.is_unavailable:
                return reference
        for foundation in foundations(check):
            below = self.outcome(foundation, policy)
            if below.status == ERROR or (
                below.is_unavailable and not CHECKS[foundation].is_optional
            ):
                return below
            if below.status == FAIL:
                return skipped(skip_reason(foundation, policy))
        return None

    def _in_this_mode(self, check: str, policy: str) -> Outcome:
        if self.eager is self:
            return self._apply_rule(check, policy)
        if not CHECKS[check].depends_on_mode:
            return self.eager.outcome(check, policy)
        outcome = self._apply_rule(check, policy)
        crashes_in_float32 = outcome.cause == causes.BROKEN_IN_FLOAT32 and outcome.crash
        if crashes_in_float32 and self.eager.outcome(check, FLOAT32).status != ERROR:
            mode = self.session.mode
            return unavailable(f"It does not run in {mode} mode in float32 either. {outcome.crash}")
        return outcome

    def _apply_rule(self, check: str, policy: str) -> Outcome:
        try:
            rule = rule_for(check, self.session.kind)
            if rule is None:
                return skipped(f"It does not apply to {with_article(self.session.kind)}.")
            outcome = rule(self.session, policy, self.outcome)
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
            return harness_error(error)
        return _unless_precision_is_blameless(outcome, policy)


def harness_error(error: BaseException) -> Outcome:
    whole = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    fault = error.__cause__ if isinstance(error, HarnessFault) and error.__cause__ else error
    if is_full_disk(fault):
        return errored("The disk had no room for a temporary file.", causes.DISK_FULL)
    place = traceback.extract_tb(fault.__traceback__)[-1]
    message = f"The harness raised {fault!r} at {Path(place.filename).name}:{place.lineno}."
    return errored(message, causes.HARNESS_ERROR, evidence=whole.rstrip())


def _unless_precision_is_blameless(outcome: Outcome, policy: str) -> Outcome:
    """A lack of memory, or a failure that float32 has too, is an `error` and not a `fail`."""
    if outcome.crash is not None and outcome.crash.raised.out_of_memory:
        return replace(outcome, status=ERROR, cause=causes.OUT_OF_MEMORY)
    setup = outcome.invocation.setup if outcome.invocation else None
    in_reference = setup is not None and setup.policy == FLOAT32 and setup.dtype is None
    if outcome.status == FAIL and (policy == FLOAT32 or in_reference):
        message = f"It is broken in float32, so precision is not to blame. {outcome.message}"
        return replace(outcome, status=ERROR, cause=causes.BROKEN_IN_FLOAT32, message=message)
    return outcome
