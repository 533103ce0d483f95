"""The choices of a run: modes, devices, settings, a memory limit, and the ids of its cases."""

from __future__ import annotations

import math
import re
import sys
from dataclasses import dataclass
from typing import Any, Collection

from conformance.core.errors import ConformanceError, require_choice, require_in_range
from conformance.core.gpus import GPUS
from conformance.core.policies import POLICIES

EAGER, GRAPH, XLA = "eager", "graph", "xla"
MODES = (EAGER, GRAPH, XLA)
DEVICES = ("auto", "cpu", "gpu", "tpu")
KERNELS = ("accelerator", "native")
PROFILES = ("default", "quick", "nightly")
MAX_SEED = 2**32 - 1  # NumPy's
MAX_PROCESSES = 1024
MAX_SECONDS = 10**9
_MAX_COUNT = 1_000_000
_CAPTURED = re.compile(r"\A(\w+)[(\[].*(?<=\])(\.[0-9a-f]{8})(?=-|\Z)")


def without_arguments(text: str) -> str:
    """A name or a case id. A captured call is identified by its class and its digest alone."""
    return _CAPTURED.sub(r"\1\2", text)


def case_id(target: str, policy: str, check: str, mode: str = EAGER) -> str:
    return f"{target}-{policy}-{check}" + ("" if mode == EAGER else f"-{mode}")


def split_case_id(text: str, checks: Collection[str]) -> tuple[str, str, str, str] | None:
    """The target, policy, check and mode of an id, or None if it is not one."""
    stem, _, last = text.rpartition("-")
    rest, mode = (stem, last) if last in MODES else (text, EAGER)
    parts = rest.rsplit("-", 2)
    if len(parts) == 3 and parts[1] in POLICIES and parts[2] in checks:
        return parts[0], parts[1], parts[2], mode
    return None


@dataclass(frozen=True)
class Settings:
    """The options that can change a verdict."""

    device: str = "auto"
    kernels: str = "accelerator"
    seed: int = 0
    profile: str = "default"
    stress_seed: int = 0
    replicas: int | None = None  # None takes every accelerator
    compile_for: str | None = None  # the GPU of the `cost` check
    batch_size: int | None = None  # that it compiles at; None keeps that of the inputs

    def __post_init__(self) -> None:
        require_in_range("seed", self.seed, 0, MAX_SEED)
        require_in_range("stress seed", self.stress_seed, 0, MAX_SEED)
        require_in_range("replicas", self.replicas, 1, MAX_PROCESSES)
        if self.compile_for is not None:
            require_choice("gpu", self.compile_for, GPUS)
        elif self.batch_size is not None:
            raise ConformanceError(
                "bad-argument",
                "A batch size is for a training, or for a step that is compiled for a GPU.",
                "Name a GPU to compile for, give a model its data, or leave the size out.",
            )
        require_count("batch size", self.batch_size)


def require_count(name: str, value: Any) -> None:
    """None stands for an option that was not given."""
    if value is not None and (isinstance(value, bool) or not hasattr(value, "__index__")):
        raise ConformanceError("bad-argument", f"The {name} is {value!r}.", "Give an integer.")
    require_in_range(name, value, 1, _MAX_COUNT)


def require_usable_limit(limit: float | None) -> None:
    if limit is not None and (not 0 < limit < math.inf or sys.platform != "linux"):
        raise ConformanceError(
            "bad-memory-limit",
            f"Cannot limit memory to {limit:g} GiB on {sys.platform}.",
            "The limit must be positive, and works on Linux only.",
        )
    require_in_range("memory limit", limit, 0, 2**30)


def limit_memory(limit: float | None) -> None:
    if limit is not None:
        import resource  # which Windows lacks

        size = int(limit * 2**30)
        resource.setrlimit(resource.RLIMIT_DATA, (size, size))
