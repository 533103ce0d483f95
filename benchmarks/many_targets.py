"""1,000 small targets against 100, and the memory that compiling them takes."""

from __future__ import annotations

import sys
from pathlib import Path

from benchmarks.measuring import Row, Usage, timed

_SUITE = """
from functools import partial

import tensorflow as tf

import conformance
from conformance import Target, floats

TARGETS = [
    Target(f"Dense {{n}}", partial(tf.keras.layers.Dense, 2 + n % 10), [floats(4, 2 + n // 10)])
    for n in range({count})
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case):
    case.run()
"""


def measure(scratch: Path) -> list[Row]:
    _, few, many = (_run(scratch, count) for count in (1, 100, 1000))  # the first writes bytecode
    sizes = (many.peak_bytes / 2**20, few.peak_bytes / 2**20)
    return [
        Row("1,000 small targets against 100: time", many.seconds, few.seconds, "s", 11),
        Row("1,000 small targets against 100: peak memory", *sizes, "MiB", 1.5),
    ]


def measure_compiled(scratch: Path) -> list[Row]:
    peak = _run(scratch, 1000, "--mode=xla", "--check=parity").largest_bytes / 1e9
    return [Row("A worker's peak memory over 1,000 targets under `xla`", peak, 2, "GB", 1)]


def _run(scratch: Path, count: int, *options: str) -> Usage:
    (scratch / "test_many.py").write_text(_SUITE.format(count=count))
    command = [sys.executable, "-m", "conformance", "run", "test_many.py", "-n2", "--profile=quick"]
    return timed([*command, *options], cwd=scratch)
