"""Every private JAX interface that the backend touches."""

from __future__ import annotations

import functools
import itertools
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any, Callable, ContextManager, Iterator

import jax

from conformance.backends.faults import for_target
from conformance.backends.patching import patched
from conformance.backends.trace import Frame

_traces = itertools.count(1)


def private(name: str) -> Any:
    return import_module(f"jax._src.{name}")


def primitive(name: str) -> Any:
    return getattr(jax.lax, f"{name}_p")


def is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)


def concrete(value: Any) -> Any:
    """The array behind a value that is being differentiated eagerly."""
    while is_traced(value) and hasattr(value, "primal"):
        value = value.primal
    return value


def key_data(key: Any) -> Any:
    return getattr(key, "_base_array", key)


def evaluating_through(run: Callable[..., Any]) -> ContextManager[None]:
    """`run(primitive, arguments, evaluate)` hears of each op that runs eagerly."""
    trace = private("core").EvalTrace
    native = trace.process_primitive

    def process(self: Any, op: Any, arguments: Any, parameters: Any) -> Any:
        return run(op, arguments, lambda: for_target(native, self, op, arguments, parameters))

    return patched(trace, "process_primitive", process)


@contextmanager
def converting_through(convert: Callable[[float, Callable[[], Any]], Any]) -> Iterator[None]:
    """`convert(number, evaluate)` hears of each Python number that takes a dtype: no op does."""

    def heard(native: Any) -> Any:
        def function(operand: Any, *args: Any, **kwargs: Any) -> Any:
            if type(operand) not in (int, float):
                return for_target(native, operand, *args, **kwargs)
            return convert(operand, lambda: for_target(native, operand, *args, **kwargs))

        return function

    doors = (
        (private("lax.lax"), "_convert_element_type"),
        (jax.numpy, "asarray"),
        (jax.numpy, "array"),
    )
    with ExitStack() as stack:
        for module, name in doors:
            stack.enter_context(patched(module, name, heard(getattr(module, name))))
        yield


def recorded_frames() -> tuple[Frame, ...]:
    """Where an op that JAX is now replaying or transposing was first written, outermost first."""
    return _frames(private("source_info_util")._source_info_context.context.traceback)


def frames_of(op: Any) -> tuple[Frame, ...]:
    """Where an op of a traced program was written, outermost first."""
    return _frames(op.source_info.traceback)


def _frames(stack: Any) -> tuple[Frame, ...]:
    frames = reversed(stack.frames) if stack else ()
    return tuple(Frame(frame.file_name, frame.line_num, frame.function_name) for frame in frames)


@functools.lru_cache(maxsize=None)
def _cache_key() -> Any:
    return jax.make_user_context() if hasattr(jax, "make_user_context") else None


@contextmanager
def traced_afresh() -> Iterator[None]:
    """No inner `jax.jit` may reuse a trace from another policy, or keep one with our noise."""
    if _cache_key() is not None:
        with _cache_key()(next(_traces)):
            yield
        return
    jax.clear_caches()
    try:
        yield
    finally:
        jax.clear_caches()


def without_excess_precision() -> ContextManager[None]:
    """A CPU's program would skip a bfloat16 rounding that a cast undoes. An H100's does not."""
    native = private("compiler").get_compile_options

    def options(*args: Any, **kwargs: Any) -> Any:
        found = for_target(native, *args, **kwargs)
        found.env_option_overrides += [("xla_allow_excess_precision", False)]
        return found

    return patched(private("compiler"), "get_compile_options", options)


def stacks_batches() -> bool:
    """Whether this Keras gives an execution of several steps one stack of their batches."""
    utilities = import_module("keras.src.trainers.data_adapters.data_adapter_utils")
    return hasattr(utilities, "PartialBatchList")
