"""Watch one piece of work: the layers that are made and called, and the ops that run."""

from __future__ import annotations

import random
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from typing import Any, Iterator, Sequence

import numpy as np
import tensorflow as tf

from conformance.backends.keras2 import arithmetic, hooks, kernels, randomness
from conformance.backends.keras2.hooks import EagerOp
from conformance.backends.keras2.installations import other_layer_classes
from conformance.backends.protocol import MissingKernel, Unavailable
from conformance.backends.trace import Frame, current_frames
from conformance.numerics.noise import Noise, NoiseSource

# Ops and dtypes that were seen to need nothing from us, and so keep the fast path.
_plain: set[tuple[Any, ...]] = set()


class Observer:
    def __init__(self, noise: Noise, *, hook_ops: bool, widen: bool, on_cpu: bool) -> None:
        self._noise = noise
        self._source = NoiseSource(noise)
        self._hook_ops, self._widen, self._on_cpu = hook_ops, widen, on_cpu
        self._signature: tuple[Any, ...] = ()
        self.stage = ""
        self.ops: set[str] = set()
        self.matmul_work: dict[str, float] = defaultdict(float)
        self.missing_kernels: dict[str, MissingKernel] = {}
        self.lacked_kernel = False
        self.variables: dict[int, tuple[Any, tuple[Frame, ...]]] = {}
        self.float32_product: tuple[float, tuple[Frame, ...]] = (0.0, ())
        self.made: dict[int, tuple[Any, tuple[Frame, ...]]] = {}
        self.called: dict[int, Any] = {}
        self.foreign: list[Any] = []
        self.stack: list[Any] = []
        self.raised_in: list[Any] = []

    @contextmanager
    def watching(self, handler: hooks.OpHandler | None = None) -> Iterator[None]:
        random.seed(self._noise.seed)
        np.random.seed(self._noise.seed)
        with ExitStack() as stack:
            if self._hook_ops:
                stack.enter_context(hooks.handling_ops(handler or self))
            else:
                tf.random.set_seed(self._noise.seed)
            stack.enter_context(tf.variable_creator_scope(self._create_variable))
            self._watch_layers(stack)
            yield

    def _create_variable(self, create: Any, **kwargs: Any) -> Any:
        variable = create(**kwargs)
        self.variables[id(variable)] = (variable, current_frames())
        return variable

    def _watch_layers(self, stack: ExitStack) -> None:
        base = tf.keras.layers.Layer
        native_init, native_call = base.__init__, base.__call__

        def init(layer: Any, /, *args: Any, **kwargs: Any) -> None:
            self.made.setdefault(id(layer), (layer, current_frames()))
            native_init(layer, *args, **kwargs)

        def call(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
            self.called[id(layer)] = layer
            self.stack.append(layer)
            try:
                result = native_call(layer, *args, **kwargs)
            except BaseException:
                self.raised_in = self.raised_in or list(self.stack)
                raise
            finally:
                self.stack.pop()
            self.raised_in = []
            return result

        # Keras reads constructor signatures.
        init.__wrapped__ = native_init  # type: ignore[attr-defined]
        stack.enter_context(hooks.patched(base, "__init__", init))
        hooks.hide_from_autograph(call)
        stack.enter_context(hooks.patched(base, "__call__", call))
        for other in other_layer_classes():
            stack.enter_context(hooks.patched(other, "__call__", self._noting(other.__call__)))

    def _noting(self, native: Any) -> Any:
        def call(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
            self.foreign.append(layer)
            return native(layer, *args, **kwargs)

        return call

    def wants(self, op: str, arguments: Sequence[Any]) -> bool:
        self.ops.add(op)
        signature = (op, *map(hooks.dtype_code, arguments))
        if signature in _plain:
            return False
        self._signature = signature
        return True

    def execute(self, op: EagerOp) -> list[Any]:
        self.ops.add(op.name)
        signature, self._signature = self._signature, ()
        if randomness.is_random(op.name):
            return randomness.run_random(op, self._source)
        types = kernels.type_attributes(op)
        if kernels.widened(types) == types:
            results, plain = op.run(), op.name not in arithmetic.PRODUCTS
        else:
            results, plain = self._execute_16bit(op, types)
        if op.name in arithmetic.PRODUCTS and results[0].dtype.is_floating:
            work = arithmetic.multiplications(op, results[0])
            self.matmul_work[results[0].dtype.name] += work
            if results[0].dtype == tf.float32 and work > self.float32_product[0]:
                self.float32_product = (work, current_frames())
        elif plain and signature and signature[0] == op.name:
            _plain.add(signature)
        return results

    def _execute_16bit(self, op: EagerOp, types: kernels.Types) -> tuple[list[Any], bool]:
        support = kernels.support(op, types)
        names = tuple(sorted({tf.as_dtype(t).name for _, t in types if tf.as_dtype(t).is_floating}))
        if not support.accelerator:
            missing = MissingKernel(op.name, names, support.host_only, current_frames())
            self.missing_kernels.setdefault(op.name, missing)
            self.lacked_kernel = not support.cpu
        elif self._on_cpu and not support.cpu and not self._widen:
            raise Unavailable(
                f"This CPU build has no {'/'.join(names)} kernel for {op.name}, though "
                "accelerators do. Accelerator arithmetic, the default, stands in for it."
            )
        special = op.name in arithmetic.WIDENED or (support.accelerator and not support.cpu)
        results = arithmetic.run_widened(op, types) if special and self._widen else op.run()
        self.lacked_kernel = False
        return results, support.accelerator and not special
