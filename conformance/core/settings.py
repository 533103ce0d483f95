"""The options that can change a verdict, and the limit on memory."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass

from conformance.core.errors import ConformanceError


@dataclass(frozen=True)
class Settings:
    device: str = "auto"
    kernels: str = "accelerator"
    seed: int = 0
    profile: str = "default"
    stress_seed: int = 0
    replicas: int | None = None  # None takes every accelerator


def require_usable_limit(limit: float | None) -> None:
    if limit is not None and (not 0 < limit < math.inf or sys.platform != "linux"):
        raise ConformanceError(
            "bad-memory-limit",
            f"Cannot limit memory to {limit:g} GiB on {sys.platform}.",
            "The limit must be positive, and works on Linux only.",
        )


def limit_memory(limit: float | None) -> None:
    if limit is not None:
        import resource  # which Windows lacks

        size = int(limit * 2**30)
        resource.setrlimit(resource.RLIMIT_DATA, (size, size))
