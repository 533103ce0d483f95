"""What the processes that run cases tell the one that reports. It is plain data, for xdist."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple, Sequence, TypedDict

MESSAGE = "conformance_message"  # the attribute of a test report that holds a `Message`
CAPTURE_OUTPUT = "conformance_capture"  # the key of a `CaptureResult` in a worker's output
FIXER = "conformance-fixer"  # the name of the plugin that `conformance fix` adds to its first run
USAGE_ERROR = 2


class RunInfo(TypedDict):
    environment: dict[str, Any]
    declared: list[tuple[str, str | None, str | None]]  # the fields of each `Declared`
    selected: dict[str, int]  # the number of cases, by target


class Pending(TypedDict):
    """What to record for a case if its process dies now."""

    cell: dict[str, Any]
    has_verdict: bool  # only the diagnosis is still running
    timeout: float | None  # of the whole case, in seconds


class Message(TypedDict, total=False):
    run: RunInfo  # sent once by each process
    public: list[str]  # sent with `run`: the import paths of the libraries' public classes
    overlooked: list[str]  # sent with `run`: the targets whose tests pytest did not collect
    cases: dict[str, tuple[str, str, str, str]]  # a target's name, policy, check, mode by test id
    pending: Pending
    cell: dict[str, Any]  # the finished cell
    version: str | None  # of that cell's library
    peak_memory: int  # of the process so far, in bytes
    baseline_note: str | None
    skipped: dict[str, Any]  # a case that pytest skipped, as a cell that no results file holds
    hidden: str  # a test that kept its case's failure from pytest
    own_failure: bool  # the test failed for a reason that its cell does not give
    fatal: str  # a set-up error, which ends the run


class CapturedCall(NamedTuple):
    """A call that capture recorded, with either its cells or the reason why it has none."""

    name: str
    class_name: str
    test: str = ""
    family: str = ""
    is_symbolic: bool = False
    cells: Sequence[dict[str, Any]] = ()
    version: str | None = None
    reason: str = ""
    is_repeatable: bool = True  # if not, it was checked in the process of the tests


class CaptureResult(NamedTuple):
    """What one process captured. Its calls are checked as they are iterated over."""

    calls: Iterable[CapturedCall] = ()
    planned_cases: int = 0
    environment: dict[str, Any] | None = None
    fatal: str | None = None


def message_of(report: object) -> Message:
    return getattr(report, MESSAGE, Message())
