"""Make a layer again, so that it takes the global policy whatever its config says."""

from __future__ import annotations

import inspect
from contextlib import suppress
from typing import Any, Callable, Collection, Iterator

from conformance import precision
from conformance.backends import hooks, keras_adapter
from conformance.backends.paths import outermost
from conformance.backends.tensors import dtype_of, shape_of
from conformance.core.errors import ConformanceError
from conformance.core.policies import FLOAT32
from conformance.core.trees import leaves
from conformance.models import attribute_copy
from conformance.models.constructors import (
    Constructions,
    by_keyword,
    has_symbolic,
    is_layer_config,
    policy_name,
    without_policies,
    without_saved_policies,
)
from conformance.models.layers import (
    FLOATS,
    NARROW,
    defining_class,
    holds_state,
    is_graph,
    is_layer,
    is_narrow,
    is_stock,
    policy_of,
    sublayers,
    weights_of,
)
from conformance.models.signatures import declared_inputs, symbolic_inputs
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.precision.wrapping import is_pinned


class Copier:
    """Copies one layer and those inside it. A layer that was shared is shared in the copy.

    A layer stays float32 if the author chose that: where code passes it as `dtype=`, and anywhere
    in a model that is mixed already. `kept` holds more layers to run in float32, and the outputs
    of those in `wide` stay float32 too. A root that is checked `alone` takes the global policy,
    whatever its parent or its test passed it.
    """

    def __init__(
        self,
        root: Any,
        made: Constructions,
        kept: Collection[Any] = (),
        *,
        wide: Collection[Any] = (),
        alone: bool = False,
    ) -> None:
        self._root, self._made, self._alone = root, made, alone
        parts = sublayers(root).values()
        self._kept = {id(layer) for layer in (*kept, *wide, *filter(is_pinned, parts))}
        self._wide = set(map(id, wide))
        self._dropped = NARROW if is_narrow(root) and not alone else FLOATS
        self._classes = {type(p).__name__: type(p) for p in parts if not is_stock(type(p))}
        self._members = {id(member) for p in parts if is_graph(p) for member in p.layers}
        self.copies: dict[int, Any] = {}

    def copy(self, layer: Any, /, **options: Any) -> Any:
        if id(layer) not in self.copies:
            if id(layer) in self._kept and is_graph(layer):
                self._kept.update(map(id, layer.layers))  # or it would be traced in 16 bits first
            if self._outputs_float32(layer):
                self.copies[id(layer)] = precision.in_float32(lambda: self._make(layer, options))
            else:
                self.copies[id(layer)] = self._pinned(layer, self._make(layer, options))
            shape = hooks.build_shape_of(layer)
            if hasattr(layer, "adapt") and shape is not None and not self.copies[id(layer)].built:
                self.copies[id(layer)].build(shape)  # as `adapt` did: a call may lack these sizes
        return self.copies[id(layer)]

    def _outputs_float32(self, layer: Any) -> bool:
        """Whether its outputs can stay float32: they go to kept layers, or out of the model."""
        if id(layer) not in self._kept or is_graph(layer) or id(layer) in self._wide:
            return id(layer) in self._wide
        after = keras_adapter().consumers(layer)
        is_last = is_graph(self._root) and any(layer is part for part in self._root.layers)
        return all(map(self._takes_float32, after)) if after else is_last

    def _takes_float32(self, consumer: Any) -> bool:
        """A layer with weights that turns off Keras's cast, like an embedding, needs the range."""
        declines = (
            is_layer(consumer)
            and not is_graph(consumer)
            and not keras_adapter().casts_inputs(consumer)
        )
        return id(consumer) in self._kept or (declines and bool(weights_of(consumer)))

    def _pinned(self, layer: Any, copy: Any) -> Any:
        """Pin the kept parts now, since a Functional model calls its layers while it is made."""
        parts = sublayers(layer).items() if self._kept else ()
        paths = [
            f"layer.{path}".rstrip(".")
            for path, part in parts
            if id(part) in self._kept
            and id(part) not in self.copies
            and not (is_graph(part) and all(id(p) in self.copies for p in part.layers))
        ]
        if paths:
            holder = keras_adapter().keras.layers.Layer(name="holder")
            holder.layer = copy
            precision.keep_float32(holder, *outermost(paths))
        return copy

    def _make(self, layer: Any, options: dict[str, Any]) -> Any:
        errors = []
        for route in self._routes(layer):
            before = dict(self.copies)
            try:
                copy = route(layer, options)
                if not layer.trainable:
                    copy.trainable = False
                return copy
            except ConformanceError:
                raise
            except Exception as error:
                errors.append(error)
                if not is_graph(layer) or not is_stock(defining_class(layer, "__init__")):
                    self.copies = before
        raise errors[-1] if is_graph(layer) else errors[0]

    def _routes(self, layer: Any) -> Iterator[Callable[[Any, dict[str, Any]], Any]]:
        """Best first: the more of the author's own code runs again, the truer the copy."""
        made = self._made.of(layer)
        if not is_graph(layer) or not is_stock(defining_class(layer, "__init__")):
            if made is not None and not made.from_config and not has_symbolic(made):
                yield self._by_constructor
                if not is_graph(layer):
                    return
            yield self._by_config
        if is_graph(layer):
            is_member = id(layer) in self._members
            yield lambda graph, _: _clone_graph(graph, self._member, is_member=is_member)
        elif attribute_copy.is_possible(layer):
            yield lambda old, _: attribute_copy.copy_from_attributes(old, self._argument)

    def _by_constructor(self, layer: Any, options: dict[str, Any]) -> Any:
        made = self._made.of(layer)
        assert made is not None
        args, kwargs = by_keyword(type(layer), made.args, made.kwargs)
        dropped = FLOATS if self._alone and layer is self._root else NARROW
        if policy_name(kwargs.get("dtype")) in dropped:
            del kwargs["dtype"]
        if self._alone:
            args, kwargs = without_saved_policies(args, kwargs)
        return type(layer)(*self._argument(args), **{**self._argument(kwargs), **options})

    def _by_config(self, layer: Any, options: dict[str, Any]) -> Any:
        keras, kind = keras_adapter().keras, type(layer)
        if kind is keras.layers.Lambda:  # its config holds bytecode, without the globals
            dtype = policy_of(layer)
            kept = {} if dtype in self._dropped else {"dtype": dtype}
            return kind(*hooks.lambda_arguments(layer), name=layer.name, **{**kept, **options})
        config = {**without_policies(layer.get_config(), self._dropped), **options}
        if _was_made_float32(layer) and not (self._alone and layer is self._root):
            config = {**config, "dtype": FLOAT32, **options}
        live = {k: _layers_named(layer, k) for k, v in config.items() if _describes_layers(v)}
        inner = self._argument(live) if all(value is not None for value in live.values()) else {}
        with keras.utils.custom_object_scope(self._classes):
            copy = None
            with suppress(TypeError):  # the config's keys are not the constructor's
                copy = kind(**{**config, **inner}) if inner else None
            copy = kind.from_config(config) if copy is None else copy
        if is_stock(defining_class(layer, "get_config")) and not is_stock(kind):
            attribute_copy.require_same_settings(layer, copy)
        return copy

    def _member(self, member: Any) -> Any:
        return self.copy(member) if is_layer(member) else _fresh_copy(member)

    def _argument(self, value: Any) -> Any:
        if is_layer(value):
            return self.copy(value)
        if isinstance(value, keras_adapter().keras.metrics.Metric):
            return _fresh_copy(value)
        if not any(map(holds_state, (leaf for _, leaf in leaves(value)))):
            return _unshared(value)
        if isinstance(value, dict):
            return {key: self._argument(item) for key, item in value.items()}
        items = [self._argument(item) for item in value]
        return items if isinstance(value, list) else tuple(items)


