"""Work out the cells of a worker that died."""

from __future__ import annotations

import signal
import subprocess
from contextlib import suppress
from dataclasses import replace
from typing import Any

from conformance.core.vocabulary import prerequisites, rests_on
from conformance.plugin.scheduling import case_in
from conformance.results import causes
from conformance.results.cells import ERROR, FAIL, SKIP, Cell


def cause_of_death(pending: Cell, node: Any, seconds: float, timeout: float | None) -> Cell:
    """The cell of the step that was under way."""
    if pending.cause != causes.PROCESS_CRASH or pending.message:
        return pending  # the verdict was in, and only its diagnosis was cut short
    step = f"{pending.check} under {pending.policy}"
    if timeout is not None and seconds >= 0.9 * timeout:
        message = f"It did not finish {step} within {timeout:g} seconds."
        return replace(pending, status=ERROR, cause=causes.TIMEOUT, message=message)
    code = _exit_code(node)
    if code is not None and code < 0 and signal.Signals(-code).name == "SIGKILL":
        message = f"The system killed the process in {step}, as it does when memory runs out."
        return replace(pending, status=ERROR, cause=causes.OUT_OF_MEMORY, message=message)
    how = (
        ""
        if code is None
        else f" with status {code}"
        if code >= 0
        else f" of {signal.Signals(-code).name}"
    )
    return replace(pending, message=f"The process died{how} in {step}.")


def _exit_code(node: Any) -> int | None:
    # Only a local worker has a process to ask.
    with suppress(AttributeError, subprocess.TimeoutExpired):
        return int(node.gateway._io.popen.wait(timeout=5))
    return None


def consequence(step: Cell, nodeid: str) -> Cell | None:
    """The cell of a case that cannot get past this step, or None if it does not depend on it."""
    case = case_in(nodeid)
    if case is None or case[3] != step.mode:
        return None
    _, policy, check, _ = case
    if (check, policy) == (step.check, step.policy):
        return step
    died = step.cause in (causes.PROCESS_CRASH, causes.TIMEOUT, causes.OUT_OF_MEMORY)
    if not died or (step.check, step.policy) not in prerequisites(check, policy):
        return None
    cell = replace(step, policy=policy, check=check)
    if step.status == FAIL:
        return replace(cell, status=SKIP, cause=None, message=rests_on(step.check, policy))
    return cell
