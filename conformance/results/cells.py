"""One cell of the matrix: what one check found for one target, policy and mode."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Iterable, Mapping, NamedTuple, Tuple

from conformance.core.errors import ConformanceError
from conformance.core.settings import EAGER, case_id
from conformance.results import causes

PASS, WARN, FAIL, ERROR, SKIP = "pass", "warn", "fail", "error", "skip"
STATUSES = (FAIL, ERROR, WARN, PASS, SKIP)  # worst first
COMPATIBLE = (PASS, WARN)
BROKEN = (FAIL, ERROR)
# The measurements of a skip that leaves a question open, unlike one whose check does not apply.
NOT_COMPARED: Mapping[str, Any] = {"compared": False}
NOT_SEARCHED: Mapping[str, Any] = {"searched": False}

Row = Tuple[str, str, str, str]  # the library, target, policy and mode of cells with one verdict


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
    """A way out that was tried, and under which the failed check passed.

    It is verified if no check that applies to the target still fails, or was left unchecked.
    """

    kind: str
    summary: str
    snippet: str
    matmul_share_16bit: float | None = None
    still_fails: tuple[str, ...] = ()
    not_checked: tuple[str, ...] = ()
    note: str | None = None  # what else its user has to do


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
    fix: str | None = None  # for this very fault, where the cause's usual fix is only a rule
    origin: str | None = None  # the file and line that make the value which breaks `location`
    patch: str | None = None  # a unified diff that mends it, from `conformance fix`

    @property
    def key(self) -> CellKey:
        return CellKey(self.library, self.target, self.policy, self.check, self.mode)

    @property
    def row(self) -> Row:
        return (self.library, self.target, self.policy, self.mode)

    @property
    def id(self) -> str:
        return case_id(self.target, self.policy, self.check, self.mode)

    @property
    def outcome(self) -> str:
        """What two runs are compared by. Messages and measurements may vary when they agree."""
        return f"{self.status} ({self.cause})" if self.cause else self.status

    @property
    def not_compared(self) -> bool:
        """Whether it should have compared the target's numbers with float32's, and could not."""
        return self.status == SKIP and self.measurements.get("compared") is False

    @property
    def library_is_a_guess(self) -> bool:
        return self.measurements.get("library_known") is False

    @property
    def is_note(self) -> bool:
        """Whether it passed, with a message that is worth knowing but asks for nothing."""
        return self.status == PASS and self.measurements.get("note") is True

    @property
    def not_searched(self) -> bool:
        return self.status == SKIP and self.measurements.get("searched") is False


def deciding_cell(cells: Iterable[Cell]) -> Cell | None:
    """The cell that gives a target its verdict. Every report and answer follows this one rule.

    It is the first of the worst. A comparison that could not run outranks every `pass` and `warn`,
    since a target that merely runs is not known to be right. One that a run leaves out makes that
    run partial.
    """

    def rank(cell: Cell) -> float:
        return STATUSES.index(WARN) - 0.5 if cell.not_compared else STATUSES.index(cell.status)

    return min(cells, key=rank, default=None)


def verdict(cells: Iterable[Cell]) -> str:
    """The status of the deciding cell. `skip` says that the target was not checked."""
    cell = deciding_cell(cells)
    return SKIP if cell is None else cell.status


def require_no_full_disk(cells: Iterable[Cell]) -> None:
    """A full disk is wrong set-up, and no fault of a target."""
    for cell in cells:
        if cell.cause == causes.DISK_FULL:
            raise ConformanceError(cell.cause, cell.message, causes.USUAL_FIX[cell.cause])
