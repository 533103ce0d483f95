"""Judge a target's cells under some changes to the source, through the usual runner."""

from __future__ import annotations

import copy
import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Mapping

import numpy as np

from conformance.backends.protocol import Unavailable
from conformance.checks.registry import CHECKS
from conformance.checks.verdicts import Judge
from conformance.core.policies import FLOAT32
from conformance.core.settings import MAX_SEED, Settings
from conformance.core.targets import Target
from conformance.execution.builds import Builds
from conformance.execution.invocations import Crash, in_float32
from conformance.execution.session import TargetSession
from conformance.fixing.changes import Changes, Question
from conformance.fixing.swapping import Swapper
from conformance.numerics import Array
from conformance.results import causes
from conformance.results.cells import COMPATIBLE, ERROR, FAIL, PASS, SKIP, WARN, Cell
from conformance.runner import Runner
from conformance.runner.steps import BeforeStep, Verdict
from conformance.runner.supervision import Journal

_SEED_STEP = 7919
# These warnings repeat what the declaration says.
_DECLARED = (causes.INPUT_CONTRACT, causes.DECLARED_TOLERANCE)
_SEVERITY = {PASS: 0, WARN: 1, FAIL: 2, ERROR: 3}
# A GPU adds up in no fixed order, so two float32 runs there can differ by a few roundoffs.
_SAME = 1e-6


def question_of(cell: Cell) -> Question:
    return Question(cell.policy, cell.check, cell.mode)


def needs_mending(cell: Cell) -> bool:
    """A failure, or a warning about the declared inputs. Sound layers have the other warnings."""
    if CHECKS[cell.check].needs_compiler:
        return False  # it has no call that could be probed
    if cell.status == WARN:
        return not CHECKS[cell.check].searches_inputs and cell.cause not in _DECLARED
    return cell.status == FAIL


def _status(cell: Cell) -> str:
    """A search that keeps to the declared inputs says `skip` where those hold."""
    return PASS if cell.not_searched else cell.status


def is_sound(cell: Cell) -> bool:
    return _status(cell) in COMPATIBLE and not needs_mending(cell)


def is_better(before: Cell, after: Cell) -> bool:
    is_judged = needs_mending(before) and _status(after) in COMPATIBLE
    return is_judged and _SEVERITY[_status(after)] < _SEVERITY[before.status]


def is_worse(before: Cell, after: Cell) -> bool:
    """A failure that an earlier one was hiding is not worse than the skip that it was."""
    earlier, later = _status(before), _status(after)
    if earlier == SKIP:
        return later == ERROR
    if later == SKIP:
        return earlier in COMPATIBLE
    return _SEVERITY[later] > _SEVERITY[earlier]


@dataclass(frozen=True, eq=False)
class Subject:
    """A target, with its cells in the run that found the failures."""

    target: Target
    test_id: str
    before: Mapping[Question, Cell]

    @property
    def name(self) -> str:
        return self.target.name


