"""Ways around a layer that breaks under mixed precision, for use in real training code."""

from __future__ import annotations

import inspect
from functools import partial
from typing import Any, Callable, TypeVar

from conformance.backends import keras_adapter
from conformance.backends.adapter import KerasAdapter
from conformance.backends.interception import Function, intercept
from conformance.core.errors import ConformanceError, require_choice
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.precision import naming, wrapping

Model = TypeVar("Model")


def in_float32(build: Callable[[], Any]) -> Any:
    """Build a layer, module or function that runs wholly in float32 under any global policy.

    Unlike `dtype="float32"`, this covers sublayers that it makes in its constructor, `build` or
    `call`, and casts every 16-bit argument. Outputs stay float32.
    """
    adapter = keras_adapter()
    if not callable(build) or adapter.is_module(build):
        raise ConformanceError(
            "bad-argument",
            f"in_float32() got a {type(build).__name__}, not a function that makes one.",
            "It must run the constructor itself: write in_float32(lambda: Layer(...)).",
        )
    with wrapping.Float32Scope(adapter):
        obj = build()
    _require_usable(adapter, obj, "in_float32")
    if adapter.call_methods(obj) is None:
        return adapter.proxy(obj, partial(wrapping.run_in_float32, adapter))
    wrapping.pin(adapter, obj, output_dtype=None)
    return obj


def keep_float32(model: Model, *paths: str) -> Model:
    """Switch sublayers to float32, by attribute path ("encoder.layer.0") or by name ("head").

    The outputs of one that is given by its path are cast back for the layers around it, scalars
    aside. It may be one that a `build` method has yet to make. One that is given by its name acts
    as with `dtype="float32"`, so its outputs stay float32. Returns the model, changed in place.
    """
    if not paths or not all(isinstance(path, str) and path for path in paths):
        raise ConformanceError(
            "bad-argument",
            f"keep_float32() got the paths {paths!r}.",
            'Name each sublayer in a string of its own: keep_float32(model, "norm", "blocks.0").',
        )
    adapter = keras_adapter()
    if not adapter.is_module(model):
        raise _misuse("keep_float32", model, "Pass the model, then the paths of its sublayers.")
    # Every path is resolved first, so that a typo changes nothing.
    named = naming.paths_of(adapter, model, paths)
    found = [(path, *_resolve(adapter, model, path)) for path in paths if path not in named]
    naming.keep(adapter, model, named.values())
    for _, layer, rest in sorted(found, key=lambda entry: -len(entry[0])):
        if rest:
            intercept(layer, "build", partial(_build_then_keep, rest))
        elif layer.compute_dtype in SIXTEEN_BIT:
            wrapping.pin(adapter, layer, layer.compute_dtype)
        else:
            wrapping.pin(adapter, layer, wrapping.output_dtype_of(layer))
    wrapping.forget_traces(adapter, model)
    return model


def cast_inputs(layer: Any) -> Any:
    """Cast every float argument to the compute dtype, where Keras leaves some as they are.

    Keras 2 casts only a layer's first, and Keras 3 none under `autocast=False`. A layer is changed
    in place and returned. A function or a module casts to the compute dtype of the global policy
    now in force.
    """
    adapter = keras_adapter()
    _require_usable(adapter, layer, "cast_inputs")
    base = adapter.keras.layers.Layer
    is_layer = isinstance(layer, base)
    dtype = None if is_layer else adapter.keras.mixed_precision.global_policy().compute_dtype
    around = partial(wrapping.run_on_cast_inputs, adapter, dtype)
    methods = adapter.call_methods(layer)
    if methods is None:
        return adapter.proxy(layer, around)
    lacks_call = is_layer and type(layer).call is base.call
    for name in wrapping.added_methods(adapter, layer) if lacks_call else methods:
        intercept(layer, name, around)
    wrapping.forget_traces(adapter, layer)
    return layer


def _resolve(adapter: KerasAdapter, model: Any, path: str) -> tuple[Any, str]:
    """The layer at `path` and "", or the layer whose `build` will make the rest, and that rest."""
    steps = path.split(".")
    obj, owner, rest = model, model, path
    for index, step in enumerate(steps):
        obj = dict(adapter.children(obj)).get(step, getattr(obj, step, None))
        if adapter.is_layer(obj):
            owner, rest = obj, ".".join(steps[index + 1 :])
    will_build = adapter.is_layer(owner) and not owner.built and adapter.has_own_build(owner)
    if owner is not obj and not (rest and will_build):
        valid = [p for p, part in adapter.walk(model) if p and adapter.is_layer(part)]
        require_choice("sublayer", path, [*valid, *naming.names_of(adapter, model).values()])
    return owner, rest


def _build_then_keep(path: str, layer: Any, build: Function, args: Any, kwargs: Any) -> None:
    build(*args, **kwargs)
    layer.built = True
    keep_float32(layer, path)


def _require_usable(adapter: KerasAdapter, obj: Any, helper: str) -> None:
    if obj is None or inspect.isclass(obj) or adapter.is_tensor(obj):
        raise _misuse(helper, obj, "It works on a layer, a model, a module or a function.")


def _misuse(helper: str, obj: Any, hint: str) -> ConformanceError:
    what = f"the class {obj.__name__}" if inspect.isclass(obj) else f"a {type(obj).__name__}"
    return ConformanceError("bad-argument", f"{helper}() got {what}.", hint)
