"""Every private TensorFlow and Keras interface that the backend touches.

An eager op first tries a C fast path. Refusing it sends the op through its Python fallback, which
converts the arguments, calls `execute.execute`, and records the original inputs on the gradient
tape. Replacing `execute` therefore changes how an op computes, forward and backward, while the
target sees the same dtypes and the same errors.
"""

from __future__ import annotations

import functools
import inspect
import random
import sys
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Iterator, Protocol, Sequence

import tensorflow as tf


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
        self.inputs = [x if isinstance(x, tf.Tensor) else tf.convert_to_tensor(x) for x in inputs]
        self.attrs: dict[str, Any] = dict(zip(attrs[::2], attrs[1::2])) if attrs else {}
        self._outputs, self._native, self._context = outputs, native, context

    def run(self, inputs: Sequence[Any] | None = None, **attrs: Any) -> list[Any]:
        inputs = self.inputs if inputs is None else inputs
        return self._run(self.name, self._outputs, inputs, {**self.attrs, **attrs})

    def cast(self, tensor: Any, dtype: Any) -> Any:
        if tensor.dtype == dtype:
            return tensor
        source, wanted = tensor.dtype.as_datatype_enum, dtype.as_datatype_enum
        return self._run("Cast", 1, [tensor], {"SrcT": source, "DstT": wanted, "Truncate": False})[
            0
        ]

    def forget_kernels(self) -> None:
        """Cached random kernels carry their position in the stream."""
        _module("pywrap_tfe").TFE_ContextClearCaches(self._context._handle)

    def _run(self, name: str, outputs: int, inputs: Sequence[Any], attrs: Any) -> list[Any]:
        flat = tuple(item for pair in attrs.items() for item in pair)
        return list(
            self._native(name.encode(), outputs, list(inputs), flat or None, self._context) or ()
        )


def _module(name: str) -> Any:
    __import__(f"tensorflow.python.{name}")
    return sys.modules[f"tensorflow.python.{name}"]


@contextmanager
def patched(owner: Any, name: str, replacement: Any) -> Iterator[None]:
    inherited = name not in vars(owner)
    original = vars(owner).get(name)
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        if inherited:
            delattr(owner, name)
        else:
            setattr(owner, name, original)


@contextmanager
def handling_ops(handler: OpHandler) -> Iterator[None]:
    pywrap, execute = _module("pywrap_tfe"), _module("eager.execute")
    refusal = _module("eager.core")._FallbackException
    native_fast_path, native = pywrap.TFE_Py_FastPathExecute, execute.execute

    def fast_path(context: Any, op: str, name: Any, *arguments: Any) -> Any:
        if handler.wants(op, arguments):
            raise refusal
        return native_fast_path(context, op, name, *arguments)

    def slow_path(
        op: Any, num_outputs: int, inputs: Any, attrs: Any, ctx: Any, name: Any = None
    ) -> Any:
        # A compiled function, or a symbolic input, is not ours to run.
        op = op.encode() if isinstance(op, str) else op
        if op_definition(op.decode()) is None or not all(map(is_concrete, inputs)):
            return native(op, num_outputs, inputs, attrs, ctx, name)
        return handler.execute(EagerOp(op.decode(), num_outputs, inputs, attrs, native, ctx))

    with patched(pywrap, "TFE_Py_FastPathExecute", fast_path):  # noqa: SIM117
        with patched(execute, "execute", slow_path):
            yield


def is_concrete(value: Any) -> bool:
    return isinstance(value, tf.Variable) or hasattr(type(value), "_numpy")


@contextmanager
def watching_conversions(on_constant: Callable[[Any, Any], None]) -> Iterator[None]:
    """Report each Python or NumPy value that becomes a tensor, with that tensor."""
    constants = _module("framework.constant_op")
    native = constants.convert_to_eager_tensor

    def convert(value: Any, *args: Any, **kwargs: Any) -> Any:
        tensor = native(value, *args, **kwargs)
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
    execute, backprop = _module("eager.execute"), _module("eager.backprop")
    native_record, native_init = execute.record_gradient, backprop._MockOp.__init__
    tag = "_conformance_forward_op"

    def record(op: str, inputs: Any, attrs: Any, outputs: Any) -> None:
        native_record(op, inputs, (*(attrs or ()), tag, label()), outputs)

    def init(self: Any, attrs: Any, *args: Any, **kwargs: Any) -> None:
        on_gradient(attrs[-1] if attrs and attrs[-2] == tag else None)
        native_init(self, attrs, *args, **kwargs)

    with patched(execute, "record_gradient", record), patched(backprop._MockOp, "__init__", init):
        yield


