"""Read `libraries.toml`."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Mapping, Sequence

import tomlkit

from conformance.core.errors import ConformanceError, require_choice
from conformance.core.settings import EAGER, MODES

FILE = Path(__file__).with_name("libraries.toml")


@dataclass(frozen=True)
class Entry:
    """A library, or a share of a large one. It is checked once in each of its environments."""

    name: str
    environments: Sequence[str] = ()
    scan: Sequence[str] = ()  # modules
    suites: Sequence[str] = ()  # files of declared targets, from the repository's root
    modes: Sequence[str] = (EAGER,)
    exclude: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by module and pattern

    def directory(self, reports: Path, environment: str) -> Path:
        return reports / "census" / environment / self.name


def read_entries(path: Path = FILE) -> list[Entry]:
    tables = tomlkit.parse(path.read_text(encoding="utf-8")).unwrap()
    return [_entry(name, table) for name, table in tables.items()]


def entries_of(environment: str, names: Sequence[str], path: Path = FILE) -> list[Entry]:
    """With no `names`, all that the environment has, which may be none."""
    entries = {one.name: one for one in read_entries(path) if environment in one.environments}
    for name in names:
        require_choice(f"library in {environment}", name, entries)
    return [entries[name] for name in names or entries]


def _entry(name: str, table: Mapping[str, Any]) -> Entry:
    def require(condition: object, problem: str) -> None:
        if not condition:
            hint = "docs/census.md has an example."
            raise ConformanceError("bad-census-entry", f"[{name}] {problem}.", hint)

    for key, value in table.items():
        require_choice(f"key of [{name}]", key, [one.name for one in fields(Entry)[1:]])
        require(key == "exclude" or isinstance(value, list), f"needs a list as `{key}`")
    entry = Entry(name, **table)
    require(entry.environments, "has no `environments`")
    require(entry.scan or entry.suites, "has neither `scan` nor `suites`")
    for mode in entry.modes:
        require_choice("mode", mode, MODES)
    for module, reasons in entry.exclude.items():
        require(module in entry.scan, f"excludes from {module}, which is not in its `scan`")
        has_reasons = isinstance(reasons, dict) and all(reasons.values())
        require(has_reasons, f"needs a reason for each exclusion from {module}")
    return entry