def copy_of(layer: Any, made: Constructions, /, **options: Any) -> Any:
    return Copier(layer, made, alone=True).copy(layer, **options)


def _clone_graph(model: Any, copy_layer: Callable[[Any], Any], *, is_member: bool) -> Any:
    """Join copies of a Sequential or Functional model's layers as the originals are joined."""
    keras = keras_adapter().keras
    if not isinstance(model, keras.Sequential):
        return keras_adapter().clone_functional(model, copy_layer)
    # Keras 2 numbers a member's nodes by whether it has an input, and loops if that changes.
    inputs = symbolic_inputs(model) if is_member else declared_inputs(model)
    starts = [
        keras.Input(batch_shape=shape_of(x), dtype=_input_dtype(x), name=x.name.partition(":")[0])
        for x in inputs
    ]
    layers = [layer for layer in model.layers if not isinstance(layer, keras.layers.InputLayer)]
    is_plain = type(model).__init__ is keras.Sequential.__init__
    kind = type(model) if is_plain else keras.Sequential
    return kind([*(starts if len(starts) == 1 else ()), *map(copy_layer, layers)], name=model.name)


def _was_made_float32(layer: Any) -> bool:
    """By its author. A config gives every layer a `dtype`, and `trainable` with it."""
    given = hooks.constructor_arguments(layer)
    return policy_name(given.get("dtype")) == FLOAT32 and "trainable" not in given


def _input_dtype(tensor: Any) -> str:
    """Keras 3 gives the input that it infers the first layer's compute dtype."""
    return FLOAT32 if dtype_of(tensor) in SIXTEEN_BIT else dtype_of(tensor)


def _unshared(value: Any) -> Any:
    if type(value) is dict:
        return {key: _unshared(item) for key, item in value.items()}
    return [_unshared(item) for item in value] if isinstance(value, list) else value


def _fresh_copy(obj: Any) -> Any:
    """For an op, a metric or an input, whose `dtype` is not a policy and must stay."""
    return type(obj).from_config(obj.get_config())


def _describes_layers(saved: Any) -> bool:
    entries = saved if isinstance(saved, (list, tuple)) else [saved]
    return bool(entries) and all(map(is_layer_config, entries))


def _layers_named(layer: Any, key: str) -> Any:
    """The layers that a wrapper was handed, where its config holds only their description."""
    if key not in inspect.signature(type(layer).__init__).parameters:
        return None
    value = getattr(layer, key, getattr(layer, f"_{key}", None))
    found = value if isinstance(value, (list, tuple)) else [value]
    return value if found and all(map(is_layer, found)) else None
