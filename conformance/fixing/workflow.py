"""Search for edits and prove them, each in a process of its own, until a proof has no objection."""

from __future__ import annotations

import tempfile
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence

from conformance.core.wording import describe_error
from conformance.fixing import reasons
from conformance.fixing.changes import Changes, Hunk, Question
from conformance.fixing.collecting import Collection, FirstRun
from conformance.fixing.library_tests import LibraryTests
from conformance.fixing.proof import Proof, Prover, culprits
from conformance.fixing.search import Left, Lessons, Search
from conformance.fixing.swapping import import_changed
from conformance.fixing.trials import Subject, needs_mending, question_of
from conformance.results.cells import ERROR, Cell
from conformance.runner.supervision import DiedOutsideACase, Journal, Limits, supervised

_MOST_SEARCHES = 3
_FRESH_SEEDS = 2


@dataclass(frozen=True)
class Fixes:
    changes: Changes
    before: Mapping[str, Cell]  # by id, as are the next ones
    after: Mapping[str, Cell]
    left: Sequence[Left]
    mended_by: Mapping[str, Sequence[Hunk]] = field(
        default_factory=dict
    )  # each finding's main cell


class _Searched(NamedTuple):
    target: str
    changes: Changes
    left: Mapping[Question, Left]


class Workflow:
    def __init__(
        self,
        run: FirstRun,
        main_cells: Iterable[Cell],
        limits: Limits,
        tests: LibraryTests | None,
        show: Callable[[str], None],
    ) -> None:
        self._run, self._limits, self._tests, self._show = run, limits, tests, show
        self._before = {(cell.target, question_of(cell)): cell for cell in run.cells}
        self._main_cells = [(cell.target, question_of(cell)) for cell in main_cells]
        self._changes, self._lessons = Changes(), Lessons()
        self._left: dict[tuple[str, Question], Left] = {}
        self._objections: dict[str, str] = {}  # the latest one to a hunk, by the hunk's targets

    def fix(self) -> Fixes:
        wanted = list(dict.fromkeys(cell.target for cell in self._run.cells if needs_mending(cell)))
        searches = 0
        while True:
            if wanted and searches < _MOST_SEARCHES:
                searches += 1
                self._search(wanted)
            if not self._changes:
                return self._result([])
            first = 2 + _FRESH_SEEDS * (searches - 1)  # a search has the draws 0 and 1
            proofs, objections = self._prove(range(first, first + _FRESH_SEEDS))
            unsteady = self._learn_from(proofs) if searches < _MOST_SEARCHES else {}
            needed = {hunk for proof in proofs for hunk in proof.needed}
            needless = [hunk for hunk in self._changes.hunks if hunk not in needed]
            objections = {**unsteady, **objections} or dict.fromkeys(needless, reasons.NOT_PROVED)
            objections = objections or self._objections_of_tests()
            if not objections:
                return self._result(proofs)
            wanted = self._drop(objections)

    def _in_a_child(self, work: Callable[..., None], changes: Changes) -> Iterator[Any]:
        with tempfile.TemporaryDirectory() as scratch:
            job = partial(_collect_and_work, self._run, scratch, changes, work)
            with closing(supervised(job, self._limits)) as news:
                yield from news

    def _search(self, targets: Sequence[str]) -> None:
        pending = list(targets)
        while pending:
            job = partial(_search, tuple(pending), self._changes, self._lessons)
            try:
                for found in self._in_a_child(job, Changes()):
                    if found.target in pending:  # the child after a crash tells it all again
                        pending.remove(found.target)
                        self._take(found, f"{len(targets) - len(pending)}/{len(targets)}")
                return
            except DiedOutsideACase as death:
                self._objections[pending.pop(0)] = reasons.BROKE_OFF.format(death)

    def _take(self, found: _Searched, count: str) -> None:
        self._changes = found.changes
        self._left = {key: left for key, left in self._left.items() if key[0] != found.target}
        self._left.update({(found.target, q): left for q, left in found.left.items()})
        self._show(f"[edit {count}] {'left' if found.left else 'mended':6} {found.target}")

    def _prove(self, draws: Sequence[int]) -> tuple[list[Proof], dict[Hunk, str]]:
        proofs: dict[str, Proof] = {}
        total = len({cell.target for cell in self._run.cells})
        job = partial(_prove, self._changes, draws, self._main_cells)
        try:
            for proof in self._in_a_child(job, self._changes):
                proofs[proof.target] = proof
                is_left = any(map(needs_mending, proof.after.values()))
                word = "objects" if proof.objections else "left" if is_left else "holds"
                self._show(f"[proof {len(proofs)}/{total}] {word:7} {proof.target}")
        except DiedOutsideACase as death:
            return [], dict.fromkeys(self._changes.hunks, reasons.BROKE_OFF.format(death))
        objections = {h: why for proof in proofs.values() for h, why in proof.objections.items()}
        return list(proofs.values()), objections

    def _learn_from(self, proofs: Iterable[Proof]) -> dict[Hunk, str]:
        """The result has the hunks for which the next search may find steadier ones."""
        draws = {(p.target, q): draw for p in proofs for q, draw in p.failed_draws.items()}
        self._lessons.draws.update(draws)
        self._lessons.guarded.update((p.target, q) for p in proofs for q in p.spoiled)
        return {
            hunk: reasons.ONE_SEED
            for hunk in self._changes.hunks
            if any((edit.target, edit.question) in draws for edit in hunk.edits)
        }

    def _objections_of_tests(self) -> dict[Hunk, str]:
        if self._tests is None:
            return {}
        self._show("Running the library's tests on a copy, without the patch and with it.")
        breaks = partial(self._tests.are_broken_by, self._changes.files)
        guilty = culprits(self._changes, breaks) if breaks(self._changes) else []
        return dict.fromkeys(guilty, reasons.BREAKS_TESTS)

    def _drop(self, objections: Mapping[Hunk, str]) -> list[str]:
        """The result names the targets to search again."""
        targets = {edit.target: why for hunk, why in objections.items() for edit in hunk.edits}
        self._objections.update(targets)
        for hunk, why in objections.items():
            if why != reasons.NOT_PROVED:
                self._show(f"Dropping an edit of {hunk.edits_in_order[0].function}. {why}")
            if why not in (reasons.NOT_PROVED, reasons.ONE_SEED):
                self._lessons.rejected[self._changes.only([hunk]).key] = why
        self._changes = self._changes.without(objections)
        is_needless = set(objections.values()) == {reasons.NOT_PROVED}
        # A target with no hunk of its own may have been mended by one that is gone now.
        failing = (cell.target for cell in self._run.cells if needs_mending(cell))
        hopeless = {target for target, _ in self._left} - targets.keys()
        return [] if is_needless else [t for t in dict.fromkeys(failing) if t not in hopeless]

    def _result(self, proofs: Sequence[Proof]) -> Fixes:
        after, before = dict(self._before), self._before
        after.update({(p.target, q): cell for p in proofs for q, cell in p.after.items()})
        unproved = {(p.target, q): why for p in proofs for q, why in p.unproved.items()}
        left = []
        for key, cell in after.items():
            if key in self._left and needs_mending(cell):
                left.append(self._left[key])
            elif needs_mending(cell) or cell.status == ERROR:
                why = reasons.NO_VERDICT if cell.status == ERROR else unproved.get(key)
                why = why or self._objections.get(cell.target, reasons.NOT_PROVED)
                left.append(Left(before[key] if cell.status == before[key].status else cell, why))
        return Fixes(
            self._changes,
            {cell.id: cell for cell in before.values()},
            {cell.id: replace(cell, known=before[key].known) for key, cell in after.items()},
            left,
            {before[p.target, q].id: part for p in proofs for q, part in p.mended_by.items()},
        )


