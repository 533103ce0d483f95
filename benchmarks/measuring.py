"""Time a command, and set the result against its bar."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple, Sequence

ROOT = Path(__file__).parents[1]
_SAMPLING_SECONDS = 0.1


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
    peak_bytes: int  # each of its processes at its own peak, added up
    largest_bytes: int  # the highest of those peaks
    output: str


def timed(
    command: Sequence[str],
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    status: int = 0,
) -> Usage:
    """Raises unless the command exits with `status`: the time of a run that broke says nothing."""
    peaks: dict[int, int] = {}
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_SAMPLING_SECONDS):
            peaks.update(_peaks(process.pid))

    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=cwd, env={**os.environ, **(env or {})}, stdout=log, stderr=log
        )
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        process.wait()
        seconds = time.perf_counter() - start
        ended.set()
        watcher.join()
        log.seek(0)
        output = log.read()
    if process.returncode != status:
        raise RuntimeError(f"`{' '.join(command)}` failed:\n{output[-4000:]}")
    return Usage(seconds, sum(peaks.values()), max(peaks.values(), default=0), output)


def _peaks(pid: int) -> Iterator[tuple[int, int]]:
    """The most memory that a process and each of its descendants has held so far, on Linux."""
    with suppress(OSError):  # it has just ended
        status = Path(f"/proc/{pid}/status").read_text()
        yield from ((pid, 1024 * int(kib)) for kib in re.findall(r"VmHWM:\s+(\d+)", status))
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield from _peaks(int(child))
