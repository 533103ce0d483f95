"""A scan's search for targets, against the checks that follow it."""

from __future__ import annotations

import sys
from pathlib import Path

from benchmarks.measuring import Row, timed
from conformance.discovery.scan.suite import suite_path
from conformance.results.storage import FILE_NAME, read_results

_MODULE = "tensorflow_addons.layers"


def measure(scratch: Path) -> list[Row]:
    command, options = [sys.executable, "-m", "conformance"], ["-n2", f"--out={scratch}"]
    search = timed([*command, "scan", _MODULE, "--no-run", *options], cwd=scratch)
    # The library has failures, and the command exits 0 only if it may record them.
    options += [f"--baseline={scratch / 'baseline.toml'}", "--update-baseline"]
    checks = timed([*command, "run", str(suite_path(_MODULE, scratch)), *options], cwd=scratch)
    if all(cell.status == "skip" for cell in read_results(scratch / FILE_NAME).cells):
        raise RuntimeError(f"Nothing was checked after the scan of {_MODULE}.")
    return [Row("The search of a scan, against its checks", search.seconds, checks.seconds, "s", 1)]
