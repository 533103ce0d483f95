"""The plain answer for one policy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from conformance.results.cells import COMPATIBLE, FAIL, Cell, verdict

SAFE, SAFE_WITH_FLOAT32 = "safe", "safe-with-float32"
NOT_SAFE, NO_VERDICT = "not-safe", "no-verdict"


@dataclass(frozen=True)
class Answer:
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
