"""The four libraries and pretrained bert-base on TensorFlow 2.14, against the plain script."""

from __future__ import annotations

import re
import statistics
import sys
from pathlib import Path
from typing import Sequence

from benchmarks.measuring import ROOT, Row, Usage, timed
from conformance.results.cells import BROKEN
from conformance.results.storage import FILE_NAME, read_results

LIBRARIES = (
    "tensorflow-addons",
    "transformers",
    "tensorflow-recommenders",
    "tensorflow-compression",
)
_BASELINE = ROOT / "baselines" / "tf214.toml"
_REPEATS = 3
_THREE = ("forward", "gradient", "parity")
_SEVEN = (*_THREE, "inputs", "dtypes", "override", "reload")


def measure(scratch: Path) -> list[Row]:
    """The plain script knows only layers, so both sides leave out the other kinds of target."""
    works = (
        ("`forward`, `gradient` and `parity` on the four libraries", _THREE, 1.2),
        ("Those, `inputs`, `dtypes`, `override` and `reload` on the same", _SEVEN, 2.2),
    )
    others = re.findall(r"^other: (.*)", _plain(*LIBRARIES, "--list-others").output, re.MULTILINE)
    layers = ("-k", " and ".join(f"not [{name}-" for name in others))
    _harness(scratch, ["forward"], *LIBRARIES, "--policy=float32", "-kGDN")  # for bytecode
    before = _plain(*LIBRARIES, "--without", *others).seconds
    times = [_harness(scratch, checks, *LIBRARIES, *layers) for _, checks, _ in works]
    plain = statistics.mean([before, _plain(*LIBRARIES, "--without", *others).seconds])
    return [Row(work, seconds, plain, "s", bar) for (work, _, bar), seconds in zip(works, times)]


def measure_small(scratch: Path) -> list[Row]:
    command = [sys.executable, "-m", "pytest", "benchmarks/small_layers.py", "-pno:randomly"]
    command += ["-mmixed_precision", f"--conformance-report={scratch}"]
    command += [f"--conformance-check={check}" for check in _THREE]
    pairs = [
        (timed(command, cwd=ROOT, status=1).seconds, _plain("benchmarks.small_layers").seconds)
        for _ in range(_REPEATS)
    ]
    cells = read_results(scratch / FILE_NAME).cells
    failing = {cell.target for cell in cells if cell.status in BROKEN}
    work = f"The three checks on 30 small layers of which {len(failing)} fail, in one process"
    ours, plain = map(statistics.median, zip(*pairs))
    return [Row(work, ours, plain, "s", 1.5)]


def measure_pretrained(scratch: Path) -> list[Row]:
    fetch = "from suites.transformers_suite import pretrained_bert; pretrained_bert()"
    timed([sys.executable, "-c", fetch], cwd=ROOT)  # so that neither side pays for the download
    plain = _plain("transformers", "--pretrained").seconds
    ours = _harness(scratch, _THREE, "transformers", "--pretrained", "-k", "bert-base")
    return [Row("Pretrained bert-base, the same three checks", ours, plain, "s", 0.8)]


def _plain(*arguments: str) -> Usage:
    return timed([sys.executable, "-m", "benchmarks.plain", *arguments], cwd=ROOT)


def _harness(scratch: Path, checks: Sequence[str], *arguments: str) -> float:
    """The whole command on two workers, with every failure diagnosed and the report written."""
    command = [sys.executable, "-m", "conformance", "run", *arguments, "-n2", f"--out={scratch}"]
    command += [f"--check={check}" for check in checks]
    # With the baseline it exits 0 only if the verdicts are the known ones.
    seconds = timed([*command, f"--baseline={_BASELINE}"], cwd=ROOT).seconds
    if all(cell.status == "skip" for cell in read_results(scratch / FILE_NAME).cells):
        raise RuntimeError(f"`{' '.join(command)}` checked nothing.")
    return seconds
