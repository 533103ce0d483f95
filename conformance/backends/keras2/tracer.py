"""Record every op of one call, with its values and its Python stack."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from conformance.backends.keras2 import hooks
from conformance.backends.keras2.hooks import EagerOp
from conformance.backends.keras2.observer import Observer
from conformance.backends.keras2.tensors import to_numpy
from conformance.backends.trace import Op, Snapshot, Trace, current_frames


class Tracer:
    def __init__(
        self, trace: Trace, observer: Observer, path_of: Callable[[Sequence[Any]], str]
    ) -> None:
        self._trace, self._observer, self._path_of = trace, observer, path_of
        self._busy = False
        self._stacks: dict[Any, Any] = {}

    @contextmanager
    def recording(self) -> Iterator[None]:
        linking = hooks.linking_gradients(lambda: self._trace.ops[-1], self._enter_gradient)
        with self._observer.watching(self), linking, hooks.watching_conversions(self._constant):
            yield

    def _enter_gradient(self, forward: Op | None) -> None:
        self._trace.gradient_of = forward

    def wants(self, op: str, arguments: Sequence[Any]) -> bool:
        return True

    def execute(self, op: EagerOp) -> list[Any]:
        self._busy = True
        try:
            results = self._observer.execute(op)
        finally:
            self._busy = False
        self._append(op.name, op.inputs, results)
        return results

    def _constant(self, value: Any, tensor: Any) -> None:
        if not self._busy and tensor.dtype.is_floating:
            try:
                given = np.asarray(value, "float64")
            except (TypeError, ValueError):
                return
            self._append("Const", (), [tensor]).given = Snapshot.of(0, "", given).sample

    def _append(self, name: str, inputs: Sequence[Any], results: Sequence[Any]) -> Op:
        layers = self._observer.stack
        frames = current_frames()
        op = Op(
            name,
            tuple(map(hooks.tensor_id, inputs)),
            tuple(
                Snapshot.of(hooks.tensor_id(y), y.dtype.name, to_numpy(y))
                for y in results
                if y.dtype.is_floating or y.dtype.is_integer or y.dtype == tf.bool
            ),
            self._stacks.setdefault(frames, frames),  # a loop repeats its stacks
            self._path_of(layers),
            layers[-1].dtype_policy.name if layers else None,
            self._trace.gradient_of,
        )
        self._trace.ops.append(op)
        return op
