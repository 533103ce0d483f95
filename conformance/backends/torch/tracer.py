"""Record every op of one call, with its values."""

from __future__ import annotations

import itertools
from typing import Any, Callable, Hashable

import numpy as np
import torch

from conformance.backends.observer import Recorder
from conformance.backends.tensors import dtype_of
from conformance.backends.torch import hooks
from conformance.backends.torch.ops import to_numpy
from conformance.backends.trace import Op, Snapshot

# The names that diagnosis knows.
_NAMES = {"_to_copy": "Cast", "add": "Add", "sub": "Sub", "rsub": "Sub", "copy_": "Assign"}
_CONSTANTS = ("full", "full_like", "scalar_tensor", "lift_fresh")
# These round a Python number to the tensor's dtype, or as good as.
_ROUNDING = ("add", "sub", "rsub", "clamp", "clamp_min", "clamp_max", "masked_fill")
_UNSET = ("empty", "empty_like", "empty_strided", "new_empty", "detach")


class Tracer:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._ids: dict[Hashable, int] = {}
        self._serials = itertools.count(1)
        self._forward: dict[int, Op] = {}
        self._refused: float | None = None  # a number too large for `full`, which Keras retries

    def id_of(self, value: Any) -> int | None:
        return self._ids.get(_place(value)) if _is_numbers(value) else None

    def record(self, name: str, args: Any, kwargs: Any, run: Callable[[], Any]) -> Any:
        node = hooks.running_gradient_node()
        if node is not None:
            self._recorder.trace.gradient_of = self._forward.get(node)
        numbers = [x for x in args if isinstance(x, float)]
        inputs = (
            [] if name in _CONSTANTS else [x for x in hooks.tree_leaves(args) if _is_numbers(x)]
        )
        operands = [self._operand(x) for x in inputs] if name not in _UNSET else []
        refused, self._refused = self._refused, next(iter(numbers), None)
        result = run()
        self._refused = None
        results = [y for y in hooks.tree_leaves(result) if _is_numbers(y)]
        if name in _UNSET or not results:
            return result
        if name in _CONSTANTS:
            snapshot = self._snapshot(results[0])
            given = numbers or (snapshot.sample if refused is None else [refused])
            op = self._recorder.append("Const", (), [snapshot], given)
        else:
            dtype = results[0].dtype if name in _ROUNDING else torch.float32
            operands += [self._number(x, dtype) for x in numbers if dtype.is_floating_point]
            op = self._recorder.append(
                _NAMES.get(name, name), operands, map(self._snapshot, results)
            )
        if node is None:
            # Autograd makes a node just before its op runs, so the first op after it is its own.
            self._forward.setdefault(hooks.newest_gradient_node(), op)
        return result

    def _operand(self, tensor: Any) -> int:
        known = self.id_of(tensor)
        if known is None:
            snapshot = self._snapshot(tensor)
            name = "ReadVariableOp" if isinstance(tensor, torch.nn.Parameter) else "Const"
            known = self._recorder.append(name, (), [snapshot]).outputs[0].id
        return known

    def _number(self, number: float, dtype: Any) -> int:
        held = torch.tensor(number, dtype=torch.float64).to(dtype)
        snapshot = Snapshot.of(next(self._serials), dtype_of(held), to_numpy(held))
        return self._recorder.append("Const", (), [snapshot], np.array(number)).outputs[0].id

    def _snapshot(self, tensor: Any) -> Snapshot:
        serial = self._ids[_place(tensor)] = next(self._serials)
        return Snapshot.of(serial, dtype_of(tensor), to_numpy(tensor))


def _is_numbers(value: Any) -> bool:
    if not isinstance(value, torch.Tensor):
        return False
    return value.layout == torch.strided and not value.is_meta and not value.is_complex()


def _place(tensor: Any) -> Hashable:
    """Autograd saves a tensor as another object on the same memory."""
    return tensor.data_ptr(), tuple(tensor.shape), tensor.stride(), tensor.dtype
