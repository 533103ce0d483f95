"""What a script needs of TensorFlow: gradients, and hooks that change how an op computes.

An eager op passes through the fast path, and an op of a graph through `_apply_op_helper`. So each
hook has a second form, for a script that compiles.
"""

from __future__ import annotations

from typing import Any, Callable

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.framework import op_def_library

from conformance.reproducers.runtime.judging import accumulate_in_float32, shared_noise


def run_op_by_op() -> None:
    """Otherwise both policies could share the trace of a `tf.function`."""
    tf.config.run_functions_eagerly(True)


def variables_used_by(call: Callable[[], Any]) -> list[Any]:
    with tf.GradientTape() as tape:
        call()
    return list(tape.watched_variables())


def gradients_of(loss: Any, inputs: list[Any], sources: list[Any]) -> Any:
    tensors = [x if isinstance(x, (tf.Tensor, tf.Variable)) else x.value for x in sources]
    with tf.GradientTape() as tape:
        tape.watch([x for x in tensors if isinstance(x, tf.Tensor)])
        value = loss(*inputs)
    return tape.gradient(value, tensors, unconnected_gradients="zero")


def widen_sums(ops: list[str], dtype: str) -> None:
    execute = pywrap_tfe.TFE_Py_FastPathExecute

    def hook(context: Any, op: str, *args: Any) -> Any:
        def run(*operands: Any) -> Any:
            return execute(context, op, *operands)

        if op not in ops:
            return run(*args)
        args = tf.nest.map_structure(lambda x: x.value() if isinstance(x, tf.Variable) else x, args)
        return accumulate_in_float32(run, args, tf.cast, tf.as_dtype(dtype), tf.float32)

    pywrap_tfe.TFE_Py_FastPathExecute = hook


def widen_sums_in_graphs(ops: list[str], dtype: str) -> None:
    make, narrow = op_def_library._apply_op_helper, tf.as_dtype(dtype)

    def hook(op: str, name: Any = None, **args: Any) -> Any:
        def run(*operands: Any) -> Any:
            return make(op, **dict(zip(args, operands)))[-1]

        *node, outputs = make(op, name, **args)
        if op in ops and outputs[0].dtype == narrow:
            read = [tf.convert_to_tensor(x) if tf.is_tensor(x) else x for x in args.values()]
            outputs = accumulate_in_float32(run, read, tf.cast, narrow, tf.float32)
        return (*node, outputs)

    op_def_library._apply_op_helper = hook


def share_noise(ops: list[str], dtype: str) -> None:
    execute = pywrap_tfe.TFE_Py_FastPathExecute

    def draw_in_float32(context: Any, op: str, *args: Any) -> Any:
        if op not in ops:
            return execute(context, op, *args)
        at = [x if isinstance(x, str) else None for x in args].index("dtype") + 1
        noise = execute(context, op, *args[:at], tf.float32, *args[at + 1 :])
        return tf.cast(shared_noise(noise, "Uniform" in op, tf.cast, dtype), args[at])

    pywrap_tfe.TFE_Py_FastPathExecute = draw_in_float32


def share_noise_in_graphs(ops: list[str], dtype: str) -> None:
    make = op_def_library._apply_op_helper

    def draw_in_float32(op: str, name: Any = None, **args: Any) -> Any:
        if op not in ops:
            return make(op, name, **args)
        *node, (noise,) = make(op, name, **{**args, "dtype": tf.float32})
        noise = shared_noise(noise, "Uniform" in op, tf.cast, dtype)
        return (*node, [tf.cast(noise, args["dtype"])])

    op_def_library._apply_op_helper = draw_in_float32


def watch_ops(ops: list[str], dtype: str) -> list[Any]:
    """List each use of these ops on the dtype. The CPU has such a kernel, but no accelerator."""
    execute, seen = pywrap_tfe.TFE_Py_FastPathExecute, []

    def hook(context: Any, op: str, *args: Any) -> Any:
        typed = (x.dtype if tf.is_tensor(x) else x for x in tf.nest.flatten(args))
        dtypes = [x.name for x in typed if isinstance(x, tf.DType)]
        if op in ops and dtype in dtypes:
            seen.append([op, *dtypes])
        return execute(context, op, *args)

    pywrap_tfe.TFE_Py_FastPathExecute = hook
    return seen


def watch_ops_in_graphs(ops: list[str], dtype: str) -> list[Any]:
    """List each use of these ops on the dtype. The CPU has such a kernel, but no accelerator."""
    make, seen = op_def_library._apply_op_helper, []

    def hook(op: str, name: Any = None, **args: Any) -> Any:
        made = make(op, name, **args)
        dtypes = [x.dtype.name for x in (*made[2].inputs, *made[2].outputs)]
        if op in ops and dtype in dtypes:
            seen.append([op, *dtypes])
        return made

    op_def_library._apply_op_helper = hook
    return seen
