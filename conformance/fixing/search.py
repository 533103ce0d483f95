"""Try edits on one target, until it passes or there is no edit left."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import Collection, Iterable, Iterator, Mapping, NamedTuple, Sequence

import libcst as cst

from conformance.checks.registry import CHECKS, foundations
from conformance.core.policies import FLOAT32, POLICIES
from conformance.core.settings import GRAPH, MODES
from conformance.fixing import reasons
from conformance.fixing.changes import Changes, Edit, Hunk, Question, syntax_of
from conformance.fixing.edits import candidates
from conformance.fixing.edits.site import SMALL, WHOLE_LOSS, Candidate, Site
from conformance.fixing.faults import LocatedFault, Progress
from conformance.fixing.trials import (
    Subject,
    Trials,
    is_better,
    is_sound,
    is_worse,
    needs_mending,
)
from conformance.results import causes
from conformance.results.cells import ERROR, FAIL, SKIP, Cell

_MOST_EDITS = 80  # that are tried for one fault, with those that it was hiding
_DEEPEST = 16  # faults behind each other
_MOST_FOLLOWED = 3  # of the edits of one rank that only move the fault
_MOST_RIVALS = 8  # edits that mend the cell, but leave a fault at their own lines
_LONG_RUN = 1000  # evaluated expressions, as in a recurrence
_FATAL = (causes.PROCESS_CRASH, causes.TIMEOUT)


@dataclass
class Lessons:
    """What a proof has found out, for the next search."""

    guarded: set[tuple[str, Question]] = field(default_factory=set)  # cells that a hunk made worse
    draws: dict[tuple[str, Question], int] = field(default_factory=dict)  # on which a cell failed
    rejected: dict[frozenset[tuple[str, int, str]], str] = field(default_factory=dict)  # and why


class Left(NamedTuple):
    """A cell that is not mended."""

    cell: Cell
    reason: str


def in_order(questions: Collection[Question]) -> list[Question]:
    """As their checks rest on each other, and with the slow ones last."""

    def rank(question: Question) -> tuple[object, ...]:
        check, policy = CHECKS[question.check], POLICIES.index(question.policy)
        return MODES.index(question.mode), check.is_slow, check.order, policy

    return sorted(questions, key=rank)


class Search:
    def __init__(
        self, trials: Trials, subjects: Mapping[str, Subject], lessons: Lessons, changes: Changes
    ) -> None:
        self._trials, self._subjects, self._lessons = trials, subjects, lessons
        self.changes = changes
        self.left: dict[Question, Left] = {}  # of the latest subject
        self._hopeless: dict[object, list[str]] = {}  # the reasons so far, by cause and line
        self._subject: Subject
        self._cells: dict[Question, Cell] = {}  # the subject's, under `changes`
        self._tried: set[object] = set()
        self._objection: str | None = None

    def mend(self, subject: Subject) -> None:
        self._subject, self.left = subject, {}
        before = {q: c for q, c in subject.before.items() if q.policy != FLOAT32}
        self._cells = {q: before[q] for q in in_order(before) if before[q].status != ERROR}
        for question, cell in self._cells.items():
            if cell.cause in _FATAL:  # tracing it would kill this process too
                self.left[question] = Left(cell, reasons.NO_EDIT)
            elif self.changes and (needs_mending(cell) or cell.status == SKIP):
                self._cells[question] = self._cell(self.changes, question)
        given_up: dict[object, str] = {}
        for question in iter(self._next_question, None):
            fault = LocatedFault(self._trials, self.changes, subject, question)
            if not needs_mending(fault.cell):
                self.left[question] = Left(self._cells[question], reasons.DOES_NOT_RECUR)
                continue
            place = (fault.cause, fault.progress.line)
            # A second target may reach the line in a way that can be mended. A third rarely does.
            earlier = self._hopeless.get(place, []) if fault.lines else []
            is_settled = len(earlier) > 1 or reasons.ROUNDED_EARLIER in earlier
            reason = given_up.get(place) or (earlier[-1] if is_settled else None)
            reason = reason or self._solve(fault, question)
            if reason is not None:
                self._hopeless[place] = earlier if place in given_up else [*earlier, reason]
                self.left[question], given_up[place] = Left(fault.as_found, reason), reason
        self.left = {q: left for q, left in self.left.items() if needs_mending(self._cells[q])}

    def _next_question(self) -> Question | None:
        wanted = [
            question
            for question, cell in self._cells.items()
            if needs_mending(cell) and question not in self.left and cell.cause not in _FATAL
        ]
        return min(wanted, key=lambda question: self._cells[question].status != FAIL, default=None)

    def _cell(self, changes: Changes, question: Question, draw: int = 0) -> Cell:
        return self._trials.cell(changes, self._subject, question, draw)

    def _solve(self, fault: LocatedFault, question: Question) -> str | None:
        """Take the best changes that mend this cell. The result says why there are none."""
        self._tried, self._objection = set(), None
        partly: list[Changes] = []
        found = self._whole(self.changes, fault, question, partly)
        if not (found or fault.has_raised) and self._has_a_whole_loss(self.changes.edits):
            self._objection = reasons.ROUNDED_EARLIER
        honest = (some for some in partly if not (fault.has_raised and self._is_hushed(some)))
        found = found or next(filter(self._is_acceptable, honest), None)
        if found is None:
            tried = reasons.NONE_WORKS if self._tried else reasons.NO_EDIT
            return self._objection or (tried if fault.lines else reasons.NO_LINE)
        self.changes = self._without_needless(found)
        self._cells = {q: self._cell(self.changes, q) for q in self._cells}
        return reasons.NO_EDIT if self._cells[question].status == fault.cell.status else None

    def _whole(
        self, changes: Changes, fault: LocatedFault, question: Question, partly: list[Changes]
    ) -> Changes | None:
        """Changes that mend the cell, and every failure that it was hiding.

        Those that do only a part of that are added to `partly`.
        """
        mendings = self._mendings(changes, fault, question, [fault.progress], partly)
        unfinished: list[tuple[Changes, LocatedFault, Question]] = []
        dead_ends = 0
        for mended in mendings:
            draws = (1, self._lessons.draws.get((self._subject.name, question), 1))
            if any(needs_mending(self._cell(mended, question, draw)) for draw in draws):
                self._objection = self._objection or reasons.ONE_SEED
                continue
            spoiled = self._first_spoiled(mended)
            if spoiled is None:
                if self._is_acceptable(mended):
                    return mended
            elif is_worse(self._cells[spoiled], self._cell(mended, spoiled)):
                self._objection = reasons.WORSE.format(self._cells[spoiled].id)
            else:
                hidden = LocatedFault(self._trials, mended, self._subject, spoiled)
                # One wider span is better than a second edit inside the first.
                if (
                    not hidden.has_raised
                    and not fault.has_raised
                    and self._is_edited(mended, hidden)
                ):
                    unfinished.append((mended, hidden, spoiled))
                elif found := self._behind(mended, hidden, spoiled, partly):
                    return found
                else:
                    dead_ends += 1
                if len(unfinished) == _MOST_RIVALS or dead_ends == _MOST_FOLLOWED:
                    break
        return next(filter(None, (self._behind(*rest, partly) for rest in unfinished)), None)

    def _behind(
        self, mended: Changes, hidden: LocatedFault, question: Question, partly: list[Changes]
    ) -> Changes | None:
        found = self._whole(mended, hidden, question, partly)
        # The edit itself may have made that fault.
        is_own = self._is_edited(mended, hidden) and not self._has_a_whole_loss(mended.edits)
        if found is None and is_own:
            self._objection = reasons.UNCOVERS.format(self._cells[question].id)
        elif found is None:
            partly.append(mended)
        return found

    def _is_hushed(self, changes: Changes) -> bool:
        """Whether wrong numbers have taken the place of an exception, which at least was seen.

        A loss that is float32 throughout is right, even if what it is given is not.
        """
        if self._has_a_whole_loss(changes.edits):
            return False
        for question, before in self._cells.items():
            after = self._cell(changes, question)
            if after.status == FAIL and (before.status, before.message) != (FAIL, after.message):
                fault = self._trials.verdict(changes, self._subject, question).fault
                if fault is not None and fault.outcome.crash is None:
                    self._objection = reasons.HUSHES.format(after.id, after.message)
                    return True
        return False

    def _has_a_whole_loss(self, edits: Iterable[Edit]) -> bool:
        return any(edit.is_whole_loss and edit.target == self._subject.name for edit in edits)

    def _first_spoiled(self, changes: Changes) -> Question | None:
        for question, before in self._cells.items():
            after = self._cell(changes, question)
            if is_worse(before, after) or (before.status == SKIP and after.status == FAIL):
                return question
        return None

    def _is_edited(self, changes: Changes, fault: LocatedFault) -> bool:
        edited = {(path, index + 1) for path, index, _ in changes.key - self.changes.key}
        return fault.progress.line in edited

    def _is_acceptable(self, changes: Changes) -> bool:
        if not self._trials.keeps_float32(changes, self._subject):
            self._objection = reasons.CHANGES_FLOAT32
            return False
        own = [(self._subject, question, cell) for question, cell in self._cells.items()]
        guarded = [
            (self._subjects[name], question, self._subjects[name].before[question])
            for name, question in sorted(self._lessons.guarded)
        ]
        files = {path for path, _, _ in changes.key - self.changes.key}
        mended = [
            (subject, e.question, self._trials.cell(self.changes, subject, e.question))
            for hunk in self.changes.hunks
            for e in hunk.edits_in_order
            if hunk.source.path in files
            if (subject := self._subjects[e.target]) is not self._subject
        ]
        # A graph also has the branches that did not run, and their dtypes must agree.
        in_a_graph = {
            Question(edit.question.policy, "forward", GRAPH)
            for edit in changes.edits - self.changes.edits
            if edit.changes_a_dtype
        }
        own += [(self._subject, q, self._cell(self.changes, q)) for q in sorted(in_a_graph)]
        for subject, question, before in (*own, *guarded, *mended):
            if is_worse(before, self._trials.cell(changes, subject, question)):
                self._objection = reasons.WORSE.format(before.id)
                return False
        return True

    def _mendings(
        self,
        changes: Changes,
        fault: LocatedFault,
        question: Question,
        chain: Sequence[Progress],
        partly: list[Changes],
    ) -> Iterator[Changes]:
        """Each way to make this one cell sound, the best first."""
        if len(chain) > _DEEPEST or len(self._tried) >= _MOST_EDITS:
            return
        invocation = fault.outcome.invocation if fault.outcome else None
        setup = invocation.setup if invocation else None
        found = candidates(fault.sites(), fault.cell, setup, has_raised=fault.has_raised)

        def follow(edited: Changes, candidate: Candidate) -> Iterator[Changes]:
            if self._cell(edited, question).status == SKIP:
                yield from self._with_foundations(edited, question, chain)
                return
            following = LocatedFault(self._trials, edited, self._subject, question)
            progress, may_raise = following.progress, candidate.may_raise
            is_new_crash = following.has_raised and not fault.has_raised and not may_raise
            # What now gets 16 bits, as it should, may raise earlier than the fault did.
            has_moved = progress.is_beyond(fault.progress) or (
                may_raise and candidate.rank == SMALL
            )
            if has_moved and progress not in chain and not is_new_crash:
                yield from self._mendings(edited, following, question, [*chain, progress], partly)

        futile: dict[object, bool] = {}

        def is_futile(candidate: Candidate) -> bool:
            """Where the widest span still gives wrong numbers, one inside it does too."""
            if candidate.widest is None or fault.has_raised:
                return False
            widest = self._edited(changes, candidate.widest, fault, question)
            cell = self._cell(widest, question) if widest is not None else None
            if widest is None or cell is None or not needs_mending(cell):
                return False
            if candidate.site.probe.evaluations > _LONG_RUN:
                return True  # a trace to tell one fault from the next would cost more than it saves
            if widest.key not in futile:
                after = LocatedFault(self._trials, widest, self._subject, question)
                is_here = not after.lines or _is_in(after, candidate.site, changes)
                futile[widest.key] = is_here and not after.has_raised
            return futile[widest.key]

        # One tensor that is made in the right dtype can spare a cast at each of its uses.
        at_the_source = [c for c in found if c.rank == SMALL and not c.casts]
        whole = [c for c in found if c.rank == WHOLE_LOSS]
        for candidate in (*whole, *at_the_source[:_MOST_FOLLOWED]):
            edited = self._edited(changes, candidate, fault, question)
            if edited and edited.key not in self._tried and is_sound(self._cell(edited, question)):
                self._tried.add(edited.key)
                yield edited
        for rank, group in itertools.groupby(found[len(whole) :], lambda candidate: candidate.rank):
            unfinished = []
            for candidate in group:
                if is_futile(candidate):
                    continue
                edited = self._edited(changes, candidate, fault, question)
                if edited is None or edited.key in self._tried or len(self._tried) >= _MOST_EDITS:
                    continue
                self._tried.add(edited.key)
                cell = self._cell(edited, question)
                if is_sound(cell):
                    yield edited
                elif not needs_mending(cell) and not (cell.status == SKIP and candidate.may_raise):
                    continue
                elif rank == SMALL:
                    yield from follow(edited, candidate)
                elif cell.message != fault.cell.message or fault.has_raised:
                    unfinished.append((edited, candidate))
                if is_better(self._cells[question], cell):
                    partly.append(edited)
            for edited, candidate in _spread(unfinished):
                yield from follow(edited, candidate)

    def _with_foundations(
        self, edited: Changes, question: Question, chain: Sequence[Progress]
    ) -> Iterator[Changes]:
        """For an edit that changes a dtype, so that a check below this one now raises."""
        below = (question._replace(check=name) for name in foundations(question.check))
        broken = next((q for q in below if self._cell(edited, q).status == FAIL), None)
        fault = broken and LocatedFault(self._trials, edited, self._subject, broken)
        if broken and fault and fault.has_raised:
            mendings = self._mendings(edited, fault, broken, [*chain, fault.progress], [])
            for mended in itertools.islice(mendings, _MOST_FOLLOWED):
                if is_sound(self._cell(mended, question)):
                    yield mended

    def _edited(
        self, changes: Changes, candidate: Candidate, fault: LocatedFault, question: Question
    ) -> Changes | None:
        """None if that code is not to be tried."""
        site = candidate.site
        edit = Edit(
            candidate.summary,
            self._subject.name,
            question,
            fault.cause,
            " ".join(filter(None, (fault.cell.message, fault.cell.evidence))),
            fault.progress.line,
            _qualified_name(candidate),
            site.idiom.needs_import if candidate.casts else candidate.needs_import,
            candidate.may_raise and candidate.rank != SMALL,
            candidate.operands,
            candidate.rank == WHOLE_LOSS,
        )
        rewrite = candidate.rewrite
        edited = changes.with_edit(site.source, rewrite.splices(), edit, rewrite.uncast)
        for hunk, objection in self._lessons.rejected.items():
            if hunk <= edited.key:
                self._objection = objection
                return None
        is_new = edited.key != changes.key
        return edited if is_new and syntax_of(edited.text(site.source)) else None

    def _without_needless(self, changes: Changes) -> Changes:
        """A later edit may have made an earlier one needless, in this file or for this target."""
        new = [hunk for hunk in changes.hunks if hunk not in self.changes.hunks]
        functions = {(hunk.source, edit.function) for hunk in new for edit in hunk.edits}
        for hunk in changes.hunks:
            is_near = any(
                edit.target == self._subject.name or (hunk.source, edit.function) in functions
                for edit in hunk.edits
            )
            if is_near and [hunk] != new and not self._is_needed(changes, hunk):
                changes = changes.without([hunk])
        return changes

    def _is_needed(self, changes: Changes, hunk: Hunk) -> bool:
        cells = [(self._subjects[edit.target], edit.question) for edit in hunk.edits_in_order]
        cells += [(self._subject, question) for question in self._cells]
        fewer = changes.without([hunk])
        return any(
            is_worse(self._trials.cell(changes, *cell), self._trials.cell(fewer, *cell))
            for cell in cells
        )


def _is_in(fault: LocatedFault, site: Site, changes: Changes) -> bool:
    """Whether the fault is in the site's function. The site is of the source with these changes."""
    lines = site.code.lines_at(site.function)
    first, last = (changes.original_line(site.source, line) for line in (lines[0], lines[-1]))
    path, line = fault.progress.line or ("", 0)
    return path == site.source.path and first <= line <= last


def _spread(edits: list[tuple[Changes, Candidate]]) -> list[tuple[Changes, Candidate]]:
    """A few of them, from the smallest edit to the largest."""
    step = max((len(edits) - 1) / (_MOST_FOLLOWED - 1), 1)
    return [edits[round(i * step)] for i in range(min(len(edits), _MOST_FOLLOWED))]


def _qualified_name(candidate: Candidate) -> str:
    """Of the function in which the edit begins."""
    code, splices = candidate.site.code, candidate.rewrite.splices()
    statement = splices and code.statement_at(code.text.count("\n", 0, splices[0].start) + 1)
    node = statement or candidate.site.function
    scopes = [node, *code.ancestors(node)][::-1]
    return ".".join(s.name.value for s in scopes if isinstance(s, (cst.FunctionDef, cst.ClassDef)))
