"""The lines of a script that take a layer through a config or a file."""

from __future__ import annotations

import tensorflow as tf

from conformance.backends.keras2.scripts.calling import Caller, Style, folded
from conformance.numerics.formats import SIXTEEN_BIT


def round_trip(caller: Caller, style: Style) -> list[str]:
    """Replaces `layer`, which has been called once, with its reloaded self."""
    route = (caller.bug.reload or ("", ""))[0]
    return [
        "custom_objects = {type(m).__name__: type(m) for m in (layer, *layer.submodules)}",
        *(_through_config(caller, style) if route == "config" else _through_file(caller, style)),
    ]


def _loading(caller: Caller, expression: str) -> list[str]:
    return [
        "tf.keras.mixed_precision.set_global_policy(loading_policy)",
        "with tf.keras.utils.custom_object_scope(custom_objects):",
        f"    layer = {expression}",
        *(["dtype = layer.compute_dtype"] if caller.takes_dtype else []),
    ]


def _through_config(caller: Caller, style: Style) -> list[str]:
    lines = ["config, values = layer.get_config(), layer.get_weights()"]
    lines += _loading(caller, "type(layer).from_config(config)")
    return [*lines, folded(caller.call(style)), "layer.set_weights(values)"]


def _through_file(caller: Caller, style: Style) -> list[str]:
    caller.writer.require("import tempfile")
    lines = ["directory = tempfile.TemporaryDirectory()", 'path = directory.name + "/model.keras"']
    load = "tf.keras.models.load_model(path, compile=False)"
    if isinstance(caller.obj, tf.keras.Model):
        return [*lines, "layer.save(path)", *_loading(caller, load)]
    tensors: dict[str, str] = {}
    placeholders: list[str] = []
    for x in caller.bug.call.batch.inputs:
        dtype = "dtype" if x.dtype in SIXTEEN_BIT else f'"{x.dtype}"'
        tensors[x.name] = f"inputs[{len(placeholders)}]" if x.values.ndim else repr(x.values.item())
        if x.values.ndim:
            placeholders.append(f"tf.keras.Input(batch_shape={x.values.shape}, dtype={dtype})")
    lines += ["inputs = [", *(f"    {placeholder}," for placeholder in placeholders), "]"]
    lines.append(f"tf.keras.Model(inputs, {caller.call(style, tensors)}).save(path)")
    return [*lines, *_loading(caller, f"{load}.get_layer(layer.name)")]
