"""See each of torch's ops, forward and backward: share noise, widen sums and count products."""

from __future__ import annotations

import math
import re
from types import FrameType
from typing import Any, Callable

import numpy as np
import torch

from conformance.backends import accumulation
from conformance.backends.faults import acts_for_target, for_target
from conformance.backends.observer import Observer
from conformance.backends.protocol import Unavailable
from conformance.backends.tensors import dtype_of
from conformance.backends.torch.hooks import (
    keras_op_frame,
    takes_generator,
    tree_leaves,
    tree_map,
    written_by,
)
from conformance.backends.torch.scans import redo_as_on_cuda
from conformance.numerics import Array

_NARROWED = accumulation.narrowed("torch")
NARROW = (torch.float16, torch.bfloat16)
_WARP = 32  # threads
_DISTRIBUTIONS = {
    "rand": "uniform",
    "rand_like": "uniform",
    "randn": "normal",
    "randn_like": "normal",
}
_MATRIX_PRODUCTS = {"mm": 0, "bmm": 0, "mv": 0, "dot": 0, "addmm": 1, "baddbmm": 1, "addmv": 1}
_NO_KERNEL = re.compile(
    r"not implemented for '(Half|BFloat16)'|Unsupported dtype (Half|BFloat16)", re.IGNORECASE
)
# A CPU's fallback for float16 convolutions rejects the strides of a kernel with one filter.
_FALLBACK_KERNEL = re.compile(r"slow_conv\w*: \w+ must be contiguous")

Listener = Callable[[str, Any, Any, Callable[[], Any]], Any]


class OpHandler:
    def __init__(self, observer: Observer, widen: bool, listener: Listener | None = None) -> None:
        self._observer, self._widen, self._listener = observer, widen, listener
        # The calls of Keras that made the last two casts from float16, one for each operand.
        self._widened_in: tuple[FrameType | None, FrameType | None] = (None, None)

    def handle(self, op: Any, name: str, args: Any, kwargs: Any) -> Any:
        self._observer.ops.add(name)
        if self._listener is None:
            return self._run(op, name, args, kwargs)
        return self._listener(name, args, kwargs, lambda: self._run(op, name, args, kwargs))

    def _run(self, op: Any, name: str, args: Any, kwargs: Any) -> Any:
        try:
            if is_draw(op, name):
                # Dropout's mask is the same in every dtype as it is.
                self._observer.changed_an_op |= not name.startswith("bernoulli")
                return self._draw(op, name, args, kwargs)
            if self._widen and name in accumulation.widened("torch", when=_form(name, args)):
                self._observer.changed_an_op |= _narrow_dtype(args, kwargs) is not None
                return _in_float32(op, args, kwargs)
            result = for_target(op, *args, **kwargs)
        except RuntimeError as error:
            if self._widen and _FALLBACK_KERNEL.match(str(error)):
                return _in_float32(op, args, kwargs)
            self._skip_if_cpu_lacks_kernel(error, name, args)
            raise
        if self._widen and name in _NARROWED:
            self._observer.changed_an_op |= redo_as_on_cuda(name, result, *args[:2])
        self._count(name, args, result)
        return result

    def _count(self, name: str, args: Any, result: Any) -> None:
        """On a CPU alone, Keras's own ops take some float16 products in float32."""
        if name == "_to_copy" and args[0].dtype == torch.float16 and args[0].is_cpu:
            self._widened_in = (self._widened_in[1], keras_op_frame())
        work = _multiplications(name, args, result)
        if work:
            is_widened = all(self._widened_in) and self._widened_in == (keras_op_frame(),) * 2
            dtype = "float16" if is_widened else dtype_of(tree_leaves(result)[0])
            self._observer.count_product(dtype, work, tree_leaves(result)[0].numel())

    def _draw(self, op: Any, name: str, args: Any, kwargs: Any) -> Any:
        """In float32, since one seed gives other values in each dtype."""
        narrow = _narrow_dtype(args, kwargs)
        wide_args, wide_kwargs = tree_map(_wide, (args, kwargs))
        drawn = for_target(op, *wide_args, **wide_kwargs)
        for given, wide in zip(
            written_by(op, args, kwargs), written_by(op, wide_args, wide_kwargs)
        ):
            given.copy_(wide)  # such as the slopes that `rrelu` keeps for its gradient
        if not isinstance(drawn, torch.Tensor) or drawn.is_meta or not drawn.is_floating_point():
            return tree_map(lambda y: _narrowed(y, narrow), drawn)
        distribution = _DISTRIBUTIONS.get(name, "normal" if name.startswith("normal") else None)
        if distribution is not None:
            dtype = str(narrow or drawn.dtype).rpartition(".")[2]
            values = self._observer.source.adapt(distribution, to_numpy(drawn), dtype)
            drawn = torch.as_tensor(values, dtype=drawn.dtype, device=drawn.device)
        return for_target(args[0].copy_, drawn) if name.endswith("_") else _narrowed(drawn, narrow)

    @staticmethod
    def _skip_if_cpu_lacks_kernel(error: RuntimeError, name: str, args: Any) -> None:
        tensors = [x for x in tree_leaves(args) if isinstance(x, torch.Tensor)]
        if _NO_KERNEL.search(str(error)) and all(x.device.type == "cpu" for x in tensors):
            raise Unavailable(
                f"torch has no 16-bit CPU kernel for {name}, and no list of an accelerator's "
                "kernels to ask. Run it on a GPU."
            ) from error


