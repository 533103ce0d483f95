"""In a child process, collect a run's targets again, and work on each inside its own test.

A target holds live objects and cannot be sent, and its test's fixtures may set it up.
"""

from __future__ import annotations

import copy
import os
import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Generator, Iterable, Mapping

import pytest

from conformance.core.errors import ConformanceError, ignoring_warnings
from conformance.core.wording import one_line
from conformance.fixing.changes import Question
from conformance.fixing.trials import Subject, Trials, needs_mending, question_of
from conformance.plugin.capture_child import CHILD_OPTIONS
from conformance.plugin.collection import Plan, plan_of
from conformance.plugin.options import read_options
from conformance.results.cells import Cell
from conformance.runner.supervision import Journal

_LEAST_COLLECTION_SECONDS = 600


@dataclass(frozen=True)
class FirstRun:
    """The run that found the failures."""

    arguments: tuple[str, ...]  # pytest's
    directory: Path
    cells: tuple[Cell, ...]

    def collect(self, journal: Journal, scratch: str, work: Callable[[Collection], None]) -> None:
        """Do the work, and end the process."""
        os.chdir(self.directory)
        journal.stage("collecting the tests", _LEAST_COLLECTION_SECONDS)
        plugin = _Plugin(self, journal, scratch, work)
        # With plain assertions, Python's own loader reads a test file, as it does the others.
        pytest.main([*self.arguments, "--assert=plain", "--timeout=0"], plugins=[plugin])
        raise plugin.error or _not_collected("pytest stopped early")


class Collection:
    def __init__(self, session: pytest.Session, cells: Iterable[Cell], journal: Journal) -> None:
        self._journal = journal
        self.trials = Trials(
            read_options(session.config).settings, session.config.rootpath, journal
        )
        before: dict[str, dict[Question, Cell]] = {}
        for cell in cells:
            before.setdefault(cell.target, {})[question_of(cell)] = cell
        found = [
            (item, plan, before[plan.name][question])
            for item in session.items
            if (plan := plan_of(item)) is not None
            if (question := _question(plan)) in before.get(plan.name, ())
        ]
        self._tests: dict[str, tuple[pytest.Item, Plan]] = {}
        for item, plan, _ in sorted(found, key=lambda entry: not needs_mending(entry[2])):
            self._tests.setdefault(plan.name, (item, plan))
        subjects = {}
        for name, (item, plan) in self._tests.items():
            target = copy.copy(plan.case.target)
            target.name = name
            subjects[name] = Subject(target, item.nodeid, before[name])
        self.subjects: Mapping[str, Subject] = subjects

    def visit(self, subject: Subject, work: Callable[[Subject], None]) -> None:
        """Run the subject's test, with `work` in the place of `case.run()`."""
        item, plan = self._tests[subject.name]
        endings: list[Exception | None] = []

        def execute(_: object) -> None:
            if not endings:
                try:
                    with ignoring_warnings():
                        work(subject)
                except Exception as error:  # pytest would take it for the test's
                    endings.append(error)
                endings.append(None)

        object.__setattr__(plan.case, "_execute", execute)
        self._journal.stage(f"working on {subject.name}")
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
        if endings and endings[0] is not None:
            raise endings[0]


def _not_collected(why: str) -> ConformanceError:
    return ConformanceError(
        "not-collected",
        f"A fresh process could not collect the tests again: {one_line(why)}.",
        "Name only files that can be imported, and do not edit them meanwhile.",
    )


def _question(plan: Plan) -> Question:
    return Question(plan.case.policy, plan.case.check, plan.case.mode)


class _Plugin:
    def __init__(
        self, run: FirstRun, journal: Journal, scratch: str, work: Callable[[Collection], None]
    ) -> None:
        self._run, self._journal, self._scratch, self._work = run, journal, scratch, work
        self.error: Exception | None = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        vars(config.option).update(CHILD_OPTIONS, basetemp=os.path.join(self._scratch, "tests"))
        yield

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.error = _not_collected(report.longreprtext.strip().rpartition("\n")[2])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # the supervisor knows what that death means
        if self.error is not None:
            return True
        try:
            collection = Collection(session, self._run.cells, self._journal)
            with ignoring_warnings():
                collection.trials.runner().environment()  # loads the backend
            self._journal.limit_memory()
            self._work(collection)
        except Exception as error:
            self.error = error
            return True
        self._journal.end()  # or other plugins would report this session as if it were the user's
        return True
