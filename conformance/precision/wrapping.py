"""Wrap the methods of one object, so that they run in float32 or get their arguments cast.

Layers are changed in place, so they keep their class, weights, checkpoints and `train_step`.
The wrappers run inside a user's `tf.function`. AutoGraph must convert them to reach the method that
they wrap, so only the casts are marked `unconverted`.
"""

from __future__ import annotations

import inspect
import threading
from contextlib import ExitStack
from functools import partial
from typing import Any, Callable, Sequence

import numpy as np

from conformance.backends.adapter import KerasAdapter
from conformance.backends.interception import Function, intercept
from conformance.backends.patching import unconverted
from conformance.backends.tensors import shape_of
from conformance.core.policies import FLOAT32
from conformance.numerics.formats import SIXTEEN_BIT

_STEPS = ("train_step", "test_step", "predict_step", "compute_loss")
_FRAMEWORKS = ("keras", "tf_keras", "tensorflow", "torch", "flax")
_OUTPUT_DTYPE = "_conformance_returns"  # on a pinned layer: the dtype to cast its outputs back to


class Float32Scope:
    """New layers are float32 in here, and variables read as float32. Yields if it is outermost."""

    _thread = threading.local()

    def __init__(self, adapter: KerasAdapter) -> None:
        self._adapter, self._undo = adapter, ExitStack()

    def __enter__(self) -> bool:
        self._undo.enter_context(self._adapter.float32_policy())
        self._undo.enter_context(self._adapter.variables_uncast())
        self._was_inside = getattr(self._thread, "inside", False)
        self._thread.inside = True
        return not self._was_inside

    def __exit__(self, *error: object) -> None:
        self._thread.inside = self._was_inside
        self._undo.close()


def pin(adapter: KerasAdapter, root: Any, output_dtype: str | None) -> None:
    """Make `root` and the layers in it run in float32, and cast its outputs to any dtype given."""
    in_float32 = partial(run_in_float32, adapter)
    parts = (part for _, part in adapter.walk(root) if part is not root)
    for obj in (root, *filter(adapter.is_layer, parts)):
        is_new, is_layer = not is_pinned(obj), isinstance(obj, adapter.keras.layers.Layer)
        setattr(obj, _OUTPUT_DTYPE, output_dtype if obj is root else None)
        if is_layer:
            adapter.switch_to_float32(obj)
        if is_layer and is_new and adapter.input_cast_method:
            intercept(obj, adapter.input_cast_method, partial(_keep_masks, adapter))
        if is_new:
            building = adapter.building_methods if is_layer else ()
            added = added_methods(adapter, obj) if obj is root else ()
            for name in dict.fromkeys([*building, *(adapter.call_methods(obj) or ()), *added]):
                intercept(obj, name, in_float32)
        forget_traces(adapter, obj)


def is_pinned(layer: Any) -> bool:
    """Whether `keep_float32` or `in_float32` has changed it, which no config shows."""
    return hasattr(layer, _OUTPUT_DTYPE)


def output_dtype_of(layer: Any) -> str | None:
    return getattr(layer, _OUTPUT_DTYPE, None)


def run_in_float32(
    adapter: KerasAdapter, owner: Any, method: Function, args: Any, kwargs: Any
) -> Any:
    with Float32Scope(adapter) as is_outermost:
        args, kwargs = _widen(adapter, (args, kwargs))
        result = method(*args, **kwargs)
    dtype = getattr(owner, _OUTPUT_DTYPE, None)
    return _narrow(adapter, result, dtype) if dtype and is_outermost else result


def run_on_cast_inputs(
    adapter: KerasAdapter, dtype: str | None, owner: Any, method: Function, args: Any, kwargs: Any
) -> Any:
    """Without a `dtype`, the owner is a layer, and its compute dtype is read at each call."""
    args, kwargs = _cast_floats(adapter, (args, kwargs), dtype or owner.compute_dtype)
    return method(*args, **kwargs)


def _keep_masks(adapter: KerasAdapter, owner: Any, method: Function, args: Any, kwargs: Any) -> Any:
    """Keras 2's cast of the first argument drops the mask that sublayers would have read."""
    return _with_masks_of(adapter, args[0], method(*args, **kwargs))


def added_methods(adapter: KerasAdapter, obj: Any) -> list[str]:
    """The public methods that a library adds beside `call`, such as a metric's `update_state`."""
    classes = [c for c in type(obj).__mro__ if c.__module__.split(".")[0] not in _FRAMEWORKS]
    names = {n for c in classes for n, value in vars(c).items() if inspect.isfunction(value)}
    return sorted(
        name
        for name in names
        if not name.startswith("_")
        and (name in _STEPS or not hasattr(adapter.keras.Model, name))
        and inspect.ismethod(getattr(obj, name, None))
    )


def forget_traces(adapter: KerasAdapter, model: Any) -> None:
    """A model would otherwise go on running the steps that it compiled before the change."""
    if isinstance(model, adapter.keras.Model):
        model.train_function = model.test_function = model.predict_function = None


@unconverted
def _cast_floats(adapter: KerasAdapter, nest: Any, dtype: str) -> Any:
    return _cast(adapter, nest, dtype, lambda leaf: True)


@unconverted
def _widen(adapter: KerasAdapter, nest: Any) -> Any:
    """Cast whatever is 16-bit to float32."""
    return _cast(adapter, nest, FLOAT32, lambda leaf: adapter.float_dtype(leaf) in SIXTEEN_BIT)


@unconverted
def _narrow(adapter: KerasAdapter, nest: Any, dtype: str) -> Any:
    """Cast float32 tensors back. A scalar is left alone: it is a loss or another total."""

    def is_chosen(leaf: Any) -> bool:
        is_computed = not isinstance(leaf, (np.ndarray, *adapter.variable_types))
        return is_computed and adapter.float_dtype(leaf) == FLOAT32 and shape_of(leaf) != ()

    return _cast(adapter, nest, dtype, is_chosen)


@unconverted
def _with_masks_of(adapter: KerasAdapter, before: Any, after: Any) -> Any:
    _copy_masks(adapter, adapter.tree.flatten(before), adapter.tree.flatten(after))
    return after


def _copy_masks(adapter: KerasAdapter, before: Sequence[Any], after: Sequence[Any]) -> None:
    for old, new in zip(before, after):
        mask = None if new is old else adapter.mask_of(old)
        if mask is not None:
            adapter.attach_mask(new, mask)


def _cast(adapter: KerasAdapter, nest: Any, dtype: str, is_chosen: Callable[[Any], bool]) -> Any:
    old = adapter.tree.flatten(nest)
    chosen = [adapter.float_dtype(leaf) not in (None, dtype) and is_chosen(leaf) for leaf in old]
    if not any(chosen):
        return nest
    new = [adapter.cast(leaf, dtype) if change else leaf for leaf, change in zip(old, chosen)]
    _copy_masks(adapter, old, new)
    return adapter.tree.pack_sequence_as(nest, new)
