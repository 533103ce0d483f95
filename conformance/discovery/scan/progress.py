"""Keep what a scan has done so far in a file, from which `--resume` carries on."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Mapping

from conformance.core.errors import ConformanceError
from conformance.core.files import read_json, write_atomically
from conformance.core.packages import versions_of
from conformance.discovery.importing import LayerClass
from conformance.discovery.scan.results import ClassResult, TargetText
from conformance.reporting import ownership
from conformance.results.storage import cell_from_json, cell_to_json, read_results

_SCHEMA = 1
_TOOLS = ("keras-conformance", "keras", "tf-keras", "tensorflow", "jax", "torch")


class Progress:
    """Nothing is reused once the package's code or a tool's version has changed."""

    def __init__(self, suite: Path, resuming: bool) -> None:
        self.path = suite.with_name(f"{suite.stem}_progress.json")
        ownership.require_replaceable([self.path])
        self._fingerprint = ""
        self._classes: dict[LayerClass, ClassResult] = {}
        self._cells: dict[str, Any] = {}
        self._options: Mapping[str, Any] = {}
        if resuming and self.path.exists():
            self._read()

    @property
    def has_earlier_work(self) -> bool:
        return bool(self._classes)

    def searched(self, fingerprint: str) -> Mapping[LayerClass, ClassResult]:
        """The classes that need no new search."""
        current = f"{fingerprint} {sorted(versions_of(_TOOLS).items())}"
        if current != self._fingerprint:
            self._fingerprint, self._classes, self._cells = current, {}, {}
        return dict(self._classes)

    def add_class(self, result: ClassResult) -> None:
        self._classes[result.layer] = result
        self._write()

    def start_checks(self, options: Mapping[str, Any]) -> int:
        """The number of cases that need not run again. `options` are those that decide a cell."""
        if options != self._options:
            self._options, self._cells = options, {}
        self._write()
        return len(self._cells)

    def add_cells(self, results: Path) -> None:
        with suppress(ConformanceError):  # the run may have ended before its first case
            self._cells.update((c.id, cell_to_json(c)) for c in read_results(results).cells)
            self._write()

    def remove(self) -> None:
        ownership.remove_if_ours(self.path)

    def _write(self) -> None:
        data = {
            "scan_progress": _SCHEMA,
            "fingerprint": self._fingerprint,
            "classes": list(map(asdict, self._classes.values())),
            "options": self._options,
            "cells": self._cells,
        }
        write_atomically(self.path, json.dumps(data), durable=False)

    def _read(self) -> None:
        try:
            data = read_json(self.path)
            results = map(_result_from, data["classes"])
            self._classes = {result.layer: result for result in results}
            self._fingerprint, self._options = data["fingerprint"], data["options"]
            self._cells = {cell_from_json(cell).id: cell for cell in data["cells"].values()}
        except (ConformanceError, OSError, ValueError, LookupError, TypeError, AttributeError):
            raise ConformanceError(
                "bad-progress",
                f"{self.path} is damaged, so the scan cannot be resumed.",
                "Scan again without --resume.",
            ) from None


def _result_from(data: Mapping[str, Any]) -> ClassResult:
    def text(source: str, definitions: list[str], imports: list[list[str]]) -> TargetText:
        return TargetText(source, tuple(definitions), tuple(LayerClass(*i) for i in imports))

    return ClassResult(
        LayerClass(*data["layer"]),
        [text(*target) for target in data["targets"]],
        list(data["gaps"]),
        data["draft"] and text(*data["draft"]),
        data["is_abstract"],
    )
