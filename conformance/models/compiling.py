"""A user's compiled model under the global policy, with optimizers and metrics of its own."""

from __future__ import annotations

import inspect
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Callable, Collection, Sequence

from conformance.backends import hooks, keras_adapter, optimizers
from conformance.backends.listening import watching_calls
from conformance.core.policies import FLOAT32, MIXED_FLOAT16
from conformance.core.trees import leaves, map_leaves
from conformance.core.wording import describe_error
from conformance.models.attribute_copy import own_attributes
from conformance.models.copying import Copier
from conformance.models.layers import (
    defining_class,
    global_policy,
    is_layer,
    is_narrow,
    is_stock,
    sublayers,
    weights_of,
)
from conformance.models.rebuilding import FirstCall, Original, cannot_rebuild
from conformance.precision import naming, wrapping


@dataclass(frozen=True, eq=False)
class Trainable:
    """With a `factory`, each build calls it, as the user's script would. Else it is a copy."""

    original: Original
    factory: Callable[[], Any] | None = None

    @classmethod
    def of(cls, model: Any) -> Trainable:
        """From a model, or from a function that makes one."""
        original = Original.of(model)
        is_factory = not is_layer(model) and not is_narrow(original.model)
        return cls(original, model if is_factory else None)

    def built(self, first_call: FirstCall) -> Trainable:
        """Itself or, if its layers and weights are only made in a call, one that has had it."""
        model, made = self.original.model, self.original.made
        if model.built or not keras_adapter().has_call(model):
            return self
        policy = model.dtype_policy.name
        # A step of its own may call it in another way.
        with suppress(Exception), global_policy(policy), made.watching():
            with keras_adapter().fresh_names():
                model = self.build((), first_call)
                first_call(model)
            return Trainable(Original(model, made), self.factory)
        return self

    def build(self, kept: Sequence[str] = (), first_call: FirstCall | None = None) -> Any:
        """`kept` holds the names of layers to run in float32. The weights are the original's."""
        named = self.original.paths_of(kept)
        model = self._made(named, first_call) if len(named) == len(kept) else None
        if model is None:
            copier = self.original.copier(kept)
            if not keras_adapter().has_call(self.original.model):
                first_call = self._build_parts
            model = self.original.rebuilt(copier, first_call)
            compile_like(self.original.model, model, copier)
        naming.keep(keras_adapter(), model, named.values())
        return model

    def _build_parts(self, copy: Any) -> None:
        old = sublayers(self.original.model)
        for path, part in sublayers(copy).items():
            if path in old and old[path].built and not part.built and part is not copy:
                part.build_from_config(old[path].get_build_config())

    def _made(self, names: Collection[str], first_call: FirstCall | None) -> Any:
        """None unless the function makes a new model, which takes the global policy."""
        if self.factory is None:
            return None
        adapter, wanted = keras_adapter(), {*names, *map(naming.own_name, names)}
        policy = adapter.keras.mixed_precision.global_policy().name

        def keep(layer: Any, *_: Any) -> None:
            """A Functional model calls its layers while it is made, so this cannot wait."""
            if layer.name in wanted and not wrapping.is_pinned(layer):
                wrapping.pin(adapter, layer, None)

        with global_policy(policy), adapter.fresh_names(), watching_calls(keep):
            model = self.factory()
            if naming.INPUTS in names:
                adapter.stop_casting_inputs(model)
            if first_call and adapter.has_call(model) and self.original.lacks_weights(model):
                first_call(model)
        own = set(map(id, _stateful_parts(self.original.model)))
        is_shared = any(id(part) in own for part in _stateful_parts(model))
        if is_shared or (not names and is_narrow(model) != (policy != FLOAT32)):
            return None
        old, new = ([tuple(w.shape) for w in weights_of(m)] for m in (self.original.model, model))
        if old and old == new:
            self.original.copy_weights(model)
        return model


def is_compiled(model: Any) -> bool:
    return hooks.compile_arguments(model) is not None


def optimizer_like(model: Any) -> Any:
    """A new one like the model's, without loss scaling. None if the model has none."""
    optimizer = getattr(model, "optimizer", None)
    if not optimizers.is_optimizer(optimizer):
        return None
    return _Fresh(None)(optimizers.unwrapped(optimizer))


def _stateful_parts(model: Any) -> list[Any]:
    held = map(optimizers.unwrapped, optimizers.optimizers_of(model).values())
    given = (leaf for _, leaf in leaves(hooks.compile_arguments(model)))
    return [*sublayers(model).values(), *held, *filter(_is_metric, given)]


