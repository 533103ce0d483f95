"""The baseline: a TOML file of known failures, each with a reason, that people edit."""

from __future__ import annotations

import io
import itertools
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

from conformance.core.errors import ConformanceError
from conformance.core.files import (
    MAX_DEPTH,
    MAX_DIGITS,
    TOO_DEEP,
    TOO_LONG,
    read_file,
    write_atomically,
)
from conformance.core.policies import MIXED_POLICIES
from conformance.core.settings import case_id, split_case_id, without_arguments
from conformance.core.wording import encodable
from conformance.results import causes, toml_text
from conformance.results.cells import COMPATIBLE, FAIL, Cell
from conformance.results.places import Place

SCHEMA = 1
_MAX_MIB = 16
_KEYS = ("reason", "cause", *Place._fields)
_HEADER = f"""\
# Known failures. Each one xfails in pytest and still shows as `fail` in the matrix.
# Edit the reasons freely: updating this file keeps them, and your comments.
schema = {SCHEMA}
"""
_EXAMPLE = 'An entry is a line [known."GDN-mixed_float16-parity"], then a line reason = "why".'


@dataclass(frozen=True)
class KnownFailure:
    reason: str
    cause: str | None = None
    file: str | None = None
    function: str | None = None
    source: str | None = None

    @property
    def place(self) -> Place:
        return Place(self.file, self.function, self.source)

    def explains(self, cell: Cell) -> bool:
        return (
            cell.status == FAIL
            and self.has_cause_of(cell)
            and self.place.matches(Place.of(cell.location))
        )

    def has_cause_of(self, cell: Cell) -> bool:
        """An undecided cause never turns a known failure into a new one."""
        undecided = (None, causes.UNKNOWN)
        return self.cause in undecided or cell.cause in undecided or self.cause == cell.cause


def read_baseline(path: Path, checks: Sequence[str]) -> dict[str, KnownFailure]:
    """The known failures by case id `without_arguments`. An id may hold any of `checks`."""
    return _entries(_parse(_read_text(path), path), path, checks)


def update_baseline(path: Path, cells: Iterable[Cell], checks: Sequence[str]) -> tuple[int, int]:
    """Add the failures and drop the entries that now hold; return how many of each.

    Entries whose cells did not run, or gave no verdict, stay as they are.
    """
    exists = path.exists()
    before = _read_text(path) if exists else _HEADER
    data = _parse(before, path)
    _entries(data, path, checks)
    known, by_id = data.get("known", {}), {without_arguments(cell.id): cell for cell in cells}
    cell_of = {key: by_id.get(_canonical(key, path, checks)) for key in known}
    judged = {key: cell for key, cell in cell_of.items() if cell is not None}
    listed = {cell.id for cell in judged.values()}
    removed = {key for key, cell in judged.items() if cell.status in COMPATIBLE}
    changed = {key: _changes(known[key], c) for key, c in judged.items() if c.status == FAIL}
    added = {c.id: _new_entry(c) for c in by_id.values() if c.status == FAIL and c.id not in listed}

    text = toml_text.set_values(before, {("known", key): new for key, new in changed.items()})
    text = toml_text.add_tables(toml_text.remove_tables(text, "known", removed), "known", added)
    if text != before or not exists:
        kept = {key: {**known[key], **changed.get(key, {})} for key in known.keys() - removed}
        _require_reads_back(text, {**kept, **added}, path, checks)
        write_atomically(path, text)
    return len(added), len(removed)


def _new_entry(cell: Cell) -> dict[str, str]:
    where = f" ({cell.location})" if cell.location else ""
    reason = encodable((cell.message.strip() or "It fails.") + where)
    return {"cause": cell.cause or causes.UNKNOWN, "reason": reason, **_place_keys(cell)}


def _place_keys(cell: Cell) -> dict[str, str]:
    parts = Place.of(cell.location)._asdict()
    return {name: encodable(part) for name, part in parts.items() if part}


def _changes(entry: Mapping[str, str], cell: Cell) -> dict[str, str]:
    """A place that still matches keeps its spelling, so that another Python changes nothing."""
    new = _place_keys(cell)
    if KnownFailure(**entry).place.matches(Place.of(cell.location)):
        new = {name: part for name, part in new.items() if name not in entry}
    else:  # no part of the old place may stay
        new = {**{name: "" for name in Place._fields if name in entry}, **new}
    if cell.cause and cell.cause != causes.UNKNOWN:
        new["cause"] = cell.cause
    return {name: value for name, value in new.items() if entry.get(name) != value}


