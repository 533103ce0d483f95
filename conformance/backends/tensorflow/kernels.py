"""Ask TensorFlow's kernel registry which devices run an op with given dtypes."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple, Tuple

import tensorflow as tf

from conformance.backends.tensorflow import eager_hooks
from conformance.backends.tensorflow.graph_hooks import AnyOp, on_constants

Types = Tuple[Tuple[str, int], ...]

FLOAT32 = tf.float32.as_datatype_enum
FLOAT16 = tf.float16.as_datatype_enum
_GPU = ("GPU", "DEFAULT")
# `tf.matmul` turns to this op for float32 times bfloat16. No build has a GPU kernel for it.
_HOST_ONLY = frozenset({"SparseMatMul"})


class Support(NamedTuple):
    cpu: bool
    accelerator: bool
    host_only: bool  # accelerators lack the op in float32 too


_support: dict[tuple[str, Types, bool], Support] = {}


def type_attributes(op: AnyOp) -> Types:
    names = _type_attribute_names(op.name)
    return tuple([(name, type_code(op.attrs[name])) for name in names if name in op.attrs])


def type_code(dtype: Any) -> int:
    return dtype if type(dtype) is int else int(tf.as_dtype(dtype).as_datatype_enum)


@functools.lru_cache(maxsize=None)
def float_names(types: Types) -> tuple[str, ...]:
    return tuple(sorted({tf.as_dtype(t).name for _, t in types if tf.as_dtype(t).is_floating}))


@functools.lru_cache(maxsize=None)
def widened(types: Types) -> Types:
    return tuple((name, FLOAT32 if t in eager_hooks.NARROW else t) for name, t in types)


def lists_gpu_kernels(dtype: int = FLOAT16) -> bool:
    """A CPU build has none at all, and an old build leaves bfloat16 to TPUs."""
    return _has_kernel("MatMul", (("T", dtype),), ("GPU",))


def support(op: AnyOp, types: Types, in_xla: bool) -> Support:
    """Outside XLA, a GPU has only its own kernels. Where the build lists none, XLA's stand in."""
    key = op.name, types, in_xla
    if key not in _support:
        _support[key] = _look_up(op, types, in_xla)
    return _support[key]


def _look_up(op: AnyOp, types: Types, in_xla: bool) -> Support:
    if not _is_allowed(op.name, types):
        return Support(cpu=False, accelerator=False, host_only=False)
    cpu = _has_kernel(op.name, types, ("CPU", "DEFAULT"))
    if _has_kernel(op.name, types, _GPU):
        return Support(cpu, accelerator=True, host_only=False)
    if lists_gpu_kernels():
        host_only = not _has_kernel(op.name, widened(types), _GPU)
    else:
        host_only = op.name in _HOST_ONLY or not _xla_lists(op.name, widened(types))
    is_listed = all(lists_gpu_kernels(t) for _, t in types if t in eager_hooks.NARROW)
    asks_xla = in_xla or not (is_listed or (host_only and cpu))
    return Support(cpu, asks_xla and _xla_runs(op, types), host_only)


@functools.lru_cache(maxsize=None)
def _type_attribute_names(op: str) -> tuple[str, ...]:
    return tuple(attr.name for attr in eager_hooks.op_definition(op).attr if attr.type == "type")


def _is_allowed(op: str, types: Types) -> bool:
    """Some kernels are registered for a dtype that the op's definition refuses."""
    allowed = {a.name: a.allowed_values.list.type for a in eager_hooks.op_definition(op).attr}
    return all(dtype in allowed[name] for name, dtype in types if allowed[name])


def _has_kernel(op: str, types: Types, devices: tuple[str, ...]) -> bool:
    given = dict(types)
    return any(
        kernel.device_type in devices
        and not kernel.label
        and all(
            given[rule.name] in rule.allowed_values.list.type
            for rule in kernel.constraint
            if rule.name in given
        )
        for kernel in eager_hooks.registered_kernels(op)
    )


@functools.lru_cache(maxsize=None)
def _register_xla_kernels() -> None:
    _compiled(lambda: tf.ones(1) + 1)


def _xla_lists(op: str, types: Types) -> bool:
    _register_xla_kernels()
    return _has_kernel(op, types, ("XLA_CPU_JIT",))


def _xla_runs(op: AnyOp, types: Types) -> bool:
    if not _xla_lists(op.name, types):
        return False
    # XLA lists some ops, such as `Range`, for dtypes that it then refuses to compile.
    try:
        _compiled(lambda: on_constants(op))
    except (tf.errors.UnimplementedError, tf.errors.InvalidArgumentError):
        return False
    except Exception:
        pass  # the trial broke, not the kernel: trust the registry
    return True


def _compiled(function: Any) -> None:
    with tf.init_scope(), eager_hooks.off_the_tape():
        tf.function(function, jit_compile=True, autograph=False).get_concrete_function()()
