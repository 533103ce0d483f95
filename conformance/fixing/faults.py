"""From a cell that needs mending to the lines that may be edited, and what flows through them."""

from __future__ import annotations

import itertools
import os
import sys
from contextlib import suppress
from dataclasses import replace
from typing import Callable, Iterator, NamedTuple, Sequence

import libcst as cst

from conformance.backends.protocol import Stage, Unavailable
from conformance.backends.trace import Frame
from conformance.checks.verdicts import Judge
from conformance.core.builtin_suites import builtin_suites
from conformance.core.kinds import LOSS, SCORERS
from conformance.core.policies import FLOAT32
from conformance.core.settings import EAGER
from conformance.diagnosis import without_a_trace
from conformance.diagnosis.graph import Graph
from conformance.diagnosis.locations import DECLARATION, LIBRARY
from conformance.execution.builds import Builds
from conformance.execution.invocations import REFERENCE, Crash, Invocation, in_float32
from conformance.execution.session import TargetSession
from conformance.fixing.changes import Changes, Question, Source
from conformance.fixing.edits.site import Site
from conformance.fixing.probe import NOTE, Probe
from conformance.fixing.syntax import Code, Node, parse
from conformance.fixing.trials import Subject, Trials
from conformance.numerics import Array
from conformance.results import causes
from conformance.results.cells import Cell
from conformance.runner.steps import add_location

_MOST_FRAMES = 6


class Progress(NamedTuple):
    """Where a call goes wrong. An edit that changes this may have uncovered the next fault."""

    call: tuple[object, ...] | None  # which one raised, if any did
    ops: int  # how many ran before that
    cause: str
    line: tuple[str, int] | None

    def is_beyond(self, earlier: Progress) -> bool:
        return self != earlier and not (self.call == earlier.call and self.ops < earlier.ops)


