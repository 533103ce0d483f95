"""Prove changes in a process that has imported the changed files, as a user's would."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable, Iterator, Mapping, Sequence

from conformance.checks.registry import CHECKS
from conformance.fixing import reasons
from conformance.fixing.changes import Changes, Hunk, Question
from conformance.fixing.search import in_order
from conformance.fixing.trials import Subject, Trials, is_better, is_sound, is_worse, needs_mending
from conformance.results.cells import Cell
from conformance.results.findings import fault_of


@dataclass
class Proof:
    """What was found for one target."""

    target: str
    after: dict[Question, Cell] = field(default_factory=dict)
    objections: dict[Hunk, str] = field(default_factory=dict)
    spoiled: list[Question] = field(default_factory=list)  # cells that became worse
    unproved: dict[Question, str] = field(default_factory=dict)  # that pass, but not for certain
    failed_draws: dict[Question, int] = field(default_factory=dict)
    needed: set[Hunk] = field(default_factory=set)
    mended_by: dict[Question, list[Hunk]] = field(default_factory=dict)  # a cell of each finding


class Prover:
    """`draws` are for the fresh seeds, and no search may have seen them."""

    def __init__(self, trials: Trials, changes: Changes, draws: Sequence[int]) -> None:
        self._trials, self._changes, self._draws = trials, changes, draws
        self._needless: list[Hunk] = []
        self._needed: set[Hunk] = set()

    def prove(self, subject: Subject, main_cells: Sequence[Question]) -> Proof:
        trials, changes, before = self._trials, self._changes, subject.before
        proof = Proof(subject.name)
        proof.after = {q: trials.cell(changes, subject, q) for q in in_order(before)}
        better = [q for q, cell in proof.after.items() if is_better(before[q], cell)]
        self._try_fresh_seeds(subject, better, proof)
        self._look_for_harm(subject, proof)
        # A failure that only the first run had would make any patch look good.
        for question in {fault_of(before[q]): q for q in reversed(better)}.values():
            if not needs_mending(trials.cell(Changes(), subject, question)):
                for same in (
                    q for q in better if fault_of(before[q]) == fault_of(before[question])
                ):
                    proof.after[same], proof.unproved[same] = before[same], reasons.DOES_NOT_RECUR
        holding = [q for q in proof.after if q not in proof.unproved]
        proof.needed = set(self._needed_for(subject, holding, proof.after))
        for question in (q for q in main_cells if q in better and q in holding):
            proof.mended_by[question] = self._enough_for(subject, question)
        return proof

    def _try_fresh_seeds(self, subject: Subject, better: Sequence[Question], proof: Proof) -> None:
        hidden = [edit.question for edit in self._changes.edits if edit.target == subject.name]
        for index, draw in enumerate(self._draws):
            for question in in_order({*better, *hidden}):
                if index and CHECKS[question.check].is_slow:
                    continue
                cell = self._trials.cell(self._changes, subject, question, draw)
                if not is_sound(cell) and is_worse(proof.after[question], cell):
                    proof.after[question] = (
                        cell if needs_mending(cell) else subject.before[question]
                    )
                    proof.unproved[question] = reasons.ONE_SEED
                    proof.failed_draws[question] = draw

    def _look_for_harm(self, subject: Subject, proof: Proof) -> None:
        trials = self._trials
        for question, before in subject.before.items():

            def spoils(changes: Changes, question: Question = question) -> bool:
                return is_worse(subject.before[question], trials.cell(changes, subject, question))

            if spoils(self._changes):
                guilty = culprits(self._changes, spoils)
                proof.objections.update(dict.fromkeys(guilty, reasons.WORSE.format(before.id)))
                if guilty:
                    proof.spoiled.append(question)
                    return
        if not trials.keeps_float32(self._changes, subject):
            guilty = culprits(self._changes, lambda some: not trials.keeps_float32(some, subject))
            proof.objections.update(dict.fromkeys(guilty, reasons.CHANGES_FLOAT32))

    def _needed_for(
        self, subject: Subject, holding: Sequence[Question], after: Mapping[Question, Cell]
    ) -> Iterator[Hunk]:
        for hunk in self._changes.hunks:
            own = [edit.question for edit in hunk.edits_in_order if edit.target == subject.name]
            if not own or hunk in self._needed:
                continue
            # Of two hunks that do the same, one has to stay.
            fewer = self._changes.without([hunk, *self._needless])
            changed = [q for q in holding if after[q].status != subject.before[q].status]
            for question in (q for q in (*own, *changed) if q in holding):
                if is_worse(after[question], self._trials.cell(fewer, subject, question)):
                    self._needed.add(hunk)
                    yield hunk
                    break
            else:
                self._needless.append(hunk)

    def _enough_for(self, subject: Subject, question: Question) -> list[Hunk]:
        """The part of the patch that belongs in this cell's bug report."""
        before, hunks = subject.before[question], self._changes.hunks
        at_its_line = [h for h in hunks if any(e.is_about(before) for e in h.edits)]
        targets = {subject.name, *(edit.target for hunk in at_its_line for edit in hunk.edits)}
        related = [h for h in hunks if any(edit.target in targets for edit in h.edits)]
        for part in filter(None, (at_its_line, related)):
            if is_better(before, self._trials.cell(self._changes.only(part), subject, question)):
                return part
        return hunks


def culprits(changes: Changes, is_bad: Callable[[Changes], bool]) -> list[Hunk]:
    """The hunk with which bad changes become bad, found by bisection. No hunk if all along."""
    hunks, good, bad = changes.hunks, 0, len(changes.hunks)
    if is_bad(Changes()):
        return []
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if is_bad(changes.only(hunks[:middle])) else (middle, bad)
    return [hunks[good]]
