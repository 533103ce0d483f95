"""Every library in every environment, and which of those have its newest release."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Iterable, Mapping, Sequence

from packaging.utils import canonicalize_name
from packaging.version import Version

from conformance.core.policies import POLICIES
from conformance.results.cells import BROKEN, COMPATIBLE
from conformance.results.classes import class_in_name
from conformance.results.history import History
from conformance.results.run import Results
from conformance.results.summary import NO_DATA, Score, combine_scores, score_libraries

_ByPolicy = Mapping[str, Score]
_UNKNOWN_RELEASE = Version("0.dev0")


@dataclass(frozen=True)
class Installation:
    """One library in one environment. Without results, `version` is the last one seen there."""

    environment: str
    version: str | None
    scores: _ByPolicy

    @property
    def release(self) -> Version:
        return release_of(self.version)


def release_of(version: str | None) -> Version:
    try:
        return Version(version or "")
    except ValueError:  # not a version, or one with more digits than `int` takes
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
        return combine_scores([one.scores[policy] for one in self.current])


def _scores(results: Results, history: History) -> Mapping[str, _ByPolicy]:
    """A score is partial while the last known failure of one of its classes was not tried again."""
    scores, known = score_libraries(results), history.environments.get(results.environment.label)
    for (library, target, policy, _), status in known.verdicts.items() if known else ():
        score = scores.get(library, {}).get(policy, NO_DATA)
        if status in BROKEN and _overlooks(score, target):
            scores[library][policy] = replace(score, partial=True)
    return scores


def _overlooks(score: Score, target: str) -> bool:
    """Whether the score is the better for leaving out what this target did before."""
    if target in score.targets:
        return score.targets[target] in COMPATIBLE
    name = class_in_name(target)
    is_left_out = any(path.replace(".", "_").endswith(f"_{name}") for path in score.unchecked)
    return is_left_out and name not in score.verdicts


def list_libraries(
    environments: Sequence[Results], absent: Iterable[str], history: History
) -> list[Library]:
    """`absent` names the environments that should have given results, and did not."""
    found: dict[str, list[Installation]] = {}

    def add(label: str, packages: Mapping[str, str], scored: Mapping[str, _ByPolicy]) -> None:
        versions = {canonicalize_name(name): version for name, version in packages.items()}
        for name, scores in scored.items():
            installation = Installation(label, versions.get(canonicalize_name(name)), scores)
            found.setdefault(name, []).append(installation)

    for results in environments:
        add(results.environment.label, results.environment.packages, _scores(results, history))
    no_data = dict.fromkeys(POLICIES, NO_DATA)
    for label in absent:
        known = history.environments.get(label)
        if known is not None:
            add(label, known.versions, dict.fromkeys(known.libraries, no_data))
    return [
        Library(name, tuple(sorted(found[name], key=lambda one: one.release, reverse=True)))
        for name in sorted(found, key=lambda name: (name.casefold(), name))
    ]
