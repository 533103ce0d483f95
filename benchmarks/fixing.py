"""`conformance fix` on tensorflow-recommenders, against the run that finds its failures."""

from __future__ import annotations

import sys
from pathlib import Path

from benchmarks.measuring import ROOT, Row, timed

_LIBRARY = "tensorflow-recommenders"
_CHOSEN = "Retrieval- or accidental_hits or hard_negatives or Cross"


def measure(scratch: Path) -> list[Row]:
    # With the baseline, each command exits 0 only if nothing but known failures is left.
    options = [_LIBRARY, "-k", _CHOSEN, "-n2", f"--baseline={ROOT / 'baselines' / 'tf214.toml'}"]
    run, fix = (
        timed(
            [sys.executable, "-m", "conformance", name, *options, f"--out={scratch / name}"], ROOT
        )
        for name in ("run", "fix")
    )
    if not (scratch / "fix" / "fixes.patch").stat().st_size:
        raise RuntimeError(f"`conformance fix {_LIBRARY}` mended nothing.")
    return [Row(f"`conformance fix` on 7 targets of {_LIBRARY}", fix.seconds, run.seconds, "s", 5)]
