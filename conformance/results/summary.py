"""What cells add up to under a policy: a score for a library, and an answer for one subject."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Iterable, Mapping, Sequence

from conformance.core.policies import POLICIES
from conformance.results.cells import COMPATIBLE, FAIL, STATUSES, Cell, Row, deciding_cell, verdict
from conformance.results.run import Results

NOT_RUN = "not run"
VERDICTS = (*STATUSES, NOT_RUN)  # worst first
SAFE, SAFE_WITH_FLOAT32 = "safe", "safe-with-float32"
NOT_SAFE, NO_VERDICT = "not-safe", "no-verdict"


@dataclass(frozen=True)
class Score:
    """The deciding cell of each target, over all checks and modes; None for one that never ran."""

    cells: Mapping[str, Cell | None] = field(default_factory=dict)
    partial: bool = False

    @cached_property
    def verdicts(self) -> dict[str, str]:
        return {target: cell.status if cell else NOT_RUN for target, cell in self.cells.items()}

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
        """Rounded down. None if no target got as far as being found right or wrong."""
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
        return _score(cells[library, policy], results.may_lack_any_target or has_gap)

    libraries = sorted({library for library, _ in cells})
    return {name: {policy: score(name, policy) for policy in POLICIES} for name in libraries}


def combine_scores(scores: Iterable[Score]) -> Score:
    """One library in several environments: each target gets its worst verdict."""
    cells: dict[str, list[Cell]] = defaultdict(list)
    partial = False
    for score in scores:
        partial = partial or score.partial
        for target, cell in score.cells.items():
            cells[target] += [cell] if cell else []
    return _score(cells, partial)


def _score(cells: Mapping[str, Sequence[Cell]], partial: bool) -> Score:
    return Score({target: deciding_cell(own) for target, own in cells.items()}, partial)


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
