"""Run cases in this process, and tell the recorder what they found."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any, Generator

import pytest

from conformance.core.cases import Case
from conformance.core.errors import ConformanceError
from conformance.core.packages import likely_library, version_of
from conformance.core.settings import limit_memory
from conformance.plugin.collection import Collector, case_of, limit_time
from conformance.plugin.expectations import is_known, rule
from conformance.plugin.memory import ThriftyWorker
from conformance.plugin.messages import MESSAGE
from conformance.plugin.options import Options
from conformance.results import causes
from conformance.results.cells import ERROR, SKIP, Cell
from conformance.results.storage import cell_to_json
from conformance.runner import Runner


class Executor:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._config, self._options = config, options
        self._runner = Runner(options.settings, config.rootpath)
        modes = options.modes or [self._runner.default_mode()]
        self.collector = Collector(options, self._execute, modes)
        self._timeouts: dict[str, float | None] = {}
        self._message: dict[str, Any] = {}
        self._introduced = False
        self._item: pytest.Item
        self._pending: Cell
        if options.is_ours and hasattr(config, "workerinput"):
            config.pluginmanager.register(ThriftyWorker(config), "conformance-thrift")

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self.collector.select(self._config, items)
        for item in items:
            if case_of(item) is not None:
                self._timeouts[item.nodeid] = limit_time(self._config, item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        self._item = item

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if self._message:
            setattr(report, MESSAGE, self._message)
            self._message = {}

    def _execute(self, case: Case) -> None:
        __tracebackhide__ = True
        try:
            self._introduce()
        except ConformanceError as error:
            self._message["fatal"] = str(error)
            self._item.session.shouldstop = error.code
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        ruling = rule(self._cell(case), self._options)
        self._message.update(
            cell=cell_to_json(ruling.cell),
            surprise=ruling.surprise,
            version=version_of(ruling.cell.library),
        )
        if ruling.outcome == "skipped":
            pytest.skip(ruling.text)
        if ruling.outcome == "xfailed":
            pytest.xfail(ruling.text)
        if ruling.outcome == "failed":
            error_to_debug = self._config.getoption("usepdb") and self._runner.error_of(
                case.target, case.check, case.policy, case.mode
            )
            if error_to_debug:
                raise error_to_debug
            pytest.fail(ruling.text, pytrace=False)

    def _introduce(self) -> None:
        if self._introduced:
            return
        environment = replace(self._runner.environment(), name=self._options.name)
        self._message["run"] = {
            "environment": asdict(environment),
            "declared": self.collector.declared(),
            "selected": self._selected(),
        }
        limit_memory(self._options.memory_limit)
        self._introduced = True

    def _selected(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for case in filter(None, map(case_of, self._item.session.items)):
            counts[case.target.name] = counts.get(case.target.name, 0) + 1
        return counts

    def _cell(self, case: Case) -> Cell:
        target = case.target
        cell = Cell(likely_library(target), target.name, case.policy, case.check, case.mode)
        self._pending = replace(cell, cause=causes.PROCESS_CRASH)
        try:
            return self._runner.cell(
                target,
                case.policy,
                case.check,
                case.mode,
                test_id=self._item.nodeid,
                before_step=self._announce,
                for_a_report=self._options.report is not None,
                is_known=lambda cell: is_known(cell, self._options),
            )
        except pytest.skip.Exception as reason:  # such as importorskip in a build function
            return replace(cell, status=SKIP, message=str(reason))
        except pytest.fail.Exception as failure:
            if self._pending.cause != causes.PROCESS_CRASH:
                return self._pending  # the verdict was in, and only its diagnosis was cut short
            cause = causes.TIMEOUT if "Timeout" in str(failure) else causes.BAD_DECLARATION
            return replace(cell, status=ERROR, cause=cause, message=str(failure))

    def _announce(self, pending: Cell) -> None:
        self._pending = pending
        if not hasattr(self._config, "workerinput"):
            return
        # One more passed set-up report, which reporters ignore, carries the message.
        item = self._item
        report = pytest.TestReport(item.nodeid, item.location, {}, "passed", None, "setup")
        timeout = self._timeouts.get(item.nodeid)
        setattr(
            report, MESSAGE, {**self._message, "pending": cell_to_json(pending), "timeout": timeout}
        )
        self._message = {}
        item.ihook.pytest_runtest_logreport(report=report)
