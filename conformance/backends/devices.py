"""Choose a device, say what it cannot do, and keep a process from claiming more than it needs."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Collection

from conformance.core.errors import ConformanceError

_FIRST_GPU_WITH_BFLOAT16 = 8  # compute capability
_ROOT = Path("/")
_GPU_FILES = ("dev/nvidiactl", "dev/kfd", "dev/dxg")  # NVIDIA's, AMD's, and either under WSL
_GOOGLE = "0x1ae0"  # as a PCI vendor
_ONLY_CPU = {"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu", "TPU_LOAD_LIBRARY": "0"}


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
    if os.environ.get("TPU_NAME") or any(_ROOT.glob("dev/accel[0-9]*")):
        return True
    # Newer chips have no file of their own. They come through vfio, as any PCI device can.
    has_vfio = any(path.name != "vfio" for path in _ROOT.glob("dev/vfio/*"))
    vendors = (path.read_text().strip() for path in _ROOT.glob("sys/bus/pci/devices/*/vendor"))
    return has_vfio and ("TPU_ACCELERATOR_TYPE" in os.environ or _GOOGLE in vendors)


def may_have_accelerator() -> bool:
    return may_have_tpu() or any((_ROOT / name).exists() for name in _GPU_FILES)


def variables_for(device: str) -> dict[str, str]:
    """The environment variables under which a process leaves room for the others of its run."""
    if device == "cpu" and may_have_accelerator():
        return {**_ONLY_CPU, "TPU_NAME": ""}
    growing = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    return {name: os.environ.get(name, value) for name, value in growing.items()}


def claim_only(device: str) -> None:
    """For this process and those that it starts. Call it before the framework has run an op."""
    os.environ.update(variables_for(device))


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
