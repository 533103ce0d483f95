"""Every library in every environment, and which environments speak for its current release."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable, Mapping, Sequence

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from conformance.results.document import Results
from conformance.results.history import History
from conformance.results.scores import NO_DATA, Score, combine_scores, score_libraries
from conformance.vocabulary import POLICIES

_UNKNOWN_RELEASE = Version("0.dev0")


@dataclass(frozen=True)
class Installation:
    """One library in one environment. Without results, `version` is the last one seen there."""

    environment: str
    version: str | None
    scores: Mapping[str, Score]

    @property
    def release(self) -> Version:
        try:
            return Version(self.version or "")
        except InvalidVersion:
            return _UNKNOWN_RELEASE


@dataclass(frozen=True)
class Library:
    name: str
    installations: tuple[Installation, ...]  # newest release first

    @property
    def current(self) -> list[Installation]:
        """Those with the newest release. An old release's faults are not held against it."""
        newest = self.installations[0].release
        return [one for one in self.installations if one.release == newest]

    def score(self, policy: str) -> Score:
        return combine_scores(one.scores[policy] for one in self.current)


def list_libraries(
    environments: Sequence[Results], absent: Iterable[str], history: History
) -> list[Library]:
    """`absent` names the environments that should have given results, and did not."""
    found: dict[str, list[Installation]] = {}

    def add(name: str, label: str, packages: Mapping[str, str], by: Mapping[str, Score]) -> None:
        found.setdefault(name, []).append(Installation(label, version_of(name, packages), by))

    for results in environments:
        for name, scores in score_libraries(results).items():
            add(name, results.environment.label, results.environment.packages, scores)
    for label in absent:
        known = history.environments.get(label)
        if known is not None:
            for name in known.libraries:
                add(name, label, known.versions, dict.fromkeys(POLICIES, NO_DATA))
    return [
        Library(name, tuple(sorted(found[name], key=lambda one: one.release, reverse=True)))
        for name in sorted(found, key=lambda name: (name.casefold(), name))
    ]


def version_of(library: str, packages: Mapping[str, str]) -> str | None:
    wanted = canonicalize_name(library)
    return next((v for name, v in packages.items() if canonicalize_name(name) == wanted), None)