def compile_like(model: Any, copy: Any, copier: Copier) -> None:
    """Compile the copy, and each model inside it, as the original is."""
    fresh = _Fresh(copier)
    copies = sublayers(copy)
    for path, old in reversed(list(sublayers(model).items())):
        new = copies.get(path)
        if new is not None and is_compiled(old):
            if not isinstance(new, type(old)):  # Keras clones a graph as a plain model
                new.__class__ = type(old)
            _compile(old, new, fresh)
            if old.built and not keras_adapter().has_call(old):
                new.built = True


def _compile(old: Any, new: Any, fresh: _Fresh) -> None:
    arguments = hooks.compile_arguments(old) or {}
    # Keras wraps the optimizer under float16 by itself, and will do so for the copy.
    is_wrapped_by_keras = old.dtype_policy.name == MIXED_FLOAT16
    optimizer = optimizers.unwrapped(old.optimizer) if is_wrapped_by_keras else old.optimizer
    if arguments.get("jit_compile") is None:
        arguments.pop("jit_compile", None)
    arguments = fresh({**arguments, "optimizer": optimizer})
    attributes = own_attributes(old)
    if not _compiled_its_own_way(old, new, {**attributes, **arguments}, fresh):
        keras_adapter().keras.Model.compile(new, **arguments)
    held = keras_adapter().attributes_of(new)
    for name, value in attributes.items():
        ours = [id(leaf) for _, leaf in leaves(value) if optimizers.is_optimizer(leaf)]
        is_shared = any(id(leaf) in ours for _, leaf in leaves(held.get(name)))
        is_unset = held.get(name) is None or type(value) in (bool, int, float)
        if (is_shared or is_unset) and not name.startswith("__"):
            setattr(new, name, fresh(value))


def _compiled_its_own_way(old: Any, new: Any, known: dict[str, Any], fresh: _Fresh) -> bool:
    """Its own `compile` may add loss scaling, and mostly keeps its arguments under their names."""
    if is_stock(defining_class(old, "compile")):
        return False
    parameters = inspect.signature(old.compile).parameters.values()
    names = [p.name for p in parameters if p.name in known]
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        names += [name for name in ("optimizer", "loss", "metrics") if known.get(name) is not None]
    with suppress(Exception):
        new.compile(**{name: fresh(known[name]) for name in names})
        return True
    return False


class _Fresh:
    """Copies what has a state, once each, and passes all else through."""

    def __init__(self, copier: Copier | None) -> None:
        self._copier = copier
        self._copies: dict[int, Any] = {}

    def __call__(self, nest: Any) -> Any:
        return map_leaves(lambda _, value: self._of(value), nest)

    def _of(self, value: Any) -> Any:
        if is_layer(value) and self._copier is not None:
            return self._copier.copy(value)
        if not optimizers.is_optimizer(value) and not _is_metric(value):
            return value
        if id(value) not in self._copies:
            try:
                copy = self._copy(value)
            except Exception as error:
                what = f"A copy of its {type(value).__name__} raises {describe_error(error)}"
                raise cannot_rebuild(what) from error
            self._copies[id(value)] = self._copies[id(copy)] = copy
        return self._copies[id(value)]

    def _copy(self, obj: Any) -> Any:
        """A subclass may lack a whole config, but mostly keeps its arguments under their names."""
        kind = type(obj)
        if defining_class(obj, "get_config") is kind or is_stock(defining_class(obj, "__init__")):
            with suppress(TypeError, ValueError):
                return _from_config(obj)
        names = [*inspect.signature(kind.__init__).parameters][1:]
        held = {name: getattr(obj, name, getattr(obj, f"_{name}", None)) for name in names}
        return kind(**self({name: value for name, value in held.items() if value is not None}))


def _is_metric(value: Any) -> bool:
    return isinstance(value, keras_adapter().keras.metrics.Metric)


def _from_config(obj: Any) -> Any:
    if optimizers.scales_loss(obj):
        scaling = {"initial_scale": obj.initial_scale}
        fixed = {} if getattr(obj, "dynamic", True) else {"dynamic": False}
        wrapper = keras_adapter().keras.mixed_precision.LossScaleOptimizer
        return wrapper(_from_config(obj.inner_optimizer), **scaling, **fixed)
    view, schedule = hooks.without_schedule(obj)
    rate = {} if schedule is None else {"learning_rate": schedule}
    return type(obj).from_config({**view.get_config(), **rate})
