"""What the death of a process means for the case that it ran, and for those that rest on it."""

from __future__ import annotations

from dataclasses import replace

from conformance.checks.registry import prerequisites, skip_reason
from conformance.core.processes import Death
from conformance.results import causes
from conformance.results.cells import ERROR, FAIL, SKIP, Cell

_SIGKILL = 9  # which Windows does not name


def cell_after(death: Death, pending: Cell) -> Cell:
    """`pending` is what `Runner.verdict` gave to `before_step` last."""
    message = describe_death(death, f"{pending.check} under {pending.policy}")
    if death.timeout is not None:
        return replace(pending, status=ERROR, cause=causes.TIMEOUT, message=message)
    if death.code == -_SIGKILL:
        return replace(pending, status=ERROR, cause=causes.OUT_OF_MEMORY, message=message)
    return replace(pending, message=message)


def describe_death(death: Death, step: str) -> str:
    if death.timeout is not None:
        return f"It did not finish {step} within {death.timeout:g} seconds."
    if death.code is None:
        return f"The process died in {step}."
    if death.code == -_SIGKILL:
        return f"The system killed the process in {step}, as it does when memory runs out."
    return f"The process died {'of' if death.code < 0 else 'with'} {death.ending} in {step}."


def did_not_finish(cell: Cell) -> bool:
    return cell.cause in (causes.PROCESS_CRASH, causes.TIMEOUT, causes.OUT_OF_MEMORY)


def dependent_cell(step: Cell, policy: str, check: str, mode: str) -> Cell | None:
    """The cell of a case that cannot get past this step, or None if it does not depend on it."""
    if mode != step.mode:
        return None
    if (check, policy) == (step.check, step.policy):
        return step
    if not did_not_finish(step) or (step.check, step.policy) not in prerequisites(check, policy):
        return None
    cell = replace(step, policy=policy, check=check)
    if step.status == FAIL:
        return replace(cell, status=SKIP, cause=None, message=skip_reason(step.check, policy))
    return cell