def is_draw(op: Any, name: str) -> bool:
    """Fused RNNs and attention have the tag too, for their dropout, and must run as they are.

    CUDA's dropout counts as a draw, because its mask depends on the dtype.
    """
    return torch.Tag.nondeterministic_seeded in op.tags and (
        name.startswith(("rand", "native_dropout")) or takes_generator(op)
    )


def _form(name: str, args: Any) -> str:
    """For an op whose kernel depends on its operands, which of its rows in the table holds."""
    is_broad = name == "index_put" and math.prod(args[0].shape[len(args[1]) :]) > _WARP
    return accumulation.BROAD_ROWS if is_broad else ""


def _narrow_dtype(args: Any, kwargs: Any) -> Any:
    if kwargs.get("dtype") is not None:
        return kwargs["dtype"] if kwargs["dtype"] in NARROW else None
    return next((x.dtype for x in tree_leaves(args) if getattr(x, "dtype", None) in NARROW), None)


def _wide(value: Any) -> Any:
    if isinstance(value, torch.dtype):
        return torch.float32 if value in NARROW else value
    return value.float() if getattr(value, "dtype", None) in NARROW else value


def _narrowed(value: Any, dtype: Any) -> Any:
    is_wide = isinstance(value, torch.Tensor) and value.dtype == torch.float32
    return value.to(dtype) if is_wide and dtype is not None else value


def _in_float32(op: Any, args: Any, kwargs: Any) -> Any:
    """Operands that disagree reach the kernel as they are, and raise if it minds."""
    floats = {x.dtype for x in tree_leaves(args) if torch.is_tensor(x) and x.is_floating_point()}
    narrow = _narrow_dtype(args, kwargs)
    if floats != {narrow}:
        return for_target(op, *args, **kwargs)
    result = for_target(op, *tree_map(_wide, args), **tree_map(_wide, kwargs))
    return tree_map(lambda y: _narrowed(y, narrow), result)


def _multiplications(name: str, args: Any, result: Any) -> float:
    if name in _MATRIX_PRODUCTS:
        left = args[_MATRIX_PRODUCTS[name]]
        return float(result.numel() * left.shape[-1]) if left.is_floating_point() else 0.0
    if name == "convolution":
        is_transposed = args[6]
        return float((args[0] if is_transposed else result).numel() * math.prod(args[1].shape[1:]))
    if name == "_cudnn_rnn":  # every weight meets every step of every sequence
        return float(math.prod(args[0].shape[:-1]) * sum(weight.numel() for weight in args[1]))
    if name.startswith("_scaled_dot_product") and "backward" not in name:
        return float(2 * args[0].numel() * args[1].shape[-2])
    return 0.0


@acts_for_target  # a GPU reports a kernel's error only when a result is read
def to_numpy(tensor: Any) -> Array:
    """A copy, since torch changes tensors in place."""
    tensor = tensor.detach().cpu()
    return np.array((tensor.float() if tensor.dtype in NARROW else tensor).numpy())
