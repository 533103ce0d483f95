"""Report the checks of captured layers as tests of their own, after the tests that ran."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from typing import Any, Iterable, Iterator

import pytest

from conformance.plugin.expectations import rule, settle
from conformance.plugin.messages import MESSAGE, USAGE_ERROR
from conformance.plugin.options import Options
from conformance.reporting.escaping import printable
from conformance.results.cells import Cell
from conformance.results.storage import cell_from_json

OUTPUT = "conformance_capture"
_FILE = "conformance-capture"


class Announcer:
    """An entry is a dict: a target's `cells`, a `left_out` class, the `environment` or `fatal`."""

    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._config, self._options = config, options
        self._from_workers: list[dict[str, Any]] = []
        self._environment: dict[str, Any] = {}
        self._checked = 0
        self._left_out: Counter[str] = Counter()
        self._reasons: dict[str, str] = {}
        self._problems: list[str] = []
        self._status: int | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        output = getattr(node, "workeroutput", {})
        self._from_workers += json.loads(output.get(OUTPUT, "[]"))
        if error is not None and OUTPUT not in output:
            self._problems.append(f"Worker {node.gateway.id} died, and what it captured is lost.")
            self._status = self._status or pytest.ExitCode.TESTS_FAILED

    def announce(self, session: pytest.Session, entries: Iterable[dict[str, Any]]) -> None:
        merged = list(_without_repeats(self._from_workers))
        own_tests = session.testscollected
        session.testscollected += sum(len(entry.get("cells", ())) for entry in merged)
        for entry in itertools.chain(entries, merged):
            if "fatal" in entry:
                self._problems.append(entry["fatal"])
                self._status = USAGE_ERROR
            elif "environment" in entry:
                self._environment = entry["environment"]
                if not merged:  # for pytest's progress, while the checks are still to run
                    session.testscollected = own_tests + entry["planned"]
            elif "left_out" in entry:
                self._left_out[entry["left_out"]] += 1
                self._reasons.setdefault(entry["left_out"], entry["reason"])
            else:
                self._announce_target(entry)
            if session.shouldfail:
                break

    def _announce_target(self, entry: dict[str, Any]) -> None:
        cells = list(map(cell_from_json, entry["cells"]))
        self._checked += 1
        run = {
            "environment": self._environment,
            "declared": [(entry["name"], cells[0].library)],
            "selected": {entry["name"]: len(cells)},
        }
        for cell in cells:
            self._report(cell, {"run": run, "version": entry["version"]})

    def _report(self, cell: Cell, message: dict[str, Any]) -> None:
        nodeid, hook = f"{_FILE}::captured[{cell.id}]", self._config.hook
        location = (_FILE, None, f"captured[{cell.id}]")
        hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
        for when in ("setup", "call", "teardown"):
            keywords = {"mixed_precision": 1}
            report = pytest.TestReport(nodeid, location, keywords, "passed", None, when)  # type: ignore[arg-type, unused-ignore]
            if when == "call":
                settle(report, rule(cell, self._options))
                getattr(report, MESSAGE).update(message)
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
        for kind, count in sorted(self._left_out.items()):
            lines.append(f"Not checked: {kind} ({count}). {self._reasons[kind]}")
        for line in (*lines, *dict.fromkeys(self._problems)):
            terminalreporter.write_line(printable(line))


def _without_repeats(entries: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Of what several workers saw, keep what one process would have kept."""
    real = {e["family"] for e in entries if e.get("is_symbolic") is False}
    seen = set()
    for entry in sorted(entries, key=lambda e: (e.get("name", ""), e.get("test", ""))):
        is_superseded = entry.get("is_symbolic") and entry["family"] in real
        if not is_superseded and entry.get("name") not in seen:
            seen.update([entry["name"]] if "name" in entry else [])
            yield entry
