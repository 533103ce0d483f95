"""Every private TensorFlow interface that the backend touches while a graph is traced."""

from __future__ import annotations

import threading
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Iterator, Sequence, Union

import numpy as np
import tensorflow as tf

from conformance.backends.faults import for_target
from conformance.backends.patching import patched, unconverted
from conformance.backends.tensorflow.eager_hooks import (
    EagerOp,
    off_the_tape,
    op_definition,
    private,
)
from conformance.backends.trace import Frame, current_frames


class GraphOp:
    """An op that was just added to a graph, with the interface of an `EagerOp`."""

    def __init__(self, op: Any) -> None:
        self._op, self.name, self.node, self.inputs = op, op.type, op.name, list(op.inputs)
        self.attrs = {attr.name: op.get_attr(attr.name) for attr in op.op_def.attr}
        self.replaced_by: tuple[list[Any], dict[str, int]] | None = None  # its inputs and types

    def run(self, inputs: Sequence[Any] | None = None, **types: int) -> list[Any]:
        """The op's outputs, or those of a copy. The graph drops an op that nothing reads."""
        if inputs is None and not types:
            return list(self._op.outputs)
        attrs = {key: value for key, value in self._op.node_def.attr.items() if key[0] != "_"}
        attrs.update((key, tf.compat.v1.AttrValue(type=value)) for key, value in types.items())
        copy = self._op.graph._create_op_internal(self.name, inputs or self.inputs, attrs=attrs)
        return list(copy.outputs)

    def retire(self) -> None:
        """Newer TensorFlow wants a kernel even for an op that nothing reads, so mirror the copy."""
        inputs, types = self.replaced_by or ((), {})
        for name, dtype in types.items():
            self._op._set_attr(name, tf.compat.v1.AttrValue(type=dtype))
        for index, tensor in enumerate(inputs):
            self._op._update_input(index, tensor)

    @property
    def narrows(self) -> bool:
        is_narrow = any(y.dtype in (tf.float16, tf.bfloat16) for y in self._op.outputs)
        return self.name != "Cast" and is_narrow and any(x.dtype == tf.float32 for x in self.inputs)

    def cast(self, tensor: Any, dtype: int) -> Any:
        return tf.cast(tensor, tf.as_dtype(dtype))

    def constant_inputs(self) -> list[Any]:
        known = (tf.get_static_value(x) for x in self.inputs)
        return [
            np.ones([size or 1 for size in x.shape]) if value is None else value
            for x, value in zip(self.inputs, known)
        ]


AnyOp = Union[EagerOp, GraphOp]


