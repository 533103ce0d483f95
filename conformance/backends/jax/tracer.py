"""Record every eager op of one call, with its values."""

from __future__ import annotations

import itertools
import os
import weakref
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Iterator, Sequence

import jax
import keras
import numpy as np

from conformance import backends
from conformance.backends.faults import for_target
from conformance.backends.jax import hooks
from conformance.backends.observer import Observer, Recorder
from conformance.backends.patching import patched
from conformance.backends.protocol import Stage
from conformance.backends.trace import Frame, Op, Snapshot
from conformance.numerics import Array
from conformance.numerics.formats import SIXTEEN_BIT

# The names that diagnosis knows.
_NAMES = {
    "convert_element_type": "Cast",
    "add": "Add",
    "add_any": "Add",
    "sub": "Sub",
    "stop_gradient": "StopGradient",
}
_PLUMBING = tuple(os.path.dirname(module.__file__ or "") + os.sep for module in (jax, backends))
_TELLING_FRAMES = 6


class Tracer:
    def __init__(self, recorder: Recorder, observer: Observer) -> None:
        self._recorder, self._observer = recorder, observer
        self._ids: dict[int, tuple[Any, int]] = {}
        self._serials = itertools.count(1)
        self._forward: dict[tuple[tuple[str, int], ...], Op] = {}
        self._busy = False

    @contextmanager
    def recording(self) -> Iterator[None]:
        native_assign = keras.Variable.assign

        def assign(variable: Any, value: Any) -> Any:
            result = for_target(native_assign, variable, value)
            if isinstance(hooks.concrete(result), jax.Array) and not hooks.is_traced(result):
                self._recorder.append("Assign", [self._operand(result)], ())
            return result

        with ExitStack() as stack:
            stack.enter_context(hooks.evaluating_through(self._run))
            stack.enter_context(hooks.converting_through(self._convert))
            stack.enter_context(patched(keras.Variable, "assign", assign))
            yield

    def id_of(self, value: Any) -> int | None:
        value = hooks.concrete(value)
        reference, serial = self._ids.get(id(value), (lambda: None, None))
        return serial if reference() is value else None

    def _convert(self, number: float, evaluate: Callable[[], Any]) -> Any:
        if self._busy:
            return evaluate()
        with patched(self, "_busy", True):
            result = evaluate()
        if _is_numbers(result) and "float" in result.dtype.name:
            self._recorder.append("Const", (), [self._snapshot(result)], number)
        return result

    def _run(self, op: Any, arguments: Any, evaluate: Callable[[], Any]) -> Any:
        if self._busy:
            return evaluate()
        with patched(self, "_busy", True):
            result = evaluate()
            self._record(op, arguments, list(result) if op.multiple_results else [result])
        return result

    def _record(self, op: Any, arguments: Any, results: list[Any]) -> None:
        trace, written = self._recorder.trace, hooks.recorded_frames()
        is_backward = self._observer.stage is Stage.BACKWARD
        forward = self._forward.get(_key(written)) if is_backward else None
        if is_backward:
            trace.gradient_of = forward or trace.gradient_of
        inputs = [self._operand(x) for x in arguments if _is_numbers(x)]
        is_move = op.name in ("stage", "convert_element_type") and bool(inputs)
        if is_move and jax.dtypes.result_type(arguments[0]) == results[0].dtype:
            self._remember(results[0], inputs[0])
            return
        outputs = [self._snapshot(y) for y in results if _is_numbers(y)]
        recorded = self._recorder.append(_NAMES.get(op.name, op.name), inputs, outputs)
        if written and forward is None:
            recorded.frames = written
        if not is_backward:
            self._forward[_key(recorded.frames)] = recorded

    def _operand(self, value: Any) -> int:
        """What no op made is a constant or a variable."""
        known = self.id_of(value)
        if known is not None:
            return known
        snapshot = self._snapshot(value)
        if snapshot.shape and isinstance(value, jax.Array):
            self._recorder.append("ReadVariableOp", (), [snapshot])
        elif "float" in snapshot.dtype:
            self._recorder.append("Const", (), [snapshot], snapshot.sample)
        return snapshot.id

    def _snapshot(self, value: Any) -> Snapshot:
        serial = next(self._serials)
        self._remember(value, serial)
        dtype = jax.dtypes.result_type(value).name
        return Snapshot.of(serial, dtype, to_numpy(for_target(np.asarray, value, dtype)))

    def _remember(self, value: Any, serial: int) -> None:
        is_large = isinstance(value, jax.Array)
        self._ids[id(value)] = (weakref.ref(value) if is_large else lambda: value, serial)


def _is_numbers(value: Any) -> bool:
    if hooks.is_traced(value):
        return False
    if hasattr(value, "dtype"):
        return is_numeric(value) and "complex" not in value.dtype.name
    return isinstance(value, (int, float))


def _key(frames: Sequence[Frame]) -> tuple[tuple[str, int], ...]:
    """What a forward op and its gradient share: the innermost lines outside JAX."""
    outside = [(f.file, f.line) for f in frames if not f.file.startswith(_PLUMBING)]
    return tuple(outside[-_TELLING_FRAMES:])


def to_numpy(tensor: Any) -> Array:
    values: Array = for_target(np.asarray, tensor)
    return values.astype("float32") if values.dtype.name in SIXTEEN_BIT else values


def is_numeric(tensor: Any) -> bool:
    """Random keys, and the gradients of integers, are not."""
    return isinstance(tensor.dtype, np.dtype) and tensor.dtype != jax.dtypes.float0
