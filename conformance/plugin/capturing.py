"""`--conformance-capture`: record while the tests run, then check what each process saw."""

from __future__ import annotations

import json
import zlib
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any, Generator

import pytest

from conformance.backends import keras_adapter
from conformance.core.errors import ConformanceError
from conformance.core.wording import operand
from conformance.discovery.capture import Capture, Recording
from conformance.plugin.capture_checks import CallChecker, Origin, place_of
from conformance.plugin.capture_child import check_in_a_child
from conformance.plugin.capture_report import CaptureReporter
from conformance.plugin.messages import CAPTURE_OUTPUT, CapturedCall, CaptureResult
from conformance.plugin.options import Options
from conformance.runner.supervision import Journal


class Capturer:
    def __init__(
        self, config: pytest.Config, options: Options, reporter: CaptureReporter | None
    ) -> None:
        """A worker has no `reporter`, and hands what it found to xdist."""
        self._config, self._options, self._reporter = config, options, reporter
        self._capture = Capture()
        self._tests: dict[str, Origin] = {}
        self._fatal: str | None = None
        self._is_isolated = not config.getoption("--conformance-no-isolation")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        if item.get_closest_marker("conformance_targets") or not self._has_keras():
            yield
            return
        selector = _selector(item)  # outside pytest's root, an id may hold no file
        self._tests[selector[-1]] = Origin(selector, place_of(item))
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
            self._hand_over(session, CaptureResult(fatal=self._fatal))
            return
        try:
            with ExitStack() as stack:
                self._hand_over(session, self._result(stack))
        except KeyboardInterrupt as interruption:
            if not hasattr(outcome, "force_exception"):
                raise
            outcome.force_exception(interruption)  # pluggy 1.1 and later warn of a plain raise

    def _hand_over(self, session: pytest.Session, result: CaptureResult) -> None:
        if self._reporter is not None:
            self._reporter.report(session, result)
        else:
            output = json.dumps(result._replace(calls=list(result.calls)))
            self._config.workeroutput[CAPTURE_OUTPUT] = output  # type: ignore[attr-defined]

    def _result(self, stack: ExitStack) -> CaptureResult:
        checker = CallChecker(self._options, self._config.rootpath, self._tests, Journal())
        try:
            environment = replace(checker.runner.environment(), name=self._options.name)
        except ConformanceError as error:
            return CaptureResult(fatal=str(error))
        options, (index, count) = self._options, self._options.shard
        in_shard = [
            recording
            for recording in self._capture.recordings
            if zlib.crc32(recording.name.encode()) % count == index - 1
        ]
        cases = (len(options.modes) or 1) * len(options.policies) * len(options.checks)
        checked = stack.enter_context(closing(self._checked(in_shard, checker)))
        left_out = (CapturedCall(k, k, reason=why) for k, why in self._capture.left_out.items())
        return CaptureResult(chain(checked, left_out), len(in_shard) * cases, asdict(environment))

    def _checked(
        self, recordings: list[Recording], checker: CallChecker
    ) -> Generator[CapturedCall, None, None]:
        left = {recording.name: recording for recording in recordings}
        # This process holds any TPU, so a child could not have it.
        uses_child = self._is_isolated and checker.runner.backend.device != "tpu"
        if uses_child:
            calls = check_in_a_child(self._config, self._options, self._tests, recordings)
            with closing(calls):
                for call in calls:
                    del left[call.name]
                    yield call
        for recording in left.values():
            yield checker.check(recording)._replace(is_repeatable=not uses_child)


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
        return [operand(item.nodeid)]
    return ["--pyargs", module + within]