@contextmanager
def functions_run_eagerly() -> Iterator[None]:
    """Run `tf.function`s as Python, so that no trace from another policy is reused.

    A call that breaks an `input_signature` still goes to TensorFlow, which rejects it.
    """
    function_type = type(tf.function(lambda: None))
    native = function_type.__call__

    def dtypes(nest: Any) -> list[Any]:
        return [getattr(leaf, "dtype", None) for leaf in tf.nest.flatten(nest)]

    def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        signature = dtypes(function.input_signature) if function.input_signature else []
        given = dtypes([args, kwargs])
        if any(a in (tf.float16, tf.bfloat16) and a not in signature for a in given if signature):
            tf.config.run_functions_eagerly(False)
            try:
                return native(function, *args, **kwargs)
            finally:
                tf.config.run_functions_eagerly(True)
        return native(function, *args, **kwargs)

    with ExitStack() as stack:
        stack.callback(tf.config.run_functions_eagerly, tf.config.functions_run_eagerly())
        tf.config.run_functions_eagerly(True)
        stack.enter_context(patched(function_type, "__call__", call))
        yield


@contextmanager
def kernels_called_directly() -> Iterator[None]:
    """Newer TensorFlow wraps each eager op in a function, which costs a millisecond to compile."""
    contexts = _module("eager.context")
    switch = getattr(_module("pywrap_tfe"), "TFE_ContextSetRunEagerOpAsFunction", None)
    if switch is None or not getattr(contexts, "run_eager_op_as_function_enabled", bool)():
        yield
        return
    switch(contexts.context()._handle, False)
    try:
        yield
    finally:
        switch(contexts.context()._handle, True)


@contextmanager
def errors_as_raised() -> Iterator[None]:
    """Keras would drop frames from a traceback, and put numbered layer names in its message."""
    utilities = getattr(sys.modules[tf.keras.layers.Layer.__module__], "traceback_utils", None)
    with ExitStack() as stack:
        if getattr(tf.debugging, "is_traceback_filtering_enabled", bool)():
            stack.callback(tf.debugging.enable_traceback_filtering)
            tf.debugging.disable_traceback_filtering()
        if hasattr(utilities, "inject_argument_info_in_traceback"):
            stack.enter_context(
                patched(utilities, "inject_argument_info_in_traceback", lambda fn, **_: fn)
            )
        yield


@contextmanager
def seeds_restored() -> Iterator[None]:
    """Put TensorFlow's and Keras's seeds back. Meanwhile Keras draws its own from `random`."""
    context = _module("eager.context").context()
    keras_seeds = getattr(_keras_backend(), "_SEED_GENERATOR", None)
    seed, rng = context._seed, getattr(context, "_rng", None)
    generator = getattr(keras_seeds, "generator", None)
    context._rng = random.Random(0)
    if keras_seeds is not None:
        keras_seeds.generator = random
    try:
        yield
    finally:
        context._seed, context._rng = seed, rng
        if keras_seeds is not None:
            keras_seeds.generator = generator


def _keras_backend() -> Any:
    return sys.modules[tf.keras.backend.floatx.__module__.replace("backend_config", "backend")]


def learning_phase(training: bool) -> Any:
    """Reaches the layers that a plain function, or a custom `call`, calls."""
    return _keras_backend().deprecated_internal_learning_phase_scope(int(training))


def hide_from_autograph(function: Any) -> None:
    """Unlike `do_not_convert`, this leaves conversion on for the code that the function calls."""
    function.autograph_info__ = None


