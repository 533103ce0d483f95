"""Every private TensorFlow interface that the backend touches in eager mode.

An eager op first tries a C fast path. Refusing it sends the op through its Python fallback, which
converts the arguments, calls `execute.execute`, and records the original inputs on the gradient
tape. Replacing `execute` therefore changes how an op computes, forward and backward, while the
target sees the same dtypes and the same errors.
"""

from __future__ import annotations

import functools
import random
from contextlib import contextmanager
from importlib import import_module
from typing import Any, Callable, Iterator, Protocol, Sequence

import numpy as np
import tensorflow as tf

from conformance.backends.faults import acts_for_target, for_target
from conformance.backends.hooks import is_eager_tensor
from conformance.backends.patching import patched
from conformance.numerics import Array

_UNTYPED = frozenset({str, int, float, bool, type(None)})
NARROW = (tf.float16.as_datatype_enum, tf.bfloat16.as_datatype_enum)


class OpHandler(Protocol):
    def wants(self, op: str, arguments: Sequence[Any]) -> bool:
        """Whether to refuse the fast path, and so see this op in `execute`."""

    def execute(self, op: EagerOp) -> list[Any]: ...


class EagerOp:
    """One op with converted inputs, and the means to run it, or others, off the tape."""

    def __init__(
        self, name: str, outputs: int, inputs: Sequence[Any], attrs: Any, native: Any, context: Any
    ) -> None:
        self.name = name
        self.inputs = [
            x if isinstance(x, tf.Tensor) else for_target(tf.convert_to_tensor, x) for x in inputs
        ]
        self.attrs: dict[str, Any] = dict(zip(attrs[::2], attrs[1::2])) if attrs else {}
        self._outputs, self._native, self._context = outputs, native, context

    def run(self, inputs: Sequence[Any] | None = None, **attrs: Any) -> list[Any]:
        operands = self.inputs if inputs is None else list(inputs)
        flat = sum({**self.attrs, **attrs}.items(), ()) or None
        results = for_target(
            self._native, self.name.encode(), self._outputs, operands, flat, self._context
        )
        return list(results or ())

    def cast(self, tensor: Any, dtype: int) -> Any:
        source = tensor._datatype_enum()
        if source == dtype:
            return tensor
        attrs = ("SrcT", source, "DstT", dtype, "Truncate", False)
        return self._native(b"Cast", 1, [tensor], attrs, self._context)[0]

    def constant_inputs(self) -> list[Any]:
        return [x.numpy() for x in self.inputs]

    def forget_kernels(self) -> None:
        """Cached random kernels carry their position in the stream."""
        private("pywrap_tfe").TFE_ContextClearCaches(self._context._handle)


@functools.lru_cache(maxsize=None)
def private(name: str) -> Any:
    return import_module(f"tensorflow.python.{name}")


@contextmanager
def handling_ops(handler: OpHandler) -> Iterator[None]:
    pywrap, execute = private("pywrap_tfe"), private("eager.execute")
    refusal = private("eager.core")._FallbackException
    native_fast_path, native = pywrap.TFE_Py_FastPathExecute, execute.execute

    @acts_for_target
    def fast_path(context: Any, op: str, name: Any, *arguments: Any) -> Any:
        if handler.wants(op, arguments):
            raise refusal
        return native_fast_path(context, op, name, *arguments)

    def slow_path(
        op: Any, num_outputs: int, inputs: Any, attrs: Any, ctx: Any, name: Any = None
    ) -> Any:
        # A compiled function, or a symbolic input, is not ours to run.
        kind = op if isinstance(op, str) else op.decode()
        if op_definition(kind) is None or not all(map(is_concrete, inputs)):
            return for_target(native, kind.encode(), num_outputs, inputs, attrs, ctx, name)
        return handler.execute(EagerOp(kind, num_outputs, inputs, attrs, native, ctx))

    with patched(pywrap, "TFE_Py_FastPathExecute", fast_path):  # noqa: SIM117
        with patched(execute, "execute", slow_path):
            yield


def is_concrete(value: Any) -> bool:
    return is_eager_tensor(value) or isinstance(value, tf.Variable)


