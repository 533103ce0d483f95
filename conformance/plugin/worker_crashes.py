"""Report the case that killed an xdist worker, and the cases that depend on it."""

from __future__ import annotations

import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pytest

from conformance.checks.registry import prerequisites, rests_on
from conformance.plugin.messages import Pending, message_of
from conformance.plugin.options import Options
from conformance.plugin.outcomes import fill_report, outcome_of
from conformance.plugin.scheduling import case_in
from conformance.results import causes
from conformance.results.cells import ERROR, FAIL, SKIP, Cell
from conformance.results.storage import cell_from_json


class CrashHandler:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._config, self._options = config, options
        # All three are by test id.
        self._pending: dict[str, Pending] = {}
        self._started: dict[str, float] = {}
        self._crashes: dict[str, Cell] = {}

    def record(self, report: pytest.TestReport) -> None:
        message = message_of(report)
        if "pending" in message:
            self._pending[report.nodeid] = message["pending"]
            self._started.setdefault(report.nodeid, time.monotonic())
        if "cell" in message:
            self._pending.pop(report.nodeid, None)
            self._started.pop(report.nodeid, None)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        session: Any = self._config.pluginmanager.getplugin("dsession")
        if error is not None and hasattr(session.sched, "is_decided"):
            session.sched.is_decided = lambda crashed, other: bool(
                crashed in self._pending and _dependent_cell(self._crash(crashed, node), other)
            )

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any, sched: Any) -> None:
        if crashitem not in self._pending:
            return
        crash = self._crash(crashitem, report.node)
        # xdist gives up after a few workers die. A crash that a target caused should not count.
        self._config.pluginmanager.getplugin("dsession")._failed_nodes_count -= 1
        self._fill(report, crash)
        for nodeid in getattr(sched, "decided", ()):
            decided = pytest.TestReport(nodeid, report.location, {}, "failed", None, "call")
            decided.node = report.node  # type: ignore[attr-defined]
            self._fill(decided, crash)
            self._config.hook.pytest_runtest_logreport(report=decided)

    def _crash(self, nodeid: str, node: Any) -> Cell:
        if nodeid not in self._crashes:
            seconds = time.monotonic() - self._started[nodeid]
            self._crashes[nodeid] = _crashed_cell(self._pending[nodeid], node, seconds)
        return self._crashes[nodeid]

    def _fill(self, report: pytest.TestReport, crash: Cell) -> None:
        cell = _dependent_cell(crash, report.nodeid) or crash
        fill_report(report, outcome_of(cell, self._options))


def _crashed_cell(pending: Pending, node: Any, seconds: float) -> Cell:
    """The cell of the step that was running when the worker died."""
    cell, timeout = cell_from_json(pending["cell"]), pending["timeout"]
    if pending["has_verdict"]:
        return cell
    step = f"{cell.check} under {cell.policy}"
    if timeout is not None and seconds >= 0.9 * timeout:
        message = f"It did not finish {step} within {timeout:g} seconds."
        return replace(cell, status=ERROR, cause=causes.TIMEOUT, message=message)
    code = _exit_code(node)
    if code is None:
        how = ""
    elif code >= 0:
        how = f" with status {code}"
    elif -code == signal.SIGKILL:
        message = f"The system killed the process in {step}, as it does when memory runs out."
        return replace(cell, status=ERROR, cause=causes.OUT_OF_MEMORY, message=message)
    else:
        how = f" of {signal.Signals(-code).name}"
    return replace(cell, message=f"The process died{how} in {step}.")


def _exit_code(node: Any) -> int | None:
    # Only a local worker has a process to ask.
    with suppress(AttributeError, subprocess.TimeoutExpired):
        return int(node.gateway._io.popen.wait(timeout=5))
    return None


def _dependent_cell(step: Cell, nodeid: str) -> Cell | None:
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
