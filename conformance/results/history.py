"""A site's history: the last known verdicts, and each change to them."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from conformance.core.errors import ConformanceError
from conformance.core.files import read_json, write_atomically
from conformance.results.cells import (
    BROKEN,
    ERROR,
    FAIL,
    SKIP,
    STATUSES,
    WARN,
    Cell,
    Row,
    deciding_cell,
    verdict,
)
from conformance.results.diff import Diff, VersionChange, version_changes
from conformance.results.run import Results
from conformance.results.summary import rows_of

SCHEMA = 1
FILE_NAME = "history.json"

Findings = Mapping[str, str]  # by check, each status that is worse than `pass`


class VerdictChange(NamedTuple):
    library: str
    target: str
    policy: str
    mode: str
    before: str | None  # None for a target that is new
    after: str


@dataclass(frozen=True)
class Entry:
    time: str
    environment: str
    changes: tuple[VerdictChange, ...] = ()
    versions: tuple[VersionChange, ...] = ()
    first: bool = False
    measured_at: str | None = None  # `time` is that of the report
    causes: tuple[str | None, ...] = ()  # of each change: what broke, or else what was mended


@dataclass(frozen=True)
class LastKnown:
    """Kept through a run that was partial or absent, so that such a run cannot hide a change."""

    versions: Mapping[str, str]
    verdicts: Mapping[Row, str]
    findings: Mapping[Row, Findings] = field(default_factory=dict)  # of the rows that have any

    @property
    def libraries(self) -> set[str]:
        return {library for library, _, _, _ in self.verdicts}


@dataclass(frozen=True)
class History:
    environments: Mapping[str, LastKnown] = field(default_factory=dict)
    entries: tuple[Entry, ...] = ()  # oldest first
    absent: tuple[str, ...] = ()  # the environments that had no data in the last report


def record(history: History, results: Results, time: str, earlier: Results | None) -> History:
    """Add a run. `earlier` is the last one of its environment, perhaps under another label."""
    label = results.environment.label
    known = history.environments.get((earlier or results).environment.label)
    settled, findings = _settled(results, known or LastKnown({}, {}))
    now = results.environment.versions
    entries = history.entries
    if known is None:
        known = LastKnown({}, {})
        entries += (Entry(time, label, first=True, measured_at=results.measured_at),)
    else:
        changes = tuple(
            VerdictChange(*key, known.verdicts.get(key), status)
            for key, status in sorted(settled.items())
            if known.verdicts.get(key) != status
        )
        upgrades = tuple(change for change in version_changes(known.versions, now) if change.after)
        if changes or upgrades:
            by_row = {**_causes(earlier.cells if earlier else ()), **_causes(results.cells)}
            causes = tuple(by_row.get(change[:4]) for change in changes)
            entries += (Entry(time, label, changes, upgrades, False, results.measured_at, causes),)
    findings = {row: found for row, found in {**known.findings, **findings}.items() if found}
    updated = LastKnown({**known.versions, **now}, {**known.verdicts, **settled}, findings)
    return replace(history, environments={**history.environments, label: updated}, entries=entries)


def _causes(cells: Sequence[Cell]) -> dict[Row, str]:
    deciding = filter(None, map(deciding_cell, rows_of(cells).values()))
    return {cell.row: cell.cause for cell in deciding if cell.cause}


def in_light_of(history: History, diff: Diff) -> Diff:
    """A failure that the last run skipped, and that an earlier one had found, is no regression."""
    known = history.environments.get(diff.old.environment.label) if diff.old else None
    findings = known.findings if known else {}
    again = tuple(
        change
        for change in diff.regressions
        if change.before.status == SKIP
        and findings.get(change.after.row, {}).get(change.after.check) in BROKEN
    )
    news = tuple(change for change in diff.regressions if change not in again)
    return replace(diff, regressions=news, other_changes=diff.other_changes + again)


def _settled(results: Results, known: LastKnown) -> tuple[dict[Row, str], dict[Row, Findings]]:
    """The verdicts that no absent cell could change, and what they rest on.

    What a check found stands until that check runs again, so a shallower run improves nothing.
    """
    gaps = {(declared.target, policy, mode) for declared, policy, mode in results.gaps}
    verdicts: dict[Row, str] = {}
    findings: dict[Row, Findings] = {}
    for row, cells in rows_of(results.cells).items():
        own = verdict(cells)
        if own == FAIL or row[1:] not in gaps:
            standing = _standing(known, row, cells, results.checks)
            findings[row] = {**standing, **_findings(cells)}
            is_open = own == SKIP and not set(standing.values()) & set(BROKEN)
            verdicts[row] = SKIP if is_open else min([own, *standing.values()], key=STATUSES.index)
    return verdicts, findings


def _findings(cells: Sequence[Cell]) -> Findings:
    """An error spreads even to the checks that never apply, so only the first one counts."""
    errors = [cell for cell in cells if cell.status == ERROR]
    found = [*errors[:1], *(cell for cell in cells if cell.status in (FAIL, WARN))]
    return {cell.check: cell.status for cell in found}


def _standing(known: LastKnown, row: Row, cells: Sequence[Cell], checks: Sequence[str]) -> Findings:
    """The earlier findings of the checks that did not run this time."""
    if row in known.findings:
        ran = {cell.check for cell in cells if cell.status != SKIP}
        return {c: s for c, s in known.findings[row].items() if c in checks and c not in ran}
    # Release 0.1.0 kept only the verdict. It stands if a question that could explain it is open.
    was = known.verdicts.get(row)
    if was in BROKEN:
        return {cell.check: was for cell in cells if cell.not_compared}
    return {cell.check: WARN for cell in cells if cell.not_searched and was == WARN}


def write_history(history: History, path: Path) -> None:
    data = {
        "schema": SCHEMA,
        "entries": [vars(entry) for entry in history.entries],
        "environments": {
            label: {
                "versions": dict(sorted(known.versions.items())),
                "verdicts": [[*key, status] for key, status in sorted(known.verdicts.items())],
                "findings": [
                    [*key, *finding]
                    for key, found in sorted(known.findings.items())
                    for finding in sorted(found.items())
                ],
            }
            for label, known in sorted(history.environments.items())
        },
        "absent": history.absent,
    }
    write_atomically(path, json.dumps(data) + "\n")


def read_history(path: Path) -> History:
    """A site without the file starts a new history."""
    restore = "Restore it from the last published site, or delete it to start a new history."
    try:
        data = read_json(path)
        if data["schema"] > SCHEMA:
            raise ConformanceError(
                "history-too-new",
                f"{path} has schema {data['schema']}, and this release reads up to {SCHEMA}.",
                "Upgrade keras-conformance.",
            )
        return History(
            {label: _last_known(known) for label, known in data["environments"].items()},
            tuple(map(_entry, data["entries"])),
            tuple(map(str, data.get("absent", ()))),
        )
    except (FileNotFoundError, NotADirectoryError):
        return History()
    except OSError as error:
        message = f"Cannot read {path}: {error.strerror}."
        raise ConformanceError("history-unreadable", message, restore) from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        message = f"{path} is truncated, or is not a history file ({error})."
        raise ConformanceError("history-malformed", message, restore) from None


def _last_known(data: Mapping[str, Any]) -> LastKnown:
    rows, found = data["verdicts"], data.get("findings", [])
    for row in (*rows, *found):
        if row[-1] not in STATUSES or not all(isinstance(part, str) for part in row):
            raise ValueError("not a verdict")
    findings: dict[Row, dict[str, str]] = {}
    for library, name, policy, mode, check, status in found:
        findings.setdefault((library, name, policy, mode), {})[check] = status
    return LastKnown(
        {name: str(version) for name, version in data["versions"].items()},
        {(library, name, policy, mode): status for library, name, policy, mode, status in rows},
        findings,
    )


def _entry(data: Mapping[str, Any]) -> Entry:
    measured_at, causes = data.get("measured_at"), data.get("causes", ())
    rows = (*data["changes"], *data["versions"], causes, [measured_at])
    parts = (part for row in rows for part in row)
    if not all(part is None or isinstance(part, str) for part in parts):
        raise ValueError("not a change")
    return Entry(
        time=str(data["time"]),
        environment=str(data["environment"]),
        changes=tuple(VerdictChange(*row) for row in data["changes"]),
        versions=tuple(VersionChange(*row) for row in data["versions"]),
        first=bool(data["first"]),
        measured_at=measured_at,
        causes=tuple(causes),
    )
