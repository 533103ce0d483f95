"""The Keras 2 side of `conformance.precision`.

Layers are changed in place, so they keep their class, weights, checkpoints and `train_step`.
"""

from __future__ import annotations

import functools
import inspect
import types
from typing import Any, Callable, Sequence

import tensorflow as tf

from conformance.backends.keras2 import casting, hooks, structure
from conformance.errors import ConformanceError, require_choice
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.vocabulary import FLOAT32

Function = Callable[..., Any]
# Takes the owner, its original method and the arguments.
Around = Callable[[Any, Function, Any, Any], Any]

_STEPS = ("train_step", "test_step", "predict_step", "compute_loss")
_FRAMEWORK = ("keras", "tf_keras", "tensorflow")
_RETURNS = "_conformance_returns"  # on a pinned layer: the dtype to cast its outputs back to


def in_float32(build: Function) -> Any:
    with casting.Float32Scope():
        obj = build()
    _require_usable(obj, "in_float32")
    if not isinstance(obj, tf.keras.layers.Layer):
        return _Proxy(obj, _run_in_float32)
    _pin(obj, returns=None)
    return obj


def cast_inputs(obj: Any) -> Any:
    _require_usable(obj, "cast_inputs")
    if not isinstance(obj, tf.keras.layers.Layer):
        dtype = tf.keras.mixed_precision.global_policy().compute_dtype
        return _Proxy(obj, functools.partial(_run_on_cast_inputs, dtype=dtype))
    has_call = type(obj).call is not tf.keras.layers.Layer.call
    for name in ["call"] if has_call else _own_methods(obj):
        _intercept(obj, name, _run_on_cast_inputs)
    _forget_traces(obj)
    return obj


def keep_float32(model: Any, paths: Sequence[str]) -> None:
    if not isinstance(model, tf.Module):
        raise _misuse("keep_float32", model, "Pass the model, then the paths of its sublayers.")
    found = [(path, *_follow(model, path)) for path in paths]  # a typo must change nothing
    for _, layer, rest in sorted(found, key=lambda entry: -len(entry[0])):
        if rest:
            _intercept(layer, "build", functools.partial(_build_then_keep, path=rest))
        elif layer.compute_dtype in SIXTEEN_BIT:
            _pin(layer, returns=layer.compute_dtype)
        else:
            _pin(layer, returns=getattr(layer, _RETURNS, None))
    _forget_traces(model)


def _follow(model: Any, path: str) -> tuple[Any, str]:
    """The layer at `path`, or the one whose `build` has yet to make the rest of the path."""
    steps = path.split(".")
    obj, owner, rest = model, model, path
    for index, step in enumerate(steps):
        obj = dict(structure.children(obj)).get(step, getattr(obj, step, None))
        if structure.is_layer(obj):
            owner, rest = obj, ".".join(steps[index + 1 :])
    will_build = structure.is_layer(owner) and not owner.built and hooks.has_own_build(owner)
    if owner is not obj and not (rest and will_build):
        valid = [p for p, part in structure.walk(model) if p and structure.is_layer(part)]
        require_choice("sublayer", path, valid)
    return owner, rest


def _build_then_keep(layer: Any, build: Function, args: Any, kwargs: Any, path: str) -> None:
    build(*args, **kwargs)
    layer.built = True
    keep_float32(layer, [path])


def _pin(root: Any, returns: str | None) -> None:
    layers = [part for _, part in structure.walk(root) if structure.is_layer(part)]
    for layer in layers or [root]:
        is_new = not hasattr(layer, _RETURNS)
        setattr(layer, _RETURNS, returns if layer is root else None)
        if layer.compute_dtype in SIXTEEN_BIT:
            hooks.set_policy(layer, FLOAT32)
        if is_new:
            _intercept(layer, hooks.INPUT_CAST, _keep_masks)
            for name in ("build", "call", *(_own_methods(layer) if layer is root else ())):
                _intercept(layer, name, _run_in_float32)
        _forget_traces(layer)


def _run_in_float32(owner: Any, method: Function, args: Any, kwargs: Any) -> Any:
    with casting.Float32Scope() as is_outermost:
        args, kwargs = casting.widen((args, kwargs))
        result = method(*args, **kwargs)
    returns = getattr(owner, _RETURNS, None)
    return casting.narrow(result, returns) if returns and is_outermost else result


def _run_on_cast_inputs(
    owner: Any, method: Function, args: Any, kwargs: Any, dtype: str | None = None
) -> Any:
    args, kwargs = casting.cast((args, kwargs), dtype or owner.compute_dtype)
    return method(*args, **kwargs)


def _keep_masks(owner: Any, method: Function, args: Any, kwargs: Any) -> Any:
    """Keras's cast of the first argument drops the mask that sublayers would have read."""
    return casting.with_masks_of(args[0], method(*args, **kwargs))


def _own_methods(layer: Any) -> list[str]:
    """The ways in that a library adds beside `call`, such as a metric's `update_state`."""
    classes = [c for c in type(layer).__mro__ if c.__module__.partition(".")[0] not in _FRAMEWORK]
    names = {name for c in classes for name, value in vars(c).items() if inspect.isfunction(value)}
    return sorted(
        name
        for name in names
        if not name.startswith("_")
        and (name in _STEPS or not hasattr(tf.keras.Model, name))
        and inspect.ismethod(getattr(layer, name, None))
    )


def _intercept(layer: Any, name: str, around: Around) -> None:
    original = getattr(layer, name)
    is_method = inspect.ismethod(original) and original.__self__ is layer
    function = original.__func__ if is_method else original

    # A bound method, unlike a closure over the layer, follows it through a deep copy.
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return around(self, types.MethodType(function, self), args, kwargs)

    def plain(*args: Any, **kwargs: Any) -> Any:
        return around(layer, function, args, kwargs)

    wrapper = hooks.with_signature_of(function, method if is_method else plain)
    setattr(layer, name, types.MethodType(wrapper, layer) if is_method else wrapper)


def _forget_traces(model: Any) -> None:
    if isinstance(model, tf.keras.Model):
        model.train_function = model.test_function = model.predict_function = None


def _require_usable(obj: Any, helper: str) -> None:
    if obj is None or inspect.isclass(obj) or tf.is_tensor(obj):
        raise _misuse(helper, obj, "It works on a layer, a model, a module or a function.")


def _misuse(helper: str, obj: Any, hint: str) -> ConformanceError:
    what = f"the class {obj.__name__}" if inspect.isclass(obj) else f"a {type(obj).__name__}"
    return ConformanceError("bad-argument", f"{helper}() got {what}.", hint)


class _Proxy(tf.Module):  # type: ignore[misc]
    """Stands for a function or a module, and wraps its call and each of its methods."""

    def __init__(self, inner: Any, around: Around) -> None:
        super().__init__(name=inner.name if isinstance(inner, tf.Module) else None)
        self.__wrapped__, self._around = inner, around

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._around(self, self.__wrapped__, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self.__wrapped__, name)
        if not inspect.ismethod(value) and not hasattr(value, "get_concrete_function"):
            return value

        def method(*args: Any, **kwargs: Any) -> Any:
            return self._around(self, value, args, kwargs)

        return hooks.with_signature_of(value, method)
