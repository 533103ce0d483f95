"""Run every case of a call that was captured."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Mapping, NamedTuple

import pytest

from conformance.core.errors import ConformanceError
from conformance.core.packages import version_of
from conformance.core.policies import FLOAT32
from conformance.core.settings import EAGER
from conformance.core.targets import Target
from conformance.discovery.capture import Recording
from conformance.models.calls import Unrecordable
from conformance.plugin.messages import CapturedCall
from conformance.plugin.options import Options
from conformance.reproducers import Wording
from conformance.reproducers.commands import capture_command, with_command
from conformance.results.cells import ERROR, Cell
from conformance.results.storage import cell_to_json
from conformance.runner import Runner
from conformance.runner.process_crashes import did_not_finish
from conformance.runner.steps import BeforeStep, Verdict, explain
from conformance.runner.supervision import Journal

_WORDING = Wording(live_objects="objects that the test makes")
_REFERENCE = (FLOAT32, "forward", EAGER)


class Origin(NamedTuple):
    """The test in which a call was seen."""

    selector: list[str]  # the arguments that run it again
    place: str


def place_of(item: pytest.Item) -> str:
    return f"{item.path}::{item.name}"


class CallChecker:
    def __init__(
        self, options: Options, root: Path, tests: Mapping[str, Origin], journal: Journal
    ) -> None:
        self.runner = Runner(options.settings, root, _WORDING)
        self._options, self._tests, self._journal = options, tests, journal

    def check(self, recording: Recording) -> CapturedCall:
        options, test = self._options, recording.test
        origin = self._tests[test]
        call = CapturedCall(
            recording.name, recording.kind.__name__, test, recording.family, recording.is_symbolic
        )
        try:
            target = recording.target()
            judge = partial(self._reference, target, origin)
            reference = self._journal.cell((target.name,), _REFERENCE, judge)
        except (Unrecordable, ConformanceError) as why:
            return call._replace(reason=str(why))
        # The test prepared the layer in a way that was not seen.
        if reference.status == ERROR and not did_not_finish(reference):
            return call._replace(reason=reference.message)
        cells = [
            self._cell(target, origin, (policy, check, mode))
            for mode in options.modes or [self.runner.default_mode()]
            for policy in options.policies
            for check in options.checks
        ]
        version = version_of(cells[0].library)
        return call._replace(cells=list(map(cell_to_json, cells)), version=version)

    def _cell(self, target: Target, origin: Origin, case: tuple[str, str, str]) -> Cell:
        judge = partial(self._verdict, target, origin, case)
        cell = self._journal.cell((target.name,), case, judge, explain)
        command = capture_command(origin.selector, cell, self._options.settings)
        return with_command(cell, command, "--conformance-no-isolation")

    def _verdict(
        self, target: Target, origin: Origin, case: tuple[str, str, str], before_step: BeforeStep
    ) -> Verdict:
        return self.runner.verdict(target, *case, test_id=origin.place, before_step=before_step)

    def _reference(self, target: Target, origin: Origin, before_step: BeforeStep) -> Verdict:
        """If the target raises, the message is only what it raised."""
        verdict = self._verdict(target, origin, _REFERENCE, before_step)
        fault = verdict.fault
        if fault is None or fault.outcome.crash is None:
            return verdict
        return Verdict(replace(verdict.cell, message=fault.locator.scrub(str(fault.outcome.crash))))
