"""Tell, without a clock, which targets are too large to run freely."""

from __future__ import annotations

from conformance.core.policies import FLOAT32
from conformance.execution.session import TargetSession

_MULTIPLICATIONS = 3e8  # about a second of a call with its gradients on one core


def is_costly(session: TargetSession) -> bool:
    return sum(session.plain_run(FLOAT32, True)[1].matmul_work.values()) > _MULTIPLICATIONS
