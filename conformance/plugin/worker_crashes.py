"""Report the case that killed an xdist worker, and the cases that depend on it."""

from __future__ import annotations

import subprocess
import time
from contextlib import suppress
from typing import Any

import pytest

from conformance.core.cancelling import CANCELLED
from conformance.core.processes import Death
from conformance.plugin.cancelling import process_of
from conformance.plugin.messages import Pending, message_of
from conformance.plugin.options import Options
from conformance.plugin.outcomes import fill_report, outcome_of
from conformance.plugin.scheduling import tolerate_crashes
from conformance.results.cells import Cell
from conformance.results.storage import cell_from_json
from conformance.runner.process_crashes import cell_after, dependent_cell

_INTERRUPTED = pytest.ExitCode.INTERRUPTED


class CrashHandler:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._config, self._options = config, options
        # All of these are by test id.
        self._cases: dict[str, tuple[str, str, str, str]] = {}
        self._pending: dict[str, Pending] = {}
        self._started: dict[str, float] = {}
        self._crashes: dict[str, Cell] = {}

    def record(self, report: pytest.TestReport) -> None:
        message = message_of(report)
        self._cases.update(message.get("cases", {}))
        if "pending" in message:
            self._pending[report.nodeid] = message["pending"]
            self._started.setdefault(report.nodeid, time.monotonic())
        if "cell" in message:
            self._cases.pop(report.nodeid, None)
            self._pending.pop(report.nodeid, None)
            self._started.pop(report.nodeid, None)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        session: Any = self._config.pluginmanager.getplugin("dsession")
        if error is not None:
            tolerate_crashes(session.sched)
        if error is not None and hasattr(session.sched, "is_decided"):
            session.sched.is_decided = lambda crashed, other: bool(
                crashed in self._pending
                and _dependent_cell(self._crash(crashed, node), self._cases.get(other))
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
        cell = _dependent_cell(crash, self._cases.get(report.nodeid)) or crash
        fill_report(report, outcome_of(cell, self._options))


def _crashed_cell(pending: Pending, node: Any, seconds: float) -> Cell:
    """The cell of the step that was running when the worker died."""
    cell, timeout = cell_from_json(pending["cell"]), pending["timeout"]
    code = _exit_code(node)
    was_interrupted = getattr(node, "workeroutput", {}).get("exitstatus") == _INTERRUPTED
    if was_interrupted or code in CANCELLED:
        raise KeyboardInterrupt  # a signal to every process can reach a worker first
    if pending["has_verdict"]:
        return cell
    is_overdue = timeout is not None and seconds >= 0.9 * timeout
    return cell_after(Death(code, timeout if is_overdue else None), cell)


def _exit_code(node: Any) -> int | None:
    process = process_of(node)
    if process is None or hasattr(node, "workeroutput"):  # it is remote, or has signed off
        return None
    with suppress(subprocess.TimeoutExpired):
        return int(process.wait(timeout=5))
    return None


def _dependent_cell(step: Cell, case: tuple[str, str, str, str] | None) -> Cell | None:
    return dependent_cell(step, *case[1:]) if case and case[0] == step.target else None
