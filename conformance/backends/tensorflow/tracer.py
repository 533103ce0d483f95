"""Record every eager op of one call, with its values."""

from __future__ import annotations

import functools
from contextlib import contextmanager, suppress
from typing import Any, Iterator, Sequence

import tensorflow as tf

from conformance.backends.recorder import Recorder
from conformance.backends.tensorflow import hooks
from conformance.backends.tensorflow.hooks import EagerOp
from conformance.backends.tensorflow.ops import OpHandler
from conformance.backends.tensorflow.tensors import to_numpy
from conformance.backends.trace import Op, Snapshot


class Tracer:
    def __init__(self, recorder: Recorder, handler: OpHandler) -> None:
        self._recorder, self._trace, self._handler = recorder, recorder.trace, handler
        self._busy = False

    @contextmanager
    def recording(self) -> Iterator[None]:
        linking = hooks.linking_gradients(lambda: self._trace.ops[-1], self._enter_gradient)
        with hooks.handling_ops(self), linking, hooks.watching_conversions(self._constant):
            yield

    def _enter_gradient(self, forward: Op | None) -> None:
        self._trace.gradient_of = forward

    def wants(self, op: str, arguments: Sequence[Any]) -> bool:
        return True

    def execute(self, op: EagerOp) -> list[Any]:
        self._busy = True
        try:
            results = self._handler.execute(op)
        finally:
            self._busy = False
        self._recorder.append(op.name, map(hooks.tensor_id, op.inputs), _snapshots(results))
        return results

    def _constant(self, value: Any, tensor: Any) -> None:
        if not self._busy and tensor.dtype.is_floating:
            with suppress(TypeError, ValueError):
                self._recorder.append("Const", (), _snapshots([tensor]), given=value)


def _snapshots(tensors: Sequence[Any]) -> list[Snapshot]:
    named = ((y, _numeric_name(hooks.dtype_code(y))) for y in tensors)
    return [Snapshot.of(hooks.tensor_id(y), name, to_numpy(y)) for y, name in named if name]


@functools.lru_cache(maxsize=None)
def _numeric_name(code: int) -> str | None:
    dtype = tf.as_dtype(code)
    return dtype.name if dtype.is_floating or dtype.is_integer or dtype == tf.bool else None
