"""What cells add up to under a policy: a score for a library, and an answer for one subject."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Iterable, Mapping, Sequence

from conformance.core.policies import POLICIES
from conformance.results.cells import (
    COMPATIBLE,
    ERROR,
    FAIL,
    PASS,
    SKIP,
    WARN,
    Cell,
    Row,
    deciding_cell,
    verdict,
)
from conformance.results.classes import class_names, unchecked
from conformance.results.run import Results

NOT_RUN = "not run"
# Worst first. What was not checked outranks what was found right, so it cannot hide behind that.
VERDICTS = (FAIL, ERROR, SKIP, NOT_RUN, WARN, PASS)
_CHECKED = (*COMPATIBLE, FAIL)
SAFE, SAFE_WITH_FLOAT32 = "safe", "safe-with-float32"
NOT_SAFE, NO_VERDICT = "not-safe", "no-verdict"


@dataclass(frozen=True)
class Score:
    """A library under one policy. It counts classes, each with the verdict of its worst target."""

    targets: Mapping[str, str] = field(default_factory=dict)  # verdicts, over all checks and modes
    partial: bool = False
    import_paths: Mapping[str, str] = field(default_factory=dict)  # of the targets that have one
    public: frozenset[str] = frozenset()  # import paths; empty if the results do not list them

    @cached_property
    def classes(self) -> dict[str, str]:
        """The class of each target."""
        return class_names({target: self.import_paths.get(target) for target in self.targets})

    @cached_property
    def verdicts(self) -> dict[str, str]:
        """By class."""
        return _worst((self.classes[target], status) for target, status in self.targets.items())

    @cached_property
    def unchecked(self) -> list[str]:
        """The public classes that no target was found right or wrong for."""
        checked = (name for name, status in self.targets.items() if status in _CHECKED)
        return unchecked(self.public, {name: self.import_paths.get(name) for name in checked})

    @property
    def coverage(self) -> str | None:
        count = len(self.public)
        return f"{count - len(self.unchecked)} of {count}" if count else None

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(self.verdicts.values())
        return {verdict: counted[verdict] for verdict in VERDICTS if counted[verdict]}

    @property
    def compatible(self) -> int:
        return sum(verdict in COMPATIBLE for verdict in self.verdicts.values())

    @property
    def total(self) -> int:
        return len(self.verdicts)

    @property
    def percent(self) -> int | None:
        """Rounded down. None if no class got as far as being found right or wrong."""
        if not self.compatible and FAIL not in self.verdicts.values():
            return None
        return 100 * self.compatible // self.total


NO_DATA = Score()


def rows_of(cells: Iterable[Cell]) -> dict[Row, list[Cell]]:
    rows: dict[Row, list[Cell]] = {}
    for cell in cells:
        rows.setdefault(cell.row, []).append(cell)
    return rows


def target_verdicts(cells: Iterable[Cell]) -> dict[Row, str]:
    return {row: verdict(own) for row, own in rows_of(cells).items()}


def not_checked(cells: Iterable[Cell]) -> list[Cell]:
    """For each row that has no verdict for want of a comparison, the cell that says why."""
    deciding = map(deciding_cell, rows_of(cells).values())
    return [cell for cell in deciding if cell is not None and cell.not_compared]


def score_libraries(results: Results) -> dict[str, dict[str, Score]]:
    """The score of each library under each policy."""
    cells: dict[tuple[str, str], dict[str, list[Cell]]] = defaultdict(dict)
    for cell in results.cells:
        cells[cell.library, cell.policy].setdefault(cell.target, []).append(cell)
    gaps: set[tuple[str | None, str]] = {
        (None, c.policy) for c in results.cells if c.library_is_a_guess
    }
    for declared, policy, _ in results.gaps:
        gaps.add((declared.library, policy))
        if declared.library is not None:
            cells[declared.library, policy].setdefault(declared.target, [])

    def score(library: str, policy: str) -> Score:
        # A target that was never built could belong to any library.
        has_gap = (library, policy) in gaps or (None, policy) in gaps
        own = cells[library, policy]
        return Score(
            {target: verdict(some) if some else NOT_RUN for target, some in own.items()},
            results.may_lack_any_target or has_gap,
            {target: path for target, path in results.import_paths.items() if target in own},
            frozenset(results.public.get(library, ())),
        )

    libraries = sorted({library for library, _ in cells})
    return {name: {policy: score(name, policy) for policy in POLICIES} for name in libraries}


def combine_scores(scores: Sequence[Score]) -> Score:
    """One library in several environments: each target gets its worst verdict."""
    return Score(
        _worst(entry for score in scores for entry in score.targets.items()),
        any(score.partial for score in scores),
        {target: path for score in scores for target, path in score.import_paths.items()},
        frozenset(path for score in scores for path in score.public),
    )


def _worst(verdicts: Iterable[tuple[str, str]]) -> dict[str, str]:
    worst: dict[str, str] = {}
    for name, status in verdicts:
        worst[name] = min(status, worst.get(name, status), key=VERDICTS.index)
    return worst


@dataclass(frozen=True)
class Answer:
    """Whether a layer or model is safe under a policy, and what makes it so."""

    policy: str
    verdict: str
    layers: tuple[str, ...] = ()  # the paths or the names of those to keep in float32
    recipe: str | None = None
    reason: str | None = None
    matmul_share_16bit: float | None = None
    evidence: tuple[str, ...] = ()  # sentences on how a training went


def answer_from_cells(policy: str, cells: Sequence[Cell]) -> Answer:
    cell = deciding_cell(cell for cell in cells if cell.policy == policy)
    assert cell is not None
    if cell.status in COMPATIBLE:
        return Answer(policy, SAFE)
    reason = f"{cell.check}: {cell.message}"
    return Answer(policy, NOT_SAFE if cell.status == FAIL else NO_VERDICT, reason=reason)