class Trials:
    def __init__(self, settings: Settings, root: Path, journal: Journal) -> None:
        self.settings, self.root, self.swapper = settings, root, Swapper()
        self._journal = journal
        self._runners: dict[int, Runner] = {}
        self._cells: dict[tuple[object, ...], Cell] = {}
        self._latest: tuple[object, Target] | None = None
        self._first_judges: dict[tuple[Subject, int, str], Judge] = {}
        self._unchanged: tuple[Subject, dict[object, Array]] | None = None

    def runner(self, draw: int = 0) -> Runner:
        """Each `draw` after the run's own has other inputs, weights and noise."""
        if draw not in self._runners:
            seed, stress_seed = (
                (given + _SEED_STEP * draw) % (MAX_SEED + 1)
                for given in (self.settings.seed, self.settings.stress_seed)
            )
            settings = replace(self.settings, seed=seed, stress_seed=stress_seed)
            self._runners[draw] = Runner(settings, self.root, separates_libraries=True)
        return self._runners[draw]

    def cell(self, changes: Changes, subject: Subject, question: Question, draw: int = 0) -> Cell:
        """If the changed code kills the process, the next one goes on with that as the cell."""
        row = (subject.name, _digest(changes), str(draw))
        if (*row, question) not in self._cells:
            self._cells[(*row, question)] = self._journal.cell(
                row, question, lambda before: self.verdict(changes, subject, question, draw, before)
            )
        return self._cells[(*row, question)]

    def verdict(
        self,
        changes: Changes,
        subject: Subject,
        question: Question,
        draw: int = 0,
        before_step: BeforeStep = lambda cell: None,
    ) -> Verdict:
        self.swapper.load(changes)
        # The runner shares builds and outcomes among the cases that hold one `Target` object.
        if self._latest is None or self._latest[0] != (subject, changes.key):
            self._latest = ((subject, changes.key), copy.copy(subject.target))
        self._reuse_float32(subject, question, draw, self._latest[1])
        return self.runner(draw).verdict(
            self._latest[1], *question, test_id=subject.test_id, before_step=before_step
        )

    def _reuse_float32(
        self, subject: Subject, question: Question, draw: int, target: Target
    ) -> None:
        """Most of a comparison's work is in float32, which `keeps_float32` holds to be the same."""
        if self._first_judges and next(iter(self._first_judges))[0] is not subject:
            self._first_judges.clear()
        judge = self.runner(draw).judge(target, question.mode)
        first = self._first_judges.setdefault((subject, draw, question.mode), judge)
        if question.policy != FLOAT32:
            judge.session.share_references(first.session)
            for (check, policy), outcome in first.outcomes.items():
                if policy == FLOAT32 and outcome.status == PASS and CHECKS[check].compares:
                    judge.outcomes.setdefault((check, policy), outcome)

    def keeps_float32(self, changes: Changes, subject: Subject) -> bool:
        """Whether float32's outputs and gradients are those of the unchanged source."""
        if self._unchanged is None or self._unchanged[0] is not subject:
            self._unchanged = (subject, self._float32_values(Changes(), subject))
        ours, theirs = self._float32_values(changes, subject), self._unchanged[1]
        if ours.keys() != theirs.keys():
            return False
        differing = [name for name in ours if not _same(ours[name], theirs[name])]
        # What differs between two runs of the same source says nothing about another target's edit.
        is_edited_for = any(edit.target == subject.name for edit in changes.edits)
        again = self._float32_values(Changes(), subject) if differing and not is_edited_for else {}
        return all(name in again and not _same(again[name], theirs[name]) for name in differing)

    def _float32_values(self, changes: Changes, subject: Subject) -> dict[object, Array]:
        self.swapper.load(changes)
        backend, values = self.runner().backend, {}
        session = TargetSession(Builds(subject.target, backend, self.settings))
        with backend.isolated(), self.runner().switches.of(subject.target):
            for training, loss_scale in ((False, None), (True, None), (True, 1.0)):
                try:
                    call = replace(session.call(FLOAT32, training), loss_scale=loss_scale)
                    run = session.run(in_float32(call))
                except (Crash, Unavailable):
                    continue  # which counts as a difference unless both raise
                for name, array in {**run.outputs, **run.gradients}.items():
                    values[training, loss_scale, name] = array
        return dict(values.items())


def _same(ours: Array, theirs: Array) -> bool:
    if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
        return False
    if ours.dtype.kind not in "fc":
        return bool(np.array_equal(ours, theirs))
    finite = np.abs(theirs[np.isfinite(theirs)])
    typical = float(np.median(finite)) if finite.size else 0.0
    return bool(np.allclose(ours, theirs, rtol=_SAME, atol=_SAME * typical, equal_nan=True))


def _digest(changes: Changes) -> str:
    return hashlib.sha256(ascii(sorted(changes.key)).encode()).hexdigest()
