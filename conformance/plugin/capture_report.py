"""Report the checks of captured layers as tests of their own, after the tests that ran."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from typing import Any

import pytest

from conformance.core.errors import ConformanceError
from conformance.plugin.messages import (
    CAPTURE_OUTPUT,
    USAGE_ERROR,
    CapturedCall,
    CaptureResult,
    Message,
    RunInfo,
    message_of,
)
from conformance.plugin.options import Options
from conformance.plugin.outcomes import fill_report, outcome_of
from conformance.reporting.escaping import printable
from conformance.results.cells import Cell
from conformance.results.merge import require_alike_workers
from conformance.results.storage import cell_from_json, environment_from_json

_FILE = "conformance-capture"


class CaptureReporter:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._config, self._options = config, options
        self._from_workers: dict[str, CaptureResult] = {}
        self._checked = self._not_repeated = 0
        self._left_out: Counter[str] = Counter()
        self._reasons: dict[str, str] = {}
        self._problems: list[str] = []
        self._status: int | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        output = getattr(node, "workeroutput", {})
        if CAPTURE_OUTPUT in output:
            calls, *rest = json.loads(output[CAPTURE_OUTPUT])
            result = CaptureResult([CapturedCall(*c) for c in calls], *rest)
            self._from_workers[f"Worker {node.gateway.id}"] = result
        elif error is not None:
            self._problems.append(f"Worker {node.gateway.id} died, and what it captured is lost.")
            self._status = self._status or pytest.ExitCode.TESTS_FAILED

    def report(self, session: pytest.Session, own: CaptureResult) -> None:
        """Report what this process captured, and what the workers did."""
        environment: dict[str, Any] = {}
        from_workers = self._from_workers.values() if self._are_workers_alike() else ()
        for result in (own, *from_workers):
            environment = result.environment or environment
            if result.fatal is not None:
                self._problems.append(result.fatal)
                self._status = USAGE_ERROR
        merged = _without_repeats([call for result in from_workers for call in result.calls])
        # pytest shows its progress as a share of this number.
        session.testscollected += own.planned_cases + sum(len(call.cells) for call in merged)
        for call in itertools.chain(own.calls, merged):
            if call.cells:
                self._report_call(call, environment)
            else:
                self._left_out[call.class_name] += 1
                self._reasons.setdefault(call.class_name, call.reason)
            if session.shouldfail:
                break

    def _are_workers_alike(self) -> bool:
        facts = {
            name: environment_from_json(result.environment).versions
            for name, result in self._from_workers.items()
            if result.environment
        }
        try:
            require_alike_workers(facts)
        except ConformanceError as error:
            self._problems.append(str(error))
            self._status = USAGE_ERROR
            return False
        return True

    def _report_call(self, call: CapturedCall, environment: dict[str, Any]) -> None:
        cells = list(map(cell_from_json, call.cells))
        self._checked += 1
        self._not_repeated += not call.is_repeatable
        run = RunInfo(
            environment=environment,
            declared=[(call.name, cells[0].library, None)],
            selected={call.name: len(cells)},
        )
        for cell in cells:
            self._report_cell(cell, Message(run=run, version=call.version))

    def _report_cell(self, cell: Cell, message: Message) -> None:
        nodeid, hook = f"{_FILE}::captured[{cell.id}]", self._config.hook
        location = (_FILE, None, f"captured[{cell.id}]")
        hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
        for when in ("setup", "call", "teardown"):
            keywords = {"mixed_precision": 1}
            report = pytest.TestReport(nodeid, location, keywords, "passed", None, when)  # type: ignore[arg-type, unused-ignore]
            if when == "call":
                fill_report(report, outcome_of(cell, self._options))
                message_of(report).update(message)
            hook.pytest_runtest_logreport(report=report)
        hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._status is not None:
            session.exitstatus = max(session.exitstatus, self._status)

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("captured layers")
        lines = [f"Distinct calls: {self._checked} checked, {sum(self._left_out.values())} not."]
        if not self._checked and not self._left_out:
            lines = ["Nothing was captured. Keras's own layers, and those of tests, do not count."]
        if self._not_repeated:
            lines.append(
                f"Checked without a timeout or protection from crashes: {self._not_repeated}. "
                "Their tests did not make them again in a new process."
            )
        for kind, count in sorted(self._left_out.items()):
            lines.append(f"Not checked: {kind} ({count}). {self._reasons[kind]}")
        for line in (*lines, *dict.fromkeys(self._problems)):
            terminalreporter.write_line(printable(line))


def _without_repeats(calls: list[CapturedCall]) -> list[CapturedCall]:
    """Of the calls that several workers captured, keep those that one process would have kept."""
    real = {call.family for call in calls if not call.is_symbolic}
    kept: dict[str, CapturedCall] = {}
    for call in sorted(calls, key=lambda call: (call.name, call.test)):
        if not call.is_symbolic or call.family not in real:
            kept.setdefault(call.name, call)
    return list(kept.values())
