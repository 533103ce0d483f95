"""How a layer was made: the arguments that its constructor got, or else its config."""

from __future__ import annotations

import copy
import functools
import inspect
import sys
import weakref
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Collection, Iterator, Mapping, NamedTuple

from conformance.backends import keras_adapter
from conformance.backends.patching import patched, unconverted
from conformance.core.trees import leaves
from conformance.models.layers import FLOATS, holds_state, is_layer

PLAIN = (bool, int, float, complex, str, bytes, type(None))
_FROM_GET_CONFIG = {"name", "trainable", "dtype"}  # every layer's has them


class Construction(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    from_config: bool  # so a `dtype=` in it is what Keras saved, and not the author's choice


class Constructions:
    """The constructor's arguments of each layer that is made while this is `watching`.

    It keeps no layer alive, so that a test which expects one to be freed still passes.
    """

    def __init__(self) -> None:
        self._seen: dict[int, tuple[weakref.ref[Any], Construction]] = {}

    def of(self, layer: Any) -> Construction | None:
        entry = self._seen.get(id(layer))
        return entry[1] if entry is not None and entry[0]() is layer else None

    @contextmanager
    def watching(self) -> Iterator[None]:
        keras = keras_adapter().keras
        with ExitStack() as stack:
            # A model's `__new__` need not pass its arguments on.
            for base in (keras.layers.Layer, keras.Model):
                stack.enter_context(patched(base, "__new__", self._noting(base.__new__)))
            yield

    def _noting(self, native: Any) -> Any:
        @unconverted
        @functools.wraps(native)
        def new(kind: type, /, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            layer = native(kind, *args, **kwargs)
            if is_layer(layer) and _is_constructor_call(sys._getframe(1)):
                key, seen = id(layer), self._seen
                made = Construction(_snapshot(args), _snapshot(kwargs), _in_from_config())
                seen[key] = (weakref.ref(layer, lambda _: seen.pop(key, None)), made)
            else:  # a model's `__new__` has called a layer's, which took that for a construction
                self._seen.pop(id(layer), None)
            return layer

        return staticmethod(new)


def _is_constructor_call(caller: Any) -> bool:
    """Copying and unpickling call `__new__` too, without the constructor's arguments."""
    module = str(caller.f_globals.get("__name__"))
    return module not in ("copy", "copyreg", "pickle") and not module.endswith(".attribute_copy")


def _in_from_config() -> bool:
    frame: Any = sys._getframe(2)
    while frame is not None and frame.f_code.co_name not in ("__init__", "build", "call"):
        if frame.f_code.co_name == "from_config":
            return True
        frame = frame.f_back
    return False


def _snapshot(value: Any) -> Any:
    """The caller, or the layer, may go on to change a list that was passed."""
    if type(value) is dict:
        return {key: _snapshot(item) for key, item in value.items()}
    return type(value)(map(_snapshot, value)) if type(value) in (list, tuple) else value


def has_symbolic(made: Construction) -> bool:
    """Whether the constructor was given symbolic tensors, as a Functional model's is."""
    kinds = (type(leaf).__name__ for _, leaf in leaves([made.args, made.kwargs]))
    return any(kind.endswith("KerasTensor") for kind in kinds)


def arguments_of(layer: Any, made: Constructions) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
    """The constructor's arguments, if seen, without the policy, the name and the defaults."""
    seen = made.of(layer)
    if seen is None or has_symbolic(seen):
        return None
    args, kwargs = by_keyword(type(layer), seen.args, seen.kwargs)
    defaults = {n: p.default for n, p in inspect.signature(layer.__init__).parameters.items()}

    def is_needed(name: str, value: Any) -> bool:
        default = defaults.get(name, True if name == "trainable" else None)
        if default is inspect.Parameter.empty:
            return True
        if name == "name" or (name == "dtype" and policy_name(value) in FLOATS):
            return False
        is_known = name in defaults or name == "trainable"
        is_plain = type(value) in PLAIN and type(value) is type(default)
        return not (is_known and is_plain and value == default)

    return args, {name: value for name, value in kwargs.items() if is_needed(name, value)}


def constructor_of(layer: Any, made: Constructions) -> Callable[..., Any] | None:
    """A plain call, which a reproducer can write out. None if it would share a layer."""
    arguments = arguments_of(layer, made)
    if arguments is None or any(holds_state(leaf) for _, leaf in leaves(arguments)):
        return None
    kind: Callable[..., Any] = type(layer)
    args, kwargs = without_saved_policies(*arguments)
    return functools.partial(kind, *args, **kwargs)


def by_keyword(kind: type, args: Any, kwargs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A constructor's arguments, named where they can be, so that equal calls look equal."""
    parameters = list(inspect.signature(kind.__init__).parameters.values())[1:]  # type: ignore[misc]
    names = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    if len(args) > len(names) or any(p.kind is p.POSITIONAL_ONLY for p in parameters):
        return tuple(args), dict(kwargs)
    return (), {**dict(zip(names, args)), **kwargs}


def policy_name(dtype: Any) -> str | None:
    """The name in a `dtype=` argument, which is a name, a dtype, a policy, or a policy's config."""
    if isinstance(dtype, Mapping):
        return policy_name(dtype.get("config", dtype).get("name"))
    name = getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype)
    return None if name is None else str(name).rpartition(".")[2]


def without_policies(config: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """A layer's config, in which it and the layers inside it name none of these policies."""
    return {
        key: _within(value, names)
        for key, value in config.items()
        if key != "dtype" or policy_name(value) not in names
    }


def without_saved_policies(
    args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A constructor's arguments. In a layer's config among them, Keras wrote the `dtype`."""

    def cleaned(value: Any) -> Any:
        holds_config = any(path.endswith("['trainable']") for path, _ in leaves(value))
        return _within(value, FLOATS) if holds_config else value

    return tuple(map(cleaned, args)), {name: cleaned(value) for name, value in kwargs.items()}


def _within(value: Any, names: Collection[str]) -> Any:
    if is_layer_config(value):
        return {**value, "config": without_policies(value["config"], names)}
    if isinstance(value, dict) and value.keys() >= _FROM_GET_CONFIG:
        return without_policies(value, names)
    if isinstance(value, dict):
        return {key: _within(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_within(item, names) for item in value]
    if type(value) is tuple:
        return tuple(_within(item, names) for item in value)
    return copy.copy(value) if isinstance(value, set) else value


def is_layer_config(value: Any) -> bool:
    """Inputs, ops, metrics and initializers have a dtype too, but none of them is trainable."""
    config = value.get("config") if isinstance(value, dict) and "class_name" in value else None
    return isinstance(config, dict) and ("trainable" in config or "layers" in config)
