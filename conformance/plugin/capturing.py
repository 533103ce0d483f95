"""`--conformance-capture`: record while the tests run, then check in each process that ran any."""

from __future__ import annotations

import json
import zlib
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any, Generator

import pytest

from conformance.backends import keras_adapter
from conformance.core.errors import ConformanceError
from conformance.core.packages import version_of
from conformance.core.policies import FLOAT32
from conformance.discovery.capture import Capture, Recording
from conformance.models.calls import Unrecordable
from conformance.plugin.capture_report import CaptureReporter
from conformance.plugin.messages import CAPTURE_OUTPUT, CapturedCall, CaptureResult
from conformance.plugin.options import Options
from conformance.reproducers import Wording
from conformance.reproducers.commands import capture_command, with_command
from conformance.results.cells import ERROR, Cell
from conformance.results.storage import cell_to_json
from conformance.runner import Runner
from conformance.runner.steps import Verdict

_WORDING = Wording(live_objects="objects that the test makes")


class Capturer:
    def __init__(
        self, config: pytest.Config, options: Options, reporter: CaptureReporter | None
    ) -> None:
        """A worker has no `reporter`, and hands what it found to xdist."""
        self._config, self._options, self._reporter = config, options, reporter
        self._capture = Capture()
        self._tests: dict[str, tuple[list[str], str]] = {}  # each one's selector and location
        self._fatal: str | None = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        if item.get_closest_marker("conformance_targets") or not self._has_keras():
            yield
            return
        selector = _selector(item)  # outside pytest's root, an id may hold no file
        self._tests[selector[-1]] = (selector, f"{item.path}::{item.name}")
        with self._capture.watching(selector[-1]):
            yield

    def _has_keras(self) -> bool:
        """Load Keras only now, since a conftest may configure the framework before importing it."""
        if self._fatal is None:
            try:
                keras_adapter()
            except ConformanceError as error:
                self._fatal = str(error)
        return self._fatal is None

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo or session.shouldfail or session.shouldstop or not self._tests:
            result = CaptureResult(fatal=self._fatal)
        else:
            result = self._result()
        if self._reporter is not None:
            self._reporter.report(session, result)
        else:
            output = json.dumps(result._replace(calls=list(result.calls)))
            self._config.workeroutput[CAPTURE_OUTPUT] = output  # type: ignore[attr-defined]

    def _result(self) -> CaptureResult:
        runner = Runner(self._options.settings, self._config.rootpath, _WORDING)
        try:
            environment = replace(runner.environment(), name=self._options.name)
        except ConformanceError as error:
            return CaptureResult(fatal=str(error))
        options, (index, count) = self._options, self._options.shard
        in_shard = [
            recording
            for recording in self._capture.recordings
            if zlib.crc32(recording.name.encode()) % count == index - 1
        ]
        cases = (len(options.modes) or 1) * len(options.policies) * len(options.checks)
        checked = (self._check(recording, runner) for recording in in_shard)
        left_out = (CapturedCall(k, k, reason=why) for k, why in self._capture.left_out.items())
        return CaptureResult(chain(checked, left_out), len(in_shard) * cases, asdict(environment))

    def _check(self, recording: Recording, runner: Runner) -> CapturedCall:
        options, test = self._options, recording.test
        place = self._tests[test][1]
        call = CapturedCall(
            recording.name, recording.kind.__name__, test, recording.family, recording.is_symbolic
        )
        try:
            target = recording.target()
            reference = runner.verdict(target, FLOAT32, "forward", test_id=place)
        except (Unrecordable, ConformanceError) as why:
            return call._replace(reason=str(why))
        if reference.cell.status == ERROR:  # the test prepared the layer in a way that was not seen
            return call._replace(reason=_why_it_does_not_run(reference))
        cells = [
            self._with_command(runner.cell(target, policy, check, mode, test_id=place), test)
            for mode in options.modes or [runner.default_mode()]
            for policy in options.policies
            for check in options.checks
        ]
        version = version_of(cells[0].library)
        return call._replace(cells=list(map(cell_to_json, cells)), version=version)

    def _with_command(self, cell: Cell, test: str) -> Cell:
        command = capture_command(self._tests[test][0], cell, self._options.settings)
        return with_command(cell, command)


def _why_it_does_not_run(verdict: Verdict) -> str:
    fault = verdict.fault
    if fault is not None and fault.outcome.crash is not None:
        return fault.locator.scrub(str(fault.outcome.crash))
    return verdict.cell.message


def _selector(item: pytest.Item) -> list[str]:
    """The arguments that run this test again from pytest's root, with no absolute path."""
    root, within = item.config.rootpath, "::" + item.nodeid.partition("::")[2]
    module = getattr(getattr(item, "module", None), "__name__", None)
    parts = item.path.parts
    installed = [i for i, part in enumerate(parts) if part in ("site-packages", "dist-packages")]
    if installed and module:
        return [
            "--pyargs",
            ".".join(Path(*parts[installed[-1] + 1 :]).with_suffix("").parts) + within,
        ]
    if root in item.path.parents or not module:
        return [f"./{item.nodeid}" if item.nodeid.startswith(("-", "@")) else item.nodeid]
    return ["--pyargs", module + within]
