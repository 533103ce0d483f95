"""Check captured calls in a supervised child, so that no layer can kill or hang the user's run.

A call's inputs can be sent to the child. How to build its layer cannot, as it holds live objects.
So the child runs pytest, and records the tests that made the calls once more.
"""

from __future__ import annotations

import os
import pickle
import signal
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generator, Mapping, NamedTuple, Sequence

import pytest

from conformance.backends import keras_adapter
from conformance.discovery.capture import Capture, Recording
from conformance.plugin.capture_checks import CallChecker, Origin, place_of
from conformance.plugin.collection import case_timeout
from conformance.plugin.messages import CapturedCall
from conformance.plugin.options import Options
from conformance.runner.supervision import DiedOutsideACase, Journal, Limits, supervised

_LEAST_TEST_SECONDS = 600
# The child takes the user's options, but starts no worker or debugger and touches no report.
CHILD_OPTIONS: Mapping[str, Any] = {
    "conformance_capture": False,
    "conformance_report": None,
    "conformance_baseline": None,
    "conformance_update_baseline": False,
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "usepdb": False,
    "trace": False,
    "cacheclear": False,
    "log_file": os.devnull,
    "xmlpath": None,
    "report_log": None,
}


class _Call(NamedTuple):
    family: str
    test: str
    is_symbolic: bool
    arguments: bytes  # unpickled only once the tests' modules, which may define a part, are loaded


def check_in_a_child(
    config: pytest.Config,
    options: Options,
    tests: Mapping[str, Origin],
    recordings: Sequence[Recording],
) -> Generator[CapturedCall, None, None]:
    """It leaves out the calls that the child could not make again."""
    calls = {}
    for one in recordings:
        with suppress(pickle.PicklingError, AttributeError, TypeError):  # as for a local class
            calls[one.name] = _Call(
                one.family, one.test, one.is_symbolic, pickle.dumps(one.arguments)
            )
    if not calls:
        return
    # pytest-cov erases its files before a hook of ours could change its options.
    arguments = [*["--no-cov"] * hasattr(config.option, "no_cov"), *config.invocation_params.args]
    limits = Limits(case_timeout(config), options.memory_limit)
    with tempfile.TemporaryDirectory() as scratch, suppress(DiedOutsideACase):
        job = _Job(arguments, config.invocation_params.dir, scratch, options, tests, calls)
        with closing(supervised(job.run, limits)) as checked:
            for call in checked:
                del calls[call.name]  # the next child need not repeat this call's test
                yield call


@dataclass(frozen=True)
class _Job:
    arguments: list[str]
    directory: Path
    scratch: str
    options: Options
    tests: Mapping[str, Origin]
    calls: Mapping[str, _Call]  # by name

    def run(self, journal: Journal) -> None:
        os.chdir(self.directory)
        journal.stage("collecting the tests", _LEAST_TEST_SECONDS)
        pytest.main(self.arguments, plugins=[_Repeater(self, journal)])


class _Repeater:
    """The child's plugin."""

    def __init__(self, job: _Job, journal: Journal) -> None:
        self._job, self._journal = job, journal

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        vars(config.option).update(CHILD_OPTIONS, basetemp=os.path.join(self._job.scratch, "tests"))
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        job, journal = self._job, self._journal
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # the supervisor knows what that death means
        families = {recording.family: recording for recording in self._record(session)}
        checker = CallChecker(job.options, session.config.rootpath, job.tests, journal)
        checker.runner.environment()  # loads the backend
        journal.limit_memory()
        journal.stage("preparing the next case")
        for name, call in job.calls.items():
            if call.family in families:
                recording = replace(
                    families[call.family],
                    name=name,
                    test=call.test,
                    is_symbolic=call.is_symbolic,
                    arguments=pickle.loads(call.arguments),
                )
                journal.tell(checker.check(recording))
        journal.end()  # or other plugins would report this session as if it were the user's

    def _record(self, session: pytest.Session) -> list[Recording]:
        places = {self._job.tests[call.test].place for call in self._job.calls.values()}
        items = [item for item in session.items if place_of(item) in places]
        keras_adapter()
        capture = Capture()
        for item, following in zip(items, [*items[1:], None]):
            self._journal.stage("repeating a test", _LEAST_TEST_SECONDS)
            with capture.watching(item.nodeid):
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        return capture.recordings
