"""Give each op accelerator arithmetic and shared noise, check its kernel, and trace it."""

from __future__ import annotations

import functools
import math
from contextlib import contextmanager, suppress
from typing import Any, Iterator, Sequence

import tensorflow as tf

from conformance.backends import accumulation
from conformance.backends.observer import Node, Observer, Recorder
from conformance.backends.patching import patched
from conformance.backends.protocol import MissingKernel, Stage, Unavailable
from conformance.backends.tensorflow import (
    arithmetic,
    eager_hooks,
    graph_hooks,
    kernels,
    randomness,
)
from conformance.backends.tensorflow.eager_hooks import EagerOp
from conformance.backends.tensorflow.graph_hooks import AnyOp, GraphOp, JitCalls, source_frames
from conformance.backends.trace import Frame, Op, Snapshot
from conformance.core.settings import XLA
from conformance.numerics.formats import SIXTEEN_BIT

# Ops and dtypes that were seen to need nothing from us, and so keep the fast path.
_plain: set[tuple[Any, ...]] = set()
_SUMS = accumulation.widened("tensorflow") - arithmetic.PRODUCTS
_CAST_THE_NUMBER = (
    "Cast the Python number to the dtype of the tensor that follows it, or put the tensor first."
)
_WIDEN_THE_RANGE = "Make this range in float32 or in integers, and cast it afterwards."


class OpHandler:
    def __init__(self, observer: Observer, *, widen: bool, on_cpu: bool) -> None:
        self._observer, self._widen, self._on_cpu = observer, widen, on_cpu
        self._signature: tuple[Any, ...] = ()
        self._forward: tuple[tuple[Frame, ...], list[Any]] | None = None
        self._earlier_jit_calls = JitCalls.started

    def wants(self, op: str, arguments: Sequence[Any]) -> bool:
        self._observer.ops.add(op)
        signature = (op, *map(eager_hooks.dtype_code, arguments))
        if None in signature[1:3] and eager_hooks.leads_with_a_number(arguments):
            self._observer.graph_advice = _CAST_THE_NUMBER
        if op == "Range" and any(code in eager_hooks.NARROW for code in signature):
            self._observer.graph_advice = _WIDEN_THE_RANGE  # a graph cannot work out its length
        if op == "ReadVariableOp" and self._observer.may_be_compiled:  # as in the first call
            self._observer.read_in_build |= _is_in_a_build()
        if signature in _plain:
            return False
        self._signature = signature
        return True

    def execute(self, op: EagerOp) -> list[Any]:
        self._observer.ops.add(op.name)
        signature, self._signature = self._signature, ()
        if op.name in randomness.DRAWS and self._has_a_kernel(op):
            return randomness.run_draw(op, self._observer.source)
        is_seeded = randomness.seed(op, self._observer.source)
        results, is_plain = self._run(op)
        if is_plain and not is_seeded and signature and signature[0] == op.name:
            _plain.add(signature)
        return results

    @contextmanager
    def in_graphs(self) -> Iterator[None]:
        def enter_gradient(forward: Any) -> None:
            self._forward = forward

        linking = eager_hooks.linking_gradients(self._place, enter_gradient)
        with graph_hooks.handling_ops(self._add), linking:
            yield

    def _place(self) -> tuple[tuple[Frame, ...], list[Any]] | None:
        if tf.executing_eagerly():
            return None
        return source_frames(), list(self._observer.stack)

    def _add(self, op: GraphOp) -> list[Any]:
        observer = self._observer
        observer.ops.add(op.name)
        is_backward = observer.stage is Stage.BACKWARD
        frames, layers = (self._forward if is_backward else None) or self._place() or ((), [])
        inputs = tuple(x.name.partition(":")[0] for x in op.inputs)
        observer.nodes[op.node] = Node(op.name, inputs, op.narrows, frames, layers, observer.stage)
        if op.name in randomness.DRAWS and (observer.mode == XLA or self._has_a_kernel(op)):
            return randomness.add_draw(op, observer.pool)
        if observer.mode == XLA:  # which adds up in float32, and has kernels of its own
            self._count(op, op.run())
            return graph_hooks.with_rounded_operands(op) if self._upcasts(op) else op.run()
        return self._run(op)[0]

    def _upcasts(self, op: GraphOp) -> bool:
        """Whether XLA on a CPU would skip the rounding of its operands, which an H100 does not."""
        is_cast = op.name == "Cast" and op.attrs["DstT"].is_floating
        return self._widen and (is_cast or op.name in _SUMS)

    def _run(self, op: AnyOp) -> tuple[list[Any], bool]:
        """The results, and whether the op could have been left alone."""
        types = kernels.type_attributes(op)
        may_have_groups = self._on_cpu and op.name in arithmetic.MAY_HAVE_GROUPS
        op = arithmetic.by_group(op) if may_have_groups else op
        if kernels.widened(types) == types:
            results, is_plain = op.run(), True
        else:
            results, is_plain = self._run_16bit(op, types)
        self._count(op, results)
        return results, is_plain and not may_have_groups and op.name not in arithmetic.PRODUCTS

    def _count(self, op: AnyOp, results: list[Any]) -> None:
        if op.name in arithmetic.PRODUCTS and results[0].dtype.is_floating:
            work = arithmetic.multiplications(op, results[0])
            self._observer.count_product(
                results[0].dtype.name, work, math.prod(arithmetic.sizes(results[0]))
            )

    def _run_16bit(self, op: AnyOp, types: kernels.Types) -> tuple[list[Any], bool]:
        support = self._support(op, types)
        outside_xla = kernels.support(op, types, in_xla=False).accelerator
        if not support.cpu and not outside_xla:
            return self._run_without_a_kernel(op, types, support), False
        if self._on_cpu and not support.cpu and not self._widen:
            raise Unavailable(
                f"This CPU build has no {'/'.join(kernels.float_names(types))} kernel for "
                f"{op.name}, though accelerators do. Accelerator arithmetic, the default, stands "
                "in for it."
            )
        special = op.name in _ops_to_widen(types) or not support.cpu
        if special and self._widen:
            return arithmetic.run_as_on_a_gpu(op, types, support.cpu), False
        return op.run(), outside_xla and not special

    def _run_without_a_kernel(
        self, op: AnyOp, types: kernels.Types, support: kernels.Support
    ) -> list[Any]:
        if support.accelerator:  # XLA would compile it
            return arithmetic.run_widened(op, types, has_kernel=False)
        if kernels.support(op, types, in_xla=True).accelerator:
            self._observer.only_in_xla.add(op.name)
        self._observer.lacked_kernel = True
        results = op.run()  # which raises now, or when the graph runs
        self._observer.lacked_kernel = False
        return results

    def _has_a_kernel(self, op: AnyOp) -> bool:
        """A draw without one is left to raise, as it would for a user."""
        types = kernels.type_attributes(op)
        support = None if kernels.widened(types) == types else self._support(op, types)
        return support is None or support.cpu or support.accelerator

    def _support(self, op: AnyOp, types: kernels.Types) -> kernels.Support:
        """It also notes an op that a GPU would leave to the host."""
        support = kernels.support(op, types, in_xla=False)
        if not support.accelerator and self._would_be_compiled():
            support = kernels.support(op, types, in_xla=True)
        if support.cpu and not support.accelerator:
            names = kernels.float_names(types)
            missing = MissingKernel(op.name, names, support.host_only, source_frames())
            self._observer.missing_kernels.setdefault(op.name, missing)
        return support

    def _would_be_compiled(self) -> bool:
        """The harness inlines a function that asks for XLA, and so also its gradient."""
        follows_jit = JitCalls.started > self._earlier_jit_calls and graph_hooks.is_in_a_gradient()
        return self._observer.may_be_compiled or JitCalls.running > 0 or follows_jit


