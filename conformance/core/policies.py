"""The dtype policies. Options, test ids and results name one, and its record has its facts."""

from __future__ import annotations

import re
from typing import NamedTuple

from conformance.core.errors import ConformanceError

FLOAT32 = "float32"
MIXED_FLOAT16 = "mixed_float16"
MIXED_BFLOAT16 = "mixed_bfloat16"
_QUANTIZED = re.compile(r"(mixed_)?(int[48]|float8|fp8)|.+_from_")


class Policy(NamedTuple):
    name: str
    compute_dtype: str
    significand_bits: int
    largest: float
    smallest_normal: float
    needs_loss_scaling: bool = False


POLICY = {
    policy.name: policy
    for policy in (
        Policy(FLOAT32, "float32", 24, 3.4028234663852886e38, 2.0**-126),
        Policy(MIXED_FLOAT16, "float16", 11, 65504.0, 2.0**-14, needs_loss_scaling=True),
        Policy(MIXED_BFLOAT16, "bfloat16", 8, 3.3895313892515355e38, 2.0**-126),
    )
}
POLICIES = tuple(POLICY)
MIXED_POLICIES = tuple(name for name in POLICIES if name != FLOAT32)


def compute_dtype(policy: str) -> str:
    return POLICY[policy].compute_dtype


def unquantized(policy: str, of_layer: str | None = None) -> str:
    """The name as it is, unless it is that of a quantization."""
    if not _QUANTIZED.match(str(policy)):
        return policy
    if of_layer is None:
        why = (
            f"{policy!r:.40} is a quantization, which Keras applies to a built layer with "
            "quantize(). It is no global policy that a layer could be built under."
        )
        hint = f"Choose from: {', '.join(MIXED_POLICIES)}."
    else:
        why = (
            f"{of_layer} is quantized ({policy}), and keeps that policy whatever the global one "
            "is. A mixed copy would compute just as the float32 one does."
        )
        hint = "Check the model as it was before quantize()."
    raise ConformanceError("quantized-policy", why, hint)