@contextmanager
def handling_ops(handle: Callable[[GraphOp], list[Any]]) -> Iterator[None]:
    """`handle` returns each new op's outputs, or others to use in their place."""
    library = private("framework.op_def_library")
    native, is_handling = library._apply_op_helper, False
    latest: GraphOp | None = None

    def apply(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_handling, latest
        structure, is_stateful, op, outputs = for_target(native, *args, **kwargs)
        if not is_handling:
            if latest is not None:
                latest.retire()  # not sooner, since the tape records an op after this returns
            is_handling, latest = True, GraphOp(op)
            try:
                with off_the_tape():
                    outputs = handle(latest)
            finally:
                is_handling = False
        return structure, is_stateful, op, outputs

    with patched(library, "_apply_op_helper", apply):
        yield


def with_rounded_operands(op: GraphOp) -> list[Any]:
    """Its outputs, from bfloat16 operands in which XLA can keep no excess precision.

    XLA's flag for that holds for the whole process, and TensorFlow 2.14 ignores it on a CPU.
    """
    graph, rounding = op._op.graph, "XlaReducePrecision"
    is_compiled = private("ops.control_flow_util").GraphOrParentsInXlaContext(graph)
    has_bfloat16 = any(x.dtype == tf.bfloat16 for x in op.inputs)
    if not (is_compiled and has_bfloat16 and op_definition(rounding)):
        return op.run()
    bits = {"exponent_bits": 8, "mantissa_bits": 7}
    attrs = {name: tf.compat.v1.AttrValue(i=count) for name, count in bits.items()}

    def rounded(x: Any) -> Any:
        return graph._create_op_internal(rounding, [x], attrs=attrs).outputs[0]

    with graph.gradient_override_map({rounding: "Identity"}):
        operands = [rounded(x) if x.dtype == tf.bfloat16 else x for x in op.inputs]
    return op.run(operands)


class JitCalls:
    """Counts the inlined calls of functions that have `jit_compile=True`."""

    started = running = 0


@contextmanager
def functions_inlined(outermost_too: bool) -> Iterator[None]:
    """Run `tf.function`s as Python, so that no trace from another policy is reused.

    A call that breaks an `input_signature` still goes to TensorFlow, which rejects it.
    """
    function_type = type(tf.function(lambda: None))
    native = getattr(function_type.__call__, "native", function_type.__call__)

    @unconverted
    def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if _breaks_signature(function, [args, kwargs]):
            with _running_eagerly(False):
                return for_target(native, function, *args, **kwargs)
        is_jit = bool(function._jit_compile)
        JitCalls.started += is_jit
        JitCalls.running += is_jit
        try:
            if outermost_too or tf.executing_eagerly():
                return for_target(native, function, *args, **kwargs)
            if function._autograph:
                return converted(function.python_function, args, kwargs)
            return for_target(function.python_function, *args, **kwargs)
        finally:
            JitCalls.running -= is_jit

    vars(call).update(native=native)
    with _running_eagerly(outermost_too), patched(function_type, "__call__", call):
        yield


@contextmanager
def _running_eagerly(flag: bool) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(tf.config.run_functions_eagerly, tf.config.functions_run_eagerly())
        tf.config.run_functions_eagerly(flag)
        yield


def _breaks_signature(function: Any, arguments: Any) -> bool:
    def dtypes(nest: Any) -> list[Any]:
        return [getattr(leaf, "dtype", None) for leaf in tf.nest.flatten(nest)]

    if not function.input_signature:
        return False
    allowed = dtypes(function.input_signature)
    return any(a in (tf.float16, tf.bfloat16) and a not in allowed for a in dtypes(arguments))


def converted(function: Any, args: Any, kwargs: Any) -> Any:
    """Call it through AutoGraph, as a user's `tf.function` would."""
    api, contexts = private("autograph.impl.api"), private("autograph.core.ag_ctx")
    options = private("autograph.core.converter").ConversionOptions(
        recursive=True, optional_features=None
    )
    with contexts.ControlStatusCtx(status=contexts.Status.ENABLED):
        return for_target(api.converted_call, function, tuple(args), dict(kwargs), options=options)


def behind_autograph(error: BaseException) -> tuple[str | None, list[tuple[str, int, str]]]:
    """For an error in converted code: its own message, and its source lines, outermost first."""
    metadata = getattr(error, "ag_error_metadata", None)
    if metadata is None:
        return None, []
    stack = [(f.filename, f.lineno, f.function_name) for f in reversed(metadata.translated_stack)]
    return metadata.cause_message.partition(": ")[2], stack


def source_frames() -> tuple[Frame, ...]:
    """The current stack, with the lines that AutoGraph wrote replaced by their originals."""
    frames = current_frames()
    if tf.executing_eagerly():
        return frames
    mappers = private("util.tf_stack")._source_mapper_stacks[threading.get_ident()]
    originals = mappers[-1].get_effective_source_map() if mappers else {}
    return tuple(Frame(*originals.get((f.file, f.line), f)[:3]) for f in frames)


def is_in_a_gradient() -> bool:
    """Whether a tape is running the gradient of an op."""
    return any(frame.function == "_gradient_function" for frame in current_frames())


def on_constants(op: Any) -> Any:
    """Add a copy of the op, on constant inputs, to the graph that is being traced."""
    definition = op_definition(op.name)
    remaining = [tf.constant(v, x.dtype) for v, x in zip(op.constant_inputs(), op.inputs)]
    arguments, inferred = {}, set()
    for argument in definition.input_arg:
        inferred |= {argument.type_attr, argument.number_attr}
        count = op.attrs[argument.number_attr] if argument.number_attr else None
        arguments[argument.name] = remaining[0] if count is None else remaining[:count]
        remaining = remaining[1 if count is None else count :]
    attrs = {name: value for name, value in op.attrs.items() if name not in inferred}
    return private("framework.op_def_library").apply_op(op.name, **arguments, **attrs)
