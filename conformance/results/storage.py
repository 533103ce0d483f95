"""Read and write `results.json`."""

from __future__ import annotations

import gzip
import json
import math
import os
from collections import abc
from dataclasses import MISSING, fields, is_dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Mapping, TypeVar

from conformance.core.errors import ConformanceError
from conformance.core.files import read_json, write_atomically
from conformance.core.policies import POLICIES
from conformance.core.settings import MODES
from conformance.core.wording import encodable
from conformance.results.cells import STATUSES, Cell, Location, Reproducer, Workaround
from conformance.results.migrations import migrated, untried_checks
from conformance.results.run import TIME_FORMAT, Declared, Environment, Results

SCHEMA = 1
FILE_NAME = "results.json"
PACKED_NAME = f"{FILE_NAME}.gz"
_ALWAYS_WRITTEN = ("cause", "message", "location", "measurements")
_FREE_FORM = {"message", "evidence", "fix", "origin", "measurements", "workarounds"}
_STAMPS = ("measured_at", "profile", "version")
_EMPTY: tuple[object, ...] = (None, (), [])
_JSON_TYPES: Mapping[str, tuple[type, ...]] = {
    "str": (str,),
    "str | None": (str, type(None)),
    "float | None": (int, float, type(None)),
}

Record = TypeVar("Record", Cell, Declared, Environment, Location, Reproducer, Workaround)
# Each field's name, whether it is required, and the types that it may have.
_FIELDS: Mapping[type, list[tuple[str, bool, tuple[type, ...]]]] = {
    kind: [
        (field.name, field.default is MISSING, _JSON_TYPES.get(str(field.type), (object,)))
        for field in fields(kind)
    ]
    for kind in (Cell, Declared, Environment, Location, Reproducer, Workaround)
}


def to_plain(value: Any) -> Any:
    """Strict JSON values: no tuples, no NumPy scalars, and null for inf and NaN."""
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    if isinstance(value, (list, tuple)):
        return [to_plain(item) for item in value]
    if isinstance(value, (dict, abc.Mapping)):
        return {str(key): to_plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return to_plain(vars(value))
    # NumPy's scalars and arrays. Some bfloat16 scalars give themselves back.
    plain = value.tolist() if hasattr(value, "tolist") else str(value)
    return to_plain(float(plain) if type(plain) is type(value) else plain)


def cell_to_json(cell: Cell) -> dict[str, Any]:
    data = {k: v for k, v in vars(cell).items() if k in _ALWAYS_WRITTEN or v not in _EMPTY}
    for key in data.keys() & _FREE_FORM:
        data[key] = to_plain(data[key])
    for key, part in (("location", cell.location), ("reproducer", cell.reproducer)):
        if part is not None:
            data[key] = {k: to_plain(v) for k, v in vars(part).items() if v is not None}
    return data


def cell_from_json(data: Mapping[str, Any]) -> Cell:
    for key, valid in (("policy", POLICIES), ("mode", MODES), ("status", STATUSES)):
        if data[key] not in valid:
            raise ValueError(f"a cell has the unknown {key} {data[key]!r}")
    location, reproducer = data.get("location"), data.get("reproducer")
    return _record(
        Cell,
        data,
        message=str(data.get("message") or ""),
        measurements=dict(data.get("measurements") or {}),
        location=_record(Location, location, line=int(location["line"])) if location else None,
        reproducer=_record(Reproducer, reproducer) if reproducer else None,
        workarounds=tuple(_workaround(item, data["check"]) for item in data.get("workarounds", ())),
    )


def _workaround(data: Mapping[str, Any], mended: str) -> Workaround:
    return _record(
        Workaround,
        data,
        still_fails=_texts("still_fails", data.get("still_fails", [])),
        not_checked=_texts("not_checked", data.get("not_checked", untried_checks(mended))),
    )


def _declared(data: Mapping[str, Any]) -> Declared:
    modes = _texts("modes", data.get("modes", []))
    if not set(modes) <= set(MODES):
        raise ValueError(f"a target has an unknown mode in {modes!r:.60}")
    return _record(Declared, data, modes=modes)


def environment_from_json(data: Mapping[str, Any]) -> Environment:
    packages = dict(data["packages"])
    _texts("packages", list(packages.values()))
    return _record(
        Environment, data, packages=packages, notes=_texts("notes", data.get("notes", []))
    )


def _texts(key: str, values: object) -> tuple[str, ...]:
    if not isinstance(values, (list, tuple)) or not all(isinstance(one, str) for one in values):
        raise TypeError(f"{key!r} holds something other than text")
    return tuple(values)


def _record(kind: type[Record], data: Mapping[str, Any], **values: Any) -> Record:
    """`values` are the fields that needed converting. Keys of a later release are passed over."""
    for name, is_required, types in _FIELDS[kind]:
        if name not in values and (is_required or name in data):
            value = values[name] = data[name]
            if not isinstance(value, types):
                raise TypeError(f"{name!r} cannot be {value!r:.40}")
    return kind(**values)


def results_to_json(results: Results) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "environment": {
            key: value
            for key, value in to_plain(results.environment).items()
            if value or key != "device_model"
        },
        **{key: getattr(results, key) for key in _STAMPS if getattr(results, key)},
        "seed": results.seed,
        "partial": results.partial,
        "interrupted": results.interrupted,
        **({"uncollected": list(results.uncollected)} if results.uncollected else {}),
        "checks": list(results.checks),
        **({"public": to_plain(results.public)} if results.public else {}),
        "declared": [
            {key: value for key, value in vars(one).items() if value or key == "library"}
            for one in sorted(results.declared, key=lambda one: one.target)
        ],
        "cells": [cell_to_json(cell) for cell in results.cells],
    }


