"""Share a machine's accelerators among the processes of a run.

Left alone, each process claims most of every GPU's memory. A TPU takes only one process at a time.
"""

from __future__ import annotations

import functools
import os
from typing import NamedTuple

from conformance.backends import devices, load_backend
from conformance.core.errors import ConformanceError
from conformance.core.processes import in_fresh_process
from conformance.core.settings import Settings

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
_START_SECONDS = 300.0


class Accelerators(NamedTuple):
    kind: str
    gpus: int = 1
    replicas: int = 1  # how many of them one worker trains on

    @property
    def workers(self) -> int:
        return max(self.gpus // self.replicas, 1) if self.kind == "gpu" else 1

    def gpus_of(self, worker: int) -> str:
        """Its value for `VISIBLE_GPUS`. Workers beyond one for each GPU take turns."""
        visible = os.environ.get(VISIBLE_GPUS)
        names = visible.split(",") if visible else list(map(str, range(self.gpus)))
        first = worker % self.workers * self.replicas
        return ",".join(name.strip() for name in names[first : first + self.replicas])

    def require_room_for(self, workers: int) -> None:
        if self.kind == "tpu" and workers > 1:
            raise ConformanceError(
                "too-many-workers",
                f"A TPU takes only one process, and {workers} workers were asked for.",
                "Ask for one worker, or choose the device cpu.",
            )


@functools.lru_cache(maxsize=None)
def accelerators(device: str, replicas: int | None) -> Accelerators | None:
    """What a run would use, or None for the CPU.

    Only the framework knows what it can use. It is asked in a process that has ended before any
    worker starts, and only on a machine with signs of an accelerator.
    """
    if device == "cpu" or not devices.may_have_accelerator():
        return None
    found = in_fresh_process(_START_SECONDS, _ask_framework, device, replicas)
    if not isinstance(found, Accelerators):
        return Accelerators("unknown")  # one worker will meet the same error, and report it
    return None if found.kind == "cpu" else found


def _ask_framework(device: str, replicas: int | None) -> Accelerators:
    backend = load_backend(Settings(device=device, replicas=replicas))
    gpus = sum(name.startswith("GPU") for name in backend.framework.devices())
    return Accelerators(backend.device, gpus, backend.replicas)