def _is_in_a_build() -> bool:
    return any(frame.function.rpartition(".")[2] == "build" for frame in source_frames())


@functools.lru_cache(maxsize=None)
def _ops_to_widen(types: kernels.Types) -> frozenset[str]:
    dtypes = (name for name in kernels.float_names(types) if name in SIXTEEN_BIT)
    return accumulation.widened("tensorflow", *dtypes)


class Tracer:
    """Records every eager op of one call, with its values."""

    def __init__(self, recorder: Recorder, handler: OpHandler) -> None:
        self._recorder, self._trace, self._handler = recorder, recorder.trace, handler
        self._busy = False

    @contextmanager
    def recording(self) -> Iterator[None]:
        linking = eager_hooks.linking_gradients(lambda: self._trace.ops[-1], self._enter_gradient)
        conversions = eager_hooks.watching_conversions(self._constant)
        with eager_hooks.handling_ops(self), linking, conversions:
            yield

    def _enter_gradient(self, forward: Op | None) -> None:
        self._trace.gradient_of = forward

    def wants(self, op: str, arguments: Sequence[Any]) -> bool:
        return True

    def execute(self, op: EagerOp) -> list[Any]:
        if self._busy:  # a part of what stands in for another op
            return self._handler.execute(op)
        with patched(self, "_busy", True):
            results = self._handler.execute(op)
        self._recorder.append(op.name, map(eager_hooks.tensor_id, op.inputs), _snapshots(results))
        return results

    def _constant(self, value: Any, tensor: Any) -> None:
        if not self._busy and tensor.dtype.is_floating:
            with suppress(TypeError, ValueError):
                self._recorder.append("Const", (), _snapshots([tensor]), given=value)


def _snapshots(tensors: Sequence[Any]) -> list[Snapshot]:
    named = ((y, _numeric_name(eager_hooks.dtype_code(y))) for y in tensors)
    return [
        Snapshot.of(eager_hooks.tensor_id(y), name, eager_hooks.to_numpy(y))
        for y, name in named
        if name
    ]


@functools.lru_cache(maxsize=None)
def _numeric_name(code: int) -> str | None:
    dtype = tf.as_dtype(code)
    return dtype.name if dtype.is_floating or dtype.is_integer or dtype == tf.bool else None
