"""Time a command, and set the result against its bar."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    baseline: float
    unit: str
    bar: float  # the most that `ratio` may be

    @property
    def ratio(self) -> float:
        return self.ours / self.baseline

    @property
    def is_met(self) -> bool:
        return self.ratio <= self.bar


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float  # with the children that it waited for
    peak_bytes: int  # of its largest process
    output: str


def timed(
    command: Sequence[str], cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> Usage:
    """Raises unless the command exits 0: the time of a run that broke says nothing."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=cwd, env={**os.environ, **(env or {})}, stdout=log, stderr=log
        )
        _, process.returncode, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise RuntimeError(f"`{' '.join(command)}` failed:\n{output[-4000:]}")
    return Usage(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024, output)
