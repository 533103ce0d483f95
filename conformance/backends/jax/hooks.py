"""Every private JAX interface that the backend touches."""

from __future__ import annotations

import functools
import itertools
from contextlib import contextmanager
from importlib import import_module
from typing import Any, Callable, ContextManager, Iterator

import jax

from conformance.backends.patching import patched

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
        return run(op, arguments, lambda: native(self, op, arguments, parameters))

    return patched(trace, "process_primitive", process)


def watching_conversions(on_number: Callable[[float, Any], None]) -> ContextManager[None]:
    """Report each Python number that takes a dtype, which JAX does without an op."""
    module = private("lax.lax")
    native = module._convert_element_type

    def convert(operand: Any, *args: Any, **kwargs: Any) -> Any:
        result = native(operand, *args, **kwargs)
        if isinstance(operand, (int, float)) and not is_traced(result):
            on_number(float(operand), result)
        return result

    return patched(module, "_convert_element_type", convert)


def forward_stack() -> list[tuple[str, int]] | None:
    """In the backward pass, the files and lines that led to the forward op, innermost first."""
    stack = private("source_info_util")._source_info_context.context.traceback
    return None if stack is None else [(frame.file_name, frame.line_num) for frame in stack.frames]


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
