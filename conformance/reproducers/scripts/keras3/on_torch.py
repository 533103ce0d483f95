"""The scripts of Keras 3 on torch, which runs eagerly."""

from __future__ import annotations

import json
from contextlib import contextmanager
from typing import Any, Iterator, Sequence

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from conformance.backends.torch.ops import WIDENED
from conformance.reproducers.scripting import Bug, Writer
from conformance.reproducers.scripts.calling import Caller
from conformance.reproducers.scripts.dialect import Backward
from conformance.reproducers.scripts.keras3.dialect import Keras3Dialect

_DRAWS = {"rand", "rand_like", "uniform_", "randn", "randn_like", "normal", "normal_"}
_FORWARD_OPS = {"embedding_dense_backward": "embedding", "index_put": "index"}

_WIDENING = '''\
class AccumulateInFloat32(TorchDispatchMode):
    """As GPUs and TPUs do. The CPU's 16-bit sums would add an error that is not the bug's."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        def cast(values, old, new):
            return tree_map(lambda x: x.to(new) if getattr(x, "dtype", 0) == old else x, values)

        dtypes = {{x.dtype for x in args if torch.is_tensor(x) and x.is_floating_point()}}
        is_sum = op.overloadpacket.__name__ in {ops}
        if not is_sum or dtypes != {{torch.{dtype}}}:
            return op(*args, **kwargs or {{}})
        result = op(*cast(args, torch.{dtype}, torch.float32), **kwargs or {{}})
        return cast(result, torch.float32, torch.{dtype})


AccumulateInFloat32().__enter__()'''

_SHARED_NOISE = '''\
class DrawInFloat32(TorchDispatchMode):
    """One seed gives other noise in each dtype, which would add an error that is not the bug's."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        name, kwargs = op.overloadpacket.__name__, dict(kwargs or {{}})
        if name not in {ops}:
            return op(*args, **kwargs)
        like = next(filter(torch.is_tensor, args), torch.empty(0))
        dtype = kwargs.pop("dtype", None) or like.dtype
        noise = op(*(x.float() if torch.is_tensor(x) else x for x in args), **kwargs)
        if name in ("rand", "rand_like"):
            noise = (noise * 64 // 1 + 0.5) / 64  # clear of thresholds, such as a dropout rate
        noise = noise.to(torch.{dtype}).to(dtype)
        return like.copy_(noise) if name.endswith("_") else noise


DrawInFloat32().__enter__()'''


class Dialect(Keras3Dialect):
    aliases = {"keras": "keras", "torch": "torch"}  # noqa: RUF012
    no_kernel = ("NotImplementedError", NotImplementedError)

    def framework_expression(self, value: Any, writer: Writer) -> str | None:
        is_dtype = isinstance(value, torch.dtype)
        name = str(value).rpartition(".")[2] if is_dtype else getattr(value, "__name__", None)
        is_exported = (
            value is not torch and isinstance(name, str) and vars(torch).get(name) is value
        )
        return f"{writer.expression(torch)}.{name}" if is_exported else None

    def settings(self, bug: Bug, writer: Writer) -> list[str]:
        return []

    def compile_options(self, mode: str) -> str:
        return ""

    def needs_variables(self, bug: Bug) -> bool:
        return False

    def forward(self, caller: Caller, lines: list[str]) -> list[str]:
        return lines

    def backward(self, caller: Caller, wanted: Backward) -> list[str]:
        lines = [f"{x}.requires_grad_()" for x in wanted.inputs]
        lines += [*wanted.forward, f"loss = {wanted.loss}"]
        if wanted.is_of_one:
            source = f"{wanted.variable}.value" if wanted.variable else wanted.inputs[0]
            return [
                *lines,
                f"{source}.grad = {caller.writer.expression(torch)}.zeros_like({source})",
                "if loss.requires_grad:",
                "    loss.backward()",
                f"return {source}.grad{wanted.unscaling}",
            ]
        lines += [
            "loss.backward()",
            f"variables = {'layer.trainable_variables' if self.has_variables(caller.obj) else []}",
            "gradient = [v.value.grad for v in variables]",
            *(self.applying(caller) if wanted.is_applied else ()),
        ]
        return [*lines, f"return {', '.join(['gradient', *(f'{x}.grad' for x in wanted.inputs)])}"]

    def sums(self, bug: Bug) -> Sequence[str]:
        """The bug has the ops of a forward pass, and most of these are of a backward one."""
        forward = {op: _FORWARD_OPS.get(op, op.replace("_backward", "")) for op in WIDENED}
        return sorted(op for op in WIDENED if bug.ops & {op, forward[op]})

    def draws(self, bug: Bug) -> Sequence[str]:
        return sorted(bug.ops & _DRAWS)

    def stand_ins(self, caller: Caller, sums: Sequence[str], draws: Sequence[str]) -> list[str]:
        if sums or draws:
            caller.writer.expression(torch)
            caller.writer.require("from torch.utils._python_dispatch import TorchDispatchMode")
        if sums:
            caller.writer.require("from torch.utils._pytree import tree_map")
        return [
            text.format(ops=json.dumps(ops), dtype=caller.narrow_dtype)
            for text, ops in ((_WIDENING, sums), (_SHARED_NOISE, draws))
            if ops
        ]

    @contextmanager
    def framework_restored(self) -> Iterator[None]:
        """Leaves the dispatch modes that a script enters for good."""
        depth = len(_get_current_dispatch_mode_stack())
        try:
            yield
        finally:
            for mode in reversed(_get_current_dispatch_mode_stack()[depth:]):
                mode.__exit__(None, None, None)
