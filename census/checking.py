"""Scan and check one entry, in this environment, and keep its results compressed."""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Sequence

from census.entries import Entry
from conformance.core.errors import ConformanceError
from conformance.discovery.scan.suite import suite_path
from conformance.reporting.directory import write_report
from conformance.results.run import Results
from conformance.results.storage import FILE_NAME, pack_results, read_results

DESCRIPTIONS = "patches"  # a directory, which also tells for which libraries that step is done


def conformance(*words: object) -> None:
    """Each step has a process of its own. Its status 1 stands for failing cells, which are data."""
    status = subprocess.run([sys.executable, "-m", "conformance", *map(str, words)]).returncode
    if status not in (0, 1):
        message = f"`conformance {words[0]}` ended with status {status}."
        raise ConformanceError("step-failed", message, "Its output is above.")


def suite_files(entry: Entry, out: Path) -> list[Path]:
    return [*(suite_path(module, out) for module in entry.scan), *map(Path, entry.suites)]


def scan(entry: Entry, out: Path, options: Sequence[str], resume: bool) -> None:
    if not resume and out.exists():
        shutil.rmtree(out)  # or the last results could pass for those of a run that breaks
    for module in entry.scan:
        if not suite_path(module, out).exists():
            excluded = (f"--exclude={pattern}" for pattern in entry.exclude.get(module, ()))
            flags = ("--no-run", "--qualify", *["--resume"] * resume, *excluded, *options)
            conformance("scan", module, f"--out={out}", *flags)


def check(entry: Entry, environment: str, out: Path, options: Sequence[str]) -> None:
    modes = (f"--mode={mode}" for mode in entry.modes)
    flags = (f"--out={out}", f"--name={environment}", *modes, *options)
    shutil.rmtree(out / DESCRIPTIONS, ignore_errors=True)
    try:
        conformance("run", *suite_files(entry, out), *flags)
        save(read_results(out), out, packed=True)
    finally:
        if (out / FILE_NAME).exists():  # from a run that was cut short
            (out / FILE_NAME).replace(out / f"{FILE_NAME}.old")


def save(results: Results, out: Path, packed: bool) -> None:
    """git ignores the bug reports, so the matrix names them without a link."""
    write_report(results, out, link_bug_reports=False)
    if packed:
        pack_results(out)
