"""The Keras 2 side of `conformance.precision`.

Layers are changed in place, so they keep their class, weights, masks and `train_step`.
"""

from __future__ import annotations

import functools
from contextlib import contextmanager
from typing import Any, Callable, Iterator, Sequence

import tensorflow as tf

from conformance.backends.keras2 import hooks, structure
from conformance.backends.keras2.tensors import cast_floats
from conformance.errors import require_choice

Function = Callable[..., Any]


def in_float32(build: Function) -> Any:
    with _float32_policy():
        obj = build()
    if not _has_call(obj):
        return _Proxy(obj, _float32_call)
    _pin(obj)
    return obj


def cast_inputs(obj: Any) -> Any:
    def casting(function: Function) -> Function:
        policy = getattr(obj, "dtype_policy", tf.keras.mixed_precision.global_policy())
        return _casting(function, policy.compute_dtype)

    if not _has_call(obj):
        return _Proxy(obj, casting)
    obj.call = casting(obj.call)
    return obj


def keep_float32(model: Any, paths: Sequence[str]) -> None:
    layers = {path: part for path, part in structure.walk(model) if structure.is_layer(part)}
    for path in paths:
        if path in layers:
            _keep(layers[path])
            continue
        owner = max((p for p in layers if not p or path.startswith(f"{p}.")), key=len, default=None)
        if owner is None or layers[owner].built:
            require_choice("sublayer", path, filter(None, layers))
        else:
            _after_build(layers[owner], path[len(owner) :].lstrip("."))


def _after_build(layer: Any, path: str) -> None:
    build = layer.build

    @functools.wraps(build)
    def build_then_keep(*args: Any, **kwargs: Any) -> None:
        build(*args, **kwargs)
        layer.built = True
        keep_float32(layer, [path])

    layer.build = build_then_keep


def _keep(layer: Any) -> None:
    surrounding = layer.compute_dtype
    _pin(layer)
    call = layer.call

    @functools.wraps(call)
    def call_and_cast_back(*args: Any, **kwargs: Any) -> Any:
        # A scalar is a loss or another total, which is safer in float32.
        return tf.nest.map_structure(
            lambda y: cast_floats(y, surrounding) if getattr(y, "shape", ()) != () else y,
            call(*args, **kwargs),
        )

    layer.call = call_and_cast_back


def _pin(root: Any) -> None:
    for _, layer in list(structure.walk(root)):
        if structure.is_layer(layer):
            hooks.set_policy(layer, "float32")
            layer.build = _scoped(layer.build)
            layer.call = _float32_call(layer.call)


def _has_call(obj: Any) -> bool:
    return structure.is_layer(obj) and type(obj).call is not tf.keras.layers.Layer.call


@contextmanager
def _float32_policy() -> Iterator[None]:
    policies = tf.keras.mixed_precision
    outer = policies.global_policy()
    policies.set_global_policy("float32")
    try:
        yield
    finally:
        policies.set_global_policy(outer)


def _scoped(function: Function) -> Function:
    @functools.wraps(function)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        with _float32_policy():
            return function(*args, **kwargs)

    return scoped


def _casting(function: Function, dtype: str) -> Function:
    @functools.wraps(function)
    def casting(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = cast_floats((args, kwargs), dtype)
        return function(*args, **kwargs)

    return casting


def _float32_call(function: Function) -> Function:
    return _scoped(_casting(function, "float32"))


class _Proxy(tf.Module):  # type: ignore[misc]
    """Stands for a function or a module, and wraps its call and each of its methods."""

    def __init__(self, inner: Any, wrap: Callable[[Function], Function]) -> None:
        super().__init__()
        self._inner, self._wrap = inner, wrap
        self._call = wrap(inner) if callable(inner) else None
        self.__wrapped__ = inner

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return (self._call or self._inner)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._inner, name)
        return self._wrap(value) if hasattr(value, "__self__") else value
