"""One cell of the matrix: what one check found for one target, policy and mode."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Iterable, Mapping, NamedTuple

from conformance.core.settings import EAGER, case_id

PASS, WARN, FAIL, ERROR, SKIP = "pass", "warn", "fail", "error", "skip"
STATUSES = (FAIL, ERROR, WARN, PASS, SKIP)  # worst first
COMPATIBLE = (PASS, WARN)
BROKEN = (FAIL, ERROR)


@dataclass(frozen=True)
class Location:
    """A line of the library. `file` is relative to site-packages or to pytest's root."""

    file: str
    line: int
    function: str | None = None
    sublayer: str | None = None
    source: str | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Workaround:
    """A way out that was tried, and under which the failed check passed."""

    kind: str
    summary: str
    snippet: str
    matmul_share_16bit: float | None = None


@dataclass(frozen=True)
class Reproducer:
    """A standalone `script`, or else a pytest `command` and the `reason` that there is none."""

    script: str | None = None
    command: str | None = None
    reason: str | None = None


class CellKey(NamedTuple):
    library: str
    target: str
    policy: str
    check: str
    mode: str


@dataclass(frozen=True)
class Cell:
    library: str
    target: str
    policy: str
    check: str
    mode: str = EAGER
    status: str = PASS
    cause: str | None = None
    message: str = ""
    location: Location | None = None
    measurements: Mapping[str, Any] = field(default_factory=dict)
    evidence: str | None = None
    workarounds: tuple[Workaround, ...] = ()
    reproducer: Reproducer | None = None
    known: str | None = None  # the baseline's reason

    @property
    def key(self) -> CellKey:
        return CellKey(self.library, self.target, self.policy, self.check, self.mode)

    @property
    def id(self) -> str:
        return case_id(self.target, self.policy, self.check, self.mode)

    @property
    def outcome(self) -> str:
        """What two runs are compared by. Messages and measurements may vary when they agree."""
        return f"{self.status} ({self.cause})" if self.cause else self.status


def verdict(cells: Iterable[Cell]) -> str:
    """The worst status among the cells; `skip` if nothing was checked."""
    return min((cell.status for cell in cells), key=STATUSES.index, default=SKIP)
