"""A site's history: the last known verdicts, and each change to them."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from conformance.core.errors import ConformanceError
from conformance.core.files import read_json, write_atomically
from conformance.results.cells import FAIL, STATUSES
from conformance.results.diff import VersionChange, version_changes
from conformance.results.run import Results
from conformance.results.summary import target_verdicts

SCHEMA = 1
FILE_NAME = "history.json"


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


@dataclass(frozen=True)
class LastKnown:
    """Kept through a run that was partial or absent, so that such a run cannot hide a change."""

    versions: Mapping[str, str]
    verdicts: Mapping[tuple[str, str, str, str], str]

    @property
    def libraries(self) -> set[str]:
        return {library for library, _, _, _ in self.verdicts}


@dataclass(frozen=True)
class History:
    environments: Mapping[str, LastKnown] = field(default_factory=dict)
    entries: tuple[Entry, ...] = ()  # oldest first


def record(history: History, results: Results, time: str, earlier_label: str | None) -> History:
    """Add a run. `earlier_label` is its environment's label in the last run, if it had one."""
    label = results.environment.label
    known = history.environments.get(earlier_label or label)
    settled, now = _settled_verdicts(results), results.environment.versions
    entries = history.entries
    if known is None:
        known = LastKnown({}, {})
        entries += (Entry(time, label, first=True),)
    else:
        changes = tuple(
            VerdictChange(*key, known.verdicts.get(key), verdict)
            for key, verdict in sorted(settled.items())
            if known.verdicts.get(key) != verdict
        )
        upgrades = tuple(change for change in version_changes(known.versions, now) if change.after)
        if changes or upgrades:
            entries += (Entry(time, label, changes, upgrades),)
    updated = LastKnown({**known.versions, **now}, {**known.verdicts, **settled})
    return History({**history.environments, label: updated}, entries)


def _settled_verdicts(results: Results) -> dict[tuple[str, str, str, str], str]:
    """The verdicts that no absent cell could change."""
    gaps = {(declared.target, policy, mode) for declared, policy, mode in results.gaps}
    return {
        key: verdict
        for key, verdict in target_verdicts(results.cells).items()
        if verdict == FAIL or key[1:] not in gaps
    }


def write_history(history: History, path: Path) -> None:
    data = {
        "schema": SCHEMA,
        "entries": [vars(entry) for entry in history.entries],
        "environments": {
            label: {
                "versions": dict(sorted(known.versions.items())),
                "verdicts": [[*key, verdict] for key, verdict in sorted(known.verdicts.items())],
            }
            for label, known in sorted(history.environments.items())
        },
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
    rows: Sequence[Sequence[str]] = data["verdicts"]
    if not all(row[-1] in STATUSES and all(isinstance(part, str) for part in row) for row in rows):
        raise ValueError("not a verdict")
    return LastKnown(
        {name: str(version) for name, version in data["versions"].items()},
        {(library, name, policy, mode): verdict for library, name, policy, mode, verdict in rows},
    )


def _entry(data: Mapping[str, Any]) -> Entry:
    return Entry(
        time=str(data["time"]),
        environment=str(data["environment"]),
        changes=tuple(VerdictChange(*row) for row in data["changes"]),
        versions=tuple(VersionChange(*row) for row in data["versions"]),
        first=bool(data["first"]),
    )
