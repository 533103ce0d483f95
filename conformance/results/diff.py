"""What changed between two runs, cell by cell."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping, NamedTuple, Sequence

from conformance.results.cells import BROKEN, COMPATIBLE, SKIP, Cell
from conformance.results.run import Results
from conformance.results.summary import not_checked, target_verdicts


class VersionChange(NamedTuple):
    name: str
    before: str | None
    after: str | None


class Change(NamedTuple):
    before: Cell
    after: Cell


@dataclass(frozen=True)
class Diff:
    """`old` or `new` is None for an environment that only one side has."""

    old: Results | None
    new: Results | None
    regressions: tuple[Change, ...] = ()
    fixes: tuple[Change, ...] = ()
    other_changes: tuple[Change, ...] = ()
    new_cells: tuple[Cell, ...] = ()
    lost_cells: tuple[Cell, ...] = ()
    versions: tuple[VersionChange, ...] = ()


def diff_environments(old: Sequence[Results], new: Sequence[Results]) -> list[Diff]:
    """Pair environments by label. If each side has just one, those two are compared."""
    if len(old) == len(new) == 1:
        return [diff_results(old[0], new[0])]
    before = {results.environment.label: results for results in old}
    after = {results.environment.label: results for results in new}
    return [diff_results(before.get(name), after.get(name)) for name in sorted({*before, *after})]


def diff_results(old: Results | None, new: Results | None) -> Diff:
    if old is None or new is None:
        return Diff(
            old, new, new_cells=new.cells if new else (), lost_cells=old.cells if old else ()
        )
    before = {cell.key: cell for cell in old.cells}
    after = {cell.key: cell for cell in new.cells}
    verdicts = target_verdicts(old.cells)
    unchecked = {cell.row for cell in not_checked(new.cells)}
    regressions, fixes, others = [], [], []
    for key, cell in after.items():
        if key not in before or before[key].outcome == cell.outcome:
            continue
        change, was = Change(before[key], cell), before[key].status
        # A check that used to be skipped can still take a compatible target down.
        if was == SKIP and cell.status in BROKEN:
            was = verdicts[cell.row]
        if was in COMPATIBLE and cell.status in BROKEN:
            regressions.append(change)
        elif was in BROKEN and cell.status in COMPATIBLE and cell.row not in unchecked:
            fixes.append(change)
        else:
            others.append(change)
    return Diff(
        old,
        new,
        regressions=tuple(regressions),
        fixes=tuple(fixes),
        other_changes=tuple(others),
        new_cells=tuple(cell for key, cell in after.items() if key not in before),
        lost_cells=tuple(cell for key, cell in before.items() if key not in after),
        versions=version_changes(old.environment.versions, new.environment.versions),
    )


def version_changes(old: Mapping[str, str], new: Mapping[str, str]) -> tuple[VersionChange, ...]:
    return tuple(
        VersionChange(name, old.get(name), new.get(name))
        for name in sorted({*old, *new})
        if old.get(name) != new.get(name)
    )
