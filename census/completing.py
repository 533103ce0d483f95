"""Prepare an environment's share of the census for `conformance report`."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Sequence

from census.checking import save
from census.entries import Entry
from conformance.results.storage import (
    FILE_NAME,
    PACKED_NAME,
    read_results,
    results_file,
    write_results,
)

_MISSING = Entry(".missing")


def complete(entries: Sequence[Entry], environment: str, reports: Path) -> list[str]:
    """Write the files that git ignores. The result names the entries that have no results."""
    marker = _MISSING.directory(reports, environment)
    shutil.rmtree(marker, ignore_errors=True)
    missing, suites = [], results_file(reports / environment)
    results = read_results(suites) if suites.exists() else None
    for entry in entries:
        out = entry.directory(reports, environment)
        if (out / PACKED_NAME).exists():
            results = read_results(out / PACKED_NAME)
            save(results, out, packed=True)
        else:
            missing.append(entry.name)
    if missing and results:
        # A shard that makes the run partial, or the rest of a library would pass for all of it.
        lost = tuple(f"{name} of the census" for name in missing)
        shard = replace(results, cells=(), declared=(), public={}, uncollected=lost)
        write_results(shard, marker / FILE_NAME)
    return missing
