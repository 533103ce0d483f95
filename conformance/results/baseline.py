"""The baseline: a TOML file of known failures, each with a reason, that people edit."""

from __future__ import annotations

import codecs
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

from conformance.core.errors import ConformanceError
from conformance.core.files import write_atomically
from conformance.core.policies import MIXED_POLICIES
from conformance.core.settings import case_id, split_case_id
from conformance.results import causes
from conformance.results.cells import COMPATIBLE, FAIL, Cell

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

SCHEMA = 1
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

    def explains(self, cell: Cell) -> bool:
        """An undecided cause never turns a known failure into a new one."""
        undecided = (None, causes.UNKNOWN)
        return cell.status == FAIL and (
            self.cause in undecided or cell.cause in undecided or self.cause == cell.cause
        )


def read_baseline(path: Path, checks: Sequence[str]) -> dict[str, KnownFailure]:
    """The known failures by case id. `checks` are the names that an id may hold."""
    text = _read_text(path)
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        # tomlkit is far slower, but it writes escapes from TOML 1.1 that only it may know.
        data = _editable(text, path).unwrap()
    return _entries(data, path, checks)


def update_baseline(path: Path, cells: Iterable[Cell], checks: Sequence[str]) -> tuple[int, int]:
    """Add the failures and drop the entries that now hold; return how many of each.

    Entries whose cells did not run, or gave no verdict, stay as they are.
    """
    import tomlkit

    document = _editable(_read_text(path) if path.exists() else _HEADER, path)
    _entries(document.unwrap(), path, checks)
    known = document.setdefault("known", tomlkit.table(is_super_table=True))
    spelled = {_canonical(key, path, checks): key for key in known}
    added = removed = 0
    for cell in cells:
        key = spelled.get(cell.id)
        cause = cell.cause or causes.UNKNOWN
        if cell.status == FAIL and key is None:
            where = f" ({cell.location})" if cell.location else ""
            known[cell.id] = {
                "cause": cause,
                "reason": (cell.message.strip() or "It fails.") + where,
            }
            added += 1
        elif cell.status == FAIL and cause != causes.UNKNOWN:
            if known[key].get("cause") != cause:
                known[key]["cause"] = cause
        elif cell.status in COMPATIBLE and key is not None:
            del known[key]
            removed += 1
    write_atomically(path, tomlkit.dumps(document))
    return added, removed


def _malformed(path: Path, problem: str, hint: str = _EXAMPLE) -> ConformanceError:
    return ConformanceError("baseline-malformed", f"Baseline {path.name}: {problem}.", hint)


def _read_text(path: Path) -> str:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise ConformanceError(
            "baseline-unreadable",
            f"Cannot read the baseline {path.name}: {error.strerror}.",
            "Check the path, or create the file with --conformance-update-baseline "
            "(--update-baseline for `conformance run`).",
        ) from None
    utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise _malformed(path, f"line {line} is not UTF-8", "Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _editable(text: str, path: Path) -> Any:
    """The file with its comments and layout."""
    import tomlkit

    try:
        return tomlkit.parse(text)
    except tomlkit.exceptions.TOMLKitError as error:
        raise _malformed(path, f"not valid TOML ({error})") from None


def _entries(data: Mapping[str, Any], path: Path, checks: Sequence[str]) -> dict[str, KnownFailure]:
    schema = data.get("schema", SCHEMA)
    if schema != SCHEMA:
        hint = f"Set schema = {SCHEMA}, or upgrade keras-conformance if a newer one wrote it."
        raise _malformed(path, f"this release cannot read schema {schema!r}", hint)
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
    return case_id(*parts)


def _entry(key: str, entry: object, path: Path) -> KnownFailure:
    if not isinstance(entry, dict):
        raise _malformed(path, f"{key!r} is not a table")
    for name in sorted(set(entry) - {"reason", "cause"}):
        raise _malformed(path, f"{key!r} has the unknown key {name!r}", "Use reason and cause.")
    reason, cause = entry.get("reason"), entry.get("cause")
    if not isinstance(reason, str) or not reason.strip():
        raise _malformed(path, f"{key!r} has no reason", 'Add reason = "why this is accepted".')
    if cause is not None and (not isinstance(cause, str) or cause not in causes.USUAL_FIX):
        hint = f"Remove it, or choose from: {', '.join(causes.USUAL_FIX)}."
        raise _malformed(path, f"{key!r} has the unknown cause {cause!r}", hint)
    return KnownFailure(reason.strip(), cause)