def behind_autograph(error: BaseException) -> tuple[str | None, list[tuple[str, int, str]]]:
    """For an error in converted code: its own message, and its source lines, outermost first."""
    metadata = getattr(error, "ag_error_metadata", None)
    if metadata is None:
        return None, []
    stack = [(f.filename, f.lineno, f.function_name) for f in reversed(metadata.translated_stack)]
    return metadata.cause_message.partition(": ")[2], stack


def set_policy(layer: Any, policy: str) -> None:
    layer._set_dtype_policy(tf.keras.mixed_precision.Policy(policy))


INPUT_CAST = "_maybe_cast_inputs"  # the method in which a layer casts its first argument


def has_own_build(layer: Any) -> bool:
    return not hasattr(layer.build, "_is_default")


def variables_uncast() -> Any:
    """Undo the scope in which an enclosing mixed layer reads its variables as 16-bit."""
    package = tf.keras.mixed_precision.Policy.__module__.rpartition(".")[0]
    return sys.modules[f"{package}.autocast_variable"].enable_auto_cast_variables(None)


def with_signature_of(function: Any, wrapper: Any) -> Any:
    """Keras looks for `training` and `mask` without following `__wrapped__`."""
    functools.update_wrapper(wrapper, function, updated=())
    wrapper.__signature__ = inspect.signature(function)
    if hasattr(function, "_is_default"):
        wrapper._is_default = True
    return wrapper


def exported_name(value: Any) -> str | None:
    """The name under `tf.` of one of TensorFlow's or Keras's public classes and functions."""
    exports = getattr(value, "__dict__", {})
    for name in (*exports.get("_keras_api_names", ()), *exports.get("_tf_api_names", ())):
        if (
            functools.reduce(lambda owner, step: getattr(owner, step, None), name.split("."), tf)
            is value
        ):
            return str(name)
    return None


@contextmanager
def script_state_restored() -> Iterator[None]:
    """Undo what a reproducer does to seeds, the learning phase and the fast path."""
    pywrap = _module("pywrap_tfe")
    with ExitStack() as stack:
        stack.enter_context(
            patched(pywrap, "TFE_Py_FastPathExecute", pywrap.TFE_Py_FastPathExecute)
        )
        stack.enter_context(seeds_restored())
        stack.enter_context(learning_phase(False))
        stack.callback(_module("eager.context").context()._clear_caches)
        yield


def clear_losses(layer: Any) -> None:
    layer._clear_losses()


def storage_of(variable: Any) -> Any:
    """The real variable behind an autocasting wrapper."""
    return vars(variable).get("_variable", variable)


def dtype_code(argument: Any) -> Any:
    """Tells the dtypes of an op's arguments apart. This runs for every op, so it is quick."""
    kind = type(argument)
    if kind.__name__ == "EagerTensor":
        return argument._datatype_enum()
    if kind is list or kind is tuple:
        return dtype_code(argument[0]) if argument else None
    dtype = argument if kind is tf.DType else getattr(argument, "dtype", None)
    return getattr(dtype, "as_datatype_enum", dtype)


def tensor_id(tensor: Any) -> int:
    return int(getattr(tensor, "_id", -1))


@functools.lru_cache(maxsize=4096)
def op_definition(op: str) -> Any:
    return _module("framework.op_def_registry").get(op)


def registered_kernels(op: str) -> Any:
    return _module("framework.kernels").get_registered_kernels_for_op(op).kernel


def graph_op(op: EagerOp) -> Any:
    """Add the op, on constant inputs, to the graph that is being traced."""
    library = _module("framework.op_def_library")
    definition = op_definition(op.name)
    remaining = [tf.constant(x.numpy(), x.dtype) for x in op.inputs]
    arguments, inferred = {}, set()
    for argument in definition.input_arg:
        inferred |= {argument.type_attr, argument.number_attr}
        count = op.attrs[argument.number_attr] if argument.number_attr else None
        arguments[argument.name] = remaining[0] if count is None else remaining[:count]
        remaining = remaining[1 if count is None else count :]
    attrs = {name: value for name, value in op.attrs.items() if name not in inferred}
    return library.apply_op(op.name, **arguments, **attrs)


def off_the_tape() -> Any:
    try:
        return _module("eager.record").stop_recording()
    except ImportError:
        return _module("eager.tape").stop_recording()
