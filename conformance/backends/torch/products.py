"""Turn off TF32 and bfloat16 in float32 products, through both of torch's sets of switches."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager, suppress
from typing import Iterator

import torch


@contextmanager
def exact() -> Iterator[None]:
    """Only what differs is set, since a setting that is written no longer follows its parent."""
    backends = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    has_newer = hasattr(backends, "fp32_precision")  # from torch 2.9 on
    with ExitStack() as stack:
        # An older switch raises when it is read, if it disagrees with `fp32_precision`. So one
        # that still works is kept in step, and one that does not is left alone.
        with suppress(RuntimeError):
            if (found := torch.get_float32_matmul_precision()) != "highest":
                if has_newer:  # `allow_tf32` may have left the CPU's setting alone
                    on_cpu = mkldnn.matmul.fp32_precision
                    stack.callback(setattr, mkldnn.matmul, "fp32_precision", on_cpu)
                stack.callback(torch.set_float32_matmul_precision, found)
                torch.set_float32_matmul_precision("highest")
        with suppress(RuntimeError):
            if cudnn.allow_tf32:
                stack.callback(setattr, cudnn, "allow_tf32", True)
                cudnn.allow_tf32 = False
        if has_newer:
            ops = (backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv)
            for owner in (backends, cudnn, *ops, mkldnn.rnn):  # parents first
                if owner.fp32_precision not in ("ieee", "none"):
                    stack.callback(setattr, owner, "fp32_precision", owner.fp32_precision)
                    owner.fp32_precision = "ieee"
        yield
