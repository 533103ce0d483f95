"""Tell, without a clock, which targets are too large to run freely."""

from __future__ import annotations

from conformance.engine.bench import Bench
from conformance.vocabulary import FLOAT32

_MULTIPLICATIONS = 3e8  # about a second of a call with its gradients on one core


def is_costly(bench: Bench) -> bool:
    return sum(bench.plain_run(FLOAT32, True)[1].matmul_work.values()) > _MULTIPLICATIONS