def _collect_and_work(
    run: FirstRun, scratch: str, changes: Changes, work: Callable[..., None], journal: Journal
) -> None:
    import_changed(changes)
    run.collect(journal, scratch, partial(work, journal))


def _search(
    targets: Sequence[str],
    changes: Changes,
    lessons: Lessons,
    journal: Journal,
    collection: Collection,
) -> None:
    search = Search(collection.trials, collection.subjects, lessons, changes)
    for name in (name for name in targets if name in collection.subjects):
        subject, so_far = collection.subjects[name], search.changes
        try:
            collection.visit(subject, search.mend)
        except Exception as error:  # one target's odd source must not cost the others' edits
            why = reasons.BROKE_OFF.format(f"The harness raised {describe_error(error)}")
            search.changes = so_far
            search.left = {q: Left(c, why) for q, c in subject.before.items() if needs_mending(c)}
        journal.tell(_Searched(name, search.changes, search.left))


def _prove(
    changes: Changes,
    draws: Sequence[int],
    main_cells: Sequence[tuple[str, Question]],
    journal: Journal,
    collection: Collection,
) -> None:
    prover = Prover(collection.trials, changes, draws)

    def prove(subject: Subject) -> None:
        journal.tell(prover.prove(subject, [q for name, q in main_cells if name == subject.name]))

    for subject in collection.subjects.values():
        collection.visit(subject, prove)
