"""What cells add up to under a policy: a score for a library, and an answer for one subject."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Iterable, Mapping, Sequence

from conformance.core.policies import POLICIES
from conformance.results.cells import COMPATIBLE, FAIL, SKIP, STATUSES, Cell, verdict
from conformance.results.run import Results

NOT_RUN = "not run"
VERDICTS = (*STATUSES, NOT_RUN)  # worst first
SAFE, SAFE_WITH_FLOAT32 = "safe", "safe-with-float32"
NOT_SAFE, NO_VERDICT = "not-safe", "no-verdict"


@dataclass(frozen=True)
class Score:
    """The verdict of each target, over all checks and modes."""

    verdicts: Mapping[str, str]
    partial: bool = False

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


NO_DATA = Score({})


def worse(first: str, second: str) -> str:
    return first if first == second else min(first, second, key=VERDICTS.index)


def target_verdicts(cells: Iterable[Cell]) -> dict[tuple[str, str, str, str], str]:
    """The worst cell of each library, target, policy and mode."""
    verdicts: dict[tuple[str, str, str, str], str] = {}
    for cell in cells:
        key = (cell.library, cell.target, cell.policy, cell.mode)
        verdicts[key] = worse(verdicts.get(key, SKIP), cell.status)
    return verdicts


def score_libraries(results: Results) -> dict[str, dict[str, Score]]:
    """The score of each library under each policy."""
    verdicts: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for cell in results.cells:
        targets = verdicts[cell.library, cell.policy]
        targets[cell.target] = worse(targets.get(cell.target, SKIP), cell.status)
    gaps = set()
    for declared, policy, _ in results.gaps:
        gaps.add((declared.library, policy))
        if declared.library is not None:
            verdicts[declared.library, policy].setdefault(declared.target, NOT_RUN)

    def score(library: str, policy: str) -> Score:
        # A target that was never built could belong to any library.
        has_gap = (library, policy) in gaps or (None, policy) in gaps
        return Score(verdicts[library, policy], results.interrupted or has_gap)

    libraries = sorted({library for library, _ in verdicts})
    return {name: {policy: score(name, policy) for policy in POLICIES} for name in libraries}


def combine_scores(scores: Iterable[Score]) -> Score:
    """One library in several environments: each target gets its worst verdict."""
    verdicts: dict[str, str] = {}
    partial = False
    for score in scores:
        partial = partial or score.partial
        for target, status in score.verdicts.items():
            verdicts[target] = worse(verdicts.get(target, NOT_RUN), status)
    return Score(verdicts, partial)


@dataclass(frozen=True)
class Answer:
    """Whether a layer or model is safe under a policy, and what makes it so."""

    policy: str
    verdict: str
    layers: tuple[str, ...] = ()  # the paths of those to keep in float32
    recipe: str | None = None
    reason: str | None = None
    matmul_share_16bit: float | None = None


def answer_from_cells(policy: str, cells: Sequence[Cell]) -> Answer:
    own = [cell for cell in cells if cell.policy == policy]
    status = verdict(own)
    if status in COMPATIBLE:
        return Answer(policy, SAFE)
    worst = next(cell for cell in own if cell.status == status)
    reason = f"{worst.check}: {worst.message}"
    return Answer(policy, NOT_SAFE if status == FAIL else NO_VERDICT, reason=reason)
