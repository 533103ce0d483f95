"""What a script needs of torch: gradients, and dispatch modes that change how an op computes."""

from __future__ import annotations

from functools import partial
from typing import Any

import keras
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from conformance.backends.torch.scans import redo_as_on_cuda
from conformance.reproducers.runtime.judging import accumulate_in_float32, shared_noise


def gradients_of(loss: Any, inputs: list[Any], sources: list[Any]) -> Any:
    tensors = [x.value if isinstance(x, keras.Variable) else x.requires_grad_() for x in sources]
    for tensor in tensors:
        tensor.grad = torch.zeros_like(tensor)
    value = loss(*inputs)
    if value.requires_grad:
        value.backward()
    return [tensor.grad for tensor in tensors]


def compile_with(backend: str) -> None:
    """From now on, `torch.compile` uses this backend, and keeps nothing from before."""
    torch.compiler.reset()
    torch.compiler.set_stance(force_backend=backend)


def replace_ops(ops: list[str], replacement: Any) -> None:
    """From now on, each of these ops is run by the replacement."""

    class Mode(TorchDispatchMode):  # type: ignore[misc]
        ignore_compile_internals = classmethod(lambda _: True)  # or torch.compile would give up

        def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            run = partial(replacement, op) if op.overloadpacket.__name__ in ops else op
            return run(*args, **kwargs or {})

    Mode().__enter__()


def widen_sums(ops: list[str], dtype: str) -> None:
    def hook(op: Any, *args: Any, **kwargs: Any) -> Any:
        run, narrow = partial(op, **kwargs), getattr(torch, dtype)
        return accumulate_in_float32(run, args, torch.Tensor.to, narrow, torch.float32)

    replace_ops(ops, hook)


def narrow_sums(ops: list[str]) -> None:
    def hook(op: Any, *args: Any, **kwargs: Any) -> Any:
        result = op(*args, **kwargs)
        redo_as_on_cuda(op.overloadpacket.__name__, result, *args[:2])
        return result

    replace_ops(ops, hook)


def share_noise(ops: list[str], dtype: str) -> None:
    def draw_in_float32(op: Any, *args: Any, **kwargs: Any) -> Any:
        name = op.overloadpacket.__name__
        like = next(filter(torch.is_tensor, args), torch.empty(0))
        wanted = kwargs.pop("dtype", None) or like.dtype
        noise = op(*(x.float() if torch.is_tensor(x) else x for x in args), **kwargs)
        is_uniform = name in ("rand", "rand_like")
        noise = shared_noise(noise, is_uniform, torch.Tensor.to, getattr(torch, dtype)).to(wanted)
        return like.copy_(noise) if name.endswith("_") else noise

    replace_ops(ops, draw_in_float32)
