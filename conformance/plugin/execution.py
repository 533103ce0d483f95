"""Run cases in this process, and tell the recorder what they found."""

from __future__ import annotations

import gc
import time
from collections import Counter
from dataclasses import asdict, replace
from typing import Any, Generator

import pytest

from conformance.core.errors import ConformanceError, ignoring_warnings
from conformance.core.packages import likely_library, version_of
from conformance.core.settings import limit_memory
from conformance.core.targets import Case
from conformance.plugin.collection import Collector, case_of, limit_time
from conformance.plugin.messages import MESSAGE, Message, Pending, RunInfo
from conformance.plugin.options import Options
from conformance.plugin.outcomes import is_known, outcome_of
from conformance.plugin.watchdog import Watchdog
from conformance.results import causes
from conformance.results.cells import ERROR, SKIP, Cell
from conformance.results.storage import cell_to_json
from conformance.runner import Runner
from conformance.runner.confirmation import Confirmation
from conformance.runner.steps import explain


class Executor:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._config, self._options = config, options
        self._runner = Runner(options.settings, config.rootpath, separates_libraries=True)
        self._confirmation = Confirmation()
        modes = options.modes or [self._runner.default_mode()]
        self.collector = Collector(options, self._execute, modes)
        self._timeout: float | None = None
        self._started = 0.0
        self._message = Message()
        self._has_sent_run_info = False
        self._item: pytest.Item
        self._verdict: Cell | None = None  # of the current case, while it is being diagnosed
        if options.is_conformance_run and hasattr(config, "workerinput"):
            config.pluginmanager.register(_WorkerCleanup(config), "conformance-cleanup")
        if hasattr(config, "workerinput"):
            config.pluginmanager.register(Watchdog(), "conformance-watchdog")

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self.collector.select(self._config, items)
        for item in items:
            if case_of(item) is not None:
                limit_time(self._config, item)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, settings: Any) -> None:
        self._timeout, self._started = settings.timeout, time.monotonic()

    def pytest_runtest_logfinish(self) -> None:
        self._timeout = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        self._item = item

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._attach_message((yield).get_result())

    def _execute(self, case: Case) -> None:
        __tracebackhide__ = True
        try:
            self._send_run_info()
        except ConformanceError as error:
            self._message["fatal"] = str(error)
            self._item.session.shouldstop = error.code
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        outcome = outcome_of(self._cell(case), self._options)
        self._message.update(outcome.message())
        self._message["version"] = version_of(outcome.cell.library)
        if outcome.status == "skipped":
            pytest.skip(outcome.text)
        if outcome.status == "xfailed":
            pytest.xfail(outcome.text)
        if outcome.status == "failed":
            error_to_debug = self._config.getoption("usepdb") and self._runner.error_of(
                case.target, case.check, case.policy, case.mode
            )
            if error_to_debug:
                raise error_to_debug
            pytest.fail(outcome.text, pytrace=False)

    @ignoring_warnings()
    def _send_run_info(self) -> None:
        if self._has_sent_run_info:
            return
        environment = replace(self._runner.environment(), name=self._options.name)
        cases = filter(None, map(case_of, self._item.session.items))
        self._message["run"] = RunInfo(
            environment=asdict(environment),
            declared=self.collector.declared(),
            selected=dict(Counter(case.target.name for case in cases)),
        )
        limit_memory(self._options.memory_limit)
        self._has_sent_run_info = True

    @ignoring_warnings()
    def _cell(self, case: Case) -> Cell:
        target = case.target
        cell = Cell(likely_library(target), target.name, case.policy, case.check, case.mode)
        self._verdict = None
        arguments, test_id = (target, case.policy, case.check, case.mode), self._item.nodeid
        try:
            verdict = self._runner.verdict(
                *arguments, test_id=test_id, before_step=self._send_pending
            )
            self._verdict = verdict.cell
            if self._options.report is not None:
                verdict = self._confirmation.confirmed(verdict, self._send_pending)
            return explain(
                verdict,
                self._send_pending,
                for_a_report=self._options.report is not None,
                is_known=lambda cell: is_known(cell, self._options),
            )
        except pytest.skip.Exception as reason:  # such as importorskip in a build function
            return replace(cell, status=SKIP, message=str(reason))
        except pytest.fail.Exception as failure:
            if self._verdict is not None:
                return self._verdict
            cause = causes.TIMEOUT if self._has_timed_out() else causes.BAD_DECLARATION
            return replace(cell, status=ERROR, cause=cause, message=str(failure))

    def _has_timed_out(self) -> bool:
        return self._timeout is not None and time.monotonic() - self._started >= self._timeout

    def _send_pending(self, cell: Cell) -> None:
        has_verdict = self._verdict is not None
        if has_verdict:
            self._verdict = cell  # with as much of the diagnosis as is done
        if not hasattr(self._config, "workerinput"):
            return
        self._message["pending"] = Pending(
            cell=cell_to_json(cell), has_verdict=has_verdict, timeout=self._timeout
        )
        # The message travels on an extra set-up report, which other plugins ignore since it passed.
        item = self._item
        report = pytest.TestReport(item.nodeid, item.location, {}, "passed", None, "setup")
        self._attach_message(report)
        item.ihook.pytest_runtest_logreport(report=report)

    def _attach_message(self, report: pytest.TestReport) -> None:
        if self._message:
            setattr(report, MESSAGE, self._message)
            self._message = Message()


class _WorkerCleanup:
    """Free what pytest keeps of each finished test, so that a worker's memory does not grow."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._previous: pytest.Item | None = None

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if self._previous is None:
            gc.freeze()  # or each full collection would go through the framework and every case
        else:
            vars(self._previous).pop("cancel_timeout", None)  # holds pytest-timeout's thread
        self._previous = item
        # The controller has the reports already, and nobody reads a worker's terminal.
        getattr(self._config.pluginmanager.getplugin("terminalreporter"), "stats", {}).clear()