def write_results(results: Results, path: Path) -> None:
    """One cell to a line, so that a version control diff shows the cells that changed."""
    entries = []
    for key, value in results_to_json(results).items():
        if key in ("declared", "cells") and value:
            rows = ",\n".join(f"  {json.dumps(row)}" for row in value)
            entries.append(f' "{key}": [\n{rows}\n ]')
        else:
            entries.append(f' "{key}": {json.dumps(value)}')
    write_atomically(path, "{\n" + ",\n".join(entries) + "\n}\n")


def pack_results(directory: Path) -> None:
    """Replace the results file by a compressed one, which is about a twentieth of its size."""
    plain, packed = directory / FILE_NAME, directory / PACKED_NAME
    content = plain.read_bytes()
    # Another zlib may pack the same text differently, which git would take for a change.
    if not packed.exists() or gzip.decompress(packed.read_bytes()) != content:
        write_atomically(packed, gzip.compress(content, mtime=0))
    plain.unlink()


def results_file(directory: Path) -> Path:
    """A plain file comes first, since that is what a run writes."""
    plain, packed = directory / FILE_NAME, directory / PACKED_NAME
    return packed if os.path.exists(packed) and not os.path.exists(plain) else plain


def read_results(path: Path) -> Results:
    """Read a results file, or the one in a report directory."""
    if os.path.isdir(path):
        path = results_file(path)
    rerun = "Write it again with `conformance run` or `pytest --conformance-report`."
    try:
        data = read_json(path)
    except OSError as error:
        raise ConformanceError(
            "results-unreadable", f"Cannot read {path}: {error.strerror}.", "Check the path."
        ) from None
    except ValueError as error:
        raise ConformanceError(
            "results-malformed", f"{path} is truncated or cannot be read as JSON ({error}).", rerun
        ) from None
    schema = data.get("schema") if isinstance(data, dict) else None
    if isinstance(schema, int) and schema > SCHEMA:
        raise ConformanceError(
            "results-too-new",
            f"{path} has schema {schema}, and this release reads up to {SCHEMA}.",
            "Upgrade keras-conformance.",
        )
    try:
        if schema != SCHEMA:
            raise KeyError("schema")
        return _results_from_json(data)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ConformanceError(
            "results-malformed", f"{path} is not a results file: {problem}.", rerun
        ) from None


def _results_from_json(data: Mapping[str, Any]) -> Results:
    if not isinstance(data["cells"], list):
        raise TypeError("'cells' is not a list")
    cells = migrated([cell_from_json(cell) for cell in data["cells"]])
    checks = data.get("checks") or list(dict.fromkeys(cell.check for cell in cells))
    stamps: dict[str, Any] = {k: _texts(k, [data[k]])[0] for k in _STAMPS if data.get(k)}
    if "measured_at" in stamps:
        datetime.strptime(stamps["measured_at"], TIME_FORMAT)
    return Results(
        environment=environment_from_json(data["environment"]),
        cells=cells,
        declared=tuple(map(_declared, data.get("declared", ()))),
        checks=_texts("checks", checks),
        seed=int(data.get("seed", 0)),
        interrupted=bool(data.get("interrupted", "declared" not in data and data.get("partial"))),
        uncollected=_texts("uncollected", data.get("uncollected", [])),
        public={name: _texts("public", paths) for name, paths in data.get("public", {}).items()},
        **stamps,
    )
