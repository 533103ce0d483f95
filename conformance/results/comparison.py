"""What two cells, or two environments, are compared by."""

from __future__ import annotations

from typing import Mapping, NamedTuple

from conformance.results.cells import Cell
from conformance.results.document import Environment


class VersionChange(NamedTuple):
    name: str
    before: str | None
    after: str | None


def outcome(cell: Cell) -> str:
    """What a cell found. Messages and measurements may vary between two runs that agree."""
    return f"{cell.status} ({cell.cause})" if cell.cause else cell.status


def versions(environment: Environment) -> dict[str, str]:
    """Everything about an environment that could change a verdict."""
    return {
        **environment.packages,
        "python": environment.python,
        "keras": environment.keras,
        "backend": environment.backend,
        "device": environment.device,
        "kernels": environment.kernels,
    }


def version_changes(old: Mapping[str, str], new: Mapping[str, str]) -> tuple[VersionChange, ...]:
    return tuple(
        VersionChange(name, old.get(name), new.get(name))
        for name in sorted({*old, *new})
        if old.get(name) != new.get(name)
    )