class LocatedFault:
    def __init__(
        self, trials: Trials, changes: Changes, subject: Subject, question: Question
    ) -> None:
        self._trials, self._changes, self._question = trials, changes, question
        verdict = add_location(trials.verdict(changes, subject, question))
        self.cell, self._fault = verdict.cell, verdict.fault
        self.cause = self.cell.cause or causes.UNKNOWN
        self.outcome = self._fault.outcome if self._fault else None
        self.has_raised = self.outcome is not None and self.outcome.crash is not None
        self.lines = self._editable_lines()
        first = self.lines[0] if self.lines else None
        line = first and (first[0].path, changes.original_line(*first))
        self.progress = Progress(*self._how_far(), self.cause, line)

    @property
    def as_found(self) -> Cell:
        """The cell, with the line counted as in the unchanged file."""
        location, line = self.cell.location, self.progress.line
        if location is None or line is None or location.line != self.lines[0][1]:
            return self.cell
        return replace(self.cell, location=replace(location, line=line[1]))

    def _editable_lines(self) -> list[tuple[Source, int]]:
        """The blamed frame and the library's frames that lead to it, but no declaration's."""
        if self._fault is None:
            return []
        (policy, check, mode), locator = self._question, self._fault.locator
        known = self._fault.work.diagnoses
        diagnosis = known.get((mode, check, policy)) or known.get((EAGER, check, policy))
        frames = (diagnosis or without_a_trace(self._fault.outcome)).frames
        invocation = self._fault.outcome.invocation
        session = self._fault.work.judge(EAGER).session
        if invocation and not self.has_raised and locator.frame(frames) is None:
            frames = session.instance(REFERENCE).called_at  # no op is to blame, so take the call
        elif session.kind == LOSS and locator.is_in_the_reduction(frames):
            start = session.instance(REFERENCE).called_at  # a loss can hand Keras float32
            frames = start if locator.is_own_code(start) else frames
        blamed, best = locator.frame(frames), min(map(locator.rank, frames), default=DECLARATION)
        rank = locator.rank(blamed) if blamed else DECLARATION
        inside = list(itertools.dropwhile(lambda frame: locator.rank(frame) != best, frames))
        own = [frame for frame in reversed(inside) if locator.rank(frame) <= rank < DECLARATION]
        lines = [(source, frame.line) for frame in own if (source := self._source_of(frame))]
        return list(dict.fromkeys(lines))[:_MOST_FRAMES]

    def _source_of(self, frame: Frame) -> Source | None:
        suites = {str(suite.path) for suite in builtin_suites().values()}
        if frame.file in suites or not frame.file.endswith(".py") or not os.path.isfile(frame.file):
            return None
        for name, module in list(sys.modules.items()):
            names = getattr(module, "__dict__", {})
            if names.get("__file__") == frame.file and names.get("__name__") == name:
                return Source.read(frame.file, name)
        return None

    def _how_far(self) -> tuple[tuple[object, ...] | None, int]:
        if self._fault is None or self.outcome is None or self.outcome.crash is None:
            return None, 0
        invocation, session = self.outcome.crash.invocation, self._fault.work.judge(EAGER).session
        fed = tuple(x.dtype for x in invocation.call.batch.inputs)
        call = (invocation.setup, invocation.call.training, fed, self.outcome.crash.raised.stage)
        with session.backend.isolated(), self._fault.switches.of(session.target):
            ops = Graph(session, invocation, self._fault.locator).trace.ops
        return call, sum(op.name not in ("Cast", "Const") for op in ops)

    def sites(self) -> list[Site]:
        swapper, sites = self._trials.swapper, []
        codes = {source: self._code_of(source) for source in dict(self.lines)}
        probes = {source: Probe(code, self._labels()) for source, code in codes.items()}
        if probes and self.cause != causes.MISSING_LOSS_SCALING:
            for source, probe in probes.items():
                swapper.globals_of(source)[NOTE] = probe.note
            swapper.load(self._changes, {source: probe.text for source, probe in probes.items()})
            self._run(list(probes.values()))
        for source, line in self.lines:
            code, statement = codes[source], _statement_at(codes[source], line)
            function = statement and code.around(cst.FunctionDef, statement)
            function = statement if isinstance(statement, cst.FunctionDef) else function
            if statement is not None and isinstance(function, cst.FunctionDef):
                names = swapper.file(source).imported_names
                sites.append(Site(source, code, probes[source], statement, function, names))
        return [*sites, *self._refusing_constructors(sites[:1])]

    def _labels(self) -> list[Array]:
        """With the sample weights, if there are any."""
        session = self._fault.work.judge(EAGER).session if self._fault else None
        if session is None or session.kind not in SCORERS:
            return []
        invocation = self.outcome and self.outcome.invocation
        inputs = (invocation or session.plain_run(FLOAT32, True)[0]).call.batch.inputs
        return [x.values for index, x in enumerate(inputs) if index != 1]

    def _code_of(self, source: Source) -> Code:
        """A policy may get lost in any class of the file."""
        setup = self.outcome.invocation.setup if self.outcome and self.outcome.invocation else None
        is_policy = self.cause == causes.IGNORED_POLICY or (setup and (setup.dtype or setup.reload))
        lines = [line for other, line in self.lines if other == source]
        return parse(self._changes.text(source), None if is_policy else lines)

    def _refusing_constructors(self, sites: Sequence[Site]) -> Iterator[Site]:
        """A sublayer that rejects `dtype=` raises before it has a frame of its own."""
        for site in sites if "argument 'dtype'" in self.cell.message else ():
            for call in site.code.all(cst.Call, site.statement):
                frame = site.probe.value(call.func).constructor
                source = self._source_of(frame) if frame else None
                if frame and source and self._fault and self._fault.locator.rank(frame) == LIBRARY:
                    code = parse(self._changes.text(source), [frame.line])
                    function = _statement_at(code, frame.line)
                    if isinstance(function, cst.FunctionDef):
                        yield Site(source, code, Probe(code), function, function, {})

    def _run(self, probes: Sequence[Probe]) -> None:
        """With new builds, so that the probes see the constructors too."""
        assert self._fault is not None
        judged, (policy, check, _) = self._fault.work.judge(EAGER).session, self._question
        session = TargetSession(Builds(judged.target, judged.backend, judged.settings))
        invocation, crash = self._fault.outcome.invocation, self._fault.outcome.crash
        is_in_a_step = crash is not None and crash.raised.stage in (Stage.FIT, Stage.OPTIMIZER)
        runs: list[Callable[[], object]]
        if invocation is None or is_in_a_step:
            judge = Judge(session)
            runs = [lambda: judge.outcome(check, FLOAT32), lambda: judge.outcome(check, policy)]
        else:
            call = replace(invocation.call, mode=EAGER)
            runs = [
                # Making the weights takes a float32 call, which must not count as a mixed one.
                lambda: (session.state, session.run(in_float32(replace(call, functional=False)))),
                lambda: session.plain_run(policy, call.training),
                # A session of its own builds the layer again, after the probes' last reset.
                lambda: TargetSession(_builds_like(session)).run(
                    Invocation(invocation.setup, call)
                ),
            ]
            if any("training" in probe.text for probe in probes):  # the target takes both branches
                runs.insert(1, lambda: session.plain_run(policy, not call.training))
        with session.backend.isolated(), self._fault.switches.of(judged.target):
            for index, run in enumerate(runs):
                for probe in probes if index else ():
                    probe.start_mixed_run()
                with suppress(Crash, Unavailable):
                    run()


def _builds_like(session: TargetSession) -> Builds:
    return Builds(session.target, session.backend, session.settings, session.builds)


def _statement_at(code: Code, line: int) -> Node | None:
    """A function's first line, as Python counts, is that of its first decorator."""
    for decorator in code.all(cst.Decorator, code.module):
        if line in code.lines_at(decorator):
            return code.parents[decorator]
    return code.statement_at(line)
