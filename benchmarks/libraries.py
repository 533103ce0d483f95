"""The four libraries and pretrained bert-base on TensorFlow 2.14, against the plain script."""

from __future__ import annotations

import statistics
import sys
from pathlib import Path
from typing import Sequence

from benchmarks.measuring import ROOT, Row, timed
from conformance.checks.registry import CHECKS
from conformance.core.builtin_suites import builtin_suites
from conformance.results.storage import FILE_NAME, read_results

LIBRARIES = (
    "tensorflow-addons",
    "transformers",
    "tensorflow-recommenders",
    "tensorflow-compression",
)
_BASELINE = ROOT / "baselines" / "tf214.toml"
_THREE = ("forward", "gradient", "parity")
_SEVEN = tuple(check for check in CHECKS if check not in ("training", "stress"))


def measure(scratch: Path) -> list[Row]:
    works = (
        ("`forward`, `gradient` and `parity` on the four libraries", _THREE, 1),
        ("All checks but `training` and `stress` on the same", _SEVEN, 3),
    )
    _harness(scratch, ["forward"], *LIBRARIES, "--policy=float32")  # writes the bytecode
    before = _plain(*LIBRARIES)
    times = [(_harness(scratch, checks, *LIBRARIES), _in_pytest(checks)) for _, checks, _ in works]
    plain = statistics.mean([before, _plain(*LIBRARIES)])
    return [
        Row(label, seconds, plain, "s", bar)
        for (work, _, bar), pair in zip(works, times)
        for label, seconds in zip((work, "The same from `pytest`, with no report"), pair)
    ]


def measure_pretrained(scratch: Path) -> list[Row]:
    fetch = "from suites.transformers_suite import pretrained_bert; pretrained_bert()"
    timed([sys.executable, "-c", fetch], cwd=ROOT)  # so that neither side pays for the download
    plain = _plain("transformers", "--pretrained")
    ours = _harness(scratch, _THREE, "transformers", "--pretrained", "-k", "bert-base")
    return [Row("Pretrained bert-base, the same three checks", ours, plain, "s", 1)]


def _plain(*arguments: str) -> float:
    return timed([sys.executable, "-m", "benchmarks.plain", *arguments], cwd=ROOT).seconds


def _harness(scratch: Path, checks: Sequence[str], *arguments: str) -> float:
    """The whole command on two workers, with every failure diagnosed and the report written."""
    command = [sys.executable, "-m", "conformance", "run", *arguments, "-n2", f"--out={scratch}"]
    command += [f"--check={check}" for check in checks]
    # With the baseline it exits 0 only if the verdicts are the known ones.
    seconds = timed([*command, f"--baseline={_BASELINE}"], cwd=ROOT).seconds
    if all(cell.status == "skip" for cell in read_results(scratch / FILE_NAME).cells):
        raise RuntimeError(f"`{' '.join(command)}` checked nothing.")
    return seconds


def _in_pytest(checks: Sequence[str]) -> float:
    """Known failures then get their cause and line, and no script or workarounds."""
    paths = [str(builtin_suites()[library].path) for library in LIBRARIES]
    command = [sys.executable, "-m", "pytest", *paths, "-n2", "-pno:randomly", "-mmixed_precision"]
    command += [f"--conformance-check={check}" for check in checks]
    return timed([*command, f"--conformance-baseline={_BASELINE}"], cwd=ROOT).seconds
