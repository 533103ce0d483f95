"""Add the patches of `conformance fix` to results that exist, without checking them again."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Sequence

from census.checking import DESCRIPTIONS, conformance, save
from conformance.core.settings import EAGER
from conformance.results.cells import FAIL, Cell
from conformance.results.findings import group_findings
from conformance.results.run import Results
from conformance.results.storage import (
    FILE_NAME,
    PACKED_NAME,
    read_results,
    results_file,
    write_results,
)


def add_patches(
    out: Path, library: str, suites: Sequence[object], options: Sequence[str], resume: bool
) -> None:
    """`suites` are those that gave the library's cells in `out`."""
    results, description = read_results(out), out / DESCRIPTIONS / f"{library}.md"
    cells = cells_to_mend(results, library)
    if not cells or (resume and description.exists()):
        return
    part = replace(results, cells=cells, declared=())
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_results(part, scratch / FILE_NAME)
        modes = (f"--mode={mode}" for mode in part.modes)
        conformance("fix", *suites, "--reuse", f"--out={scratch}", *modes, *options)
        patches = {cell.key: cell.patch for cell in read_results(scratch).cells}
        text = (scratch / "fixes.md").read_bytes()
    patched = (replace(cell, patch=patches.get(cell.key, cell.patch)) for cell in results.cells)
    save(replace(results, cells=tuple(patched)), out, results_file(out).name == PACKED_NAME)
    description.parent.mkdir(exist_ok=True)
    description.write_bytes(text)


def cells_to_mend(results: Results, library: str) -> tuple[Cell, ...]:
    """Those of the targets that failing findings describe, since a proof repeats every cell."""
    described = (finding.main_cell for finding in group_findings(results))
    failing = [cell for cell in described if (cell.library, cell.status) == (library, FAIL)]
    wanted = {(cell.target, mode) for cell in failing for mode in (EAGER, cell.mode)}
    return tuple(cell for cell in results.cells if (cell.target, cell.mode) in wanted)
