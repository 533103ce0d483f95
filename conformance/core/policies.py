"""The dtype policies. Options, test ids and results name one, and its record has its facts."""

from __future__ import annotations

from typing import NamedTuple

FLOAT32 = "float32"
MIXED_FLOAT16 = "mixed_float16"
MIXED_BFLOAT16 = "mixed_bfloat16"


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
