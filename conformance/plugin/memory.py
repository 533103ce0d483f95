"""Keep a run of many targets from growing: pytest holds on to all that each test leaves."""

from __future__ import annotations

import gc
from typing import Any

import pytest


class ThriftyWorker:
    """Its reports have gone to the controller, and nobody reads its terminal."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._previous: pytest.Item | None = None

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if self._previous is None:
            gc.freeze()  # or each full collection would go through the framework and every case
        else:
            vars(self._previous).pop("cancel_timeout", None)  # holds pytest-timeout's thread
        self._previous = item
        _kept_reports(self._config).clear()


class ThriftyController:
    """For `conformance run`, which shows only how many cases had each outcome."""

    def pytest_configure(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_runtest_logfinish(self) -> None:
        kept = _kept_reports(self._config)
        kept.pop("", None)  # set-ups and tear-downs that passed
        for outcome in ("passed", "skipped", "xfailed"):
            reports = kept.get(outcome, ())
            for index in range(len(reports) - 1, 0, -1):
                if reports[index] is reports[0]:
                    break
                reports[index] = reports[0]


def _kept_reports(config: pytest.Config) -> dict[str, Any]:
    return getattr(config.pluginmanager.getplugin("terminalreporter"), "stats", {})
