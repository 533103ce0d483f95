"""Add up shards: any number of results files become one `Results` for each environment."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence

from conformance.core.errors import ConformanceError
from conformance.results.cells import Cell, CellKey
from conformance.results.history import FILE_NAME as HISTORY_FILE
from conformance.results.run import Declared, Environment, Results
from conformance.results.storage import FILE_NAME, PACKED_NAME, read_results, results_file

_SEPARATE = "Give each environment its own name, with --name or --conformance-name."
_ONE_KIND_OF_WORKER = (
    "The workers of a run must have the same packages and the same model of device. Choose one "
    "with --device or CUDA_VISIBLE_DEVICES, or make a separate run for each."
)
_ONE_RUN = "They come from different runs: leave out the older file."
_ONE_SEED = "Give all shards of a run the same --seed."


class Shard(NamedTuple):
    source: str
    results: Results


def read_environments(paths: Iterable[Path]) -> list[Results]:
    """Read and merge results files, and directories that hold them at any depth."""
    files = dict.fromkeys(file for path in paths for file in _results_files(path))
    return merge(Shard(str(file), read_results(file)) for file in files)


def _results_files(path: Path) -> list[Path]:
    if not os.path.isdir(path):
        return [path]
    found = []
    for folder, children, names in os.walk(path):
        if FILE_NAME in names or PACKED_NAME in names:
            found.append(results_file(Path(folder)))
            children.clear()
        # A site holds copies of earlier results, which count only if the site itself is named.
        children[:] = sorted(
            child for child in children if not Path(folder, child, HISTORY_FILE).exists()
        )
    if not found:
        raise ConformanceError(
            "results-unreadable",
            f"There is no {FILE_NAME} in {path}.",
            "Name the directory that `conformance run --out` or `--conformance-report` wrote.",
        )
    return found


def merge(shards: Iterable[Shard]) -> list[Results]:
    """Shards with the same environment label are parts of one run, and must agree."""
    by_label: dict[str, list[Shard]] = {}
    for shard in shards:
        by_label.setdefault(shard.results.environment.label, []).append(shard)
    return [_merge_run(by_label[label]) for label in sorted(by_label)]


def require_alike_workers(facts: Mapping[str, Mapping[str, str]]) -> None:
    """`facts` holds, by worker, what `Environment.versions` does."""
    _require_agreement(facts.items(), _ONE_KIND_OF_WORKER)


def _merge_run(shards: Sequence[Shard]) -> Results:
    parts = [shard.results for shard in shards]
    environment = _merge_environment(shards)
    _require_agreement([(s.source, {"the seed": str(s.results.seed)}) for s in shards], _ONE_SEED)
    public: dict[str, tuple[str, ...]] = {}
    for name, paths in (entry for part in parts for entry in part.public.items()):
        public[name] = tuple(sorted({*public.get(name, ()), *paths}))
    return Results(
        environment=environment,
        cells=_merge_cells(shards),
        declared=_merge_declared(parts),
        checks=tuple(dict.fromkeys(check for part in parts for check in part.checks)),
        seed=parts[0].seed,
        interrupted=any(part.interrupted for part in parts),
        uncollected=tuple(sorted({name for part in parts for name in part.uncollected})),
        # No cell is older than this. One shard that does not say leaves it open.
        measured_at=min(part.measured_at or "" for part in parts) or None,
        profile=_all_of([part.profile for part in parts]),
        version=_all_of([part.version for part in parts]),
        public=public,
    )


def _merge_declared(parts: Sequence[Results]) -> tuple[Declared, ...]:
    """A target is wanted in the modes of the runs that collected it, and in no others."""
    every_mode = tuple(sorted({mode for part in parts for mode in part.modes}))
    declared: dict[str, Declared] = {}
    for part in parts:
        for entry in part.declared:
            seen = declared.get(entry.target, entry)
            library, path = seen.library or entry.library, seen.import_path or entry.import_path
            modes = tuple(sorted({*seen.modes, *(entry.modes or part.modes)}))
            declared[entry.target] = Declared(entry.target, library, path, modes)
    entries = (declared[target] for target in sorted(declared))
    return tuple(replace(one, modes=()) if one.modes == every_mode else one for one in entries)


def _all_of(values: Sequence[str | None]) -> str | None:
    return ", ".join(sorted(set(filter(None, values)))) if all(values) else None


def _merge_environment(shards: Sequence[Shard]) -> Environment:
    _require_agreement([(s.source, s.results.environment.versions) for s in shards], _SEPARATE)
    _require_agreement(_compiled_for(shards), _SEPARATE)
    environments = [shard.results.environment for shard in shards]
    # A shard may list only the packages that its own targets use.
    packages = {name: version for one in environments for name, version in one.packages.items()}
    notes = dict.fromkeys(note for one in environments for note in one.notes)
    # One shard that does not say leaves it open.
    model = min(one.device_model for one in environments)
    packages = dict(sorted(packages.items()))
    return replace(environments[0], packages=packages, notes=tuple(notes), device_model=model)


def _compiled_for(shards: Sequence[Shard]) -> Iterator[tuple[str, Mapping[str, str]]]:
    """A step costs something else on each GPU, and a cell's id does not say which it was."""
    for source, results in shards:
        for cell in results.cells:
            if gpu := cell.measurements.get("compiled_for"):
                yield source, {"the GPU to compile for": gpu}


def _merge_cells(shards: Sequence[Shard]) -> tuple[Cell, ...]:
    seen: dict[CellKey, tuple[str, Cell]] = {}
    for source, results in shards:
        for cell in results.cells:
            first_source, first = seen.setdefault(cell.key, (source, cell))
            if first.outcome != cell.outcome:
                raise _conflict(
                    cell.id, (first_source, first.outcome), (source, cell.outcome), _ONE_RUN
                )
    return tuple(cell for _, cell in seen.values())


def _require_agreement(claims: Iterable[tuple[str, Mapping[str, str]]], hint: str) -> None:
    seen: dict[str, tuple[str, str]] = {}
    for source, facts in claims:
        for subject, value in facts.items():
            first = seen.setdefault(subject, (source, value))
            if first[1] != value:
                raise _conflict(subject, first, (source, value), hint)


def _conflict(
    subject: str, first: tuple[str, str], second: tuple[str, str], hint: str
) -> ConformanceError:
    return ConformanceError(
        "results-conflict",
        f"{first[0]} conflicts with {second[0]}: "
        f"{subject!r} is {first[1]!r} in the first and {second[1]!r} in the second.",
        hint,
    )
