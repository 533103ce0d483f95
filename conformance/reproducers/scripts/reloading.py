"""The lines of a script that take a layer through a config, a file or a Functional model."""

from __future__ import annotations

from conformance.numerics.formats import SIXTEEN_BIT
from conformance.reproducers.scripts.calling import Caller, Style
from conformance.reproducers.scripts.layout import folded


def round_trip(caller: Caller, style: Style) -> list[str]:
    """Replaces `layer`, which has been called once, with its reloaded self."""
    route = (caller.bug.reload or ("", ""))[0]
    return [
        f"custom_objects = {{type(m).__name__: type(m) for m in {caller.dialect.all_layers}}}",
        *(_through_config(caller, style) if route == "config" else _through_file(caller, style)),
    ]


def _loading(caller: Caller, expression: str) -> list[str]:
    return [
        f"{caller.keras}.mixed_precision.set_global_policy(loading_policy)",
        f"with {caller.keras}.utils.custom_object_scope(custom_objects):",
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
    load = f"{caller.keras}.models.load_model(path, compile=False)"
    if isinstance(caller.obj, caller.dialect.keras.Model):
        return [*lines, "layer.save(path)", *_loading(caller, load)]
    placeholders, model = functional_model(caller, style)
    lines += [*placeholders, f"{model}.save(path)"]
    return [*lines, *_loading(caller, f"{load}.get_layer(layer.name)")]


def functional_model(caller: Caller, style: Style) -> tuple[list[str], str]:
    """Lines that define placeholders, and the source of a model that calls `layer` on them."""
    tensors: dict[str, str] = {}
    placeholders: list[str] = []
    for x in caller.bug.call.batch.inputs:
        dtype = "dtype" if x.dtype in SIXTEEN_BIT else f'"{x.dtype}"'
        tensors[x.name] = f"inputs[{len(placeholders)}]" if x.values.ndim else repr(x.values.item())
        if x.values.ndim:
            placeholders.append(
                f"{caller.keras}.Input(batch_shape={x.values.shape}, dtype={dtype})"
            )
    lines = ["inputs = [", *(f"    {placeholder}," for placeholder in placeholders), "]"]
    return lines, f"{caller.keras}.Model(inputs, {caller.call(style, tensors)})"
