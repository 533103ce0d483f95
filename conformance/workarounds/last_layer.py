"""The usual way out for a loss or a metric: a last layer that computes in float32."""

from __future__ import annotations

import json
from typing import Any, Callable

from conformance.backends import keras_adapter
from conformance.backends.scorers import AfterFloat32Layer
from conformance.results.cells import Cell, Workaround

FLOAT32_LAST_LAYER = "float32-last-layer"


def after_float32_layer(build: Callable[[], Any]) -> Any:
    return AfterFloat32Layer(build())


def float32_last_layer(activation: str | None) -> Workaround:
    adapter = keras_adapter()
    layer = f'Activation({json.dumps(activation or "linear")}, dtype="float32")'
    moved = f"# Take the {activation} out of the layer before this one.\n" if activation else ""
    snippet = f"{adapter.keras_import}\n\n{moved}outputs = {adapter.keras_name}.layers.{layer}(x)"
    return Workaround(FLOAT32_LAST_LAYER, "End the model with a float32 layer", snippet)


def says_whether_it_mends(cell: Cell) -> str:
    """The cell's message, with the answer that its workarounds give."""
    mends = any(way.kind == FLOAT32_LAST_LAYER for way in cell.workarounds)
    ending = "" if cell.message.endswith((".", "?", "!")) else "."
    return (
        f"{cell.message}{ending} A float32 last layer {'mends' if mends else 'does not mend'} it."
    )
