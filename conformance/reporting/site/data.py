"""The index in the page: the libraries, and each target's verdicts. It must stay small."""

from __future__ import annotations

from typing import Any, Dict, Hashable, Mapping, NamedTuple, Sequence

from conformance.core.files import slug
from conformance.core.policies import POLICIES
from conformance.reporting.badges import Badge
from conformance.results.cells import Cell, deciding_cell
from conformance.results.libraries import Library
from conformance.results.run import Results
from conformance.results.storage import FILE_NAME
from conformance.results.summary import Score, rows_of

Json = Dict[str, Any]

# What people import a library as, where its name does not tell.
_ALIASES = {
    "keras-tcn": ["tcn"],
    "larq": ["lq"],
    "tensorflow-addons": ["tfa"],
    "tensorflow-compression": ["tfc"],
    "tensorflow-lattice": ["tfl"],
    "tensorflow-model-optimization": ["tfmot"],
    "tensorflow-probability": ["tfp"],
    "tensorflow-ranking": ["tfr"],
    "tensorflow-recommenders": ["tfrs"],
    "tf-keras": ["keras"],
    "transformers": ["huggingface", "hf"],
}


class TargetRun(NamedTuple):
    """One target in one environment. The page knows it by its place in the list of all."""

    results: Results
    library: str
    name: str
    cells: Sequence[Cell]


class Table(Dict[Hashable, int]):
    """Numbers each value as it is first looked up, so that a file holds it only once."""

    def __missing__(self, value: Hashable) -> int:
        return self.setdefault(value, len(self))


def results_path(label: str) -> str:
    """Where a site keeps an environment's merged results."""
    return f"results/{slug(label)}/{FILE_NAME}"


def list_targets(environments: Sequence[Results]) -> list[TargetRun]:
    targets = []
    for results in environments:
        grouped: dict[tuple[str, str], list[Cell]] = {}
        for cell in results.cells:
            grouped.setdefault((cell.library, cell.target), []).append(cell)
        for declared, _, _ in results.gaps:
            if declared.library is not None:
                grouped.setdefault((declared.library, declared.target), [])
        targets += [TargetRun(results, *key, cells) for key, cells in grouped.items()]
    return targets


def collect_index(
    environments: Sequence[Results], libraries: Sequence[Library], targets: Sequence[TargetRun]
) -> Json:
    """data.js unpacks it."""
    places, names, outcomes, path_lists = Table(), Table(), Table(), Table()
    classes = _classes(libraries)
    gaps = {
        (results.environment.label, declared.target, policy)
        for results in environments
        for declared, policy, _ in results.gaps
    }
    rows = []
    for results, library, name, cells in targets:
        label = results.environment.label
        row = [
            places[library, label],
            names[name, classes[library, label][name], results.import_paths.get(name)],
        ]
        # The deciding cell of each policy and mode, and whether it decides over all modes.
        overall = [deciding_cell(c for c in cells if c.policy == policy) for policy in POLICIES]
        for cell in filter(None, map(deciding_cell, rows_of(cells).values())):
            is_partial = (label, name, cell.policy) in gaps
            row.append(outcomes[(*summary_of(cell), is_partial, cell in overall)])
        rows.append(row)
    return {
        "environments": [_environment(results) for results in environments],
        "libraries": [_library(library, path_lists) for library in libraries],
        "checks": _checks(environments),
        "targets": rows,
        "places": list(places),
        "names": list(names),
        "outcomes": list(outcomes),
        "pathLists": list(path_lists),
    }


def summary_of(cell: Cell) -> tuple[str | None, ...]:
    return (cell.policy, cell.check, cell.mode, cell.status, cell.cause)


def measured(time: str | None) -> str | None:
    """A `measured_at`, as people read it."""
    return time and f"{time[:10]} {time[11:16]} UTC"


def _classes(libraries: Sequence[Library]) -> dict[tuple[str, str], dict[str, str]]:
    """By library and environment, each target's class. The library's badge has the last word."""
    classes: dict[tuple[str, str], dict[str, str]] = {}
    for library in libraries:
        overall = [library.score(policy) for policy in POLICIES]
        for one in library.installations:
            scores = [*one.scores.values(), *overall]
            classes[library.name, one.environment] = {
                target: name for score in scores for target, name in score.classes.items()
            }
    return classes


def _environment(results: Results) -> Json:
    environment = results.environment
    return {
        "label": environment.label,
        "keras": environment.keras,
        "backend": environment.backend,
        "framework": environment.packages.get(environment.backend),
        "device": environment.device,
        "measured": measured(results.measured_at),
    }


def _library(library: Library, path_lists: Table) -> Json:
    def scores(by_policy: Mapping[str, Score], environment: str | None = None) -> Json:
        badges = (Badge(library.name, p, environment, score) for p, score in by_policy.items())
        return {badge.policy: _score(badge, path_lists) for badge in badges}

    name = library.name.lower()
    return {
        "name": library.name,
        "aliases": [name, name.replace("-", "_"), *_ALIASES.get(name, ())],
        "scores": scores({policy: library.score(policy) for policy in POLICIES}),
        "installations": [
            {
                "env": one.environment,
                "version": one.version,
                "current": one in library.current,
                "scores": scores(one.scores, one.environment),
            }
            for one in library.installations
        ],
    }


def _score(badge: Badge, path_lists: Table) -> Json:
    score = badge.score
    return {
        "badge": badge.path,
        "percent": score.percent,
        "compatible": score.compatible,
        "total": score.total,
        "counts": score.counts,
        "partial": score.partial,
        "coverage": score.coverage,
        "unchecked": path_lists[tuple(score.unchecked)],
    }


def _checks(environments: Sequence[Results]) -> list[str]:
    """Every check, in the order of the run that has the most."""
    fullest_first = sorted(environments, key=lambda results: -len(results.checks))
    listed = (check for results in fullest_first for check in results.checks)
    seen = (cell.check for results in environments for cell in results.cells)
    return list(dict.fromkeys([*listed, *seen]))
