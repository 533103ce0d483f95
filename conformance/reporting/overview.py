"""The table of targets by policy, which the terminal and `matrix.md` both show."""

from __future__ import annotations

from typing import NamedTuple

from conformance.core.policies import POLICIES
from conformance.core.vocabulary import EAGER
from conformance.results.cells import ERROR, FAIL, WARN, Cell, verdict
from conformance.results.run import Environment, Results


class Entry(NamedTuple):
    status: str
    checks: tuple[str, ...]  # those that have this status, if it needs explaining

    def __str__(self) -> str:
        return self.status + (f" ({', '.join(self.checks)})" if self.checks else "")


def policies_of(results: Results) -> list[str]:
    return [policy for policy in POLICIES if any(cell.policy == policy for cell in results.cells)]


def table_rows(results: Results) -> dict[str, dict[str, dict[str, Entry]]]:
    """By library, row name and policy."""
    groups: dict[str, dict[str, dict[str, list[Cell]]]] = {}
    for cell in results.cells:
        row = cell.target if cell.mode == EAGER else f"{cell.target} [{cell.mode}]"
        rows = groups.setdefault(cell.library, {})
        rows.setdefault(row, {}).setdefault(cell.policy, []).append(cell)
    return {
        library: {row: {p: _entry(c) for p, c in cells.items()} for row, cells in rows.items()}
        for library, rows in groups.items()
    }


def _entry(cells: list[Cell]) -> Entry:
    status = verdict(cells)
    checks = tuple(cell.check for cell in cells if cell.status == status)
    is_telling = status in (FAIL, WARN) or (status == ERROR and len(checks) < len(cells))
    return Entry(status, checks if is_telling else ())


def describe_environment(environment: Environment) -> str:
    widened = environment.kernels == "accelerator"
    return (
        f"Keras {environment.keras} on {environment.backend}, Python {environment.python}, "
        f"{environment.device} with {'accelerator arithmetic' if widened else 'native kernels'}."
    )


def describe_run(results: Results) -> list[str]:
    """What a reader must know about how the run was made."""
    lines = [describe_environment(results.environment), *results.environment.notes]
    if results.partial:
        why = "was interrupted" if results.interrupted else "left out some of the declared cases"
        lines.append(f"Partial: the run {why}, so a verdict covers only the checks that ran.")
    return lines
