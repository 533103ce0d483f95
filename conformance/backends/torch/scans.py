"""Cumulative sums and products as CUDA computes them. Reproducers carry a copy of these."""

from __future__ import annotations

import traceback
from typing import Any

import torch


def redo_as_on_cuda(name: str, result: Any, x: Any, dim: int) -> bool:
    """CUDA keeps this op's running total in 16 bits, and a CPU in float32 (ScanUtils.cuh)."""
    dtype = torch.float16 if keras_has_widened_it() else result.dtype
    # A lone vector goes to another kernel, which loses little.
    has_rows = x.is_cpu and x.ndim > 1 and x.numel() > x.shape[dim] > 1
    if not has_rows or dtype not in (torch.float16, torch.bfloat16):
        return False
    combine = {"cumsum": torch.add, "cumprod": torch.mul, "logcumsumexp": torch.logaddexp}[name]
    y, length, width = x.to(dtype).movedim(dim, -1).clone(), x.shape[dim], 1
    if dim in (-1, x.ndim - 1):  # only along the last axis do several threads share a row
        balance = (length - 1).bit_length() - (x.numel() // length - 1).bit_length()
        width = 2 << min(max((9 + balance) // 2, 4), 9)
    for start in range(0, length, width):
        block = y[..., start : start + width]
        if start:
            block[..., 0] = combine(block[..., 0], y[..., start - 1])
        for level in range((block.shape[-1] - 1).bit_length()):  # Sklansky's scan
            upper = torch.tensor([i for i in range(block.shape[-1]) if i >> level & 1])
            block[..., upper] = combine(
                block[..., upper], block[..., (upper >> level << level) - 1]
            )
    result.copy_(y.movedim(-1, dim))
    return True


def keras_has_widened_it() -> bool:
    """On a CPU alone, Keras takes float16 sums and products in float32."""
    return any(
        frame.f_code.co_name in ("cumsum", "cumprod")
        and frame.f_globals["__name__"].startswith("keras.src.backend.torch")
        and frame.f_locals.get("dtype") == "float16"
        for frame, _ in traceback.walk_stack(None)
    )
