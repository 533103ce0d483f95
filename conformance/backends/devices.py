"""Choose a device, and say what it cannot do."""

from __future__ import annotations

import glob
import os
from typing import Collection

from conformance.core.errors import ConformanceError

_FIRST_GPU_WITH_BFLOAT16 = 8  # compute capability


def choose_device(wanted: str, present: Collection[str], framework: str) -> str:
    if wanted == "auto":
        return next((kind for kind in ("tpu", "gpu") if kind in present), "cpu")
    if wanted != "cpu" and wanted not in present:
        raise ConformanceError(
            "missing-device",
            f"A {wanted.upper()} was asked for, and {framework} sees none.",
            "Choose the device auto; `conformance doctor` lists devices.",
        )
    return wanted


def may_have_tpu() -> bool:
    """Without a framework, and without asking any host."""
    has_vfio_chip = "TPU_ACCELERATOR_TYPE" in os.environ and glob.glob("/dev/vfio/[0-9]*")
    return bool(os.environ.get("TPU_NAME") or glob.glob("/dev/accel[0-9]*") or has_vfio_chip)


def lacking(device: str, dtype: str, compute_capability: int | None = None) -> str | None:
    if device == "tpu" and dtype == "float16":
        return "A TPU has no float16 arithmetic."
    is_old = compute_capability is not None and compute_capability < _FIRST_GPU_WITH_BFLOAT16
    if device == "gpu" and dtype == "bfloat16" and is_old:
        return f"A GPU of compute capability {compute_capability} has no bfloat16 arithmetic."
    return None


def refuse_replicas(wanted: int | None, framework: str) -> None:
    if wanted not in (None, 1):
        raise ConformanceError(
            "no-replicas",
            f"Replicas run under TensorFlow's MirroredStrategy, and Keras is on {framework}.",
            "Leave the option out, or set KERAS_BACKEND=tensorflow.",
        )