@contextmanager
def watching_conversions(on_constant: Callable[[Any, Any], None]) -> Iterator[None]:
    """Report each Python or NumPy value that becomes a tensor, with that tensor."""
    constants = private("framework.constant_op")
    native = constants.convert_to_eager_tensor

    def convert(value: Any, *args: Any, **kwargs: Any) -> Any:
        tensor = for_target(native, value, *args, **kwargs)
        if tensor is not value:
            on_constant(value, tensor)
        return tensor

    with patched(constants, "convert_to_eager_tensor", convert):
        yield


@contextmanager
def linking_gradients(
    label: Callable[[], Any], on_gradient: Callable[[Any], None]
) -> Iterator[None]:
    """Tag each recorded op with `label()`, and hand the tag back when its gradient starts."""
    execute, backprop = private("eager.execute"), private("eager.backprop")
    native_record, native_init = execute.record_gradient, backprop._MockOp.__init__
    tag = "_conformance_forward_op"

    def record(op: str, inputs: Any, attrs: Any, outputs: Any) -> None:
        for_target(native_record, op, inputs, (*(attrs or ()), tag, label()), outputs)

    def init(self: Any, attrs: Any, *args: Any, **kwargs: Any) -> None:
        on_gradient(attrs[-1] if attrs and attrs[-2] == tag else None)
        native_init(self, attrs, *args, **kwargs)

    with patched(execute, "record_gradient", record), patched(backprop._MockOp, "__init__", init):
        yield


@contextmanager
def kernels_called_directly() -> Iterator[None]:
    """Newer TensorFlow wraps each eager op in a function, which costs a millisecond to compile."""
    contexts = private("eager.context")
    switch = getattr(private("pywrap_tfe"), "TFE_ContextSetRunEagerOpAsFunction", None)
    if switch is None or not getattr(contexts, "run_eager_op_as_function_enabled", bool)():
        yield
        return
    switch(contexts.context()._handle, False)
    try:
        yield
    finally:
        switch(contexts.context()._handle, True)


def dtype_code(argument: Any) -> Any:
    """Tells the dtypes of an op's arguments apart. This runs for every op, so it is quick."""
    kind = type(argument)
    if kind in _UNTYPED:
        return None
    if kind.__name__ == "EagerTensor":
        return argument._datatype_enum()
    if kind is list or kind is tuple:
        return dtype_code(argument[0]) if argument else None
    dtype = argument if kind is tf.DType else getattr(argument, "dtype", None)
    return getattr(dtype, "as_datatype_enum", dtype)


def leads_with_a_number(arguments: Sequence[Any]) -> bool:
    """An eager op gives it the dtype of a later operand, but a graph makes it float32."""
    for index, argument in enumerate(arguments[:2]):  # a condition may come first
        while type(argument) in (list, tuple) and argument:
            argument = argument[0]
        if type(argument) is float:
            return any(dtype_code(later) in NARROW for later in arguments[index + 1 :])
    return False


def values_of(tensor: Any) -> Array:
    """No copy is needed, since TensorFlow never changes a buffer that something else holds."""
    tensor = for_target(tensor.read_value) if isinstance(tensor, tf.Variable) else tensor
    values = np.asarray(for_target(getattr(tensor, "_numpy", tensor.numpy)))
    values.flags.writeable = False
    return values


def to_numpy(tensor: Any) -> Array:
    values = values_of(tensor)
    return values.astype("float32") if dtype_code(tensor) in NARROW else values


def is_composite(value: Any) -> bool:
    """Whether it is a structure of tensors that `tf.nest` can take apart."""
    return isinstance(value, tf.__internal__.CompositeTensor) and hasattr(value, "_type_spec")


def tensor_id(tensor: Any) -> int:
    return int(getattr(tensor, "_id", -1))


@functools.lru_cache(maxsize=4096)
def op_definition(op: str) -> Any:
    return private("framework.op_def_registry").get(op)


def registered_kernels(op: str) -> Any:
    return private("framework.kernels").get_registered_kernels_for_op(op).kernel


def off_the_tape() -> Any:
    try:
        return private("eager.record").stop_recording()
    except ImportError:
        return private("eager.tape").stop_recording()


@contextmanager
def seeds_restored() -> Iterator[None]:
    context = private("eager.context").context()
    seed, rng = context._seed, getattr(context, "_rng", None)
    context._rng = random.Random(0)
    try:
        yield
    finally:
        context._seed, context._rng = seed, rng


def seed_graphs(seed: int | None) -> None:
    """Unlike `tf.random.set_seed`, this keeps the cached kernels."""
    context = private("eager.context").context()
    context._seed, context._rng = seed, random.Random(seed or 0)