def _require_reads_back(
    text: str, known: Mapping[str, Any], path: Path, checks: Sequence[str]
) -> None:
    with suppress(ConformanceError):
        data = _parse(text, path)
        _entries(data, path, checks)
        if data.get("known", {}) == known and len(text.encode()) <= _MAX_MIB * 2**20:
            return
    raise ConformanceError(
        "baseline-not-updated",
        f"Baseline {path.name} is left as it was, because its update would not read back.",
        "Edit it by hand, or update a new file and copy your reasons into that.",
    )


def _malformed(path: Path, problem: str, hint: str = _EXAMPLE) -> ConformanceError:
    return ConformanceError("baseline-malformed", f"Baseline {path.name}: {problem}.", hint)


def _read_text(path: Path) -> str:
    """With its byte order mark and its own line endings, which an update keeps."""
    try:
        return read_file(path, _MAX_MIB).decode("utf-8")
    except OSError as error:
        raise ConformanceError(
            "baseline-unreadable",
            f"Cannot read the baseline {path.name}: {error.strerror}.",
            "Check the path, or create the file with --conformance-update-baseline "
            "(--update-baseline for `conformance run`).",
        ) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _malformed(path, f"line {line} is not UTF-8", "Save the file as UTF-8.") from None


def _parse(text: str, path: Path) -> dict[str, Any]:
    import tomlkit  # only a run with a baseline pays for it

    text = io.StringIO(text.lstrip("\ufeff"), newline=None).read()
    _require_within_limits(toml_text.without_strings(text), path)
    try:
        return tomlkit.parse(text).unwrap()
    except (tomlkit.exceptions.TOMLKitError, ValueError) as error:
        raise _malformed(path, f"not valid TOML ({error!s:.200})") from None


def _require_within_limits(syntax: str, path: Path) -> None:
    """Older releases of tomlkit have no limits, and take minutes or overflow the stack."""
    steps = (1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", syntax))
    is_deep = any(depth > MAX_DEPTH for depth in itertools.accumulate(steps))
    if is_deep or re.search(rf"(?:\.[^.=,\n]*){{{MAX_DEPTH}}}", syntax):
        raise _malformed(path, TOO_DEEP)
    if re.search(rf"=[ \t]*[+-]?\d\w{{{MAX_DIGITS}}}", syntax):
        raise _malformed(path, TOO_LONG)


def _entries(data: Mapping[str, Any], path: Path, checks: Sequence[str]) -> dict[str, KnownFailure]:
    schema = data.get("schema", SCHEMA)
    if schema != SCHEMA:
        hint = f"Set schema = {SCHEMA}, or upgrade keras-conformance if a newer one wrote it."
        raise _malformed(path, f"this release cannot read schema {schema!r:.40}", hint)
    for key in sorted(set(data) - {"schema", "known"}):
        raise _malformed(path, f"unknown key {key!r}")
    if not isinstance(data.get("known", {}), dict):
        raise _malformed(path, "`known` is not a table of case ids")
    return {
        _canonical(key, path, checks): _entry(key, entry, path)
        for key, entry in data.get("known", {}).items()
    }


def _canonical(key: str, path: Path, checks: Sequence[str]) -> str:
    parts = split_case_id(key, checks)
    if parts is None:
        hint = (
            f"Write it in quotes as TARGET-POLICY-CHECK, with a policy from "
            f"{', '.join(MIXED_POLICIES)} and a check from {', '.join(checks)}."
        )
        raise _malformed(path, f"{key!r} is not a case id", hint)
    return without_arguments(case_id(*parts))


def _entry(key: str, entry: object, path: Path) -> KnownFailure:
    if not isinstance(entry, dict):
        raise _malformed(path, f"{key!r} is not a table")
    for name in sorted(set(entry) - set(_KEYS)):
        raise _malformed(path, f"{key!r} has the unknown key {name!r}", f"Use {', '.join(_KEYS)}.")
    reason, cause = entry.get("reason"), entry.get("cause")
    if not isinstance(reason, str) or not reason.strip():
        raise _malformed(path, f"{key!r} has no reason", 'Add reason = "why this is accepted".')
    if cause is not None and (not isinstance(cause, str) or cause not in causes.USUAL_FIX):
        hint = f"Remove it, or choose from: {', '.join(causes.USUAL_FIX)}."
        raise _malformed(path, f"{key!r} has the unknown cause {cause!r}", hint)
    for name in Place._fields:
        if not isinstance(entry.get(name, ""), str):
            raise _malformed(path, f"the {name} of {key!r} is not text", "Put it in quotes.")
    return KnownFailure(**{**entry, "reason": reason.strip()})
