"""Keep track of what a run did not collect, and keep an earlier report from standing in for it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pytest

from conformance.core.errors import ConformanceError
from conformance.core.wording import first_of, one_line
from conformance.plugin.options import Options

NOTHING_CHECKED = (
    "No target was checked, so the run fails. Correct what skips them, such as a name in "
    "`requires` or a marker, or select other cases. [nothing-checked]"
)
_FAILED = "cache/lastfailed"


class Omissions:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._config, self._options = config, options
        self.uncollected: set[str] = set()  # these may hold targets that the run never saw
        self._skipped: dict[str, set[str]] = {}  # the files, by reason
        self._earlier: Path | None = None
        self._has_no_case = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        """By now the options are known to be right, and no test file has been imported."""
        config = self._config
        if config.getoption("lf", False) and config.cache and config.cache.get(_FAILED, None):
            self.uncollected.add("the files that --lf passes over")
        # A capture knows only the layers of the tests that it runs.
        is_narrowed = config.getoption("keyword") or config.getoption("deselect")
        if is_narrowed and config.getoption("--conformance-capture"):
            self.uncollected.add("the layers of the tests that were deselected")
        self._earlier = set_earlier_report_aside(self._options.report, config.option)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.passed:
            return
        name = report.nodeid or "."
        self.uncollected.add(name)
        if report.skipped:
            self._skipped.setdefault(reason_for_skipping(report), set()).add(name)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error is not None and self._config.getoption("--conformance-capture"):
            self.uncollected.add("the layers that a dead worker had captured")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Other tests can pass in a run that has no case. The recorder judges one that has."""
        config = self._config
        self._has_no_case = (
            self._options.must_check
            and session.exitstatus == pytest.ExitCode.OK
            and not config.pluginmanager.hasplugin("conformance-recorder")
            and not config.getoption("--conformance-capture")
            and not _is_a_listing(config.option)
        )
        if self._has_no_case:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._options.must_check:
            for reason, files in self._skipped.items():
                names = first_of(sorted(files), 5)
                terminalreporter.write_line(f"Skipped as a whole: {names}. {reason}", bold=True)
        if self._has_no_case:
            terminalreporter.write_line(NOTHING_CHECKED, bold=True)
        if self._earlier is not None and self._earlier.exists():
            name = f"{self._earlier.parent.name}/{self._earlier.name}"
            terminalreporter.write_line(f"This run has no results. The earlier ones are in {name}.")


def _is_a_listing(arguments: Any) -> bool:
    """Whether pytest's options ask it to show something, and to run no test."""
    listings = ("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test")
    return any(getattr(arguments, name, False) for name in (*listings, "cacheshow", "help"))


def set_earlier_report_aside(directory: Path | None, arguments: Any) -> Path | None:
    if directory is None or _is_a_listing(arguments):
        return None
    from conformance.reporting.directory import set_aside

    try:
        return set_aside(directory)
    except ConformanceError as error:
        raise pytest.UsageError(str(error)) from None


def reason_for_skipping(report: pytest.CollectReport | pytest.TestReport) -> str:
    if hasattr(report, "wasxfail"):
        reason = f"It is expected to fail. {report.wasxfail}"
    else:
        text = report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr
        reason = str(text).replace("Skipped: ", "", 1)
    return one_line(reason).rstrip(".") + "."
