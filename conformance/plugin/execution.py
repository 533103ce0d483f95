"""Run cases in this process, and tell the recorder what they found."""

from __future__ import annotations

import copy
import gc
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Callable, Generator

import pytest

from conformance.backends import framework_class
from conformance.core.errors import ConformanceError, ignoring_warnings
from conformance.core.packages import likely_library, version_of
from conformance.core.settings import limit_memory
from conformance.core.targets import Case, Target
from conformance.plugin import unittest_cases
from conformance.plugin.collection import Collector, Plan, limit_time, plan_of
from conformance.plugin.messages import MESSAGE, Message, Pending, RunInfo
from conformance.plugin.omissions import reason_for_skipping
from conformance.plugin.options import Options
from conformance.plugin.outcomes import CaseOutcome, correct_report, is_known, outcome_of
from conformance.plugin.watchdog import Watchdog
from conformance.plugin.worker_memory import peak_memory
from conformance.results import causes
from conformance.results.cells import ERROR, Cell, deciding_cell
from conformance.results.storage import cell_from_json, cell_to_json
from conformance.runner import Runner, skipped_cell
from conformance.runner.confirmation import Confirmation
from conformance.runner.steps import Verdict, explain

_NEVER_RAN = (
    "The test {} ended without a result from case.run(), so it checked nothing. "
    "Call case.run() in it, or pytest.skip() for a case that does not apply."
)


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
        self._outcome: CaseOutcome | None = None  # of the current item
        self._has_run = self._has_returned = False  # its case, and its test function
        self._variants: dict[tuple[Target, str], Target] = {}
        self._run_repeatedly: set[str] = set()
        self._verdict: Cell | None = None  # of the current case, while it is being diagnosed
        if options.is_conformance_run and hasattr(config, "workerinput"):
            config.pluginmanager.register(_WorkerCleanup(config), "conformance-cleanup")
        if hasattr(config, "workerinput"):
            config.pluginmanager.register(Watchdog(), "conformance-watchdog")

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self.collector.select(self._config, items)
        for item in items:
            if plan_of(item) is not None:
                limit_time(self._config, item)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, settings: Any) -> None:
        self._timeout, self._started = settings.timeout, time.monotonic()

    def pytest_runtest_logfinish(self) -> None:
        self._timeout = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._item, self._outcome = item, None
        self._has_run = self._has_returned = False
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Function) -> Generator[None, Any, None]:
        plan = plan_of(item)
        if plan is not None and unittest_cases.is_unittest(item):
            unittest_cases.hand_over(item, plan.case)
        yield
        self._has_returned = True  # the reports before this were those of subtests

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)  # so that it sees what markers made of it
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report, plan = (yield).get_result(), plan_of(item)
        is_final = self._has_returned if report.when == "call" else not report.passed
        if plan is not None and is_final:
            self._settle(report, plan)
        self._attach_message(report)

    def _settle(self, report: pytest.TestReport, plan: Plan) -> None:
        """Whatever the test did around `case.run()`, it passes only if its case did."""
        test = report.nodeid.partition("[")[0]
        cell = replace(_empty_cell(plan.case), target=plan.name)
        if self._outcome is None and report.passed:
            message = _NEVER_RAN.format(test)
            unrun = replace(cell, status=ERROR, cause=causes.BAD_DECLARATION, message=message)
            self._record(lambda: unrun)
        elif self._outcome is None and report.skipped:
            self._message["skipped"] = cell_to_json(skipped_cell(cell, reason_for_skipping(report)))
        case_failed = self._outcome is not None and self._outcome.status == "failed"
        if report.failed and "fatal" not in self._message:
            self._message["own_failure"] = not case_failed or report.when != "call"
        elif case_failed and self._has_run:
            self._message["hidden"] = test
        if self._outcome is not None and report.when == "call":
            correct_report(report, self._outcome, self._options)

    def _record(self, find_cell: Callable[[], Cell]) -> CaseOutcome | ConformanceError:
        try:
            self._send_run_info()
        except ConformanceError as error:
            self._message["fatal"] = str(error)
            self._item.session.shouldstop = error.code
            return error
        outcome, earlier = outcome_of(find_cell(), self._options), self._outcome
        # Of a case that the test runs several times, the worst result stands.
        is_better = (
            earlier is not None
            and earlier.cell.id == outcome.cell.id
            and (deciding_cell([outcome.cell, earlier.cell]) is earlier.cell)
        )
        kept = self._outcome = earlier if earlier and is_better else outcome
        self._message.update(kept.message())
        self._message["version"] = version_of(kept.cell.library)
        self._message["peak_memory"] = peak_memory()
        return outcome

    def _as_variant(self, case: Case) -> Case:
        """The runner shares builds and verdicts among the cases that hold one `Target` object."""
        plan = plan_of(self._item)
        if plan is None:
            return case
        if self._has_run:  # the test may have changed the layer in between
            self._run_repeatedly.add(plan.name)
        self._has_run = True
        is_shared = not plan.builds_afresh and plan.name not in self._run_repeatedly
        if is_shared and not plan.variant:
            return case
        target = copy.copy(case.target)
        target.name += plan.variant
        if is_shared:
            target = self._variants.setdefault((case.target, plan.variant), target)
        return replace(case, target=target)

    def _execute(self, declared: Case) -> None:
        __tracebackhide__ = True
        case = self._as_variant(declared)
        outcome = self._record(lambda: self._cell(case))
        if isinstance(outcome, ConformanceError):
            pytest.fail(str(outcome), pytrace=False)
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
        cache = getattr(self._config, "cache", None)
        if cache is not None and self._options.is_conformance_run:
            with suppress(OSError):  # a project may be read-only
                framework_class().keep_programs_in(cache.mkdir("conformance"))
        environment = replace(self._runner.environment(), name=self._options.name)
        plans = filter(None, map(plan_of, self._item.session.items))
        self._message["run"] = RunInfo(
            environment=asdict(environment),
            declared=self.collector.declared(),
            selected=dict(Counter(plan.name for plan in plans)),
        )
        self._message["public"] = sorted(self.collector.public)
        self._message["overlooked"] = self.collector.overlooked()
        limit_memory(self._options.memory_limit)
        self._has_sent_run_info = True

    @ignoring_warnings()
    def _cell(self, case: Case) -> Cell:
        target, cell = case.target, _empty_cell(case)
        self._verdict = None
        if case.id in self._options.finished:
            return cell_from_json(self._options.finished[case.id])
        arguments, test_id = (target, case.policy, case.check, case.mode), self._item.nodeid
        try:
            verdict = self._runner.verdict(
                *arguments, test_id=test_id, before_step=self._send_pending
            )
            self._verdict = verdict.cell
            for_a_report = self._options.report is not None
            if for_a_report:
                confirmed = self._confirmation.confirmed(verdict, self._send_pending)
                if confirmed is not verdict and self._has_own_set_up():
                    # The fresh process lacks that set-up, and a script would lack it too.
                    confirmed, for_a_report = _without_a_script(verdict), False
                verdict = confirmed
            return explain(
                verdict,
                self._send_pending,
                for_a_report=for_a_report,
                is_known=lambda cell: is_known(cell, self._options),
            )
        except pytest.skip.Exception as reason:  # such as importorskip in a build function
            return skipped_cell(cell, str(reason))
        except pytest.fail.Exception as failure:
            if self._verdict is not None:
                return self._verdict
            cause = causes.TIMEOUT if self._has_timed_out() else causes.BAD_DECLARATION
            return replace(cell, status=ERROR, cause=cause, message=str(failure))

    def _has_own_set_up(self) -> bool:
        """Whether the test may have changed the layer, in a way that its declaration hides."""
        plan = plan_of(self._item)
        return plan is not None and (plan.has_set_up or plan.name in self._run_repeatedly)

    def _has_timed_out(self) -> bool:
        return self._timeout is not None and time.monotonic() - self._started >= self._timeout

    def _send_pending(self, cell: Cell) -> None:
        has_verdict = self._verdict is not None
        if has_verdict:
            self._verdict = cell  # with as much of the diagnosis as is done
        if not hasattr(self._config, "workerinput"):
            return
        self._message["cases"] = {
            item.nodeid: (plan.name, plan.case.policy, plan.case.check, plan.case.mode)
            for item, plan in self._unannounced.pop(cell.target, ())
        }
        self._message["pending"] = Pending(
            cell=cell_to_json(cell), has_verdict=has_verdict, timeout=self._timeout
        )
        # The message travels on an extra set-up report, which other plugins ignore since it passed.
        item = self._item
        report = pytest.TestReport(item.nodeid, item.location, {}, "passed", None, "setup")
        self._attach_message(report)
        item.ihook.pytest_runtest_logreport(report=report)

    @cached_property
    def _unannounced(self) -> dict[str, list[tuple[pytest.Item, Plan]]]:
        """By target. The crash handler must be told, since a variant's test id can be ambiguous."""
        by_target = defaultdict(list)
        for item in self._item.session.items:
            if plan := plan_of(item):
                by_target[plan.name].append((item, plan))
        return by_target

    def _attach_message(self, report: pytest.TestReport) -> None:
        if self._message:
            setattr(report, MESSAGE, self._message)
            self._message = Message()


def _without_a_script(verdict: Verdict) -> Verdict:
    if verdict.cell.reproducer is None:
        return verdict
    reason = "There is no standalone script: the fault does not show without the test's set-up."
    reproducer = replace(verdict.cell.reproducer, reason=reason)
    return replace(verdict, cell=replace(verdict.cell, reproducer=reproducer))


def _empty_cell(case: Case) -> Cell:
    return Cell(likely_library(case.target), case.target.name, case.policy, case.check, case.mode)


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
