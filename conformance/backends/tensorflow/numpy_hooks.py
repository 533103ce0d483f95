"""TensorFlow's NumPy behaviour, which no public function reads or turns off."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from conformance.backends.switches import Switch
from conformance.backends.tensorflow.eager_hooks import private

# What it adds to tensors. `ndim` and `__round__` are left out, because tensors have them anyway.
_METHODS = (
    *("T", "size", "data", "tolist", "transpose", "flatten", "reshape", "ravel", "clip", "astype"),
    *("max", "mean", "min", "__pos__"),
)
_ENABLE = "experimental_enable_numpy_behavior"


def _read() -> dict[str, Any] | None:
    """The arguments that it was turned on with, or None."""
    ops = private("framework.ops")
    if hasattr(ops, "get_dtype_conversion_mode"):  # from TensorFlow 2.14 on
        mode = ops.get_dtype_conversion_mode().name.lower()
    else:
        mode = "legacy" if ops._numpy_style_type_promotion else "off"
    if mode == "off" and not ops._numpy_style_slicing:
        return None
    arguments = {"prefer_float32": private("ops.numpy_ops.np_dtypes").is_prefer_float32()}
    return arguments if mode == "legacy" else {**arguments, "dtype_conversion_mode": mode}


def _write(arguments: dict[str, Any] | None) -> None:
    if arguments is not None:
        getattr(tf.experimental.numpy, _ENABLE)(**arguments)
        return
    ops = private("framework.ops")
    if hasattr(ops, "set_dtype_conversion_mode"):
        ops.set_dtype_conversion_mode("off")
    else:
        ops._numpy_style_type_promotion = False
    ops._numpy_style_slicing = False
    private("ops.numpy_ops.np_dtypes").set_prefer_float32(False)
    for name in vars(tf.Tensor).keys() & _METHODS:
        delattr(tf.Tensor, name)


def _source(arguments: dict[str, Any]) -> str:
    given = ", ".join(f"{name}={value!r}" for name, value in arguments.items() if value)
    return f"tf.experimental.numpy.{_ENABLE}({given})"


NUMPY_BEHAVIOR = Switch(
    "enable_numpy_behavior",
    None,
    _read,
    _write,
    "import tensorflow as tf",
    _source,
    hides_mismatches=True,
)
