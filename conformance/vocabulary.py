"""The names that options, test ids and results share, in the order in which they are shown."""

from __future__ import annotations

FLOAT32 = "float32"
MIXED_FLOAT16 = "mixed_float16"
MIXED_BFLOAT16 = "mixed_bfloat16"
MIXED_POLICIES = (MIXED_FLOAT16, MIXED_BFLOAT16)
POLICIES = (FLOAT32, *MIXED_POLICIES)

CHECKS = (
    "forward",
    "inputs",
    "dtypes",
    "gradient",
    "parity",
    "training",
    "override",
    "reload",
    "stress",
)

EAGER = "eager"
MODES = (EAGER, "graph", "xla")
DEVICES = ("auto", "cpu", "gpu", "tpu")
KERNELS = ("accelerator", "native")
PROFILES = ("default", "nightly")


def compute_dtype(policy: str) -> str:
    return policy.replace("mixed_", "")


def case_id(target: str, policy: str, check: str, mode: str = EAGER) -> str:
    return f"{target}-{policy}-{check}" + ("" if mode == EAGER else f"-{mode}")


def split_case_id(text: str) -> tuple[str, str, str, str] | None:
    """The target, policy, check and mode of an id, or None if it is not one."""
    stem, _, last = text.rpartition("-")
    rest, mode = (stem, last) if last in MODES else (text, EAGER)
    parts = rest.rsplit("-", 2)
    if len(parts) == 3 and parts[1] in POLICIES and parts[2] in CHECKS:
        return parts[0], parts[1], parts[2], mode
    return None
